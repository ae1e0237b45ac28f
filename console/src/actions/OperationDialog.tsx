// The one dialog of every operation: its form, the dry run of that, and the equivalent command.
import { useCallback, useLayoutEffect, useRef, useState } from "preact/hooks";
import { clusterPath, get } from "../api/client";
import { useAnswer } from "../api/live";
import type { Reply } from "../api/types";
import { Field } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Command, Loaded, Notice } from "../ui/layout";
import { toast } from "../ui/toast";
import {
  type Operation,
  type Values,
  bodyOf,
  checkUnchanged,
  commandOf,
  isComplete,
} from "./operation";
import { PlanView } from "./PlanView";
import { useRequest } from "./useRequest";

export interface Asked {
  cluster: string;
  operation: Operation;
  values?: Values;
}

type Props = Asked & { onClose: () => void };

async function readPresent(
  cluster: string,
  { presentValues, inputs = [] }: Operation,
): Promise<Values> {
  if (!presentValues) return {};
  const reply = await get<Values>(clusterPath(cluster, presentValues));
  return Object.fromEntries(inputs.map(({ key }) => [key, reply[key] ?? ""]));
}

/** Going to another page takes a dialog away, even one that awaits a reply. */
function useIsGone() {
  const gone = useRef(false);
  useLayoutEffect(() => () => void (gone.current = true), []);
  return () => gone.current;
}

const Troubles = ({ troubles, onClose }: { troubles: string[]; onClose: () => void }) => (
  <>
    <div class="dialog-body" role="alert">
      <p>That was done, but not all is well.</p>
      {troubles.map((trouble) => (
        <Notice key={trouble} tone="warn" finding={trouble} />
      ))}
    </div>
    <footer>
      <button type="button" onClick={onClose}>
        Close
      </button>
    </footer>
  </>
);

function Form({
  cluster,
  operation,
  onClose,
  onBusy,
  present,
  values: preset,
}: Props & { present: Values; onBusy: (busy: boolean) => void }) {
  const inputs = operation.inputs ?? [];
  const [values, setValues] = useState<Values>(() => ({
    ...Object.fromEntries(inputs.map((one) => [one.key, one.initial ?? one.options?.[0] ?? ""])),
    ...present,
    ...preset,
  }));
  const [typedName, setTypedName] = useState("");
  const [troubles, setTroubles] = useState<string[]>([]);
  const body = isComplete(operation, values, present) ? bodyOf(operation, values, present) : null;
  const request = useRequest(
    operation.shared ? operation.path : clusterPath(cluster, operation.path),
    body,
  );
  const ready = request.ready && (!operation.typeName || typedName === cluster);
  const isGone = useIsGone();
  const tellIfGone = (text: string) =>
    isGone() && toast(`“${operation.title}” on ${cluster}: ${text}`);

  useLayoutEffect(() => onBusy(request.sending), [onBusy, request.sending]);

  async function submit() {
    if (!ready || !request.plan.data) return;
    const reply = await request.send<Reply>(
      { ...body, ...operation.pin?.(request.plan.data) },
      {
        check: async (unanswered) =>
          checkUnchanged(await readPresent(cluster, operation), present, values, unanswered),
        onFailure: ({ cause }) => tellIfGone(cause),
      },
    );
    const found = reply && (operation.troubles?.(reply) ?? []);

    if (found?.length === 0) {
      toast(`“${operation.title}” was accepted for ${cluster}.`);
      onClose();
    } else if (found) {
      tellIfGone(found.join("; "));
    }
    setTroubles(found ?? []);
  }

  if (troubles.length > 0) return <Troubles troubles={troubles} onClose={onClose} />;

  return (
    <>
      <div class="dialog-body">
        {inputs.length > 0 && (
          <div class="fields">
            {inputs.map(({ key, ...input }) => (
              <Field
                {...input}
                key={key}
                value={values[key] ?? ""}
                onChange={(value) => setValues((old) => ({ ...old, [key]: value }))}
              />
            ))}
          </div>
        )}
        {request.error && !request.plan.error && <Notice finding={request.error} />}
        <section class="dry-run" aria-label="Dry run" aria-live="polite">
          <h3>What will happen</h3>
          {body ? (
            <Loaded from={request.plan} what="Making a dry run">
              {(plan) => (
                <PlanView plan={{ ...plan, changes: operation.describe?.(plan) ?? plan.changes }} />
              )}
            </Loaded>
          ) : (
            <p class="quiet">The dry run appears here once the form asks for something.</p>
          )}
        </section>
        <Command words={commandOf(operation, cluster, values, present)} />
      </div>
      <footer>
        {operation.typeName && (
          <Field label={`Type “${cluster}” to confirm`} value={typedName} onChange={setTypedName} />
        )}
        <button type="button" disabled={request.sending} onClick={onClose}>
          Close
        </button>
        <button
          type="button"
          class={operation.destructive || values.force ? "danger" : "primary"}
          disabled={!ready}
          onClick={() => void submit()}
        >
          {request.sending ? "Working…" : operation.verb}
        </button>
      </footer>
    </>
  );
}

export function OperationDialog(props: Props) {
  const { cluster, operation } = props;
  const read = useCallback(() => readPresent(cluster, operation), [cluster, operation]);
  const present = useAnswer(operation.presentValues ? read : null);
  const [busy, setBusy] = useState(false);

  return (
    <Dialog title={operation.title} subject={cluster} busy={busy} onClose={props.onClose}>
      <Loaded from={operation.presentValues ? present : { data: {} }}>
        {(values) => <Form {...props} present={values} onBusy={setBusy} />}
      </Loaded>
    </Dialog>
  );
}
