import { ActionsMenu } from "../actions/offers";
import { clusterPath } from "../api/client";
import { useCost, useStatus } from "../api/feeds";
import { useLive } from "../api/live";
import { useMay } from "../api/session";
import type { ClusterEntry } from "../api/types";
import { label, naturally } from "../lib/format";
import { wordLook } from "../lib/looks";
import { useTitle } from "../lib/router";
import { problemsOf, verdictOf, workOf } from "../lib/summary";
import { Empty, Loaded } from "../ui/layout";
import { Badge } from "../ui/marks";
import { Figures, Headlines, StateBar } from "./cluster/Summary";

const MOST_HEADLINES = 3;
const REST_MS_PER_NODE = 0.5; // several large clusters may share this page

function Card({ entry }: { entry: ClusterEntry }) {
  const live = useStatus(entry.name, { restMs: entry.nodes * REST_MS_PER_NODE });
  const cost = useCost(entry.name);
  const status = live.data;
  const problems = status ? problemsOf(status) : [];

  return (
    <section class="panel" aria-label={entry.name}>
      <header>
        <h2 class="cluster-name">
          <a href={clusterPath(entry.name)}>{entry.name}</a>
        </h2>
        <Badge look={wordLook(status?.state ?? entry.state)} />
        {status && <Badge look={verdictOf(status, problems)} />}
        <span class="quiet minor">{label(entry.kind)}</span>
        <div class="tools">{status && <ActionsMenu status={status} />}</div>
      </header>
      <Loaded from={live}>
        {(status) => (
          <>
            <Figures status={status} cost={cost.data} />
            <StateBar status={status} />
            <Headlines lines={[...problems, ...workOf(status)]} most={MOST_HEADLINES} />
          </>
        )}
      </Loaded>
    </section>
  );
}

export function Clusters() {
  const clusters = useLive<ClusterEntry[]>("/clusters");
  const mayCreate = useMay()("admin");
  useTitle("Clusters");

  return (
    <>
      <div class="heading">
        <h1>Clusters</h1>
        {mayCreate && (
          <a class="button primary tools" href="/new">
            New cluster
          </a>
        )}
      </div>
      <Loaded from={clusters}>
        {(entries) =>
          entries.length === 0 ? (
            <div class="panel">
              <Empty title="No clusters yet">
                Create one from a form or a file, or bring one that you already run with{" "}
                <code>pitcrew cluster adopt FILE</code>.
              </Empty>
            </div>
          ) : (
            [...entries]
              .sort((a, b) => naturally(a.name, b.name))
              .map((entry) => <Card key={entry.name} entry={entry} />)
          )
        }
      </Loaded>
    </>
  );
}
