import { nodeOperations } from "../../actions/nodeOperations";
import { OperationMenu } from "../../actions/offers";
import type { NodeStatus, Status } from "../../api/types";
import { NOTHING, count, hostRange } from "../../lib/format";
import { healthLook, stateLook } from "../../lib/looks";
import { useParam } from "../../lib/router";
import { Search, matches } from "../../ui/controls";
import { Empty } from "../../ui/layout";
import { NodeLink, Prose, State } from "../../ui/marks";
import { type Column, Table } from "../../ui/Table";
import { useLens } from "./NodeMap";

const columns = (cluster: string): Column<NodeStatus>[] => [
  {
    title: "Node",
    value: (node) => node.name,
    cell: (node) => <NodeLink cluster={cluster} node={node.name} />,
  },
  {
    title: "State",
    value: (node) => stateLook(node).label,
    cell: (node) => <State look={stateLook(node)} />,
  },
  {
    title: "Health",
    value: (node) => healthLook(node).label,
    cell: (node) => (node.vm_id ? <State look={healthLook(node)} /> : NOTHING),
  },
  { title: "Pool", value: (node) => node.pool, style: "minor" },
  { title: "Image", value: (node) => node.image, style: "mono" },
  { title: "In Slurm", value: (node) => node.slurm_state, style: "minor mono" },
  { title: "Jobs", value: (node) => node.jobs, style: "minor number" },
  {
    title: "Busy cores",
    value: (node) => node.busy_cores,
    cell: ({ cores, busy_cores }) => (cores ? `${busy_cores} / ${cores}` : NOTHING),
    style: "minor number",
  },
  { title: "Note", cell: ({ note }) => note && <Prose text={note} />, style: "wide" },
];

export function Nodes({ status }: { status: Status }) {
  const [search, setSearch] = useParam("q");
  const { only, setOnly, picked } = useLens(status.nodes);
  const found = (node: NodeStatus) =>
    matches(search, [node.name, node.pool, node.image, node.note, stateLook(node).label]);
  const rows = search || only ? status.nodes.filter(picked).filter(found) : status.nodes;
  // All nodes are never the default: the form starts empty unless some have been picked.
  const range = search || only ? hostRange(rows.map((node) => node.name)) : "";

  return (
    <>
      <div class="toolbar">
        <Search name="Find nodes" value={search} onChange={setSearch} />
        {only && (
          <button type="button" class="small" onClick={() => setOnly("")}>
            Only “{only}”: show all
          </button>
        )}
        <span class="quiet">{count(rows.length, "node")}</span>
        <div class="tools">
          <OperationMenu
            cluster={status.name}
            title="Act on nodes"
            name="Act on nodes"
            entries={Object.values(nodeOperations(range))}
          />
        </div>
      </div>
      <Table
        name="Nodes"
        columns={columns(status.name)}
        rows={rows}
        rowKey={(node) => node.name}
        empty={<Empty title={status.nodes.length > 0 ? "No node matches" : "No nodes"} />}
      />
    </>
  );
}
