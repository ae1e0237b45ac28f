import { clusterOperations } from "../../actions/clusterOperations";
import { OperationButton } from "../../actions/offers";
import { clusterPath } from "../../api/client";
import { useLive } from "../../api/live";
import type { Machine, Slurm, Status, Time } from "../../api/types";
import { download } from "../../lib/download";
import { label } from "../../lib/format";
import { useParam } from "../../lib/router";
import { Segments } from "../../ui/controls";
import { Listing, Loaded } from "../../ui/layout";
import { When, Word } from "../../ui/marks";
import { Table } from "../../ui/Table";

const PACING = { restMs: 3_000 };
const VIEWS = { file: "Cluster file", slurm: "slurm.conf", history: "History", machines: "Set-up" };

interface Version {
  version: number;
  time: Time;
  who: string;
  why: string;
  changes: string[];
}

const SlurmConf = ({ cluster }: { cluster: string }) => (
  <Loaded from={useLive<Slurm>(clusterPath(cluster, "/slurm"), PACING)}>
    {(slurm) => <Listing name="slurm.conf">{slurm.slurm_conf}</Listing>}
  </Loaded>
);

function History({ status }: { status: Status }) {
  const path = clusterPath(status.name, "/slurm/history");
  const { revertSlurm } = clusterOperations(status);
  const revert = ({ version }: Version) => (
    <OperationButton
      cluster={status.name}
      operation={revertSlurm}
      values={{ version: String(version) }}
      look="small"
    />
  );

  return (
    <Loaded from={useLive<{ versions: Version[] }>(path, PACING)}>
      {({ versions }) => (
        <Table
          name="Changes to Slurm’s settings"
          rows={[...versions].reverse()}
          columns={[
            { title: "Version", value: (one) => one.version, style: "number" },
            { title: "When", cell: (one) => <When time={one.time} /> },
            { title: "Who", value: (one) => `${one.who} ${one.why}` },
            {
              title: "Changes to Slurm’s settings",
              cell: (one) => <pre>{one.changes.join("\n")}</pre>,
              style: "wide",
            },
            { title: "Actions", cell: revert, style: "number" },
          ]}
        />
      )}
    </Loaded>
  );
}

const Machines = ({ machines }: { machines: Machine[] }) => (
  <Table
    name="Set-up"
    rows={machines}
    columns={[
      { title: "Machine", value: (one) => one.name, style: "mono" },
      { title: "Role", value: (one) => label(one.role) },
      { title: "State", value: (one) => one.state, cell: (one) => <Word word={one.state} /> },
      { title: "Detail", value: (one) => one.detail, style: "wide" },
    ]}
  />
);

export function Configuration({ status }: { status: Status }) {
  const cluster = status.name;
  const [chosen, setView] = useParam("view", "file");
  const view = status.managed ? chosen : "file";
  const file = useLive<{ text: string }>(clusterPath(cluster, "/definition"), PACING);
  const { apply, slurmLines, slurmScripts, reconfigure } = clusterOperations(status);
  const offered = { file: [apply], slurm: [slurmLines, slurmScripts], machines: [reconfigure] }[
    view
  ];
  const save = () => download(`${cluster}.yaml`, file.data?.text ?? "");

  return (
    <>
      <div class="toolbar">
        {status.managed ? (
          <Segments name="Show" options={VIEWS} value={view} onChange={setView} />
        ) : (
          <p class="quiet">
            To change it, edit the file and run <code>pitcrew cluster adopt</code> again.
          </p>
        )}
        <div class="tools">
          {view === "file" && (
            <button type="button" disabled={!file.data} onClick={save}>
              Download
            </button>
          )}
          {status.managed &&
            offered?.map((one) => (
              <OperationButton
                key={one.title}
                cluster={cluster}
                operation={one}
                title={one.title}
              />
            ))}
        </div>
      </div>
      {view === "slurm" ? (
        <SlurmConf cluster={cluster} />
      ) : view === "history" ? (
        <History status={status} />
      ) : view === "machines" ? (
        <Machines machines={status.machines ?? []} />
      ) : (
        <Loaded from={file}>{({ text }) => <Listing name="Cluster file">{text}</Listing>}</Loaded>
      )}
    </>
  );
}
