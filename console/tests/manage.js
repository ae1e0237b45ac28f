// The managed cluster lab has two nodes, and each runs a job: "first" and "second".
import assert from "node:assert/strict";
import { run, settled } from "./browser.js";
import { DIALOGS } from "./dialogs.js";
import { MARKUP, endJob, instances, sandbox, scenario } from "./scenario.js";

const nodes = () =>
  instances()
    .map((vm) => vm.node)
    .join(" ");
const ACTIONS = "Actions on lab";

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
  await admin.sees("Unavailable: the cluster has no committed plan");
  await page.keyboard.press("Escape");

  await admin.rehearse(ACTIONS, DIALOGS.managed);
  await admin.perform(ACTIONS, DIALOGS.managedInTurn);
  await admin.rehearse(ACTIONS, DIALOGS.withPartition);

  // A form that was opened before somebody else's change does not undo that.
  await admin.choose("lab", "Edit slurm.conf");
  await admin.fill("Extra lines", (old) => `${old}\nKillWait=45\n`);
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

  await page.goBack();
  await admin.follow("Overview");
  sandbox("fault", "cloud", "stock-out", "100");
  run("pitcrew", "cluster", "scale", "lab", "--pool=hpc", "--nodes=2", "--min-nodes=2", "--yes");
  await admin.sees("Pool hpc gets no new nodes");
  await admin.follow("Partitions");
  await admin.auditBothWays();
  await admin.rehearse(ACTIONS, DIALOGS.shortage);

  endJob("lab", "first");
  await admin.button("Idle 1").waitFor();
  await admin.choose("lab", "Terminate");
  await admin.confirm("Terminate");
  await admin.sees("machines have been released");
  await admin.sees(/^0\.00 USD$/, admin.panel("Summary"));
  await admin.auditBothWays();
  await admin.choose("lab", "Delete");
  await admin.sees("What remains", dryRun);
  assert.ok(await admin.button("Delete", dialog).isDisabled());
  await field("Type “lab” to confirm").fill("lab");
  await admin.expecting(/40[49]/, async () => {
    await admin.confirm("Delete");
    await admin.sees("There is no cluster named lab");
  });
});
