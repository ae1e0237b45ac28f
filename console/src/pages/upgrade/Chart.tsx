// Node by time: jobs, waiting, service and validation; and beside each node, what it waits for.
import { useRef } from "preact/hooks";
import { clusterPath } from "../../api/client";
import { useLive } from "../../api/live";
import type { Member, Timeline, Upgrade } from "../../api/types";
import { duration, hostRange, moment } from "../../lib/format";
import { stepLook, wordLook } from "../../lib/looks";
import { PHASES, type Stretch, stretchesOf, ticksBetween } from "../../lib/phases";
import { useParam } from "../../lib/router";
import { useNow } from "../../lib/useNow";
import { useWidth } from "../../lib/useWidth";
import { Search, matches } from "../../ui/controls";
import { Empty, Loaded, Loading, Notice, Panel } from "../../ui/layout";
import { NodeLink, Prose, State } from "../../ui/marks";
import { usePages } from "../../ui/Table";

const PAGE_ROWS = 40;
const TICK_PIXELS = 100;
const SHORTEST_SPAN_MS = 30_000;

interface Scale {
  from: number;
  until: number;
  ticks: number[];
}

const percent = ({ from, until }: Scale, time: number) =>
  Math.min(Math.max((100 * (time - from)) / (until - from), 0), 100);

const describe = ({ phase, from, until }: Stretch) =>
  `${PHASES[phase]} for ${duration(until - from)}`;

function Track({ stretches, scale }: { stretches: Stretch[]; scale: Scale }) {
  const steps = stretches.filter(({ phase }) => phase !== "job");
  return (
    <div class="track" role="img" aria-label={steps.map(describe).join(", ") || "Not yet closed"}>
      {scale.ticks.map((tick) => (
        <i key={tick} style={{ left: `${percent(scale, tick)}%` }} />
      ))}
      {stretches
        .filter(({ until }) => until > scale.from)
        .map((stretch, i) => (
          <span
            key={i}
            class={`phase ${stretch.phase}`}
            title={`${describe(stretch)}, from ${moment(stretch.from)}\n${stretch.text}`}
            style={{
              left: `${percent(scale, stretch.from)}%`,
              right: `${100 - percent(scale, stretch.until)}%`,
            }}
          />
        ))}
    </div>
  );
}

function Standing({ member, ended }: { member: Member; ended: boolean }) {
  const { step, state, why, image } = member;
  const untouched = state === "waiting" && !step;
  const look = step ? stepLook(step) : wordLook(state);
  const note =
    why ?? (untouched && !ended ? "open to jobs until its turn" : image && `on ${image}`);

  return (
    <div class="standing">
      <State look={untouched ? { ...look, label: ended ? "Old image" : "To do" } : look} />
      <small>{note && <Prose text={note} />}</small>
    </div>
  );
}

const rank = ({ step, canary, state }: Member) =>
  step ? 0 : canary ? 1 : state === "waiting" ? 3 : 2;

/** When they do not fit one page: those in a pit stop, canaries, those that are done, the rest. */
const inOrder = (members: Member[]) =>
  members.length > PAGE_ROWS ? [...members].sort((a, b) => rank(a) - rank(b)) : members;

/** By node. What is known stays on screen while the page's set of nodes changes. */
function usePasts(path: string) {
  const pasts = useRef(new Map<string, Timeline["nodes"][number]>()).current;
  const { data, error } = useLive<Timeline>(path || null);

  for (const node of data?.nodes ?? []) pasts.set(node.name, node);
  return { data: pasts.size > 0 ? pasts : undefined, error };
}

function Rows(props: { cluster: string; upgrade: Upgrade; members: Member[] }) {
  const { cluster, upgrade } = props;
  const [members, pager] = usePages(inOrder(props.members), PAGE_ROWS);
  const nodes = hostRange(members.map((member) => member.name));
  const pasts = usePasts(nodes && clusterPath(cluster, "/upgrade/timeline", { nodes }));
  const [axis, width] = useWidth<HTMLDivElement>();
  const now = useNow(!upgrade.ended);

  const from = Date.parse(upgrade.started_at);
  const end = upgrade.ended_at ? Date.parse(upgrade.ended_at) : now;
  const until = Math.max(end, from + SHORTEST_SPAN_MS);
  const scale = { from, until, ticks: ticksBetween(from, until, Math.max(width / TICK_PIXELS, 1)) };

  return (
    <>
      {pasts.error && pasts.error.status !== 0 && <Notice finding={pasts.error} tone="warn" />}
      <div class="chart-row axis" aria-hidden="true">
        <span />
        <div ref={axis} class="track">
          {scale.ticks.map((tick) => (
            <small key={tick} style={{ left: `${percent(scale, tick)}%` }}>
              {moment(tick)}
            </small>
          ))}
        </div>
      </div>
      <ul class="chart">
        {members.map((member) => {
          const past = pasts.data?.get(member.name);
          return (
            <li key={member.vm_id} class="chart-row">
              <span>
                <NodeLink cluster={cluster} node={member.name} />{" "}
                {member.canary && <small>canary</small>}
              </span>
              <Track stretches={past ? stretchesOf(past, end) : []} scale={scale} />
              <Standing member={member} ended={upgrade.ended} />
            </li>
          );
        })}
      </ul>
      {members.length > 0 && !pasts.data && !pasts.error && <Loading what="Reading the journal" />}
      {members.length === 0 && <Empty title="No node to show" />}
      {pager}
    </>
  );
}

export function Chart({ cluster, upgrade }: { cluster: string; upgrade: Upgrade }) {
  const progress = useLive<{ nodes: Member[] }>(clusterPath(cluster, "/upgrade"), {
    restMs: upgrade.counts.total / 2,
  });
  const [search, setSearch] = useParam("q");
  const found = ({ name, state, why }: Member) => matches(search, [name, state, why]);
  const tools = (
    <>
      <ul class="legend" aria-label="Legend">
        {Object.entries(PHASES).map(([phase, title]) => (
          <li key={phase}>
            <span class={`phase ${phase}`} /> {title}
          </li>
        ))}
      </ul>
      {upgrade.counts.total > PAGE_ROWS && (
        <Search name="Find nodes" value={search} onChange={setSearch} />
      )}
    </>
  );

  return (
    <Panel title="Nodes over time" tools={tools}>
      <Loaded from={progress}>
        {({ nodes }) => (
          <Rows
            cluster={cluster}
            upgrade={upgrade}
            members={search ? nodes.filter(found) : nodes}
          />
        )}
      </Loaded>
    </Panel>
  );
}
