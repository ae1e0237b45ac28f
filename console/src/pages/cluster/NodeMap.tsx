// Every node at once: named tiles while those fit, and beyond that one small shape for each.
import { useMemo } from "preact/hooks";
import { nodePath } from "../../api/client";
import type { NodeStatus, Status } from "../../api/types";
import { count, number } from "../../lib/format";
import { type Lens, lensFor, tally } from "../../lib/looks";
import { useParam } from "../../lib/router";
import { Segments } from "../../ui/controls";
import { Empty, Panel } from "../../ui/layout";
import { Meter, State } from "../../ui/marks";
import { NodeGrid } from "./NodeGrid";

const MOST_TILES = 48;
const LENSES = { state: "State", image: "Image", health: "Health" };

/** The map's lens, and the one look that its legend has picked out. Both are in the URL. */
export function useLens(nodes: NodeStatus[]) {
  const [by, setBy] = useParam("by", "state");
  const [only, setOnly] = useParam("only");
  const lens = useMemo(() => lensFor(by, nodes), [by, nodes]);
  const picked = (node: NodeStatus) => !only || lens.of(node).label === only;
  return { by, setBy, only, setOnly, lens, picked };
}

export interface PoolProps {
  cluster: string;
  nodes: NodeStatus[];
  lens: Lens;
  only: string;
}

const Tiles = ({ cluster, nodes, lens, only }: PoolProps) => (
  <ul class="tiles">
    {nodes.map((node) => {
      const look = lens.of(node);
      const aside = (only && look.label !== only) || !node.vm_id;
      return (
        <li key={node.name}>
          <a
            class={`tile ${look.tone} ${aside ? "aside" : ""}`}
            href={nodePath(cluster, node.name)}
            title={node.note ?? node.name}
          >
            <b>{node.name}</b>
            <State look={look} />
            {node.jobs > 0 && <small>{count(node.jobs, "job")}</small>}
            <Meter value={node.busy_cores ?? 0} of={node.cores ?? 0} />
          </a>
        </li>
      );
    })}
  </ul>
);

function byPool(nodes: NodeStatus[]) {
  const pools = new Map<string, NodeStatus[]>();
  for (const node of nodes) {
    if (!pools.get(node.pool)?.push(node)) pools.set(node.pool, [node]);
  }
  return [...pools];
}

export function NodeMap({ status }: { status: Status }) {
  const { by, setBy, only, setOnly, lens } = useLens(status.nodes);
  const Pool = status.nodes.length > MOST_TILES ? NodeGrid : Tiles;

  function changeLens(name: string) {
    setOnly("");
    setBy(name);
  }
  const tools = (
    <>
      <ul class="legend" aria-label="Legend">
        {tally(lens, status.nodes).map(([look, nodes]) => (
          <li key={look.label}>
            <button
              type="button"
              aria-pressed={look.label === only}
              onClick={() => setOnly(look.label === only ? "" : look.label)}
            >
              <State look={look} /> <b>{number(nodes)}</b>
            </button>
          </li>
        ))}
      </ul>
      <Segments name="Colour by" options={LENSES} value={by} onChange={changeLens} />
    </>
  );

  return (
    <Panel title="Map" tools={tools}>
      {status.nodes.length === 0 && (
        <Empty title="No nodes">
          {status.state === "Creating"
            ? "They appear once the scheduler is up."
            : "No pool of this cluster has a VM."}
        </Empty>
      )}
      {byPool(status.nodes).map(([pool, nodes]) => (
        <div key={pool} class="pool">
          <h3>
            {pool}{" "}
            <span class="quiet">
              {[count(nodes.length, "node"), status.pools?.find(({ name }) => name === pool)?.size]
                .filter(Boolean)
                .join(" · ")}
            </span>
          </h3>
          <Pool cluster={status.name} nodes={nodes} lens={lens} only={only} />
        </div>
      ))}
    </Panel>
  );
}
