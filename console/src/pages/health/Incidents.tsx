// Each incident as one line of events: the failed job, the fault, the repair, the requeue.
import type { ComponentChildren } from "preact";
import type { FailedJob, Repair } from "../../api/types";
import { count, duration, label } from "../../lib/format";
import type { Incident } from "../../lib/incidents";
import { type Look, wordLook } from "../../lib/looks";
import { Empty, Panel } from "../../ui/layout";
import { Mark, NodeLink, Prose, When } from "../../ui/marks";
import { usePages } from "../../ui/Table";

const PAGE_ROWS = 10;
const MOST_JOBS_NAMED = 3;

export const complaintOf = ({ cause, check, detail }: Repair) =>
  cause === "request" ? `${check} ${detail}` : `${label(cause)}: ${detail ?? check}`;

const look = (label: string, word: string): Look => ({ ...wordLook(word), label });

const Step = (props: { look: Look; children?: ComponentChildren }) => (
  <li>
    <b>
      <Mark look={props.look} /> {props.look.label}
    </b>
    <small>{props.children}</small>
  </li>
);

function Failure({ jobs }: { jobs: FailedJob[] }) {
  if (jobs.length === 0) return <Step look={look("No job failed", "none")} />;
  const named = jobs
    .slice(0, MOST_JOBS_NAMED)
    .map(({ job, name, user }) => `${job} (${name}) of ${user}`);
  return (
    <Step look={look(`${count(jobs.length, "job")} failed`, "failed")}>
      {named.join(", ")}
      {jobs.length > named.length && ", …"}
    </Step>
  );
}

function Finding({ repair, jobs: [job] }: Incident) {
  if (repair?.cause === "request") {
    return (
      <Step look={look("Asked for", "none")}>
        <Prose text={complaintOf(repair)} />
      </Step>
    );
  }
  const fault = repair?.fault ?? job?.fault;
  const title = fault ? `${label(fault)} fault` : label(repair?.cause ?? "fault");
  return (
    <Step look={look(title, "warn")}>
      <Prose text={repair?.detail ?? job?.finding ?? ""} />
    </Step>
  );
}

function Cure({ repair }: { repair?: Repair }) {
  if (!repair) return <Step look={look("No recent repair", "none")} />;
  const { result, stage, done, why, started, ended } = repair;
  const took =
    ended && done.length > 0 && ` in ${duration(Date.parse(ended) - Date.parse(started))}`;
  return (
    <Step look={look(label(result ?? stage) + (took || ""), result ?? stage)}>
      <Prose text={why ?? done.join(", ")} />
    </Step>
  );
}

function Requeue({ jobs }: { jobs: FailedJob[] }) {
  const requeued = jobs.filter((job) => job.requeued).length;
  const open = jobs.some((job) => job.step !== "settled");
  const outcome = open
    ? look("Not yet settled", "working")
    : requeued === jobs.length
      ? look("Requeued", "done")
      : look(requeued ? `${requeued} of ${jobs.length} requeued` : "Not requeued", "warn");

  if (jobs.length === 0) return <Step look={look("Nothing to requeue", "none")} />;
  return (
    <Step look={outcome}>
      <Prose text={jobs[0]?.action ?? ""} />
    </Step>
  );
}

export function Incidents({ cluster, incidents }: { cluster: string; incidents: Incident[] }) {
  const [shown, pager] = usePages(incidents, PAGE_ROWS);

  return (
    <Panel title="Incidents">
      {shown.length === 0 && (
        <Empty title="No incidents">
          A node’s fault appears here, with its repair and the jobs that it killed.
        </Empty>
      )}
      {shown.map((incident) => (
        <article
          key={incident.repair?.id ?? `${incident.jobs[0]?.job} ${incident.time}`}
          class="incident"
        >
          <h3>
            <NodeLink cluster={cluster} node={incident.node} />
            <small>
              <When time={incident.time} />
            </small>
          </h3>
          <ol>
            <Failure jobs={incident.jobs} />
            <Finding {...incident} />
            <Cure repair={incident.repair} />
            <Requeue jobs={incident.jobs} />
          </ol>
        </article>
      ))}
      {pager}
    </Panel>
  );
}
