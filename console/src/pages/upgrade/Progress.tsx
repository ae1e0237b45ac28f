// An upgrade that is under way, or the latest one.
import { UPGRADE_OPERATIONS } from "../../actions/upgradeOperations";
import { OperationButton, useActions } from "../../actions/offers";
import { clusterPath } from "../../api/client";
import { useLive } from "../../api/live";
import type { Upgrade, UpgradeRecord } from "../../api/types";
import { download } from "../../lib/download";
import { duration, hours, label, number, unique } from "../../lib/format";
import { wordLook } from "../../lib/looks";
import { upgradedCount } from "../../lib/summary";
import { useNow } from "../../lib/useNow";
import { Figure, Notice } from "../../ui/layout";
import { Badge, Meter, Prose, When } from "../../ui/marks";
import { Canary } from "./Canary";
import { Chart } from "./Chart";

/** The controls that make sense now, and whether each is what the upgrade waits for. */
function controlsOf({ state, ended }: Upgrade) {
  const { approve, pause, resume, cancel, rollback } = UPGRADE_OPERATIONS;
  const halted = state === "paused" || state === "stopped";

  return [
    state === "awaiting-approval" || state === "soaking" ? approve : [],
    halted ? resume : [],
    !ended && !halted && !/^(pausing|stopping|cancelling)$/.test(state) ? pause : [],
    !ended && state !== "cancelling" ? cancel : [],
    state !== "rolled-back" && state !== "rolling-back" ? rollback : [],
  ]
    .flat()
    .map((operation) => ({ operation, wanted: operation === approve || operation === resume }));
}

function Figures({ upgrade, record }: { upgrade: Upgrade; record?: UpgradeRecord }) {
  const { counts, started_at, ended_at } = upgrade;
  const now = useNow(!upgrade.ended);
  const expected = record?.forecast?.expected;
  const others = ["held", "skipped", "left-alone", "gone"].filter((state) => counts[state]);

  return (
    <dl class="figures">
      <Figure
        name="On the new image"
        value={`${number(upgradedCount(upgrade))} of ${number(counts.total)}`}
      >
        <Meter value={upgradedCount(upgrade)} of={counts.total} tone="good" />
        {others.map((state) => `${counts[state]} ${label(state).toLowerCase()}`).join(", ")}
      </Figure>
      <Figure name="In a pit stop" value={number(counts.working ?? 0)}>
        at most {number(upgrade.budget)} unavailable · {upgrade.pace}
      </Figure>
      <Figure
        name={upgrade.ended ? "Took" : "So far"}
        value={duration(
          Math.max((ended_at ? Date.parse(ended_at) : now) - Date.parse(started_at), 0),
        )}
      >
        {expected && `${hours(expected.finish_hours)} forecast`}
      </Figure>
      <Figure name="Node time lost" value={hours(record?.outcome.lost_node_hours)}>
        {expected && `${hours(expected.lost_node_hours)} forecast`}
      </Figure>
    </dl>
  );
}

export function Progress({ cluster, upgrade }: { cluster: string; upgrade: Upgrade }) {
  // The record holds every node's evidence, so it is read less often the larger the pool.
  const restMs = 1_000 + upgrade.counts.total * 20;
  const record = useLive<UpgradeRecord>(
    clusterPath(cluster, "/upgrade/record", { id: String(upgrade.id) }),
    // Time is lost between events too.
    { restMs, pollMs: upgrade.ended ? undefined : 5 * restMs },
  ).data;
  const another = useActions(cluster)("upgrade");
  const save = () =>
    download(`${cluster}-upgrade-${upgrade.id}.json`, JSON.stringify(record, null, 2));
  const troubles = unique([upgrade.trouble, upgrade.waiting_job]).filter(
    (text) => text !== upgrade.why,
  );

  return (
    <>
      <section class="panel" aria-label="Upgrade">
        <header>
          <h2 class="large">
            Upgrade of {upgrade.pool} to {upgrade.version}
          </h2>
          <span role="status">
            <Badge look={wordLook(upgrade.state)} />
          </span>
          <div class="tools">
            {controlsOf(upgrade).map(({ operation, wanted }) => (
              <OperationButton
                key={operation.path}
                cluster={cluster}
                operation={operation}
                look={wanted ? "primary" : undefined}
              />
            ))}
            {upgrade.ended && record && (
              <button type="button" onClick={save}>
                Download record
              </button>
            )}
            {upgrade.ended && another && (
              <a class="button primary" href={clusterPath(cluster, "/upgrade", { view: "new" })}>
                Plan another
              </a>
            )}
          </div>
        </header>
        <div class="padded tight">
          {upgrade.why && (
            <p>
              <Prose text={upgrade.why} />
            </p>
          )}
          {troubles.map((text) => text && <Notice key={text} tone="warn" finding={text} />)}
          <p class="quiet">
            Started <When time={upgrade.started_at} />
            {record && ` by ${record.asked_by}`}
            {record?.approved_by && ` · approved by ${record.approved_by}`}
            {upgrade.ticket && ` · ${upgrade.ticket}`}
          </p>
        </div>
        <Figures upgrade={upgrade} record={record} />
      </section>
      <Chart cluster={cluster} upgrade={upgrade} />
      {record && <Canary record={record} />}
    </>
  );
}
