import { useState } from "preact/hooks";
import { type ApiError, asApiError, clusterPath, get } from "../../api/client";
import { download } from "../../lib/download";
import { Segments } from "../../ui/controls";
import { Command, Notice, Panel } from "../../ui/layout";

const PERIODS = { "1d": "Day", "7d": "Week", "30d": "Month", "365d": "Year" };
const FORMATS = { html: "HTML", csv: "CSV", json: "JSON" };

export function Report({ cluster }: { cluster: string }) {
  const [since, setSince] = useState("7d");
  const [format, setFormat] = useState("html");
  const [error, setError] = useState<ApiError>();
  const file = `${cluster}-health.${format}`;

  async function save() {
    const query: Record<string, string> = format === "json" ? { since } : { since, format };
    const reply = await get<{ text?: string }>(clusterPath(cluster, "/report", query));
    download(file, reply.text ?? JSON.stringify(reply, null, 2));
    setError(undefined);
  }
  const tools = (
    <>
      <Segments name="Period" options={PERIODS} value={since} onChange={setSince} />
      <Segments name="Format" options={FORMATS} value={format} onChange={setFormat} />
      <button type="button" onClick={() => void save().catch((why) => setError(asApiError(why)))}>
        Download
      </button>
    </>
  );

  return (
    <Panel title="Report" tools={tools}>
      <div class="padded">
        {error && <Notice finding={error} />}
        <p class="quiet">Each VM’s checks, its first result, its repairs and its final result.</p>
        <Command words={["report", cluster, "--since", since, "--out", file]} />
      </div>
    </Panel>
  );
}
