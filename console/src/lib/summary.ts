// A cluster in a few lines: what is wrong with it, what Pitcrew is doing to it, and how full it is.
import { clusterPath, nodePath } from "../api/client";
import type { NodeStatus, Status, Upgrade } from "../api/types";
import { count, hostRange, label, sum, unique } from "./format";
import { type Look, STATE, healthLook, stateLook } from "./looks";

export interface Headline {
  look: Look;
  title: string;
  why?: string | null;
  href?: string;
}

const MOST_RANGE_CHARACTERS = 60;
const NEWS_FOR_MS = 24 * 3_600_000;
const grave: Look = { label: "Problem", tone: "bad", shape: "cross" };
const warning: Look = { label: "Warning", tone: "warn", shape: "triangle" };

/** One line for all the nodes in one plight. It leads to the node, or to a list of them. */
function about(status: Status, nodes: NodeStatus[], look: Look, plight: string, lens: string) {
  const [first] = nodes;
  if (!first) return [];

  const range = hostRange(nodes.map((node) => node.name));
  const who = range.length > MOST_RANGE_CHARACTERS ? count(nodes.length, "node") : range;
  const alike = nodes.every((node) => node.note === first.note);
  return {
    look,
    title: `${who} ${nodes.length === 1 ? "is" : "are"} ${plight}`,
    why: alike ? first.note : first.note && `${first.name}: ${first.note}`,
    href:
      nodes.length === 1
        ? nodePath(status.name, first.name)
        : clusterPath(status.name, "", { by: lens, only: look.label }),
  };
}

const inState = (status: Status, look: Look, plight: string, nodes = status.nodes) =>
  about(
    status,
    nodes.filter((node) => stateLook(node) === look),
    look,
    plight,
    "state",
  );

function unhealthy(status: Status): Headline[] {
  const groups = new Map<Look, NodeStatus[]>();
  const reported = [STATE.held, STATE.down, STATE.drained];

  for (const node of status.nodes) {
    const look = healthLook(node);
    if (look.tone !== "bad" && look.tone !== "warn") continue;
    if (node.pit_stop || reported.includes(stateLook(node))) continue;
    (groups.get(look) ?? groups.set(look, []).get(look))?.push(node);
  }
  return [...groups].flatMap(([look, nodes]) => {
    const plight = look.label === "Lemon" ? "suspected of killing jobs" : look.label.toLowerCase();
    return about(status, nodes, look, plight, "health");
  });
}

/** A managed cluster's pools that give no nodes, and its machines that are not set up. */
function supplyProblems({ name: cluster, state, pools = [], machines }: Status): Headline[] {
  const unfit = (machines ?? []).filter(
    (one) =>
      one.state === "failed" ||
      (one.state === "unreachable" &&
        one.role !== "compute" &&
        one.in_service &&
        state === "Running"),
  );
  return [
    ...pools.flatMap(({ name, shortage }) =>
      shortage
        ? {
            look: shortage.stopped ? grave : warning,
            title: `Pool ${name} gets no new nodes`,
            why: shortage.detail ?? shortage.reason,
            href: clusterPath(cluster, "/partitions"),
          }
        : [],
    ),
    ...unfit.map(({ name, state, detail }) => ({
      look: grave,
      title: state === "failed" ? `The set-up of ${name} has failed` : `${name} does not answer`,
      why: detail,
    })),
  ];
}

export const upgradedCount = ({ counts }: Upgrade) =>
  (counts.upgraded ?? 0) + (counts.current ?? 0);

const upgradeLine = (status: Status, upgrade: Upgrade, look: Look): Headline => ({
  look,
  title:
    `Upgrade of ${upgrade.pool} to ${upgrade.version}: ${label(upgrade.state).toLowerCase()}, ` +
    `${upgradedCount(upgrade)} of ${upgrade.counts.total} done`,
  why: upgrade.why,
  href: clusterPath(status.name, "/upgrade"),
});

/** It rolled itself back, perhaps while nobody was looking. */
const hasJustTurnedBack = ({ state, turned_by_fault, ended_at }: Upgrade) =>
  state === "rolled-back" &&
  turned_by_fault &&
  Date.now() - Date.parse(ended_at ?? "") < NEWS_FOR_MS;

/** All that wants a person, the gravest first. */
export function problemsOf(status: Status): Headline[] {
  const { upgrade, service, breaker } = status;
  const health = clusterPath(status.name, "/health");
  const why = [status.why?.replace(/\.$/, ""), status.remedy].filter(Boolean).join(". ");
  const problems = [...status.problems];
  const standstill = status.only_watched && problems.shift();

  return [
    standstill ? { look: grave, title: standstill, why } : [],
    status.state === "Failed" ? { look: grave, title: "The cluster has failed", why } : [],
    breaker.open
      ? { look: grave, title: "Repairs have stopped", why: breaker.why, href: health }
      : [],
    upgrade?.state === "failed" ? upgradeLine(status, upgrade, grave) : [],
    service?.holds_cluster && !service.live
      ? { look: grave, title: "The cluster is closed to jobs", why: service.why }
      : [],
    inState(status, STATE.held, "held for a person"),
    inState(status, STATE.down, "down"),
    unhealthy(status),
    supplyProblems(status),
    upgrade?.needs_person ? upgradeLine(status, upgrade, STATE.waiting) : [],
    upgrade && hasJustTurnedBack(upgrade)
      ? { ...upgradeLine(status, upgrade, warning), why: upgrade.trouble }
      : [],
    problems.map((title) => ({ look: warning, title })),
    inState(status, STATE.drained, "drained"),
  ].flat();
}

export function workOf(status: Status): Headline[] {
  const { upgrade, service, state } = status;
  const upgrading = upgrade && !upgrade.ended;
  const others = status.nodes.filter((node) => node.repair || !upgrading);

  return [
    /^(Creating|Terminating)$/.test(state)
      ? { look: STATE.service, title: `${state} the cluster`, why: status.why }
      : [],
    upgrading && !upgrade.needs_person ? upgradeLine(status, upgrade, STATE.service) : [],
    inState(status, STATE.waiting, "closed, and waiting", others),
    inState(status, STATE.service, "in service", others),
    inState(status, STATE.validating, "being validated", others),
    inState(status, STATE.failed, "having logs saved, after a failure", others),
    service?.live ? { look: STATE.service, title: label(service.kind), why: service.why } : [],
    inState(status, STATE.booting, "booting"),
  ].flat();
}

export function verdictOf(status: Status, problems: Headline[]): Look {
  const worst = problems.some(({ look }) => look.tone === "bad") ? grave : warning;
  if (problems.length > 0) return { ...worst, label: count(problems.length, "problem") };
  if (status.state !== "Running") return { label: "No problems", tone: "idle", shape: "dot" };
  if (!status.slurm_version) return { label: "Not yet seen", tone: "idle", shape: "ring" };
  return { label: "Healthy", tone: "good", shape: "tick" };
}

/** Of the nodes that have a VM. */
export function loadOf(status: Status) {
  const nodes = status.nodes.filter((node) => node.vm_id);
  const serving = [STATE.busy, STATE.mixed, STATE.idle];
  return {
    up: nodes.length,
    open: nodes.filter((node) => serving.includes(stateLook(node))).length,
    cores: sum(nodes, (node) => node.cores),
    busyCores: sum(nodes, (node) => node.busy_cores),
    gpus: sum(nodes, (node) => node.gpus),
  };
}

export const poolNames = ({ pools = [], nodes }: Status) =>
  unique([...pools.map((pool) => pool.name), ...nodes.map((node) => node.pool)]);
