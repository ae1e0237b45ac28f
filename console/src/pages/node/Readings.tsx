// What is asked of the node itself, over SSH, while its page is open.
import { useState } from "preact/hooks";
import { clusterPath, get } from "../../api/client";
import { useAnswer, useLive } from "../../api/live";
import type { Gpu } from "../../api/types";
import { download } from "../../lib/download";
import { NOTHING, number } from "../../lib/format";
import { Search, matches } from "../../ui/controls";
import { Empty, Listing, Loaded, Panel } from "../../ui/layout";
import { Meter } from "../../ui/marks";
import { type Column, Table } from "../../ui/Table";

interface Props {
  cluster: string;
  node: string;
}

const GPU_PACING = { restMs: 10_000, pollMs: 10_000 };

const use = ({ utilization }: Gpu) =>
  utilization === null ? (
    NOTHING
  ) : (
    <>
      {utilization}% <Meter value={utilization} of={100} />
    </>
  );
const memory = ({ memory_used_mib: used, memory_total_mib: total }: Gpu) =>
  used === null || total === null
    ? NOTHING
    : `${number(used / 1024)} / ${number(total / 1024)} GiB`;

const GPU_COLUMNS: Column<Gpu>[] = [
  { title: "GPU", value: (gpu) => gpu.index },
  { title: "Model", value: (gpu) => gpu.name, style: "minor" },
  { title: "Use", cell: use, style: "number" },
  { title: "Memory", cell: memory, style: "number" },
  { title: "°C", value: (gpu) => gpu.temperature, style: "minor number" },
];

export function Gpus({ cluster, node }: Props) {
  const live = useLive<{ gpus: Gpu[] }>(clusterPath(cluster, "/nodes/gpus", { node }), GPU_PACING);
  return (
    <Panel title="GPUs">
      <Loaded from={live} what="Asking the node">
        {({ gpus }) => (
          <Table
            name="GPUs"
            rows={gpus}
            columns={GPU_COLUMNS}
            empty={<Empty title="No GPU answers" />}
          />
        )}
      </Loaded>
    </Panel>
  );
}

export function Logs({ cluster, node }: Props) {
  const [ask, setAsk] = useState<(() => Promise<{ text: string }>) | null>(null);
  const [search, setSearch] = useState("");
  const logs = useAnswer(ask);
  const text = logs.data?.text;
  const collect = () =>
    setAsk(() => () => get<{ text: string }>(clusterPath(cluster, "/nodes/logs", { node })));
  const found = (all: string) =>
    all
      .split("\n")
      .filter((line) => matches(search, [line]))
      .join("\n");

  const tools = (
    <>
      {text !== undefined && (
        <>
          <Search name="Find lines" value={search} onChange={setSearch} />
          <button type="button" onClick={() => download(`${node}.log`, text)}>
            Download
          </button>
        </>
      )}
      <button type="button" onClick={collect}>
        Collect logs
      </button>
    </>
  );
  return (
    <Panel title="Logs" tools={tools}>
      {ask ? (
        <Loaded from={logs} what="Collecting">
          {({ text }) => <Listing name="Logs">{found(text) || "No line matches."}</Listing>}
        </Loaded>
      ) : (
        <p class="notes">
          They come from the node itself, or from Azure’s boot diagnostics if it does not answer.
        </p>
      )}
    </Panel>
  );
}
