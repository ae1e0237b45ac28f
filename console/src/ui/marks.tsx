// The smallest pieces: states, times, meters and the daemon's prose.
import { nodePath } from "../api/client";
import type { Time } from "../api/types";
import { NOTHING, moment, sentence } from "../lib/format";
import { type Look, SHAPES, wordLook } from "../lib/looks";

export const Mark = ({ look }: { look: Look }) => (
  <svg class={`mark ${look.tone}`} viewBox="0 0 12 12" aria-hidden="true">
    <path d={`M0 0${SHAPES[look.shape]}`} />
  </svg>
);

export const State = ({ look }: { look: Look }) => (
  <span class="state">
    <Mark look={look} />
    {look.label}
  </span>
);

export const Word = ({ word }: { word: string }) => <State look={wordLook(word)} />;

export const Badge = ({ look }: { look: Look }) => (
  <span class={`badge ${look.tone}`}>
    <State look={look} />
  </span>
);

export const When = ({ time }: { time?: Time | null }) =>
  time ? (
    <time dateTime={time} title={new Date(time).toString()}>
      {moment(time)}
    </time>
  ) : (
    <>{NOTHING}</>
  );

export const NodeLink = ({ cluster, node }: { cluster: string; node: string }) => (
  <a class="name" href={nodePath(cluster, node)}>
    {node}
  </a>
);

/** It only pictures a figure, which must stand beside it. */
export const Meter = ({
  value,
  of,
  tone = "busy",
}: {
  value: number;
  of: number;
  tone?: string;
}) => (
  <span class={`meter ${tone}`} aria-hidden="true">
    <span style={{ width: `${of > 0 ? Math.min((100 * value) / of, 100) : 0}%` }} />
  </span>
);

/** The daemon puts commands between backticks. A clause gets a capital, unless it is `whole`. */
export function Prose({ text, whole }: { text: string; whole?: boolean }) {
  const parts = (whole ? text : sentence(text)).split(/`([^`]+)`/);
  return <>{parts.map((part, i) => (i % 2 ? <code key={i}>{part}</code> : part))}</>;
}
