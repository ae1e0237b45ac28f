import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { get, post, secret } from "./client";

const ROLES = ["viewer", "operator", "admin"] as const;
export type Role = (typeof ROLES)[number];

export interface Session {
  name: string;
  role: Role;
}

export const SessionContext = createContext<Session>({ name: "", role: "viewer" });

/** Whether the person has at least a role. This only hides things: the daemon decides. */
export function useMay(): (role: Role) => boolean {
  const session = useContext(SessionContext);
  return (role) => ROLES.indexOf(session.role) >= ROLES.indexOf(role);
}

export async function signIn(proof: { code: string } | { token: string }): Promise<Session> {
  const reply = await post<Session & { secret: string }>("/session", proof);
  secret.set(reply.secret);
  return { name: reply.name, role: reply.role };
}

export async function signOut() {
  await post("/session/end", {}).catch(() => null);
  secret.forget();
}

/** The session of a link from `pitcrew console`, or else the one that this browser has kept. */
export async function resumeSession(): Promise<Session | null> {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (code) {
    history.replaceState(null, "", location.pathname + location.search);
    try {
      return await signIn({ code });
    } catch (error) {
      if (!secret.get()) throw error;
    }
  }
  return secret.get() ? get<Session>("/session") : null;
}
