// A cluster file as data, for a form that edits some of its keys and keeps all the others.
import type { Definition } from "../api/types";

export type Path = (string | number)[];

export const valueAt = (definition: Definition | undefined, path: Path): Definition | undefined =>
  path.reduce<Definition | undefined>(
    (value, key) =>
      typeof value === "object" ? (value as Record<string, Definition>)[key] : undefined,
    definition,
  );

/** A changed copy. An empty text removes the key. */
export function withValue(
  definition: Definition | undefined,
  path: Path,
  value: Definition,
): Definition {
  const [key, ...rest] = path;
  if (key === undefined) return value;

  const inner = withValue(valueAt(definition, [key]), rest, value);
  if (Array.isArray(definition)) return definition.map((item, i) => (i === key ? inner : item));
  return { ...(definition as object | undefined), [key]: inner };
}

/** It says "none", where a missing key would get the site's default. A blank field is [""]. */
const isNone = (value: Definition) => Array.isArray(value) && value.length === 0;

const isEmpty = (value: Definition | undefined): boolean =>
  typeof value === "object" ? !isNone(value) && Object.values(value).every(isEmpty) : !value;

/** Pitcrew reads every value as text, so only what YAML itself would misread is quoted. */
const scalar = (text: string) =>
  /^[\w/][\w ./@+=:-]*$/.test(text) && !/: |[: ]$|^null$/i.test(text) ? text : JSON.stringify(text);

function linesOf(value: Definition): string[] {
  if (typeof value === "string") return [scalar(value)];
  if (Array.isArray(value)) {
    return value
      .filter((item) => !isEmpty(item))
      .flatMap((item) => linesOf(item).map((line, i) => (i === 0 ? "- " : "  ") + line));
  }
  return Object.entries(value).flatMap(([key, item]) => {
    if (item === undefined || isEmpty(item)) return [];
    if (typeof item === "string") return `${scalar(key)}: ${scalar(item)}`;
    if (isNone(item)) return `${scalar(key)}: []`;
    return [`${scalar(key)}:`, ...linesOf(item).map((line) => `  ${line}`)];
  });
}

export const toYaml = (definition: Definition) => `${linesOf(definition).join("\n")}\n`;
