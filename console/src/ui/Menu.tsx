import { useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";

export interface MenuItem {
  title: string;
  /** Why it cannot be chosen. It can still be reached and read. */
  reason?: string | null;
  destructive?: boolean;
  choose: () => void;
}

const MOST_IN_A_COLUMN = 12;
const GAP_PX = 4;
const MARGIN_PX = 12;

/** Under its button, or above if there is far more room. It is fixed, so that nothing clips it. */
function place({ style, offsetWidth, offsetHeight }: HTMLElement, button: DOMRect) {
  const below = innerHeight - button.bottom - MARGIN_PX;
  const above = button.top - MARGIN_PX;
  const upwards = offsetHeight > below && above > below;

  style.maxHeight = `${upwards ? above : below}px`;
  style.top = `${upwards ? button.top - GAP_PX - Math.min(offsetHeight, above) : button.bottom + GAP_PX}px`;
  style.left = `${Math.max(button.right - offsetWidth, MARGIN_PX)}px`;
}

/** What can be chosen, then the rest under each reason, and last whatever destroys. */
function inGroups(items: MenuItem[]): MenuItem[][] {
  const rank = (item: MenuItem) => (item.destructive ? 2 : 0) + (item.reason ? 1 : 0);
  const groups = new Map<string, MenuItem[]>();

  for (const item of [...items].sort((a, b) => rank(a) - rank(b))) {
    const key = `${rank(item)} ${item.reason}`;
    groups.set(key, [...(groups.get(key) ?? []), item]);
  }
  return [...groups.values()];
}

export function Menu({ title, name, items }: { title: string; name: string; items: MenuItem[] }) {
  const [open, setOpen] = useState(false);
  const id = useId();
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
    const events = ["pointerdown", "wheel"];
    events.forEach((event) => addEventListener(event, dismiss));
    return () => events.forEach((event) => removeEventListener(event, dismiss));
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
        <div
          ref={menu}
          class={items.length > MOST_IN_A_COLUMN ? "menu long" : "menu"}
          role="menu"
          aria-label={name}
          onKeyDown={onKeyDown}
        >
          {inGroups(items).map((group, i) => (
            <div key={group[0]?.title} role="group">
              {group[0]?.reason && (
                <small id={`${id}-${i}`} aria-hidden="true">
                  Unavailable: {group[0].reason}.
                </small>
              )}
              {group.map((item) => (
                <button
                  key={item.title}
                  type="button"
                  role="menuitem"
                  class={item.destructive ? "destructive" : undefined}
                  aria-disabled={!!item.reason}
                  aria-describedby={item.reason ? `${id}-${i}` : undefined}
                  onClick={() => choose(item)}
                >
                  {item.title}
                </button>
              ))}
            </div>
          ))}
        </div>
      )}
    </>
  );
}
