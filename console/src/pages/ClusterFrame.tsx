// The heading that all of a cluster's pages share, and the choice among them.
import { ActionsMenu, useActions } from "../actions/offers";
import { clusterPath } from "../api/client";
import { useStatus } from "../api/feeds";
import type { Status } from "../api/types";
import { wordLook } from "../lib/looks";
import { Empty, Loaded, Tabs } from "../ui/layout";
import { Badge } from "../ui/marks";
import { Overview } from "./cluster/Overview";
import { Health } from "./health/Health";
import { NodePage } from "./node/NodePage";
import { UpgradePage } from "./upgrade/UpgradePage";

function Section({ status, words }: { status: Status; words: string[] }) {
  const [section = "nodes", node] = words;

  if (section === "upgrade") return <UpgradePage status={status} />;
  if (section === "health") return <Health status={status} />;
  if (section === "nodes" && node) return <NodePage key={node} status={status} name={node} />;
  return <Overview status={status} tab={section} />;
}

export function ClusterFrame({ cluster, words }: { cluster: string; words: string[] }) {
  const live = useStatus(cluster);
  const status = live.data;
  useActions(cluster); // asked for now, rather than once the status has come and been drawn
  const tabs = {
    Overview: clusterPath(cluster),
    Upgrade: clusterPath(cluster, "/upgrade"),
    Health: clusterPath(cluster, "/health"),
  };
  const current = { upgrade: "Upgrade", health: "Health" }[words[0] ?? ""] ?? "Overview";

  if (live.error?.status === 404) {
    return (
      <Empty title={`There is no cluster named ${cluster}`}>
        It may have been deleted or released. <a href="/">See all clusters</a>
      </Empty>
    );
  }
  return (
    <>
      <div class="heading">
        <h1>{cluster}</h1>
        {status && (
          <>
            <Badge look={wordLook(status.state)} />
            <span class="quiet minor">
              {status.managed ? "Managed" : "Adopted"}
              {status.slurm_version && ` · Slurm ${status.slurm_version}`}
            </span>
          </>
        )}
        <Tabs name="Cluster" tabs={tabs} current={words[1] ? "" : current} />
        {status && <ActionsMenu status={status} />}
      </div>
      <Loaded from={live}>{(status) => <Section status={status} words={words} />}</Loaded>
    </>
  );
}
