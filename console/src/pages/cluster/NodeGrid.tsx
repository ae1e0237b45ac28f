// A large pool. All nodes of one look are a single path, so 5,000 nodes are a dozen elements.
import { useMemo, useState } from "preact/hooks";
import { nodePath } from "../../api/client";
import { count } from "../../lib/format";
import { type Look, SHAPES } from "../../lib/looks";
import { navigate } from "../../lib/router";
import { useWidth } from "../../lib/useWidth";
import { Prose, State } from "../../ui/marks";
import type { PoolProps } from "./NodeMap";

const CELL = 13; // a shape and a gap, in the shapes' own units

const cellPixels = (nodes: number) => (nodes > 1200 ? 11 : nodes > 300 ? 15 : 22);

export function NodeGrid({ cluster, nodes, lens, only }: PoolProps) {
  const [ref, width] = useWidth<HTMLDivElement>();
  const [cursor, setCursor] = useState<number | null>(null);
  const pixels = cellPixels(nodes.length);
  const columns = Math.max(Math.floor(width / pixels), 1);
  const rows = width ? Math.ceil(nodes.length / columns) : 0;
  const node = cursor === null ? undefined : nodes[cursor];
  const cornerOf = (i: number) => [(i % columns) * CELL, Math.floor(i / columns) * CELL] as const;

  const paths = useMemo(() => {
    const byLook = new Map<Look, string>();
    (width ? nodes : []).map(lens.of).forEach((look, i) => {
      const corner = `M${(i % columns) * CELL} ${Math.floor(i / columns) * CELL}`;
      byLook.set(look, (byLook.get(look) ?? "") + corner + SHAPES[look.shape]);
    });
    return [...byLook];
  }, [nodes, lens, columns, width]);

  function open(i: number | null) {
    const chosen = i === null ? undefined : nodes[i];
    if (chosen) navigate(nodePath(cluster, chosen.name));
  }
  function under({ clientX, clientY }: MouseEvent) {
    const { left = 0, top = 0 } = ref.current?.getBoundingClientRect() ?? {};
    const column = Math.min(Math.floor((clientX - left) / pixels), columns - 1);
    return Math.floor((clientY - top) / pixels) * columns + column;
  }
  function onKeyDown(event: KeyboardEvent) {
    const step = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: -columns,
      ArrowDown: columns,
      Home: -nodes.length,
      End: nodes.length,
    }[event.key];

    if (event.key === "Enter") open(cursor);
    if (step === undefined) return;
    event.preventDefault();
    setCursor(Math.min(Math.max((cursor ?? 0) + step, 0), nodes.length - 1));
  }

  const [x, y] = cornerOf(cursor ?? 0);
  const place = {
    top: (y / CELL + 1) * pixels + 6,
    left: Math.min((x / CELL) * pixels, width - 260),
  };
  return (
    <div
      ref={ref}
      class="grid"
      role="application"
      aria-label={`${count(nodes.length, "node")}. Arrow keys choose one, and Enter opens it.`}
      tabIndex={0}
      onKeyDown={onKeyDown}
      onFocus={() => setCursor(cursor ?? 0)}
      onBlur={() => setCursor(null)}
      onMouseMove={(event) => setCursor(under(event))}
      onMouseLeave={() => setCursor(null)}
      onClick={(event) => open(under(event))}
    >
      <svg
        width={columns * pixels}
        height={rows * pixels}
        viewBox={`0 0 ${columns * CELL} ${rows * CELL}`}
        aria-hidden="true"
      >
        {paths.map(([look, d]) => (
          <path
            key={look.label}
            data-look={look.label}
            class={`${look.tone} ${only && only !== look.label ? "aside" : ""}`}
            d={d}
          />
        ))}
        {node && <rect class="cursor" x={x - 1} y={y - 1} width={CELL + 1} height={CELL + 1} />}
      </svg>
      <div aria-live="polite">
        {node && (
          <p class="tip" style={place}>
            <b>{node.name}</b> <State look={lens.of(node)} />
            <small>
              {count(node.jobs, "job")}
              {node.image && ` · image ${node.image}`}
            </small>
            {node.note && (
              <small>
                <Prose text={node.note} />
              </small>
            )}
          </p>
        )}
      </div>
    </div>
  );
}
