import { clusterPath } from "../../api/client";
import { useLive } from "../../api/live";
import type { JournalEntry, Status } from "../../api/types";
import { count, label } from "../../lib/format";
import { useParam } from "../../lib/router";
import { Search, matches } from "../../ui/controls";
import { Empty, Loaded } from "../../ui/layout";
import { NodeLink, Prose, When } from "../../ui/marks";
import { type Column, Table } from "../../ui/Table";

const MOST_EVENTS = 1000;

const columns = (cluster: string): Column<JournalEntry>[] => [
  { title: "When", value: (event) => event.id, cell: (event) => <When time={event.time} /> },
  { title: "Event", value: (event) => label(event.kind), style: "minor" },
  {
    title: "Node",
    value: (event) => event.node,
    cell: ({ node }) => node && <NodeLink cluster={cluster} node={node} />,
  },
  { title: "What, and why", cell: (event) => <Prose text={event.text} />, style: "wide" },
];

export function Activity({ status }: { status: Status }) {
  const [search, setSearch] = useParam("q");
  const path = clusterPath(status.name, "/events", { limit: String(MOST_EVENTS) });
  const found = ({ kind, node, text }: JournalEntry) => matches(search, [kind, node, text]);

  return (
    <Loaded from={useLive<JournalEntry[]>(path, { restMs: 500 })}>
      {(events) => (
        <>
          <div class="toolbar">
            <Search name="Find events" value={search} onChange={setSearch} />
            <span class="quiet">The latest {count(events.length, "event")}</span>
          </div>
          <Table
            name="Activity"
            columns={columns(status.name)}
            rows={events.filter(found).reverse()}
            rowKey={(event) => event.id}
            empty={<Empty title={search ? "No event matches" : "Nothing has happened yet"} />}
          />
        </>
      )}
    </Loaded>
  );
}
