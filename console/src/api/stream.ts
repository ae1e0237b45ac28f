// The daemon's server-sent events. They are read with fetch(), since EventSource can send no
// header. A hidden tab lets go of its stream, as a browser allows a host only six connections.
import { request } from "./client";

const SILENCE_MS = 35_000; // three pings
const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 5_000;

export interface StreamListener {
  /** The daemon also says this of every cluster when the stream opens. */
  changed(cluster: string): void;
  connected(now: boolean): void;
}

const field = (event: string, name: string) => new RegExp(`^${name}: ?(.*)$`, "m").exec(event)?.[1];

async function read(listener: StreamListener, attempt: AbortController) {
  let watchdog = setTimeout(() => attempt.abort(), SILENCE_MS);
  try {
    const reply = await request("/stream", { signal: attempt.signal, cache: "no-store" });
    const reader = reply.body?.pipeThrough(new TextDecoderStream()).getReader();
    listener.connected(true);

    for (let partial = ""; reader;) {
      const { done, value } = await reader.read();
      if (done) return;
      clearTimeout(watchdog);
      watchdog = setTimeout(() => attempt.abort(), SILENCE_MS);

      const events = (partial + value).split("\n\n");
      partial = events.pop() ?? "";
      for (const event of events.filter((text) => field(text, "event") === "changed")) {
        listener.changed((JSON.parse(field(event, "data") ?? "") as { cluster: string }).cluster);
      }
    }
  } finally {
    clearTimeout(watchdog);
  }
}

/** Follows the stream, through any number of failures, until the returned function is called. */
export function followStream(listener: StreamListener): () => void {
  let attempt: AbortController | null = null;
  let retry: number | undefined;
  let delayMs = FIRST_RETRY_MS;

  function close() {
    clearTimeout(retry);
    attempt?.abort();
    attempt = null;
  }
  function reopen() {
    close();
    if (document.hidden) return;

    const mine = (attempt = new AbortController());
    const began = Date.now();
    const ended = () => {
      if (attempt !== mine) return;
      listener.connected(false);
      if (Date.now() - began > LAST_RETRY_MS) delayMs = FIRST_RETRY_MS;
      retry = setTimeout(reopen, delayMs);
      delayMs = Math.min(delayMs * 2, LAST_RETRY_MS);
    };
    read(listener, mine).then(ended, ended);
  }

  document.addEventListener("visibilitychange", reopen);
  reopen();
  return () => {
    document.removeEventListener("visibilitychange", reopen);
    close();
  };
}
