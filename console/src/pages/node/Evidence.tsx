// What the daemon has stored of a node's own reports.
import type { Check, Evidence, NodeDetail, Stage } from "../../api/types";
import { duration, sum } from "../../lib/format";
import { Empty, Panel } from "../../ui/layout";
import { Meter, When, Word } from "../../ui/marks";
import { Table } from "../../ui/Table";

const WORST_FIRST = ["fail", "pending", "pass"];

const finding = ({ detail, fault, action }: Check) => (
  <>
    {detail}
    {fault && (
      <small>
        Fault: {fault}. Calls for: {action}.
      </small>
    )}
  </>
);

export function Checks({ evidence }: { evidence: Evidence | null }) {
  const having = (status: string) => evidence?.checks.filter((one) => one.status === status) ?? [];
  const skipped = having("skip").map((check) => check.name);

  return (
    <Panel
      title="Checks"
      tools={
        evidence && (
          <span class="quiet">
            Run at <When time={evidence.time} />
          </span>
        )
      }
    >
      <Table
        name="Checks"
        rows={WORST_FIRST.flatMap(having)}
        empty={<Empty title="No check has answered from this VM" />}
        columns={[
          { title: "Check", value: (check) => check.name, style: "mono" },
          {
            title: "Result",
            value: (check) => check.status,
            cell: (check) => <Word word={check.status} />,
          },
          { title: "Evidence", cell: finding, style: "wide" },
        ]}
      />
      {skipped.length > 0 && <p class="notes">Not for this node: {skipped.join(", ")}.</p>}
    </Panel>
  );
}

/** Those that led to a repair, and any that the latest check has found. */
export function Xids({ past, evidence }: { past: NodeDetail["xids"]; evidence: Evidence | null }) {
  const text = evidence?.checks.find(({ name, fault }) => name === "xid" && fault)?.detail;
  const isNew = evidence && text && past[0]?.text !== text;

  return (
    <Panel title="Xid events">
      <Table
        name="Xid events"
        rows={isNew ? [{ time: evidence.time, text }, ...past] : past}
        pageRows={10}
        empty={<Empty title="None in the latest check, or in any repair" />}
        columns={[
          { title: "Found", cell: (xid) => <When time={xid.time} /> },
          { title: "Event", value: (xid) => xid.text, style: "wide" },
        ]}
      />
    </Panel>
  );
}

export function BootStages({ stages }: { stages: Stage[] }) {
  const longest = Math.max(...stages.map((stage) => stage.ms), 1);
  const total = stages.length > 0 && (
    <span class="quiet">{duration(sum(stages, (one) => one.ms))} in all</span>
  );

  return (
    <Panel title="Boot stages" tools={total}>
      {stages.length === 0 && <Empty title="This boot was not timed" />}
      <ul class="gauges">
        {stages.map(({ name, ms }, i) => (
          <li key={i}>
            <span>{name}</span>
            <Meter value={ms} of={longest} />
            <span>{duration(ms)}</span>
          </li>
        ))}
      </ul>
    </Panel>
  );
}
