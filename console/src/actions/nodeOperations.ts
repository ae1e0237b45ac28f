// What can be asked of named nodes, and of an upgrade that has begun.
import type { Reply } from "../api/types";
import { type Input, type Operation, words } from "./operation";

const waive: Input = {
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

const steer = (word: string, title: string, verb: string, inputs: Input[] = []): Operation => ({
  action: "steer-upgrade",
  title,
  verb,
  path: `/upgrade/${word}`,
  command: `upgrade ${word}`,
  pin: ({ id }) => ({ id }),
  inputs,
});

export const UPGRADE_OPERATIONS = {
  approve: steer("approve", "Approve the upgrade", "Approve"),
  pause: steer("pause", "Pause the upgrade", "Pause"),
  resume: steer("resume", "Resume the upgrade", "Resume", [
    {
      key: "max_unavailable",
      flag: "--max-unavailable",
      label: "Most nodes unavailable",
      placeholder: "as before",
    },
    waive,
    { key: "allow_mixed", flag: "--allow-mixed", kind: "flag", label: "A job may get both images" },
  ]),
  cancel: steer("cancel", "Cancel the upgrade", "Cancel upgrade"),
  rollback: { ...steer("rollback", "Roll the upgrade back", "Roll back"), destructive: true },
};
