// An incident is a repair together with the jobs that its node killed; or such jobs alone.
import type { FailedJob, Repair, Time } from "../api/types";

export interface Incident {
  node: string;
  time: Time;
  jobs: FailedJob[];
  repair?: Repair;
}

/** The daemon keeps a drain as a repair that it holds, though nothing is wrong. */
export const isDrain = ({ cause, check }: Repair) => cause === "request" && check === "drain";

/** A job's end and the finding of its node's fault may come in either order. */
const SLACK_MS = 15 * 60_000;

function distanceMs(job: FailedJob, { started, ended }: Repair): number {
  const time = Date.parse(job.time);
  return Math.max(Date.parse(started) - time, ended ? time - Date.parse(ended) : 0, 0);
}

/** Newest first. Jobs that no node is blamed for are in none. */
export function incidentsOf(repairs: Repair[], jobs: FailedJob[]): Incident[] {
  const repaired = repairs
    .filter((repair) => !isDrain(repair))
    .map((repair) => ({
      node: repair.node,
      time: repair.started,
      jobs: [] as FailedJob[],
      repair,
    }));
  const others: Incident[] = [];

  for (const job of jobs) {
    if (!job.culprit) continue;
    const [nearest] = repaired
      .filter(({ node, repair }) => node === job.culprit && repair.cause !== "request")
      .filter(({ repair }) => distanceMs(job, repair) <= SLACK_MS)
      .sort((a, b) => distanceMs(job, a.repair) - distanceMs(job, b.repair));

    if (nearest) nearest.jobs.push(job);
    else others.push({ node: job.culprit, time: job.time, jobs: [job] });
  }
  return [...repaired, ...others].sort((a, b) => Date.parse(b.time) - Date.parse(a.time));
}
