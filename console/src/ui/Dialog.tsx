import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

/** The browser's own modal dialog, which keeps the focus in and closes on Escape, unless it is
 * `busy`. */
export function Dialog(props: {
  title: string;
  subject: string;
  busy: boolean;
  onClose: () => void;
  children: ComponentChildren;
}) {
  const ref = useRef<HTMLDialogElement>(null);

  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    return () => dialog?.close(); // which gives the focus back
  }, []);

  function onCancel(event: Event) {
    if (props.busy) event.preventDefault();
    else props.onClose();
  }
  // A browser lets a page refuse only the first Escape.
  const reopen = () => props.busy && ref.current?.showModal();

  return (
    <dialog ref={ref} aria-label={props.title} onCancel={onCancel} onClose={reopen}>
      <h2>
        {props.title} <span class="quiet">· {props.subject}</span>
      </h2>
      {props.children}
    </dialog>
  );
}
