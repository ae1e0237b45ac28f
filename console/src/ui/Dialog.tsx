import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

/** The browser's own modal dialog, which keeps the focus in and closes on Escape. */
export function Dialog(props: {
  title: string;
  subject: string;
  onClose: () => void;
  children: ComponentChildren;
}) {
  const ref = useRef<HTMLDialogElement>(null);

  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    return () => dialog?.close(); // which gives the focus back
  }, []);

  return (
    <dialog ref={ref} aria-label={props.title} onCancel={props.onClose}>
      <h2>
        {props.title} <span class="quiet">· {props.subject}</span>
      </h2>
      {props.children}
    </dialog>
  );
}
