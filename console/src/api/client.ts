// Requests to the daemon. The session's secret travels in a header, never in a cookie, which the
// browser would also give to every other server on the same host.

export interface Finding {
  cause: string;
  remedy?: string | null;
}

/** The daemon's refusal; or, with status 0, its silence. */
export class ApiError extends Error implements Finding {
  constructor(
    readonly status: number,
    override readonly cause: string,
    readonly remedy: string | null = null,
  ) {
    super(cause);
  }
}

export const asApiError = (error: unknown) =>
  error instanceof ApiError ? error : new ApiError(0, String(error));

export const NOT_MODIFIED = 304;
const SECRET_KEY = "pitcrew-session";

export const secret = {
  get: () => localStorage.getItem(SECRET_KEY),
  set: (value: string) => localStorage.setItem(SECRET_KEY, value),
  forget() {
    localStorage.removeItem(SECRET_KEY);
    dispatchEvent(new Event("signedout"));
  },
  /** All tabs share it. This tells of another tab's signing in or out. */
  onChange(listener: () => void) {
    addEventListener("storage", ({ key }) => (key === SECRET_KEY || key === null) && listener());
  },
};

export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const headers = new Headers(init.headers);
  const sent = secret.get();
  if (sent) headers.set("Authorization", `Bearer ${sent}`);

  const reply = await fetch(`/api/v1${path}`, { ...init, headers }).catch(() => {
    throw new ApiError(0, "the daemon does not answer", "Check that `pitcrew serve` is running.");
  });
  if (reply.ok || reply.status === NOT_MODIFIED) return reply;
  if (reply.status === 401 && sent && sent === secret.get()) secret.forget();

  const body = (await reply.json().catch(() => ({}))) as { error?: Finding };
  const { cause, remedy } = body.error ?? { cause: `the daemon answered ${reply.status}` };
  throw new ApiError(reply.status, cause, remedy);
}

export async function get<T>(path: string): Promise<T> {
  return (await (await request(path)).json()) as T;
}

/** The daemon acts once for each `idempotencyKey`, however often it is sent. */
export async function post<T>(path: string, body: object, idempotencyKey?: string): Promise<T> {
  const headers = new Headers({ "Content-Type": "application/json" });
  if (idempotencyKey) headers.set("Idempotency-Key", idempotencyKey);
  const reply = await request(path, { method: "POST", headers, body: JSON.stringify(body) });
  return (await reply.json()) as T;
}

/** A cluster's path, both in the API and among the console's pages. */
export function clusterPath(cluster: string, rest = "", query?: Record<string, string>) {
  const search = query ? `?${new URLSearchParams(query).toString()}` : "";
  return `/clusters/${encodeURIComponent(cluster)}${rest}${search}`;
}

export const nodePath = (cluster: string, node: string) =>
  clusterPath(cluster, `/nodes/${encodeURIComponent(node)}`);
