// A new cluster: from a form, from a file, or from another cluster by way of the form.
import { useCallback, useState } from "preact/hooks";
import { PlanView } from "../../actions/PlanView";
import { useRequest } from "../../actions/useRequest";
import { clusterPath, get } from "../../api/client";
import { useAnswer } from "../../api/live";
import { useMay } from "../../api/session";
import type { ClusterEntry, Definition } from "../../api/types";
import { toYaml, valueAt } from "../../lib/definition";
import { download } from "../../lib/download";
import { navigate, useParam, useTitle } from "../../lib/router";
import { Field, Segments } from "../../ui/controls";
import { Command, Listing, Loaded, Notice, Panel } from "../../ui/layout";
import { BLANK, ClusterForm } from "./ClusterForm";

const FILE = "cluster.yaml";

interface Start {
  definition: Definition;
  left_out: string[];
}

async function cloneOf(original: string): Promise<Start> {
  const taken = (await get<ClusterEntry[]>("/clusters")).map((cluster) => cluster.name);
  let n = 2;
  while (taken.includes(`${original}-${n}`)) n++;
  return get<Start>(clusterPath(original, "/clone", { name: `${original}-${n}` }));
}

function Editor({ start }: { start: Start }) {
  const [source, setSource] = useState("form");
  const [definition, setDefinition] = useState(start.definition);
  const [typed, setTyped] = useState<string>();
  const text = source === "file" && typed !== undefined ? typed : toYaml(definition);
  const mayCreate = useMay()("admin");

  // A dry run asks Azure a great deal, so it waits to be asked for.
  const [reviewed, setReviewed] = useState<string>();
  const request = useRequest("/managed-clusters", reviewed === text ? { text } : null);
  const named = source === "file" || valueAt(definition, ["name"]);

  function editForm(edited: Definition) {
    setDefinition(edited);
    setTyped(undefined);
  }
  function review() {
    setReviewed(text);
    request.again();
  }
  async function create() {
    const made = await request.send<{ name: string }>({ text });
    if (made) navigate(clusterPath(made.name));
  }

  return (
    <div class="columns even">
      <Panel
        title="Definition"
        tools={
          <Segments
            name="Source"
            options={{ form: "Form", file: "File" }}
            value={source}
            onChange={setSource}
          />
        }
      >
        <div class="padded">
          {start.left_out.length > 0 && (
            <Notice
              tone="warn"
              finding={{ cause: "Left out of the clone", remedy: start.left_out.join("; ") }}
            />
          )}
          {source === "form" ? (
            <>
              {typed !== undefined && typed !== text && (
                <Notice
                  tone="warn"
                  finding={{
                    cause: "The form does not have your edits to the file",
                    remedy: "Go back to File to use them. A change here discards them.",
                  }}
                />
              )}
              <ClusterForm value={definition} onChange={editForm} />
              <details>
                <summary>The file that this makes</summary>
                <Listing name={FILE}>{text}</Listing>
              </details>
            </>
          ) : (
            <Field
              label="Cluster file"
              kind="lines"
              value={text}
              onChange={setTyped}
              hint="Put keys and scripts in the file itself: the daemon cannot read files beside it."
            />
          )}
        </div>
      </Panel>
      <Panel title="Dry run">
        <div class="padded">
          {request.error && <Notice finding={request.error} />}
          {reviewed === text ? (
            <Loaded from={request.plan} what="Asking Azure">
              {(plan) => <PlanView plan={plan} />}
            </Loaded>
          ) : (
            <p class="quiet">
              {mayCreate
                ? "Review it to see the resources, permissions, quota and hourly cost. That creates nothing."
                : "Only an admin can create a cluster. You can download its file."}
            </p>
          )}
          <Command words={["cluster", "create", FILE]} />
        </div>
        <footer>
          <button type="button" onClick={() => download(FILE, text)}>
            Download file
          </button>
          {mayCreate && (
            <>
              <button type="button" disabled={!named} onClick={review}>
                Review
              </button>
              <button
                type="button"
                class="primary"
                disabled={!request.ready}
                onClick={() => void create()}
              >
                {request.sending ? "Creating…" : "Create cluster"}
              </button>
            </>
          )}
        </footer>
      </Panel>
    </div>
  );
}

export function Create() {
  const [original] = useParam("clone");
  const ask = useCallback(() => cloneOf(original), [original]);
  const clone = useAnswer(original ? ask : null);
  const title = original ? `Clone of ${original}` : "New cluster";
  useTitle(title);

  return (
    <>
      <div class="heading">
        <h1>{title}</h1>
      </div>
      <Loaded from={original ? clone : { data: { definition: BLANK, left_out: [] } }}>
        {(start) => <Editor key={original} start={start} />}
      </Loaded>
    </>
  );
}
