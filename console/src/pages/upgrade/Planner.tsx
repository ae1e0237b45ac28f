// Choosing an image and a pace, and reading the plan that they make.
import { useRef, useState } from "preact/hooks";
import {
  type Input,
  type Operation,
  type Values,
  bodyOf,
  commandOf,
  isComplete,
  words,
} from "../../actions/operation";
import { PlanView } from "../../actions/PlanView";
import { useRequest } from "../../actions/useRequest";
import { clusterPath } from "../../api/client";
import { useCost } from "../../api/feeds";
import type { Status, UpgradePlan } from "../../api/types";
import { bytes, count, hostRange, imageVersion, unique } from "../../lib/format";
import { navigate } from "../../lib/router";
import { poolNames } from "../../lib/summary";
import { Field } from "../../ui/controls";
import { Command, Loaded, Notice, Panel } from "../../ui/layout";
import { ImagePicker } from "./ImagePicker";
import { type Forecasts, Paces } from "./Paces";

const MOST_LOSSES = 5;

const option = (key: string, label: string, more: Partial<Input> = {}): Input => ({
  key,
  flag: `--${key.replaceAll("_", "-")}`,
  label,
  ...more,
});
const USUAL_OPTIONS = [
  option("max_unavailable", "Most nodes unavailable", { placeholder: "the pool’s own" }),
  option("soak", "Canaries’ soak", { placeholder: "none" }),
  option("ticket", "Ticket"),
  option("auto_approve", "Go on after the canary without asking", { kind: "flag" }),
];
const RARE_OPTIONS = [
  option("by", "Deadline"),
  option("hours", "Allowed hours"),
  option("at", "The window’s start"),
  option("max_wait", "Gentle for at most", { placeholder: "14d" }),
  option("exclude", "Nodes to leave alone"),
  option("expect_kernel", "Expected kernel"),
  option("waive", "Checks to waive", { encode: words }),
  option("allow_mixed", "A job may get both images", { kind: "flag" }),
];
const UPGRADE: Operation = {
  action: "upgrade",
  title: "Upgrade",
  verb: "Start upgrade",
  path: "/upgrade/plan",
  command: "upgrade start",
  inputs: [
    option("pool", "Pool"),
    option("image", "Image", { required: true }),
    option("pace", "Pace"),
    ...USUAL_OPTIONS,
    ...RARE_OPTIONS,
  ],
  shape: (inputs) => ({ ...inputs, compare: true }),
};

function describe(plan: UpgradePlan): string[] {
  const { target, nodes = [], disk, upgrades = 0 } = plan;
  if (!target || plan.nothing_to_do) return [];

  const canaries = hostRange(nodes.filter((node) => node.canary).map((node) => node.name));
  const old = plan.current?.filter(({ image }) => image !== target.image) ?? [];
  const left = nodes.filter((node) => node.action === "leave");
  const losses = [
    ...(disk?.places ?? []).map(
      (one) => `  ${one.node} loses ${bytes(one.bytes)} under ${one.path}.`,
    ),
    ...(disk?.packages ?? []).map((one) => `  ${one.nodes} loses the package ${one.name}.`),
  ];

  return [
    upgrades === 0
      ? `No running node needs it. Nodes that start later get ${target.version}.`
      : [
          `${count(upgrades, "node")} will go from ${old.map(({ image }) => imageVersion(image)).join(", ")} ` +
            `to ${target.version}, with at most ${plan.budget} unavailable at once.`,
          `The canaries go first, and are likely to be ${canaries}.`,
          "Each node keeps its VM. Its jobs are waited for, and then its OS disk is wiped.",
        ],
    losses.slice(0, MOST_LOSSES),
    losses.length > MOST_LOSSES ? `  And ${losses.length - MOST_LOSSES} more such losses.` : [],
    (plan.pending_changes ?? []).map(({ nodes, change }) => `${nodes} will also get: ${change}.`),
    unique(left.map((node) => node.note)).map((note) => {
      const names = left.filter((node) => node.note === note).map((node) => node.name);
      return `${hostRange(names)} will be left alone: ${note}.`;
    }),
    (plan.requeues?.jobs ?? []).map(
      (job) => `Job ${job.id} of ${job.user} will be ENDED and requeued, to keep the deadline.`,
    ),
  ].flat();
}

/** One plan forecasts every pace, so its figures stay while only the pace changes. */
function useForecasts(values: Values, plan: UpgradePlan | undefined): Forecasts {
  const basis = JSON.stringify({ ...values, pace: "" });
  const kept = useRef({ basis, forecasts: {} });

  if (kept.current.basis !== basis) kept.current = { basis, forecasts: {} };
  if (plan?.forecasts) kept.current.forecasts = plan.forecasts;
  return kept.current.forecasts;
}

export function Planner({ status }: { status: Status }) {
  const cluster = status.name;
  const pools = poolNames(status);
  const [typed, setTyped] = useState<Values>({ pool: pools[0] ?? "", pace: "balanced" });
  const set = (key: string) => (value: string) => setTyped((old) => ({ ...old, [key]: value }));
  const values = typed.pace === "window" ? { ...typed, max_unavailable: "100%" } : typed;

  const body = isComplete(UPGRADE, values, {}) ? bodyOf(UPGRADE, values, {}) : null;
  const request = useRequest<UpgradePlan>(clusterPath(cluster, UPGRADE.path), body);
  const plan = request.plan.data;
  const forecasts = useForecasts(typed, plan);
  const currency = useCost(cluster).data?.currency;

  async function start() {
    if (await request.send({ plan }, { to: clusterPath(cluster, "/upgrade/start") })) {
      navigate(clusterPath(cluster, "/upgrade"));
    }
  }
  const fields = (inputs: Input[]) => (
    <div class="fields">
      {inputs.map(({ key, ...input }) => (
        <Field {...input} key={key} value={values[key] ?? ""} onChange={set(key)} />
      ))}
    </div>
  );

  return (
    <div class="columns aside-first">
      <Panel title="1. Image">
        <div class="padded">
          {pools.length > 1 && (
            <Field label="Pool" options={pools} value={typed.pool ?? ""} onChange={set("pool")} />
          )}
          <ImagePicker
            cluster={cluster}
            pool={typed.pool ?? ""}
            value={typed.image ?? ""}
            onChange={set("image")}
          />
        </div>
      </Panel>
      <div>
        <Panel title="2. Pace">
          <div class="padded">
            <Paces
              forecasts={forecasts}
              currency={currency}
              value={typed.pace ?? ""}
              onChange={set("pace")}
            />
            {fields(USUAL_OPTIONS)}
            <details>
              <summary>More options</summary>
              {fields(RARE_OPTIONS)}
            </details>
          </div>
        </Panel>
        <Panel title="3. Plan">
          <div class="padded">
            {request.error && <Notice finding={request.error} />}
            {body ? (
              <Loaded from={request.plan} what="Checking every node, and forecasting">
                {(made) => <PlanView plan={{ ...made, changes: describe(made) }} />}
              </Loaded>
            ) : (
              <p class="quiet">
                Choose an image to see the plan and the forecasts. That changes nothing.
              </p>
            )}
            {body && <Command words={commandOf(UPGRADE, cluster, values, {})} />}
          </div>
          <footer>
            <button type="button" disabled={!plan && !request.plan.error} onClick={request.again}>
              Plan again
            </button>
            <button
              type="button"
              class="primary"
              disabled={!request.ready || plan?.nothing_to_do}
              onClick={() => void start()}
            >
              {request.sending ? "Starting…" : UPGRADE.verb}
            </button>
          </footer>
        </Panel>
      </div>
    </div>
  );
}
