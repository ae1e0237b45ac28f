// Everything that can be asked of a whole cluster.
import type { Plan, Status } from "../api/types";
import { poolNames } from "../lib/summary";
import { type Input, type Operation, commas, keyLines, words } from "./operation";

const force: Input = {
  key: "force",
  flag: "--force",
  kind: "flag",
  label: "End the listed jobs rather than wait for them",
};
const forfeit: Input = {
  key: "forfeit",
  flag: "--forfeit",
  kind: "flag",
  label: "End a committed plan early, and get nothing back",
};
const publicKeys: Input = {
  key: "public_keys",
  file: "keys.pub",
  kind: "lines",
  label: "Public keys",
  hint: "One a line, as in authorized_keys.",
  required: true,
  encode: keyLines,
};
const userName: Input = { key: "name", label: "User name", required: true };
const image: Input = {
  key: "image",
  flag: "--image",
  kind: "long",
  label: "Image",
  hint: "A version of its present image, “latest”, a URN or an image’s id.",
  required: true,
};
const renewal: Input = {
  key: "renewal",
  flag: "--renewal",
  label: "At the term’s end",
  options: ["hourly", "renew", "delete"],
  required: true,
};
const script = (key: string, label: string): Input => ({
  key,
  flag: `--${key.replace("_", "-")}`,
  file: `${key}.sh`,
  kind: "lines",
  label,
});
const SCRIPTS = [
  script("prolog", "Prolog, on each node"),
  script("epilog", "Epilog, on each node"),
  script("prolog_slurmctld", "Prolog, on the scheduler"),
  script("epilog_slurmctld", "Epilog, on the scheduler"),
];

const jobsAsShown = ({ jobs }: Plan) => ({ jobs });

const restart = (action: string, title: string, part?: string): Operation => ({
  action,
  title,
  verb: "Restart",
  path: part ? `/restart/${part}` : "/restart",
  command: "cluster restart",
  operands: part ? [`--${part}`] : [],
  inputs: [force],
  pin: jobsAsShown,
});

export function clusterOperations(status: Status) {
  const pool: Input = {
    key: "pool",
    flag: "--pool",
    label: "Pool",
    options: poolNames(status),
    required: true,
  };

  return {
    keys: {
      action: "keys",
      title: "Replace the SSH keys",
      verb: "Replace keys",
      path: "/keys/set",
      command: "keys set",
      inputs: [publicKeys],
    },
    addUser: {
      action: "users",
      title: "Add a login user",
      verb: "Add user",
      path: "/users/add",
      command: "user add",
      inputs: [
        userName,
        { key: "uid", flag: "--uid", kind: "number", label: "UID", placeholder: "any" },
        publicKeys,
        { key: "sudo", flag: "--sudo", kind: "flag", label: "May be root on every machine" },
      ],
    },
    revokeUser: {
      action: "users",
      title: "Revoke a login user",
      verb: "Revoke",
      path: "/users/revoke",
      command: "user revoke",
      inputs: [userName],
    },
    uploadProject: {
      action: "projects",
      title: "Upload a project",
      verb: "Upload",
      path: "/projects",
      shared: true,
      command: "project upload",
      nameless: true,
      inputs: [
        {
          key: "folder",
          label: "Folder",
          hint: "An absolute path on the daemon’s host.",
          required: true,
        },
      ],
      describe(plan) {
        const { name, version, outcome } = plan as Record<string, string>;
        return [`Version ${version} of the project ${name} will be ${outcome}.`];
      },
    },
    upgradeLogin: {
      action: "upgrade-login",
      title: "Upgrade the login nodes",
      verb: "Upgrade",
      path: "/upgrade/login",
      command: "upgrade login",
      inputs: [image, force],
      pin: jobsAsShown,
    },
    upgradeScheduler: {
      action: "upgrade-scheduler",
      title: "Upgrade the scheduler",
      verb: "Upgrade",
      path: "/upgrade/scheduler",
      command: "upgrade scheduler",
      inputs: [
        image,
        { key: "drain", flag: "--drain", kind: "flag", label: "Wait for every job" },
        force,
      ],
      pin: jobsAsShown,
    },
    slurmLines: {
      action: "slurm",
      title: "Edit slurm.conf",
      verb: "Save",
      path: "/slurm/set",
      command: "slurm set",
      presentValues: "/slurm",
      needsOneOf: ["extra"],
      inputs: [
        { key: "extra", flag: "--extra", file: "extra.conf", kind: "lines", label: "Extra lines" },
      ],
    },
    slurmScripts: {
      action: "slurm",
      title: "Edit prologs and epilogs",
      verb: "Save",
      path: "/slurm/set",
      command: "slurm set",
      presentValues: "/slurm",
      needsOneOf: SCRIPTS.map(({ key }) => key),
      inputs: SCRIPTS,
    },
    revertSlurm: {
      action: "slurm",
      title: "Go back to earlier Slurm settings",
      verb: "Go back",
      path: "/slurm/revert",
      command: "slurm revert",
      inputs: [{ key: "version", kind: "number", label: "Version", required: true }],
    },
    putPartition: {
      action: "slurm",
      title: "Add or replace a partition",
      verb: "Save",
      path: "/slurm/set",
      command: "slurm set",
      needsOneOf: ["pools", "nodes"],
      inputs: [
        { key: "name", flag: "--partition", label: "Name", required: true },
        { key: "pools", flag: "--pools", label: "Pools", encode: commas },
        { key: "nodes", flag: "--members", label: "Nodes", hint: "A host range." },
        {
          key: "options",
          flag: "--option",
          kind: "long",
          label: "Settings",
          placeholder: "MaxTime=8:00:00",
          encode: words,
        },
        { key: "default", flag: "--default", kind: "flag", label: "The default partition" },
      ],
      shape: (partition) => ({ partition }),
    },
    removePartition: {
      action: "slurm",
      title: "Remove a partition",
      verb: "Remove",
      path: "/slurm/set",
      command: "slurm set",
      inputs: [
        {
          key: "remove_partitions",
          flag: "--remove-partition",
          label: "Name",
          required: true,
          encode: words,
        },
      ],
    },
    apply: {
      action: "apply",
      title: "Apply a cluster file",
      verb: "Apply",
      path: "/apply",
      command: "cluster apply",
      presentValues: "/definition",
      inputs: [
        { key: "text", file: "cluster.yaml", kind: "lines", label: "Cluster file", required: true },
      ],
      nameless: true,
    },
    scale: {
      action: "scale",
      title: "Scale a pool",
      verb: "Scale",
      path: "/scale",
      command: "cluster scale",
      needsOneOf: ["total", "remove", "min_nodes"],
      inputs: [
        pool,
        {
          key: "total",
          flag: "--nodes",
          kind: "number",
          label: "New total",
          hint: "The maximum, if it follows the queue.",
        },
        { key: "min_nodes", flag: "--min-nodes", kind: "number", label: "Kept up without work" },
        { key: "remove", flag: "--remove", label: "Or remove these nodes", hint: "A host range." },
        force,
      ],
      pin: ({ vms }) => ({ vms }),
    },
    retry: {
      action: "nodes",
      title: "Start nodes again after a shortage",
      verb: "Try again",
      path: "/scale/retry",
      command: "cluster scale",
      operands: ["--retry"],
      inputs: [pool],
    },
    commit: {
      action: "commit",
      title: "Commit to a term",
      verb: "Commit",
      path: "/commit",
      command: "cluster commit",
      inputs: [
        { key: "term", flag: "--term", label: "Term", placeholder: "30d", required: true },
        { key: "price", flag: "--price", label: "Price for the term", required: true },
        renewal,
      ],
    },
    renewal: {
      action: "change-plan",
      title: "Change the renewal policy",
      verb: "Change",
      path: "/commit/renewal",
      command: "cluster commit",
      inputs: [renewal],
    },
    forfeit: {
      action: "change-plan",
      title: "Forfeit the committed plan",
      verb: "Forfeit",
      path: "/commit/forfeit",
      command: "cluster commit",
      inputs: [{ ...forfeit, required: true }],
      destructive: true,
    },
    restartWorkers: restart("restart-workers", "Restart all workers", "workers"),
    restartLogin: restart("restart-login", "Restart the login nodes", "login"),
    restart: restart("restart", "Restart the whole cluster"),
    cancelService: {
      action: "nodes",
      title: "Call off the restart or upgrade",
      verb: "Call it off",
      path: "/service/cancel",
      command: "service cancel",
    },
    reconfigure: {
      action: "reconfigure",
      title: "Reconfigure",
      verb: "Reconfigure",
      path: "/reconfigure",
      command: "cluster reconfigure",
      troubles: ({ machines = [] }) =>
        machines.filter((one) => one.failure).map((one) => `On ${one.name}: ${one.failure}`),
    },
    installHooks: {
      action: "hooks",
      title: "Install Slurm’s hooks",
      verb: "Install",
      path: "/hooks/install",
      command: "hooks install",
      inputs: [{ ...force, label: "Trust nodes that cannot be asked" }],
    },
    removeHooks: {
      action: "hooks",
      title: "Remove Slurm’s hooks",
      verb: "Remove",
      path: "/hooks/remove",
      command: "hooks remove",
    },
    align: {
      action: "align",
      title: "Align CycleCloud’s image",
      verb: "Align",
      path: "/align",
      command: "align",
      inputs: [
        pool,
        {
          key: "test",
          flag: "--test",
          kind: "flag",
          label: "Then add one node, and revert if that is refused",
        },
      ],
    },
    resetBreaker: {
      action: "nodes",
      title: "Reset the breaker",
      verb: "Reset",
      path: "/repairs/reset",
      command: "repair reset",
    },
    recover: {
      action: "recover",
      title: "Recover after a restore",
      verb: "Let work go on",
      path: "/recover",
      command: "cluster recover",
      inputs: [{ ...force, label: "Go on in spite of the obstacles" }],
      pin: ({ keys }) => ({ keys }),
    },
    release: {
      action: "release",
      title: "Release",
      verb: "Release",
      path: "/release",
      command: "cluster release",
      troubles: ({ left_behind = [] }) => left_behind.map((what) => `Left behind: ${what}`),
      inputs: [{ ...force, label: "Go on past nodes that are held or out of reach" }],
      destructive: true,
    },
    terminate: {
      action: "terminate",
      title: "Terminate",
      verb: "Terminate",
      path: "/terminate",
      command: "cluster terminate",
      inputs: [force, forfeit],
      pin: jobsAsShown,
      destructive: true,
    },
    delete: {
      action: "delete",
      title: "Delete",
      verb: "Delete",
      path: "/delete",
      command: "cluster delete",
      inputs: status.managed ? [force, forfeit] : [],
      shape: (inputs) => ({ ...inputs, confirm: status.name }),
      pin: jobsAsShown,
      destructive: true,
      typeName: true,
    },
  } satisfies Record<string, Operation>;
}
