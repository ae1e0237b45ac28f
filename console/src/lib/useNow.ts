import { useEffect, useReducer } from "preact/hooks";

/** The time, with a redraw every second while `ticking`. */
export function useNow(ticking: boolean): number {
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);

  useEffect(() => {
    const timer = ticking ? setInterval(redraw, 1000) : undefined;
    return () => clearInterval(timer);
  }, [ticking]);
  return Date.now();
}
