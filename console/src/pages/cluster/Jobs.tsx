import { clusterPath } from "../../api/client";
import { useLive } from "../../api/live";
import type { QueuedJob, Status } from "../../api/types";
import { count, number } from "../../lib/format";
import { useParam } from "../../lib/router";
import { Search, matches } from "../../ui/controls";
import { Empty, Loaded } from "../../ui/layout";
import { When, Word } from "../../ui/marks";
import { type Column, Table } from "../../ui/Table";

const MOST_JOBS = 5000;

const COLUMNS: Column<QueuedJob>[] = [
  { title: "Job", value: (job) => job.id, style: "mono" },
  { title: "Name", value: (job) => job.name, style: "wide" },
  { title: "User", value: (job) => job.user },
  { title: "Partition", value: (job) => job.partition, style: "minor" },
  { title: "State", value: (job) => job.state, cell: (job) => <Word word={job.state} /> },
  { title: "Size", value: (job) => job.node_count, style: "minor number" },
  {
    title: "Nodes, or why it waits",
    value: (job) => job.note ?? (job.nodes || job.reason),
    style: "wide",
  },
  {
    title: "Since",
    value: (job) => job.started ?? job.submitted,
    cell: (job) => <When time={job.started ?? job.submitted} />,
    style: "minor number",
  },
  { title: "Time limit", value: (job) => job.time_limit, style: "minor number" },
];

export function Jobs({ status }: { status: Status }) {
  const [search, setSearch] = useParam("q");
  const path = clusterPath(status.name, "/queue", { limit: String(MOST_JOBS) });
  // Each request asks Slurm, and a job that only waits makes no event.
  const queue = useLive<QueuedJob[]>(path, { restMs: 3_000, pollMs: 10_000 });
  const found = (job: QueuedJob) =>
    matches(search, [job.id, job.name, job.user, job.partition, job.state, job.nodes]);

  return (
    <Loaded from={queue} what="Asking Slurm">
      {(jobs) => (
        <>
          <div class="toolbar">
            <Search name="Find jobs" value={search} onChange={setSearch} />
            <span class="quiet">
              {jobs.length >= MOST_JOBS && "The first "}
              {count(jobs.length, "job")},{" "}
              {number(jobs.filter((job) => job.state === "pending").length)} pending
            </span>
            <a class="tools" href={clusterPath(status.name, "/health")}>
              Failed jobs
            </a>
          </div>
          <Table
            name="Jobs"
            columns={COLUMNS}
            rows={jobs.filter(found)}
            rowKey={(job) => job.id}
            empty={<Empty title={jobs.length > 0 ? "No job matches" : "The queue is empty"} />}
          />
        </>
      )}
    </Loaded>
  );
}
