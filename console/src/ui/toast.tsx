import { useEffect, useState } from "preact/hooks";

const SHOWN_MS = 5_000;

export const toast = (text: string) => dispatchEvent(new CustomEvent("toast", { detail: text }));

export function Toast() {
  const [text, setText] = useState("");

  useEffect(() => {
    let timer: number | undefined;
    const show = (event: Event) => {
      setText((event as CustomEvent<string>).detail);
      clearTimeout(timer);
      timer = setTimeout(() => setText(""), SHOWN_MS);
    };
    addEventListener("toast", show);
    return () => removeEventListener("toast", show);
  }, []);

  return <div role="status">{text && <p class="toast">{text}</p>}</div>;
}
