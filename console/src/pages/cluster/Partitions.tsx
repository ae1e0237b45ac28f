import { clusterOperations } from "../../actions/clusterOperations";
import { OperationButton } from "../../actions/offers";
import { clusterPath } from "../../api/client";
import { useLive } from "../../api/live";
import { useMay } from "../../api/session";
import type { Partition, Pool, Slurm, Status } from "../../api/types";
import { number } from "../../lib/format";
import { Empty, Listing, Loaded, Notice } from "../../ui/layout";
import { Meter, Word } from "../../ui/marks";
import { Table } from "../../ui/Table";

function Shortage({ pool }: { pool: Pool }) {
  if (!pool.shortage) return null;
  const { reason, detail, script } = pool.shortage;
  const more = detail?.replace(`${reason}: `, "");
  return (
    <>
      <Notice tone="warn" finding={{ cause: `Pool ${pool.name}: ${reason}`, remedy: more }} />
      {script && (
        <Listing name={script.name}>
          {[`${script.name} exited with ${script.status}`, ...script.lines].join("\n")}
        </Listing>
      )}
    </>
  );
}

function Pools({ status, pools }: { status: Status; pools: Pool[] }) {
  const { scale, retry } = clusterOperations(status);
  const actions = ({ name, shortage }: Pool) => {
    const about = { cluster: status.name, values: { pool: name }, look: "small" };
    return (
      <div class="tools">
        {shortage && <OperationButton {...about} operation={retry} />}
        <OperationButton {...about} operation={scale} />
      </div>
    );
  };

  return (
    <>
      <h3 class="toolbar">Pools</h3>
      {pools.map((pool) => (
        <Shortage key={pool.name} pool={pool} />
      ))}
      <Table
        name="Pools"
        rows={pools}
        columns={[
          { title: "Pool", value: (pool) => pool.name },
          { title: "VM size", value: (pool) => pool.size, style: "wide" },
          { title: "Up", value: (pool) => pool.up, style: "number" },
          { title: "Starting", value: (pool) => pool.starting, style: "minor number" },
          { title: "Stopping", value: (pool) => pool.stopping, style: "minor number" },
          { title: "Least", value: (pool) => pool.min_nodes, style: "number" },
          { title: "Most", value: (pool) => pool.max_nodes, style: "number" },
          { title: "Actions", cell: actions, style: "number" },
        ]}
      />
    </>
  );
}

export function Partitions({ status }: { status: Status }) {
  const cluster = status.name;
  const seen = useLive<Partition[]>(clusterPath(cluster, "/partitions"), { restMs: 1_000 });
  const mayRead = useMay()("operator") && status.managed;
  const slurm = useLive<Slurm>(mayRead ? clusterPath(cluster, "/slurm") : null, {
    restMs: 3_000,
  });
  const defined = slurm.data?.partitions ?? [];
  const { putPartition, removePartition } = clusterOperations(status);

  // Slurm never hears of a partition that has no nodes.
  const withUnseen = (partitions: Partition[]) => [
    ...partitions,
    ...defined
      .filter(({ name }) => !partitions.some((partition) => partition.name === name))
      .map(({ name }) => ({ name, nodes: "", node_count: 0, cores: 0, busy_cores: 0 })),
  ];
  const settings = ({ name }: Partition) => {
    const { options, default: first } = defined.find((one) => one.name === name) ?? {};
    return [first && "Default=YES", options].filter(Boolean).join(" ") || null;
  };
  const load = ({ busy_cores, cores }: Partition) => (
    <>
      {number(busy_cores)} / {number(cores)} <Meter value={busy_cores} of={cores} />
    </>
  );

  return (
    <>
      {status.managed && (
        <div class="toolbar">
          <h3>Partitions</h3>
          <div class="tools">
            <OperationButton cluster={cluster} operation={putPartition} title="Add or replace" />
            <OperationButton cluster={cluster} operation={removePartition} />
          </div>
        </div>
      )}
      <Loaded from={seen}>
        {(partitions) => (
          <Table
            name="Partitions"
            rows={withUnseen(status.state === "Terminated" ? [] : partitions)}
            empty={<Empty title="Slurm has shown no partition yet" />}
            columns={[
              { title: "Partition", value: (partition) => partition.name },
              { title: "State", cell: (one) => <Word word={one.nodes ? "live" : "not-live"} /> },
              { title: "Nodes", value: (partition) => partition.nodes, style: "wide" },
              ...(mayRead ? [{ title: "Settings", value: settings, style: "wide" as const }] : []),
              { title: "Size", value: (partition) => partition.node_count, style: "number" },
              { title: "Busy cores", value: (one) => one.busy_cores, cell: load, style: "number" },
            ]}
          />
        )}
      </Loaded>
      {status.managed && status.pools && <Pools status={status} pools={status.pools} />}
    </>
  );
}
