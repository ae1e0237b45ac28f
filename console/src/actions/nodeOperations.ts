// What can be asked of named nodes.
import type { Reply } from "../api/types";
import { type Input, type Operation, words } from "./operation";

export const waive: Input = {
  key: "waive",
  flag: "--waive",
  label: "Checks to waive",
  placeholder: "none",
  encode: words,
};

const failedChecks = ({ nodes = [] }: Reply) =>
  nodes
    .filter((node) => node.result !== "pass")
    .map(({ name, result, note, checks }) => {
      const failed = checks.filter((check) => check.status === "fail").map((check) => check.detail);
      return `On ${name}: ${failed.join("; ") || (note ?? result)}`;
    });

/** `range` is the host range that the form starts with. */
export function nodeOperations(range: string) {
  const nodes: Input = { key: "nodes", label: "Nodes", initial: range, required: true };
  const operation = (verb: string, more: Partial<Operation> = {}): Operation => ({
    action: "nodes",
    title: `${verb} nodes`,
    verb,
    path: `/nodes/${verb.toLowerCase()}`,
    command: `node ${verb.toLowerCase()}`,
    pin: ({ vms }) => ({ vms }),
    ...more,
    inputs: [nodes, ...(more.inputs ?? [])],
  });

  return {
    drain: operation("Drain", { inputs: [{ key: "reason", flag: "--reason", label: "Reason" }] }),
    resume: operation("Resume", { inputs: [waive] }),
    check: operation("Check", { title: "Check now", troubles: failedChecks }),
    deepCheck: operation("Check", {
      title: "Check in depth",
      path: "/nodes/deep-check",
      operands: ["--deep"],
    }),
    reboot: operation("Reboot"),
    cancel: operation("Cancel", { title: "Call off a request", verb: "Call it off" }),
    trust: operation("Trust", {
      action: "trust",
      title: "Accept a changed host key",
      pin: ({ keys }) => ({ keys }),
    }),
    reimage: operation("Reimage", { destructive: true }),
    replace: operation("Replace", { destructive: true }),
  };
}
