import { clusterOperations } from "../../actions/clusterOperations";
import { OperationButton } from "../../actions/offers";
import { clusterPath } from "../../api/client";
import { useLive } from "../../api/live";
import type { FailedJob, Repairs, Status } from "../../api/types";
import { label, number } from "../../lib/format";
import { incidentsOf, isDrain } from "../../lib/incidents";
import { healthLook, STATE, stateLook } from "../../lib/looks";
import { useTitle } from "../../lib/router";
import { Empty, Figure, Loaded, Notice, Panel } from "../../ui/layout";
import { NodeLink, Prose, State, When } from "../../ui/marks";
import { type Column, Table } from "../../ui/Table";
import { Incidents } from "./Incidents";
import { Report } from "./Report";

const PACING = { restMs: 500, pollMs: 30_000 };
const PAGE_ROWS = 10;

const JOB_COLUMNS: Column<FailedJob>[] = [
  { title: "When", value: (job) => job.time, cell: (job) => <When time={job.time} /> },
  { title: "Job", value: (job) => job.job, style: "mono" },
  { title: "Name", value: (job) => job.name, style: "wide" },
  { title: "User", value: (job) => job.user },
  { title: "Nodes", value: (job) => job.nodes, style: "minor mono" },
  { title: "Fault", value: (job) => label(job.fault ?? job.step) },
  { title: "Finding", value: (job) => job.finding, style: "wide" },
  { title: "Outcome", cell: ({ action }) => action && <Prose text={action} />, style: "wide" },
];

function Standing({ status, repairs }: { status: Status; repairs: Repairs }) {
  const { breaker, mode } = repairs;
  const up = status.nodes.filter((node) => node.vm_id);
  const passing = up.filter((node) => node.health === "pass").length;
  const failing = up.filter((node) => healthLook(node).tone === "bad").length;
  const live = repairs.repairs.filter((repair) => !isDrain(repair) && repair.stage !== "held");
  const held = status.nodes.filter((node) => stateLook(node) === STATE.held).length;

  return (
    <section class="panel" aria-label="Summary">
      <dl class="figures">
        <Figure
          name="Nodes passing their checks"
          value={`${number(passing)} of ${number(up.length)}`}
        >
          <a href={clusterPath(status.name, "", { by: "health" })}>
            {number(failing)} failing or unreachable
          </a>
        </Figure>
        <Figure name="Repairs under way" value={number(live.length)}>
          {number(held)} held for a person
        </Figure>
        <Figure name="Repair mode" value={label(mode)}>
          {breaker.open
            ? "stopped by the breaker"
            : mode === "auto"
              ? "faults are repaired"
              : "repairs only when asked"}
        </Figure>
        <Figure
          name="Breaker"
          value={
            <State
              look={
                breaker.open
                  ? { label: "Open", tone: "bad", shape: "cross" }
                  : { label: "Closed", tone: "good", shape: "tick" }
              }
            />
          }
        >
          {breaker.open ? (
            <>
              since <When time={breaker.since} />
            </>
          ) : (
            "it opens on widespread failure"
          )}
        </Figure>
      </dl>
      {breaker.open && (
        <div class="toolbar">
          <Notice finding={`Repairs have stopped, because ${breaker.why}.`} />
          <OperationButton
            cluster={status.name}
            operation={clusterOperations(status).resetBreaker}
            title="Reset the breaker"
          />
        </div>
      )}
    </section>
  );
}

function Suspects({ cluster, repairs }: { cluster: string; repairs: Repairs }) {
  const node = {
    title: "Node",
    cell: (row: { node: string }) => <NodeLink cluster={cluster} node={row.node} />,
  };
  return (
    <div class="columns even">
      <Panel title="Faults with no repair under way">
        <Table
          name="Faults"
          rows={repairs.sick}
          pageRows={PAGE_ROWS}
          empty={<Empty title="None">Such a fault awaits a person, or the next check.</Empty>}
          columns={[
            node,
            { title: "Since", cell: (sick) => <When time={sick.since} /> },
            { title: "Fault", value: (sick) => sick.trouble, style: "wide" },
          ]}
        />
      </Panel>
      <Panel title="Lemons">
        <Table
          name="Lemons"
          rows={repairs.lemons}
          pageRows={PAGE_ROWS}
          empty={
            <Empty title="None">
              A lemon passes its checks, yet several users’ jobs fail on it.
            </Empty>
          }
          columns={[
            node,
            { title: "Physical host", value: (lemon) => lemon.host, style: "mono" },
            { title: "Whose jobs failed", value: (lemon) => lemon.users.join(", "), style: "wide" },
          ]}
        />
      </Panel>
    </div>
  );
}

export function Health({ status }: { status: Status }) {
  const cluster = status.name;
  const live = useLive<Repairs>(clusterPath(cluster, "/repairs"), PACING);
  const failed = useLive<FailedJob[]>(clusterPath(cluster, "/jobs", { limit: "500" }), PACING);
  useTitle("Health", cluster);

  return (
    <Loaded from={live}>
      {(repairs) => (
        <>
          <Standing status={status} repairs={repairs} />
          <Incidents
            cluster={cluster}
            incidents={incidentsOf(
              [...repairs.repairs, ...repairs.ended, ...repairs.observed],
              failed.data ?? [],
            )}
          />
          <Suspects cluster={cluster} repairs={repairs} />
          <Panel title="Failed jobs">
            <Loaded from={failed}>
              {(jobs) => (
                <Table
                  name="Failed jobs"
                  rows={[...jobs].reverse()}
                  columns={JOB_COLUMNS}
                  pageRows={PAGE_ROWS}
                  empty={<Empty title="No job has failed" />}
                />
              )}
            </Loaded>
          </Panel>
          <Report cluster={cluster} />
        </>
      )}
    </Loaded>
  );
}
