// The managed cluster lab has two nodes, and each runs a job: "first" and "second".
import assert from "node:assert/strict";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { run, settled } from "./browser.js";
import { MARKUP, endJob, instances, scenario } from "./scenario.js";

const nodes = () =>
  instances()
    .map((vm) => vm.node)
    .join(" ");
const KEY = readFileSync(`${process.env.KEYS}/user1.pub`, "utf8");
const EXTRA = `${JSON.parse(run("pitcrew", "slurm", "show", "lab", "--json")).extra}\nKillWait=45\n`;

// What to type in each dialog, and something that its dry run must then say.
const DIALOGS = {
  "Replace the SSH keys": [{ "Public keys": KEY }, /Shut out the key/],
  "Revoke a login user": [{ "User name": "user1" }, /2 running jobs/],
  "Upload a project": [{ Folder: process.env.PROJECT }, /project tools will be added/],
  "Upgrade the scheduler": [{ Image: "2.0.0" }, /job 2 of user1/],
  "Edit slurm.conf": [{ "Extra lines": EXTRA }, /KillWait=45/],
  "Edit prologs and epilogs": [
    { "Epilog, on the scheduler": "#!/bin/sh\ntrue\n" },
    /epilog_slurmctld/,
  ],
  "Add or replace a partition": [
    { Name: "short", Pools: "hpc", Settings: "MaxTime=10 OverSubscribe=NO" },
    /short/,
  ],
  "Commit to a term": [{ Term: "30d", "Price for the term": "900.50" }, /900\.50/],
  "Restart all workers": [{}, /waits for 2 jobs/],
  "Restart the whole cluster": [{}, /waits for 2 jobs/],
  "Apply a cluster file": [{}, /Nothing would change/],
  Reconfigure: [{}, /Nothing would change/],
  Terminate: [{}, /2 jobs affected/],
};

// The files that the dialogs' commands name.
process.chdir(process.env.KEYS);
copyFileSync("user1.pub", "keys.pub");
writeFileSync("extra.conf", EXTRA);
writeFileSync("epilog_slurmctld.sh", "#!/bin/sh\ntrue\n");

await scenario(async (arrive) => {
  const admin = await arrive("admin");
  const { page, dialog } = admin;
  const dryRun = dialog.getByRole("region", { name: "Dry run" });
  const field = (name) => page.getByLabel(name, { exact: true });

  await admin.press("Actions on lab");
  const offered = await page.getByRole("menuitem").allInnerTexts();
  assert.deepEqual(offered.slice(-4), [
    "Terminate",
    "Delete",
    "Forfeit the committed plan",
    "Release",
  ]);
  await admin.sees("Unavailable: the cluster has no login nodes");
  await page.keyboard.press("Escape");

  for (const [title, [values, expected]] of Object.entries(DIALOGS)) {
    await admin.choose("lab", title);
    for (const [name, value] of Object.entries(values)) await field(name).fill(value);
    await admin.sees(expected, dryRun);
    if (title === "Apply a cluster file")
      writeFileSync("cluster.yaml", await field("Cluster file").inputValue());
    run("sh", "-c", `${await dialog.locator(".command code").innerText()} --dry-run`);
    await admin.press("Close", dialog);
  }

  // A form that was opened before somebody else's change does not undo that.
  await admin.choose("lab", "Edit slurm.conf");
  await field("Extra lines").fill(EXTRA);
  await admin.sees(/KillWait=45/, dryRun);
  run("pitcrew", "slurm", "set", "lab", "--line", "KillWait=50", "--yes", "--wait");
  await admin.press("Save", dialog);
  await admin.sees("has been changed since this was opened", dialog);
  assert.match(run("pitcrew", "slurm", "show", "lab"), /KillWait=50/);
  await admin.press("Close", dialog);

  await admin.follow("lab");
  await admin.follow("Partitions");
  await admin.press("Scale", admin.row("Pools", "hpc"));
  await field("Or remove these nodes").fill("lab-hpc-2");
  await admin.sees("1 job affected, of user1", dryRun);
  await admin.sees(MARKUP, dryRun);
  await admin.sees("pitcrew cluster scale lab --pool hpc --remove lab-hpc-2", dialog);
  await admin.auditBothWays();
  await admin.confirm("Scale");
  await admin.sees("lab-hpc-2 is closed, and waiting");
  assert.equal(nodes(), "lab-hpc-1 lab-hpc-2");
  await admin.auditBothWays();
  endJob("lab", "second");
  await admin.panel("Map").getByRole("link", { name: "lab-hpc-2" }).waitFor({ state: "detached" });
  assert.equal(nodes(), "lab-hpc-1");

  await admin.follow("Configuration");
  await page.getByRole("radio", { name: "slurm.conf" }).check();
  await admin.sees("ClusterName=lab");
  await admin.panel("Map").getByRole("link", { name: "lab-hpc-1" }).click();
  await admin.panel("Boot stages").getByRole("listitem").first().waitFor();
  await admin.audit();

  await admin.choose("lab", "Clone");
  await settled(page);
  assert.equal(await field("Name").inputValue(), "lab-2");
  assert.equal(await field("VM size").inputValue(), "Standard_D2s_v5");
  await admin.press("Review");
  await admin.row("Resources", "lab-2-scheduler").first().waitFor();

  endJob("lab", "first");
  await page.goBack();
  await admin.follow("Overview");
  await admin.button("Idle 1").waitFor();
  await admin.choose("lab", "Delete");
  await admin.sees("What remains", dryRun);
  assert.ok(await admin.button("Delete", dialog).isDisabled());
  await field("Type “lab” to confirm").fill("lab");
  await admin.expecting(/40[49]/, async () => {
    await admin.confirm("Delete");
    await admin.sees("There is no cluster named lab");
  });
});
