import { clusterPath } from "../../api/client";
import { useCost } from "../../api/feeds";
import { useMay } from "../../api/session";
import type { Status } from "../../api/types";
import { label } from "../../lib/format";
import { useTitle, useUrl } from "../../lib/router";
import { problemsOf, verdictOf, workOf } from "../../lib/summary";
import { Empty, Tabs } from "../../ui/layout";
import { State } from "../../ui/marks";
import { NotFound } from "../NotFound";
import { Activity } from "./Activity";
import { Configuration } from "./Configuration";
import { CostTab } from "./CostTab";
import { Jobs } from "./Jobs";
import { NodeMap } from "./NodeMap";
import { Nodes } from "./Nodes";
import { Partitions } from "./Partitions";
import { Figures, Headlines } from "./Summary";
import { Users } from "./Users";

const MOST_HEADLINES = 3;
const FOR_OPERATORS = ["configuration", "users"];
const TABS = new Map([
  ["nodes", Nodes],
  ["jobs", Jobs],
  ["partitions", Partitions],
  ["configuration", Configuration],
  ["users", Users],
  ["cost", CostTab],
  ["activity", Activity],
]);

function pastime({ state, repair_mode, breaker, only_watched }: Status) {
  if (only_watched) return "It only watches, until the cluster is recovered.";
  if (state === "Terminated") return "The cluster’s machines have been released. Its record stays.";
  if (state === "Failed") return "It tries again when the cluster’s file is applied.";
  if (state !== "Running") return `The cluster is in the state ${state}.`;
  if (breaker.open) return "It repairs nothing until the breaker is reset.";
  if (repair_mode === "auto") return "It repairs faults by itself.";
  return repair_mode === "observe"
    ? "It reports faults, and repairs only when asked."
    : "It checks and repairs only when asked.";
}

export function Overview({ status, tab }: { status: Status; tab: string }) {
  const cost = useCost(status.name);
  const by = useUrl().searchParams.get("by");
  const problems = problemsOf(status);
  const work = workOf(status);
  const verdict = verdictOf(status, problems);
  const mayReadFiles = useMay()("operator");
  const names = [...TABS.keys()].filter((name) => mayReadFiles || !FOR_OPERATORS.includes(name));
  const Tab = TABS.get(tab);
  const link = (name: string) =>
    clusterPath(status.name, name === "nodes" ? "" : `/${name}`, by ? { by } : undefined);

  useTitle(problems.length > 0 ? `${status.name} (${verdict.label})` : status.name);
  if (!Tab) return <NotFound />;

  return (
    <>
      <section class="panel" aria-label="Summary">
        <div class="glance">
          <div>
            <h2 class={`verdict ${verdict.tone}`}>
              <State look={verdict} />
            </h2>
            {problems.length === 0 && <p class="quiet">Nothing needs you.</p>}
            <Headlines lines={problems} most={MOST_HEADLINES} />
          </div>
          <div>
            <h2>
              Pitcrew is{" "}
              {work.length > 0 ? "at work" : status.state === "Running" ? "watching" : "idle"}
            </h2>
            {work.length === 0 && <p class="quiet">{pastime(status)}</p>}
            <Headlines lines={work} most={MOST_HEADLINES} />
          </div>
        </div>
        <Figures status={status} cost={cost.data} />
      </section>
      <NodeMap status={status} />
      <section class="panel" aria-label={label(tab)}>
        <Tabs
          name="Details"
          tabs={Object.fromEntries(names.map((name) => [label(name), link(name)]))}
          current={label(tab)}
        />
        {names.includes(tab) ? (
          <Tab status={status} />
        ) : (
          <Empty title="This needs the role operator" />
        )}
      </section>
    </>
  );
}
