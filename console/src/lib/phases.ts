// A node's part in an upgrade, as stretches of time.
import type { Timeline } from "../api/types";

export const PHASES = {
  job: "Jobs",
  waiting: "Closed, waiting",
  service: "Service",
  validation: "Validation",
  failed: "Failed",
};

export interface Stretch {
  phase: keyof typeof PHASES;
  from: number;
  until: number;
  text: string;
}

/** Of a pit stop's step; none once the node is being opened. Logs are saved only after a failure. */
export function phaseOf(step: string): Exclude<Stretch["phase"], "job"> | null {
  if (step === "opening" || step === "opened") return null;
  if (step === "closing") return "waiting";
  if (step === "saving-logs" || step === "held") return "failed";
  return /^(checking|registering|probing|ready)$/.test(step) ? "validation" : "service";
}

/** Steps of one phase are joined. What has not ended lasts until `end`. */
export function stretchesOf({ steps, jobs }: Timeline["nodes"][number], end: number): Stretch[] {
  const stretches: Stretch[] = [];

  steps.forEach(({ step, time, text }, i) => {
    const phase = phaseOf(step);
    const [last, next] = [stretches.at(-1), steps[i + 1]];
    const [from, until] = [Date.parse(time), next ? Date.parse(next.time) : end];

    if (last?.phase === phase && last.until === from) last.until = until;
    else if (phase) stretches.push({ phase, from, until, text });
  });
  for (const { id, user, name, started, ended } of jobs) {
    if (user === "root" && name.startsWith("pitcrew-probe")) continue; // a part of its phase
    const until = ended ? Date.parse(ended) : end;
    stretches.push({
      phase: "job",
      from: Date.parse(started),
      until,
      text: `${id} of ${user}: ${name}`,
    });
  }
  return stretches;
}

const TICKS_S = [5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400];

/** At most `most` round times between the two, round in the browser's zone. */
export function ticksBetween(from: number, until: number, most: number): number[] {
  const leastS = (until - from) / 1000 / most;
  const step = 1000 * (TICKS_S.find((s) => s >= leastS) ?? Math.ceil(leastS / 86400) * 86400);
  const zone = new Date(from).getTimezoneOffset() * 60_000;
  const ticks = [];

  for (let at = Math.ceil((from - zone) / step) * step + zone; at < until; at += step)
    ticks.push(at);
  return ticks;
}
