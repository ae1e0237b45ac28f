// What a canary said of itself on the old image and on the new one.
import { useState } from "preact/hooks";
import type { Check, Evidence, UpgradeRecord } from "../../api/types";
import { NOTHING, imageVersion, number, unique } from "../../lib/format";
import { Field, Segments } from "../../ui/controls";
import { Empty, Notice, Panel } from "../../ui/layout";
import { Word } from "../../ui/marks";
import { Table } from "../../ui/Table";

/** A fact about the machine, or a check. */
type Reading = string | Check | null | undefined;

function readingsOf(evidence: Evidence | null | undefined): Map<string, Reading> {
  if (!evidence) return new Map();
  return new Map<string, Reading>([
    ["Image", evidence.image && imageVersion(evidence.image)],
    ["OS release", evidence.os_release],
    ["Kernel", evidence.kernel],
    ["Slurm", evidence.slurm_version],
    ...evidence.checks
      .filter(({ status }) => status !== "skip")
      .map((one) => [one.name, one] as const),
  ]);
}

function changeBetween(before: Reading, after: Reading): string {
  if (!before || !after) return before ? "Only before" : after ? "Only after" : "";
  if (typeof before === "string" || typeof after === "string")
    return before === after ? "" : "Changed";
  if (before.status !== after.status) return "Changed";
  if (!before.value || !after.value || before.value === after.value) return "";
  return `${after.value > before.value ? "+" : ""}${number((100 * after.value) / before.value - 100)}%`;
}

const show = (reading: Reading) =>
  reading && typeof reading === "object" ? (
    <>
      <Word word={reading.status} /> <span class="quiet">{reading.detail}</span>
    </>
  ) : (
    (reading ?? NOTHING)
  );

export function Canary({ record }: { record: UpgradeRecord }) {
  const [name, setName] = useState("");
  const [whole, setWhole] = useState("");
  const canaries = record.nodes.filter((node) => node.canary);
  const failed = canaries.find((node) => node.pit_stops.some((stop) => stop.failure));
  const canary = canaries.find((node) => node.name === name) ?? failed ?? canaries[0];
  if (!canary) return null;

  // After a failure or a rollback, the node's last evidence is of the old image again.
  const stop =
    canary.pit_stops.find(({ failure }) => failure) ??
    canary.pit_stops.findLast(({ purpose }) => purpose === "upgrade");
  const before = readingsOf(canary.before);
  const after = readingsOf(stop?.failure ? stop.at_failure : stop?.after);
  const rows = unique([...before.keys(), ...after.keys()]).map((what) => ({
    what,
    change: changeBetween(before.get(what), after.get(what)),
  }));
  const names = Object.fromEntries(canaries.map((node) => [node.name, node.name]));
  const same = rows.filter((row) => !row.change).length;

  return (
    <Panel
      title="Canary, before and after"
      tools={<Segments name="Canary" options={names} value={canary.name} onChange={setName} />}
    >
      {stop?.failure && (
        <Notice finding={`The check ${stop.failure.check} failed: ${stop.failure.detail}`} />
      )}
      {after.size === 0 ? (
        <Empty title={`${canary.name} has not reported from the new image`} />
      ) : (
        <>
          <Table
            name="Before and after"
            rows={rows.filter(
              (row) => whole || row.change || typeof after.get(row.what) === "string",
            )}
            columns={[
              { title: "What", value: (row) => row.what },
              { title: "Before", cell: (row) => show(before.get(row.what)), style: "half" },
              { title: "After", cell: (row) => show(after.get(row.what)), style: "half" },
              {
                title: "Difference",
                cell: (row) => (row.change ? <b>{row.change}</b> : "None"),
                style: "number",
              },
            ]}
          />
          <div class="toolbar">
            <Field
              kind="flag"
              label={`Show all ${same} that are the same`}
              value={whole}
              onChange={setWhole}
            />
          </div>
        </>
      )}
    </Panel>
  );
}
