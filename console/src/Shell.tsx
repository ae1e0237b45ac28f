// What is around every page: the bar, the connection, the routes and the open dialog.
import { useContext, useEffect, useErrorBoundary, useRef, useState } from "preact/hooks";
import { AskContext } from "./actions/offers";
import { type Asked, OperationDialog } from "./actions/OperationDialog";
import { refreshAll, refreshCluster } from "./api/live";
import { SessionContext, signOut } from "./api/session";
import { followStream } from "./api/stream";
import { moment } from "./lib/format";
import { useUrl } from "./lib/router";
import { THEMES, applyTheme, chosenTheme } from "./lib/theme";
import { ClusterFrame } from "./pages/ClusterFrame";
import { Clusters } from "./pages/Clusters";
import { Create } from "./pages/create/Create";
import { NotFound } from "./pages/NotFound";
import { Notice } from "./ui/layout";
import { State } from "./ui/marks";
import { Toast } from "./ui/toast";

/** When the daemon was lost, or null while it is there. */
function useAbsence(): number | null {
  const [lostMs, setLostMs] = useState<number | null>(null);

  useEffect(() => {
    let opened = false;
    return followStream({
      changed: refreshCluster,
      connected(now) {
        if (now && opened) refreshAll();
        opened = true;
        setLostMs((since) => (now ? null : (since ?? Date.now())));
      },
    });
  }, []);
  return lostMs;
}

function wordsOf(path: string): string[] {
  try {
    return path.split("/").filter(Boolean).map(decodeURIComponent);
  } catch {
    return [path];
  }
}

function Page({ path }: { path: string }) {
  const [fault, forget] = useErrorBoundary(reportError) as [unknown, () => void];
  const [top, cluster, ...rest] = wordsOf(path);
  const faultPath = useRef(path);

  if (fault && faultPath.current !== path) forget();
  faultPath.current = path;
  if (fault instanceof Error) {
    const cause = `the console cannot draw this page: ${fault.message}`;
    return <Notice finding={{ cause, remedy: "Reload it, in case Pitcrew has been updated." }} />;
  }
  if (cluster === undefined && (top === undefined || top === "clusters")) return <Clusters />;
  if (cluster === undefined && top === "new") return <Create />;
  if (cluster === undefined || top !== "clusters") return <NotFound />;
  return <ClusterFrame key={cluster} cluster={cluster} words={rest} />;
}

function Bar({ connected }: { connected: boolean }) {
  const session = useContext(SessionContext);

  return (
    <header class="bar">
      <a class="brand" href="/">
        <img src="/icon.svg" alt="" width="18" height="18" />
        Pitcrew
      </a>
      <nav aria-label="Console">
        <a href="/">Clusters</a>
      </nav>
      <State
        look={
          connected
            ? { label: "Live", tone: "good", shape: "dot" }
            : { label: "Disconnected", tone: "bad", shape: "cross" }
        }
      />
      <select aria-label="Theme" onChange={(event) => applyTheme(event.currentTarget.value)}>
        {Object.entries(THEMES).map(([value, title]) => (
          <option key={value} value={value} selected={value === chosenTheme()}>
            {title}
          </option>
        ))}
      </select>
      <span class="quiet minor">
        {session.name} · {session.role}
      </span>
      <button type="button" class="small" onClick={() => void signOut()}>
        Sign out
      </button>
    </header>
  );
}

export function Shell() {
  const lostMs = useAbsence();
  const path = useUrl().pathname;
  const [asked, ask] = useState<Asked | null>(null);
  const main = useRef<HTMLElement>(null);

  // The link that led here may have gone with its page.
  useEffect(() => {
    ask(null);
    if (document.activeElement === document.body) main.current?.focus({ preventScroll: true });
  }, [path]);

  return (
    <AskContext.Provider value={ask}>
      <Bar connected={lostMs === null} />
      {lostMs !== null && (
        <p class="absence" role="alert">
          <strong>The daemon does not answer.</strong> This page is as it was at {moment(lostMs)},
          and catches up by itself when the daemon is back. Jobs run without it.
        </p>
      )}
      <main ref={main} tabIndex={-1} class={lostMs === null ? undefined : "stale"}>
        <Page path={path} />
      </main>
      {asked && (
        <OperationDialog {...asked} onClose={() => ask((open) => (open === asked ? null : open))} />
      )}
      <Toast />
    </AskContext.Provider>
  );
}
