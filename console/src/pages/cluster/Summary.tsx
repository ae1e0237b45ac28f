// The parts that sum a cluster up, on its own page and on the list.
import { useState } from "preact/hooks";
import type { Cost, Status } from "../../api/types";
import { NOTHING, count, money, number } from "../../lib/format";
import { imagesOf, lensFor, tally } from "../../lib/looks";
import { type Headline, loadOf, poolNames } from "../../lib/summary";
import { Figure } from "../../ui/layout";
import { Mark, Meter, Prose, State } from "../../ui/marks";

export function Figures({ status, cost }: { status: Status; cost?: Cost }) {
  const { up, open, cores, busyCores, gpus } = loadOf(status);
  const images = imagesOf(status.nodes);
  const off = status.nodes.length - up;

  return (
    <dl class="figures">
      <Figure name="Nodes taking jobs" value={`${number(open)} of ${number(up)}`}>
        {[gpus > 0 && count(gpus, "GPU"), off > 0 && `${number(off)} more off`]
          .filter(Boolean)
          .join(" · ") || count(poolNames(status).length, "pool")}
      </Figure>
      <Figure name="Load" value={cores > 0 ? `${Math.round((100 * busyCores) / cores)}%` : NOTHING}>
        {cores > 0 && (
          <>
            <Meter value={busyCores} of={cores} />
            {number(busyCores)} of {count(cores, "core")}
          </>
        )}
      </Figure>
      <Figure name="Image" value={images.length > 1 ? "Mixed" : (images[0] ?? NOTHING)}>
        {images.length > 1 ? images.join(", ") : up > 0 ? "on every node" : "no node is up"}
      </Figure>
      <Figure name="Cost an hour" value={cost ? money(cost.hourly, cost.currency) : NOTHING}>
        {cost &&
          (cost.spent === null
            ? "a price is missing"
            : `${money(cost.spent, cost.currency)} so far`)}
      </Figure>
    </dl>
  );
}

export function StateBar({ status }: { status: Status }) {
  const shares = tally(lensFor("state", status.nodes), status.nodes);
  if (shares.length === 0) return null;

  return (
    <div class="shares">
      <div class="share-bar" aria-hidden="true">
        {shares.map(([look, nodes]) => (
          <span key={look.label} class={`${look.tone} ${look.shape}`} style={{ flexGrow: nodes }} />
        ))}
      </div>
      <ul class="legend">
        {shares.map(([look, nodes]) => (
          <li key={look.label}>
            <State look={look} /> <b>{number(nodes)}</b>
          </li>
        ))}
      </ul>
    </div>
  );
}

export function Headlines({ lines, most }: { lines: Headline[]; most: number }) {
  const [whole, setWhole] = useState(false);
  if (lines.length === 0) return null;

  return (
    <ul class="headlines">
      {(whole ? lines : lines.slice(0, most)).map(({ look, title, why, href }) => (
        <li key={title}>
          <Mark look={look} />
          <p>
            {href ? <a href={href}>{title}</a> : <Prose text={title} />}
            {why && (
              <small>
                <Prose text={why} />
              </small>
            )}
          </p>
        </li>
      ))}
      {lines.length > most && (
        <li>
          <button type="button" class="small" onClick={() => setWhole(!whole)}>
            {whole ? "Show fewer" : `Show ${lines.length - most} more`}
          </button>
        </li>
      )}
    </ul>
  );
}
