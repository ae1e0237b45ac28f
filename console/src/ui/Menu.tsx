import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Prose } from "./marks";

export interface MenuItem {
  title: string;
  /** Why it cannot be chosen. It can still be reached and read. */
  reason?: string | null;
  destructive?: boolean;
  choose: () => void;
}

const GAP_PX = 4;
const MARGIN_PX = 12;

/** Under its button, or as near as the window allows. It is fixed, so that no table clips it. */
function place(menu: HTMLElement, button: DOMRect) {
  const lowest = innerHeight - menu.offsetHeight - MARGIN_PX;
  menu.style.top = `${Math.max(Math.min(button.bottom + GAP_PX, lowest), MARGIN_PX)}px`;
  menu.style.left = `${Math.max(button.right - menu.offsetWidth, MARGIN_PX)}px`;
}

export function Menu({ title, name, items }: { title: string; name: string; items: MenuItem[] }) {
  const [open, setOpen] = useState(false);
  const button = useRef<HTMLButtonElement>(null);
  const menu = useRef<HTMLDivElement>(null);

  useLayoutEffect(() => {
    if (!menu.current || !button.current) return;
    place(menu.current, button.current.getBoundingClientRect());
    menu.current.querySelector("button")?.focus();
  }, [open]);

  useEffect(() => {
    const dismiss = ({ target }: Event) => {
      if (target !== button.current && !menu.current?.contains(target as Node)) setOpen(false);
    };
    addEventListener("pointerdown", dismiss);
    return () => removeEventListener("pointerdown", dismiss);
  }, []);

  function close() {
    button.current?.focus();
    setOpen(false);
  }
  function onKeyDown(event: KeyboardEvent) {
    const buttons = [...(menu.current?.querySelectorAll("button") ?? [])];
    const at = buttons.indexOf(document.activeElement as HTMLButtonElement);
    const next = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: -1 }[event.key];

    if (event.key === "Escape" || event.key === "Tab") close();
    if (next === undefined) return;
    event.preventDefault();
    buttons.at(next % buttons.length)?.focus();
  }
  function choose(item: MenuItem) {
    if (item.reason) return;
    close();
    item.choose();
  }

  return (
    <>
      <button
        ref={button}
        type="button"
        class="opens"
        aria-label={name}
        aria-haspopup="menu"
        aria-expanded={open}
        onClick={() => setOpen(!open)}
      >
        {title}
      </button>
      {open && (
        <div ref={menu} class="menu" role="menu" aria-label={name} onKeyDown={onKeyDown}>
          {items.map((item, i) => (
            <button
              key={item.title}
              type="button"
              role="menuitem"
              tabIndex={i === 0 ? 0 : -1}
              class={item.destructive ? "destructive" : undefined}
              aria-disabled={!!item.reason}
              onClick={() => choose(item)}
            >
              {item.title}
              {item.reason && (
                <small>
                  <Prose text={item.reason} />
                </small>
              )}
            </button>
          ))}
        </div>
      )}
    </>
  );
}
