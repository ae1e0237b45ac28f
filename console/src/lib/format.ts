// Numbers, times and names, for people.
import type { Money, Time } from "../api/types";

function lazily<T>(make: () => T): () => T {
  let made: T | undefined;
  return () => (made ??= make());
}

// Each takes many milliseconds to make, and the first page seldom needs all.
const numbers = lazily(() => new Intl.NumberFormat("en", { maximumFractionDigits: 1 }));
const collator = lazily(() => new Intl.Collator("en", { numeric: true }));
const clock = lazily(() => new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" }));
const day = lazily(() => new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" }));

export const NOTHING = "–";

export const number = (value: number) => numbers().format(value);
export const count = (n: number, noun: string) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const sum = <T>(items: readonly T[], of: (item: T) => number | undefined) =>
  items.reduce((total, item) => total + (of(item) ?? 0), 0);
export const unique = <T>(items: T[]) => [...new Set(items)];

/** hpc-2 comes before hpc-10. */
export const naturally = (a: string, b: string) => collator().compare(a, b);

/** The daemon writes clauses, which may begin with a node's name; that keeps its case. */
export const sentence = (text: string) =>
  text.replace(/^[a-z](?=[a-z]*([ ,;]|$))/, (letter) => letter.toUpperCase());
/** "awaiting-approval" gives "Awaiting approval". */
export const label = (word: string) => sentence(word.replace(/[-_]/g, " "));

export function duration(ms: number): string {
  const seconds = Math.round(ms / 1000);
  const minutes = Math.round(seconds / 60);
  if (ms < 10_000) return `${number(ms / 1000)} s`;
  if (seconds < 120) return `${seconds} s`;
  if (minutes < 120) return `${minutes} min`;
  return minutes < 48 * 60 ? `${number(minutes / 60)} h` : `${number(minutes / 1440)} days`;
}

export const hours = (value: number | null | undefined) =>
  value == null ? NOTHING : duration(value * 3_600_000);

/** In the browser's zone, with the date unless that is today's. */
export function moment(time: Time | number): string {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return today ? clock().format(date) : `${day().format(date)} ${clock().format(date).slice(0, 5)}`;
}

/** To two decimals, or below one unit to as many as four. An amount is never a float. */
export function money(amount: Money, currency: string): string {
  if (amount === null) return "unknown";

  const [whole = "0", fraction = ""] = amount.split(".");
  const places = whole === "0" ? 4 : 2;
  const unit = 10n ** BigInt(places);
  const rounded =
    (BigInt(whole + fraction.padEnd(places + 1, "0").slice(0, places + 1)) + 5n) / 10n;
  const decimals = String(rounded % unit)
    .padStart(places, "0")
    .replace(/(?<=..)0+$/, "");
  return `${numbers().format(rounded / unit)}.${decimals} ${currency}`;
}

export function bytes(size: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(size, 1)) / 3), 4);
  return `${number(size / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** The last part of a URN or of a gallery image's id. */
export const imageVersion = (image: string) => image.split(/[:/]/).pop() ?? image;

/** As Slurm writes them: hpc-[1-3,7],login. */
export function hostRange(names: string[]): string {
  const runsByStem = new Map<string, [string, string][]>();
  const plain: string[] = [];

  for (const name of unique(names).sort(naturally)) {
    const [, stem, digits] = /^(.*?)(\d{1,9})$/.exec(name) ?? [];
    if (stem === undefined || digits === undefined) {
      plain.push(name);
      continue;
    }
    const runs = runsByStem.get(stem) ?? [];
    const run = runs.at(-1);
    if (run && String(Number(run[1]) + 1).padStart(run[0].length, "0") === digits) run[1] = digits;
    else runs.push([digits, digits]);
    runsByStem.set(stem, runs);
  }
  const ranges = [...runsByStem].map(([stem, runs]) => {
    const list = runs.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join();
    return /[-,]/.test(list) ? `${stem}[${list}]` : stem + list;
  });
  return [...ranges, ...plain].join();
}

/** A command that is safe to paste into a shell, whatever its arguments hold. */
export const shellLine = (words: string[]) =>
  words
    .map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`))
    .join(" ");
