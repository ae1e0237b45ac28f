// What can be asked of an upgrade that has begun.
import { waive } from "./nodeOperations";
import type { Input, Operation } from "./operation";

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
