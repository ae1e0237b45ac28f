import { clusterPath } from "../../api/client";
import { useLive } from "../../api/live";
import type { HistoryEntry } from "../../api/types";
import { imageVersion, label } from "../../lib/format";
import { isDrain } from "../../lib/incidents";
import { Empty, Loaded, Panel } from "../../ui/layout";
import { Prose, When, Word } from "../../ui/marks";
import { Table } from "../../ui/Table";
import { complaintOf } from "../health/Incidents";

function account({ repair, job, upgrade }: HistoryEntry, node: string) {
  if (repair) {
    const elsewhere = repair.node === node ? "" : `${repair.node}, on the same host: `;
    return {
      what: elsewhere + complaintOf(repair),
      more: repair.why,
      result: isDrain(repair)
        ? repair.ended
          ? "resumed"
          : "drained"
        : (repair.result ?? repair.stage),
    };
  }
  if (job) {
    return {
      what: `Job ${job.job} of ${job.user} failed`,
      more: job.finding,
      result: job.requeued ? "requeued" : "failed",
    };
  }
  return {
    what: `${label(upgrade?.purpose ?? "")} to ${imageVersion(upgrade?.image ?? "")}`,
    more: upgrade?.why,
    result: upgrade?.result ?? "working",
  };
}

export function History({ cluster, node }: { cluster: string; node: string }) {
  const history = useLive<{ nodes: { entries: HistoryEntry[] }[] }>(
    clusterPath(cluster, "/nodes/history", { nodes: node }),
    { restMs: 2_000 },
  );
  const rowsOf = (entries: HistoryEntry[] = []) =>
    entries.map((entry) => ({ time: entry.time, ...account(entry, node) })).reverse();

  return (
    <Panel title="History">
      <Loaded from={history.error?.status === 400 ? { data: { nodes: [] } } : history}>
        {({ nodes }) => (
          <Table
            name="History"
            rows={rowsOf(nodes[0]?.entries)}
            pageRows={10}
            empty={<Empty title="No repair, upgrade or failed job" />}
            columns={[
              { title: "When", cell: (row) => <When time={row.time} /> },
              {
                title: "What",
                cell: ({ what, more }) => (
                  <>
                    <Prose text={what} />
                    {more && (
                      <small>
                        <Prose text={more} />
                      </small>
                    )}
                  </>
                ),
                style: "wide",
              },
              { title: "Result", cell: (row) => <Word word={row.result} /> },
            ]}
          />
        )}
      </Loaded>
    </Panel>
  );
}
