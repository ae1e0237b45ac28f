// How states look. Each has a shape and a word as well as a colour.
import type { NodeStatus } from "../api/types";
import { label, naturally, unique } from "./format";
import { phaseOf } from "./phases";

export type Tone = "good" | "busy" | "idle" | "work" | "check" | "warn" | "bad";

/** Paths in a box of 12 by 12. They are relative, so that a map can join thousands into one. */
export const SHAPES = {
  full: "m1 1h10v10h-10z",
  half: "m1 1h10v10h-10zm1.25 1.25v3.75h7.5v-3.75z",
  hollow: "m1 1h10v10h-10zm1.25 1.25v7.5h7.5v-7.5z",
  dot: "m6 4a2 2 0 1 0 .01 0z",
  disc: "m6 1a5 5 0 1 0 .01 0z",
  ring: "m6 1a5 5 0 1 0 .01 0zm0 1.75a3.25 3.25 0 1 1-.01 0z",
  diamond: "m6 0l6 6-6 6-6-6z",
  triangle: "m6 .5l6 10.5h-12z",
  play: "m2 .5l9.5 5.5-9.5 5.5z",
  pause: "m1.5 1h3.5v10h-3.5zm5.5 0h3.5v10h-3.5z",
  bar: "m.5 4h11v4h-11z",
  cross: "m2.5 .5l3.5 3.5 3.5-3.5 2 2-3.5 3.5 3.5 3.5-2 2-3.5-3.5-3.5 3.5-2-2 3.5-3.5-3.5-3.5z",
  tick: "m.3 6.8l1.6-1.6 2.5 2.5 5.7-6.2 1.6 1.6-7.3 7.8z",
};

export interface Look {
  label: string;
  tone: Tone;
  shape: keyof typeof SHAPES;
}

const look = (label: string, tone: Tone, shape: Look["shape"]): Look => ({ label, tone, shape });

export const STATE = {
  busy: look("Busy", "busy", "full"),
  mixed: look("Partly busy", "busy", "half"),
  idle: look("Idle", "idle", "hollow"),
  booting: look("Booting", "idle", "ring"),
  off: look("Off", "idle", "dot"),
  unknown: look("Not in Slurm", "idle", "bar"),
  waiting: look("Waiting", "warn", "pause"),
  service: look("In service", "work", "diamond"),
  validating: look("Validating", "check", "play"),
  drained: look("Drained", "warn", "bar"),
  failed: look("Failed", "bad", "disc"),
  held: look("Held", "bad", "triangle"),
  down: look("Down", "bad", "cross"),
};

const HEALTH = {
  pass: look("Passing", "good", "full"),
  pending: look("Pending", "check", "ring"),
  unchecked: look("Unchecked", "idle", "hollow"),
  lemon: look("Lemon", "warn", "disc"),
  unreachable: look("Unreachable", "bad", "triangle"),
  fail: look("Failing", "bad", "cross"),
};

const PHASE_LOOKS = {
  waiting: STATE.waiting,
  service: STATE.service,
  validation: STATE.validating,
  failed: STATE.failed,
};

/** What a pit stop's step amounts to. A node looks as if validated until it is open. */
export const stepLook = (step: string): Look =>
  step === "held" ? STATE.held : PHASE_LOOKS[phaseOf(step) ?? "validation"];

function judgeState({ pit_stop, repair, slurm_state, jobs, power, drained }: NodeStatus): Look {
  const state = slurm_state?.toLowerCase() ?? "";
  if (drained) return STATE.drained;
  if (repair === "held") return STATE.held;
  if (pit_stop) return stepLook(pit_stop);
  if (/^(wanted|ordered|booting|admitting)$/.test(power ?? "")) return STATE.booting;
  if (/^(off|stopping|spent)$/.test(power ?? "")) return STATE.off;
  if (power === "closing" && jobs > 0) return STATE.waiting;
  if (power === "closing" || /power(ed|ing)_down/.test(state)) return STATE.off;
  if (state.includes("powering_up")) return STATE.booting;
  if (!state) return STATE.unknown;
  if (/\bdown|fail|not_responding|inval/.test(state)) return STATE.down;
  if (/drain|maint/.test(state)) return STATE.drained;
  if (state.startsWith("mix")) return STATE.mixed;
  return jobs > 0 || /alloc|comp/.test(state) ? STATE.busy : STATE.idle;
}

const judged = new WeakMap<NodeStatus, Look>();

/** Every part of a page asks this of every node, so it is remembered. */
export function stateLook(node: NodeStatus): Look {
  const look = judged.get(node) ?? judgeState(node);
  judged.set(node, look);
  return look;
}

export function healthLook({ health, lemon, vm_id }: NodeStatus): Look {
  if (!vm_id) return STATE.off;
  const result = HEALTH[health as keyof typeof HEALTH] as Look | undefined;
  return lemon && result?.tone !== "bad" ? HEALTH.lemon : (result ?? HEALTH.unchecked);
}

/** A way to sort nodes into looks, which are in a legend's order. */
export interface Lens {
  looks: Look[];
  of: (node: NodeStatus) => Look;
}

export const imagesOf = (nodes: NodeStatus[]) =>
  unique(nodes.map((node) => node.image))
    .flatMap((image) => image ?? [])
    .sort(naturally);

function imageLens(nodes: NodeStatus[]): Lens {
  const styles: [Tone, Look["shape"]][] = [
    ["busy", "full"],
    ["work", "disc"],
    ["check", "play"],
    ["warn", "diamond"],
    ["good", "half"],
  ];
  const images = imagesOf(nodes);
  const own = new Map(
    styles.slice(0, images.length).map((style, i) => [images[i], look(images[i] ?? "", ...style)]),
  );
  const other = look("Other images", "idle", "hollow");
  return {
    looks: [...own.values(), other, STATE.off],
    of: ({ image }) => (image ? (own.get(image) ?? other) : STATE.off),
  };
}

export function lensFor(name: string, nodes: NodeStatus[]): Lens {
  if (name === "image") return imageLens(nodes);
  if (name === "health") return { looks: [...Object.values(HEALTH), STATE.off], of: healthLook };
  return { looks: Object.values(STATE), of: stateLook };
}

/** How many nodes have each look, for those that any has. */
export function tally(lens: Lens, nodes: NodeStatus[]): [Look, number][] {
  const counts = new Map(lens.looks.map((look) => [look, 0]));
  for (const look of nodes.map(lens.of)) counts.set(look, (counts.get(look) ?? 0) + 1);
  return [...counts].filter(([, count]) => count > 0);
}

const WORDS: [RegExp, Tone, Look["shape"]][] = [
  [
    /^(running|done|pass|upgraded|current|verified|repaired|replaced|requeued|live|active|ready|ok)$/,
    "good",
    "tick",
  ],
  [/^(fail|failed|held|stopped|unreachable|open)$/, "bad", "cross"],
  [/^(awaiting-approval|paused|pausing|suspended|drained)$/, "warn", "pause"],
  [/^(incomplete|rolled-back|skipped|observed|not-live|warn)$/, "warn", "triangle"],
  [/^(pending|waiting|unchecked)$/, "idle", "ring"],
  [/ing$|^(canary|setting up|rolling-back|arrived)$/, "work", "diamond"],
];

/** For the state of a cluster, an upgrade, a job, a check or a repair. */
export function wordLook(word: string): Look {
  const lower = word.toLowerCase();
  const [, tone = "idle", shape = "dot"] = WORDS.find(([pattern]) => pattern.test(lower)) ?? [];
  return look(label(lower), tone, shape);
}
