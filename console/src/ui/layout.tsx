import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Finding } from "../api/client";
import type { Live } from "../api/live";
import { NOTHING, shellLine } from "../lib/format";
import { Mark, Prose } from "./marks";

interface Parent {
  children?: ComponentChildren;
}

export const Panel = (props: Parent & { title: string; tools?: ComponentChildren }) => (
  <section class="panel" aria-label={props.title}>
    <header>
      <h2>{props.title}</h2>
      {props.tools && <div class="tools">{props.tools}</div>}
    </header>
    {props.children}
  </section>
);

export const Empty = ({ title, children }: Parent & { title: string }) => (
  <div class="empty">
    <p>
      <strong>{title}</strong>
    </p>
    {children && <p>{children}</p>}
  </div>
);

export const Loading = ({ what = "Loading" }: { what?: string }) => (
  <div class="loading" role="status">
    <p>{what}…</p>
    <span />
    <span />
  </div>
);

export function Notice({
  finding,
  tone = "bad",
}: {
  finding: Finding | string;
  tone?: "bad" | "warn";
}) {
  const { cause, remedy }: Finding = typeof finding === "string" ? { cause: finding } : finding;
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "note"}>
      <Mark look={{ label: "", tone, shape: tone === "bad" ? "cross" : "triangle" }} />
      <div>
        <p>
          <Prose text={cause} />
        </p>
        {remedy && (
          <p>
            <Prose text={remedy} />
          </p>
        )}
      </div>
    </div>
  );
}

/** Draws a reply once there is one. An old one stays through a failure, which is shown above it,
 * unless that is the daemon's absence: the whole page says that. */
export function Loaded<T>(props: {
  from: Live<T>;
  what?: string;
  children: (data: T) => ComponentChildren;
}) {
  const { data, error } = props.from;

  if (data === undefined) return error ? <Notice finding={error} /> : <Loading what={props.what} />;
  return (
    <>
      {error && error.status !== 0 && <Notice finding={error} tone="warn" />}
      {props.children(data)}
    </>
  );
}

export const Facts = ({ facts }: { facts: Record<string, ComponentChildren> }) => (
  <dl class="facts">
    {Object.entries(facts).map(([name, value]) => (
      <div key={name}>
        <dt>{name}</dt>
        <dd>{value ?? NOTHING}</dd>
      </div>
    ))}
  </dl>
);

export const Figure = (props: Parent & { name: string; value: ComponentChildren }) => (
  <div class="figure">
    <dt>{props.name}</dt>
    <dd class="value">{props.value}</dd>
    <dd>{props.children}</dd>
  </div>
);

/** Links, so that each tab has a URL. */
export function Tabs(props: { name: string; tabs: Record<string, string>; current: string }) {
  const { name, tabs, current } = props;
  const strip = useRef<HTMLElement>(null);

  // Only the strip is scrolled: scrollIntoView() would move the page too.
  useLayoutEffect(() => {
    const nav = strip.current;
    if (!nav) return;
    const centre = () => {
      const tab = nav.querySelector("[aria-current=page]")?.getBoundingClientRect();
      const whole = nav.getBoundingClientRect();
      if (tab) nav.scrollLeft += (tab.left + tab.right - whole.left - whole.right) / 2;
    };
    const observer = new ResizeObserver(centre);
    observer.observe(nav);
    return () => observer.disconnect();
  }, [current]);

  return (
    <nav class="tabs" aria-label={name} ref={strip}>
      {Object.entries(tabs).map(([title, href]) => (
        <a key={title} href={href} aria-current={title === current && "page"} data-keep-scroll>
          {title}
        </a>
      ))}
    </nav>
  );
}

export const Listing = ({ name, children }: Parent & { name: string }) => (
  <pre class="listing" tabIndex={0} role="group" aria-label={name}>
    {children}
  </pre>
);

/** `words` follow "pitcrew". */
export function Command({ words }: { words: string[] }) {
  const line = shellLine(["pitcrew", ...words]);
  const [copied, setCopied] = useState("");
  const copy = () => void navigator.clipboard.writeText(line).then(() => setCopied(line));

  return (
    <div class="command">
      <code>{line}</code>
      <button type="button" class="small" onClick={copy} aria-live="polite">
        {copied === line ? "Copied" : "Copy"}
      </button>
    </div>
  );
}
