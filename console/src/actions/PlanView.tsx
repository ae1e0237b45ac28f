import type { Job, Plan } from "../api/types";
import { count, label, unique } from "../lib/format";
import { Notice } from "../ui/layout";
import { Prose } from "../ui/marks";
import { type Column, Table } from "../ui/Table";

const PLAN_ROWS = 15;

export const JOB_COLUMNS: Column<Job>[] = [
  { title: "Job", value: (job) => job.id, style: "mono" },
  { title: "Name", value: (job) => job.name, style: "wide" },
  { title: "User", value: (job) => job.user },
  { title: "Nodes", value: (job) => job.nodes, style: "mono" },
  { title: "Time limit", value: (job) => job.time_limit, style: "minor number" },
];

function Section<T>(props: { title: string; rows: T[] | undefined; columns: Column<T>[] }) {
  if (!props.rows?.length) return null;
  return (
    <div>
      <h3>{props.title}</h3>
      <Table name={props.title} rows={props.rows} columns={props.columns} pageRows={PLAN_ROWS} />
    </div>
  );
}

/** An indented line says more of the one before it, or is a line of a diff. */
const styleOf = (line: string) =>
  /^ +[-+]/.test(line) ? "diff" : line.startsWith(" ") ? "under" : undefined;

export const isRefused = (plan: Plan) => (plan.refusals?.length ?? 0) > 0;

/** Whatever a dry run has said. */
export function PlanView({ plan }: { plan: Plan }) {
  const { changes = [] } = plan;
  const jobs = plan.jobs?.filter((job) => typeof job !== "string") ?? [];
  const people = unique(jobs.map((job) => job.user))
    .sort()
    .join(", ");
  const cost = !plan.needless && plan.cost?.text;
  const lines = cost && !changes.some((line) => line.includes(cost)) ? [...changes, cost] : changes;

  return (
    <div class="plan">
      {plan.refusals?.map((finding, i) => (
        <Notice key={i} finding={finding} />
      ))}
      {plan.obstacles?.map((obstacle, i) => (
        <Notice key={i} finding={`Obstacle: ${obstacle}`} tone="warn" />
      ))}
      {plan.warnings?.map((finding, i) => (
        <Notice key={i} finding={finding} tone="warn" />
      ))}
      {lines.length > 0 ? (
        <ul class="changes">
          {lines.map((line, i) => (
            <li key={i} class={styleOf(line)}>
              <Prose text={line.trimStart()} whole />
            </li>
          ))}
        </ul>
      ) : (
        !isRefused(plan) && <p>Nothing would change.</p>
      )}
      <Section
        title={`${count(jobs.length, "job")} affected, of ${people}`}
        rows={jobs}
        columns={JOB_COLUMNS.filter(({ value }) => jobs.some((job) => value?.(job)))}
      />
      <Section
        title="Resources"
        rows={plan.resources?.filter(({ action }) => action !== "keep")}
        columns={[
          { title: "Action", value: (resource) => label(resource.action) },
          { title: "Kind", value: (resource) => label(resource.kind) },
          { title: "Name", value: (resource) => resource.name, style: "wide" },
        ]}
      />
      <Section
        title="Quota"
        rows={plan.needless ? [] : plan.quota}
        columns={[
          { title: "Of", value: (quota) => quota.name, style: "wide" },
          { title: "At least", value: (quota) => quota.least, style: "number" },
          { title: "At most", value: (quota) => quota.most, style: "number" },
          { title: "Free", value: (quota) => quota.free, style: "number" },
        ]}
      />
      <Section
        title="What remains"
        rows={plan.remains}
        columns={[
          { title: "Kind", value: (resource) => label(resource.kind) },
          { title: "Name", value: (resource) => resource.name },
          { title: "Note", value: (resource) => resource.note, style: "wide" },
        ]}
      />
    </div>
  );
}
