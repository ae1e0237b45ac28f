import type { Forecast } from "../../api/types";
import { NOTHING, hours, money, number } from "../../lib/format";
import { Meter, Prose } from "../../ui/marks";

const PACES = {
  gentle: ["Gentle", "Idles no core. The old image may linger."],
  balanced: ["Balanced", "Also empties shared nodes, a few at a time."],
  fast: ["Fast", "Closes every busy node at once."],
  window: ["Window", "All nodes together, at an announced time."],
};

export type Forecasts = Record<string, Forecast | null | undefined>;

function Outlook(props: {
  forecast: Forecast | null | undefined;
  all: Forecasts;
  currency?: string;
}) {
  const { forecast, all, currency } = props;
  if (forecast?.unavailable) return <Prose text={forecast.unavailable} />;

  const { expected, worst, unbounded_by } = forecast ?? {};
  const most = (key: "finish_hours" | "lost_node_hours") =>
    Math.max(...Object.values(all).map((one) => one?.expected?.[key] ?? 0));
  const row = (name: string, text: string, value?: number | null, of = 0) => (
    <span class="outlook">
      <span>{name}</span> <b>{expected ? text : NOTHING}</b>
      {value !== undefined && <Meter value={value ?? 0} of={of} />}
    </span>
  );
  const { finish_hours = null, lost_node_hours = 0, peak_unavailable = 0, cost } = expected ?? {};

  return (
    <>
      {row("Finishes in", hours(finish_hours), finish_hours, most("finish_hours"))}
      {row("Node time lost", hours(lost_node_hours), lost_node_hours, most("lost_node_hours"))}
      {row("At the latest", unbounded_by ? "no bound" : hours(worst?.finish_hours))}
      {row("Most out at once", number(peak_unavailable))}
      {cost != null && currency && row("Cost of that time", money(cost.toFixed(5), currency))}
    </>
  );
}

/** The paces side by side, each with its forecast. */
export function Paces(props: {
  forecasts: Forecasts;
  currency?: string;
  value: string;
  onChange: (pace: string) => void;
}) {
  return (
    <div class="paces" role="radiogroup" aria-label="Pace">
      {Object.entries(PACES).map(([pace, [title, meaning]]) => (
        <label key={pace}>
          <span>
            <input
              type="radio"
              name="pace"
              checked={pace === props.value}
              onChange={() => props.onChange(pace)}
            />{" "}
            <b>{title}</b>
          </span>
          <small>{meaning}</small>
          <Outlook
            forecast={props.forecasts[pace]}
            all={props.forecasts}
            currency={props.currency}
          />
        </label>
      ))}
    </div>
  );
}
