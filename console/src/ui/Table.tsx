import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { NOTHING, naturally, number } from "../lib/format";

export interface Column<T> {
  title: string;
  /** What it sorts by, and shows unless it has a `cell`. */
  value?: (row: T) => string | number | null | undefined;
  cell?: (row: T) => ComponentChildren;
  /** "wide" and "half" take spare room and wrap. A phone does without "minor". */
  style?: "wide" | "half" | "number" | "mono" | "minor" | "minor number" | "minor mono";
}

const PAGE_ROWS = 50;

function sorted<T>(rows: T[], value: Column<T>["value"], direction: number) {
  if (!value) return rows;
  return [...rows].sort((rowA, rowB) => {
    const [a, b] = [value(rowA) ?? "", value(rowB) ?? ""];
    const numeric = typeof a === "number" && typeof b === "number";
    return direction * (numeric ? a - b : naturally(String(a), String(b)));
  });
}

export function usePages<T>(rows: T[], size = PAGE_ROWS): [T[], ComponentChildren] {
  const [wanted, setPage] = useState(0);
  const last = Math.max(Math.ceil(rows.length / size) - 1, 0);
  const page = Math.min(wanted, last);
  const shown = rows.slice(page * size, (page + 1) * size);

  const pager = last > 0 && (
    <div class="pager">
      <span>
        {number(page * size + 1)}–{number(page * size + shown.length)} of {number(rows.length)}
      </span>
      <button type="button" class="small" disabled={page === 0} onClick={() => setPage(page - 1)}>
        Previous
      </button>
      <button
        type="button"
        class="small"
        disabled={page === last}
        onClick={() => setPage(page + 1)}
      >
        Next
      </button>
    </div>
  );
  return [shown, pager];
}

export function Table<T>(props: {
  name: string;
  columns: Column<T>[];
  rows: T[];
  rowKey?: (row: T) => string | number;
  empty?: ComponentChildren;
  pageRows?: number;
}) {
  const { columns, rowKey } = props;
  const [order, setOrder] = useState({ title: "", direction: 1 });
  const by = columns.find((column) => column.title === order.title);
  const [rows, pager] = usePages(sorted(props.rows, by?.value, order.direction), props.pageRows);

  if (rows.length === 0) return <>{props.empty}</>;

  const heading = (column: Column<T>) => {
    const { title, style, value } = column;
    const way = order.direction > 0 ? "ascending" : "descending";
    const sort = () => setOrder({ title, direction: column === by ? -order.direction : 1 });
    return (
      <th key={title} scope="col" class={style} aria-sort={column === by ? way : undefined}>
        {value ? (
          <button type="button" onClick={sort}>
            {title}
          </button>
        ) : (
          title
        )}
      </th>
    );
  };
  return (
    <>
      <div class="scroller" tabIndex={0} role="group" aria-label={props.name}>
        <table aria-label={props.name}>
          <thead>
            <tr>{columns.map(heading)}</tr>
          </thead>
          <tbody>
            {rows.map((row, i) => (
              <tr key={rowKey ? rowKey(row) : i}>
                {columns.map(({ title, style, cell, value }) => (
                  <td key={title} class={style}>
                    {cell ? cell(row) : (value?.(row) ?? NOTHING)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {pager}
    </>
  );
}
