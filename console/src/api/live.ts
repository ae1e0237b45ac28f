// Replies that keep themselves up to date. All who watch one path share one feed, which has at
// most one request under way, and keeps its last reply while the daemon is away.
import { useEffect, useLayoutEffect, useReducer, useRef, useState } from "preact/hooks";
import { type ApiError, NOT_MODIFIED, asApiError, request } from "./client";

export interface Live<T> {
  data?: T;
  error?: ApiError;
}

export interface Pacing {
  /** The least time between requests, for a reply that is costly to make. */
  restMs?: number;
  /** The most time between them, for one that changes without an event. */
  pollMs?: number;
}

const RETRY_MS = 5_000;
const feeds = new Map<string, Feed>();
const headStarts = new Map<string, Promise<Fetched | null>>();

interface Fetched {
  /** Null if it has not changed. */
  text: string | null;
  etag: string | null;
}

async function fetchText(path: string, known: string | null): Promise<Fetched> {
  const reply = await request(path, { headers: known ? { "If-None-Match": known } : {} });
  const etag = reply.headers.get("ETag");
  return { text: reply.status === NOT_MODIFIED ? null : await reply.text(), etag };
}

/** Asks now for what a page is about to watch, rather than once the session has been confirmed. */
export function askAhead(path: string) {
  headStarts.set(
    path,
    fetchText(path, null).catch(() => null),
  );
  setTimeout(() => headStarts.delete(path), RETRY_MS);
}

class Feed {
  readonly watchers = new Set<() => void>();
  value: Live<unknown> = {};
  private text = "";
  private etag: string | null = null;
  private loading = false;
  private outdated = false;
  private loadedMs = -Infinity;
  private timer: number | undefined;

  constructor(
    private readonly path: string,
    private readonly pacing: Pacing,
  ) {}

  refresh(atOnce: boolean) {
    this.outdated = true;
    if (atOnce) this.loadedMs = -Infinity;
    if (!this.loading) this.schedule();
  }

  close() {
    clearTimeout(this.timer);
    feeds.delete(this.path);
  }

  private schedule() {
    const { restMs = 0, pollMs } = this.pacing;
    const afterMs = this.outdated ? restMs : this.value.error ? RETRY_MS : pollMs;

    clearTimeout(this.timer);
    if (afterMs === undefined || this.watchers.size === 0) return;

    const waitMs = this.loadedMs + afterMs - Date.now();
    if (waitMs > 0) this.timer = setTimeout(() => void this.load(), waitMs);
    else void this.load();
  }

  private async load() {
    this.loading = true;
    this.outdated = false;
    try {
      const early = headStarts.get(this.path);
      headStarts.delete(this.path);
      const fetched = (await early) ?? (await fetchText(this.path, this.etag));
      const text = fetched.text ?? this.text;

      if (text !== this.text || this.value.error) this.publish({ data: JSON.parse(text) });
      this.text = text;
      this.etag = fetched.etag;
    } catch (caught) {
      const error = asApiError(caught);
      this.publish({ data: error.status === 404 ? undefined : this.value.data, error });
    }
    this.loading = false;
    this.loadedMs = Date.now();
    if (this.outdated || !document.hidden) this.schedule();
  }

  private publish(value: Live<unknown>) {
    this.value = value;
    this.watchers.forEach((watcher) => watcher());
  }
}

export function refreshCluster(cluster: string) {
  for (const [path, feed] of feeds) {
    const name = path.split("/")[2];
    if (name === undefined || name === encodeURIComponent(cluster)) feed.refresh(false);
  }
}

/** After a change of our own, or an absence. */
export function refreshAll() {
  feeds.forEach((feed) => feed.refresh(true));
}

/** A null path asks for nothing. */
export function useLive<T>(path: string | null, { restMs, pollMs }: Pacing = {}): Live<T> {
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);

  useLayoutEffect(() => {
    if (path === null) return;
    const feed = feeds.get(path) ?? new Feed(path, { restMs, pollMs });
    feeds.set(path, feed);
    feed.watchers.add(redraw);
    if (feed.watchers.size === 1) feed.refresh(true);
    else redraw();
    return () => {
      feed.watchers.delete(redraw);
      if (feed.watchers.size === 0) feed.close();
    };
  }, [path, restMs, pollMs]);

  return ((path === null ? undefined : feeds.get(path)?.value) ?? {}) as Live<T>;
}

/** The outcome of `ask`, once it has stayed the same function for `settleMs`. An earlier
 * function's outcome is never given, so a dry run on screen is always that of the form beside it. */
export function useAnswer<T>(ask: (() => Promise<T>) | null, settleMs = 0): Live<T> {
  const previous = useRef<Promise<unknown>>(Promise.resolve());
  const [answer, setAnswer] = useState<Live<T> & { ask?: unknown }>({});

  useEffect(() => {
    if (!ask) return;
    let wanted = true;
    const run = () =>
      wanted &&
      ask().then(
        (data) => wanted && setAnswer({ ask, data }),
        (error) => wanted && setAnswer({ ask, error: asApiError(error) }),
      );
    // One at a time: a plan may visit every node.
    const timer = setTimeout(() => (previous.current = previous.current.then(run)), settleMs);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [ask, settleMs]);

  return answer.ask === ask ? answer : {};
}
