// The address bar is the state of the page: every view, tab and filter has a URL.
import { useEffect, useState } from "preact/hooks";

export function navigate(url: string, replace = false) {
  const moves = new URL(url, location.href).pathname !== location.pathname;
  history[replace ? "replaceState" : "pushState"](null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
  if (moves && !replace) scrollTo(0, 0);
}

/** For the document's clicks, so that links are plain <a> elements. */
export function followLink(event: MouseEvent) {
  const link = (event.target as Element).closest("a");
  const modified = event.metaKey || event.ctrlKey || event.shiftKey || event.altKey;
  if (!link?.getAttribute("href")?.startsWith("/") || modified) return;

  event.preventDefault();
  const { scrollX, scrollY } = window;
  navigate(link.href);
  if (link.hasAttribute("data-keep-scroll")) scrollTo(scrollX, scrollY);
}

export function useUrl(): URL {
  const [href, setHref] = useState(location.href);
  useEffect(() => {
    const update = () => setHref(location.href);
    addEventListener("popstate", update);
    update();
    return () => removeEventListener("popstate", update);
  }, []);
  return new URL(href);
}

/** State that lives in the query. */
export function useParam(name: string, usual = ""): [string, (value: string) => void] {
  function set(value: string) {
    const url = new URL(location.href);
    if (value === usual) url.searchParams.delete(name);
    else url.searchParams.set(name, value);
    navigate(url.href, true);
  }
  return [useUrl().searchParams.get(name) ?? usual, set];
}

export function useTitle(...parts: string[]) {
  const title = [...parts, "Pitcrew"].join(" · ");
  useEffect(() => void (document.title = title), [title]);
}
