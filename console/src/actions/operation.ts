// An operation is one request that changes a cluster, described once. Its form, the request's body
// and the equivalent command all follow from that description.
import { ApiError } from "../api/client";
import type { Plan, Reply } from "../api/types";
import type { FieldSpec } from "../ui/controls";

export type Values = Record<string, string>;

export interface Input extends FieldSpec {
  /** In the request's body. */
  key: string;
  /** The command's option. Without one it is an operand. */
  flag?: string;
  /** The command reads it from a file, such as this. */
  file?: string;
  initial?: string;
  encode?: (text: string) => unknown;
}

export interface Operation {
  /** Its row in the daemon's table of actions, which says who may ask for it, and when. */
  action: string;
  title: string;
  /** On the button that does it. */
  verb: string;
  /** After the cluster's own, unless it is `shared` by all clusters. */
  path: string;
  shared?: boolean;
  /** The command before the cluster's name, and what always follows that. */
  command: string;
  operands?: string[];
  /** The command learns the cluster from a file instead. */
  nameless?: boolean;
  inputs?: Input[];
  /** A reply that has the inputs' present values, under their keys. */
  presentValues?: string;
  /** Until one of these has a value, there is nothing to plan. */
  needsOneOf?: string[];
  /** The body, if it is not just the inputs. */
  shape?: (inputs: Record<string, unknown>) => object;
  /** What the request repeats from the dry run, so that it does no more than was shown. */
  pin?: (plan: Plan) => object;
  /** What its dry run amounts to, if that lists no changes itself. */
  describe?: (plan: Plan) => string[];
  /** What went wrong although the request succeeded. The dialog stays open to say so. */
  troubles?: (reply: Reply) => string[];
  /** It destroys something, though its action may not always. */
  destructive?: boolean;
  /** The cluster's name must be typed. */
  typeName?: boolean;
}

/** What is as it was is left out, unless the request cannot do without it. */
const given = (operation: Operation, values: Values, present: Values) =>
  (operation.inputs ?? [])
    .map((input) => ({ input, text: values[input.key] ?? "" }))
    .map(({ input, text }) => ({ input, text: input.kind === "lines" ? text : text.trim() }))
    .filter(({ input, text }) => text !== (input.required ? "" : (present[input.key] ?? "")));

export function isComplete(operation: Operation, values: Values, present: Values): boolean {
  const keys = given(operation, values, present).map(({ input }) => input.key);
  return (
    (operation.inputs ?? []).every((input) => !input.required || keys.includes(input.key)) &&
    (operation.needsOneOf?.some((key) => keys.includes(key)) ?? true)
  );
}

/** A number that is none goes as it was typed, for the daemon to refuse. */
function encode({ kind, encode }: Input, text: string): unknown {
  if (kind === "flag") return true;
  if (kind === "number" && /^\d{1,15}$/.test(text)) return Number(text);
  return encode ? encode(text) : text;
}

export function bodyOf(operation: Operation, values: Values, present: Values): object {
  const inputs = Object.fromEntries(
    given(operation, values, present).map(({ input, text }) => [input.key, encode(input, text)]),
  );
  return operation.shape?.(inputs) ?? inputs;
}

export function commandOf(operation: Operation, cluster: string, values: Values, present: Values) {
  const rest = given(operation, values, present).flatMap(({ input, text }) => {
    const { flag, file, kind } = input;
    if (!flag) return file ?? text;
    if (kind === "flag") return flag;
    const items = file ? [file] : input.encode === words ? words(text) : [text];
    return items.flatMap((item) => [flag, item]);
  });
  const { command, nameless, operands = [] } = operation;
  return [...command.split(" "), ...(nameless ? [] : [cluster]), ...operands, ...rest];
}

/** A form that began with the cluster's values would undo whatever has changed them since. After
 * an unanswered request, that change may be its own. */
export function checkUnchanged(now: Values, present: Values, wanted: Values, unanswered: boolean) {
  const matches = (values: Values) => Object.keys(now).every((key) => now[key] === values[key]);

  if (matches(present) || (unanswered && matches(wanted))) return;
  throw new ApiError(
    409,
    unanswered
      ? "the cluster has been changed, perhaps by your request that got no reply, so that was not sent again"
      : "the cluster has been changed since this was opened, so nothing was sent",
    "Copy your edits, and open it again.",
  );
}

/** Encodings. A command gets its option once for each word. */
export const words = (text: string) => text.split(/\s+/).filter(Boolean);
export const commas = (text: string) => text.split(/[\s,]+/).filter(Boolean);
export const keyLines = (text: string) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => line && !line.startsWith("#"));
