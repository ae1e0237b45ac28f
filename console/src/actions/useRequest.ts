import { useCallback, useMemo, useRef, useState } from "preact/hooks";
import { type ApiError, asApiError, post } from "../api/client";
import { refreshAll, useAnswer } from "../api/live";
import type { Plan } from "../api/types";
import { isRefused } from "./PlanView";

const TYPING_MS = 350;

interface Sending {
  /** Another path than the dry run's. */
  to?: string;
  /** It throws to stop the request. `unanswered`: an earlier one got no reply, so may have acted. */
  check?: (unanswered: boolean) => Promise<void>;
  onFailure?: (error: ApiError) => void;
}

/** The dry run of a form as it stands, or of none while `body` is null; and a way to carry out
 * exactly that. After a refusal the dry run is made again, since things have changed. */
export function useRequest<P extends Plan = Plan>(path: string, body: object | null) {
  const text = body && JSON.stringify(body);
  const [round, setRound] = useState(0);
  const [sending, setSending] = useState(false);
  const [failure, setFailure] = useState<{ text: string | null; error: ApiError }>();
  const unanswered = useRef(false);

  // One key for each plan: a request whose reply was lost can be sent again, and acts once.
  const attempt = useMemo(() => ({ text, round, key: crypto.randomUUID() }), [text, round]);
  const ask = useCallback(
    () => post<P>(path, { ...(JSON.parse(attempt.text ?? "") as object), dry_run: true }),
    [path, attempt],
  );
  const plan = useAnswer(body && ask, TYPING_MS);
  const again = () => setRound(round + 1);

  async function send<R>(
    realBody: object,
    { to = path, check, onFailure }: Sending = {},
  ): Promise<R | undefined> {
    setSending(true);
    try {
      await check?.(unanswered.current);
      return await post<R>(to, realBody, attempt.key).catch((caught: unknown) => {
        unanswered.current ||= asApiError(caught).status === 0;
        throw caught;
      });
    } catch (caught) {
      const error = asApiError(caught);
      setFailure({ text, error });
      onFailure?.(error);
      if (error.status !== 0) again();
    } finally {
      setSending(false);
      refreshAll();
    }
  }

  return {
    plan,
    ready: !sending && plan.data !== undefined && !isRefused(plan.data) && !plan.data.needless,
    sending,
    error: failure?.text === text ? failure.error : undefined,
    send,
    again,
  };
}
