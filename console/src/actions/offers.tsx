// Operations as menus and buttons. The daemon's table of actions decides how each is offered: one
// that the role may not use is hidden, and one that is unavailable says why.
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { clusterPath } from "../api/client";
import { useLive } from "../api/live";
import { useMay } from "../api/session";
import type { Action, Status } from "../api/types";
import { navigate } from "../lib/router";
import { Menu, type MenuItem } from "../ui/Menu";
import { clusterOperations } from "./clusterOperations";
import type { Operation } from "./operation";
import type { Asked } from "./OperationDialog";

/** Opens an operation's dialog. The page holds that, so it outlives the button that asked. */
export const AskContext = createContext<(asked: Asked) => void>(() => {});

type Offer = Omit<Action, "destructive">;

/** Gives an action by its name, unless it is hidden. `unlisted` are not in the daemon's table. */
export function useActions(
  cluster: string,
  unlisted: Offer[] = [],
): (name: string) => Offer | undefined {
  const actions = useLive<{ actions: Action[] }>(clusterPath(cluster, "/actions")).data?.actions;
  const may = useMay();
  return (name) =>
    actions && [...actions, ...unlisted].find((action) => action.name === name && may(action.role));
}

/** A page that leads to an action, in place of a dialog. */
type Shortcut = Pick<Operation, "action" | "title" | "destructive"> & { href: string };

export function OperationMenu(props: {
  cluster: string;
  title: string;
  name: string;
  entries: (Operation | Shortcut)[];
  unlisted?: Offer[];
}) {
  const { cluster } = props;
  const actionNamed = useActions(cluster, props.unlisted);
  const ask = useContext(AskContext);

  const items = props.entries.flatMap((entry): MenuItem | [] => {
    const action = actionNamed(entry.action);
    if (!action) return [];
    return {
      title: entry.title,
      reason: action.reason,
      destructive: entry.destructive,
      choose: () => ("href" in entry ? navigate(entry.href) : ask({ cluster, operation: entry })),
    };
  });

  if (items.length === 0) return null;
  return <Menu {...props} items={items} />;
}

export function ActionsMenu({ status }: { status: Status }) {
  const cluster = status.name;
  const { retry, cancelService, resetBreaker, ...always } = clusterOperations(status);
  const upgrade = clusterPath(cluster, "/upgrade", { view: "new" });
  const entries = [
    { action: "upgrade", title: "Upgrade a pool’s image", href: upgrade },
    status.pools?.some((pool) => pool.shortage) ? retry : [],
    status.service?.live || status.service?.holds_cluster ? cancelService : [],
    status.breaker.open ? resetBreaker : [],
    Object.values(always),
    { action: "clone", title: "Clone", href: `/new?clone=${encodeURIComponent(cluster)}` },
  ].flat();
  const available = status.only_watched;
  const reason = available ? null : "the cluster is not waiting after a restore";

  return (
    <OperationMenu
      cluster={cluster}
      title="Actions"
      name={`Actions on ${cluster}`}
      entries={entries}
      unlisted={[{ name: "recover", role: "admin", available, reason, remedy: null }]}
    />
  );
}

/** An unavailable one still opens its dialog, where the dry run gives the reason. */
export function OperationButton(props: Asked & { title?: string; look?: string }) {
  const { cluster, operation, values } = props;
  const ask = useContext(AskContext);

  if (!useActions(cluster)(operation.action)) return null;
  return (
    <button type="button" class={props.look} onClick={() => ask({ cluster, operation, values })}>
      {props.title ?? operation.verb}
    </button>
  );
}
