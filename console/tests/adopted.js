// Three nodes beside CycleCloud, repaired automatically. demo-hpc-1 runs the job "busy".
import assert from "node:assert/strict";
import { run } from "./browser.js";
import { DIALOGS } from "./dialogs.js";
import { endJob, on, sandbox, scenario } from "./scenario.js";

const NODES = ["demo-hpc-1", "demo-hpc-2", "demo-hpc-3"];
const [ACTIONS, NODE_ACTIONS] = ["Actions on demo", "Act on nodes"];

await scenario(async (arrive) => {
  const admin = await arrive("admin");

  await admin.follow("demo");
  await admin.rehearse(ACTIONS, DIALOGS.adopted);
  run("pitcrew", "hooks", "install", "demo", "--yes");
  await admin.perform(ACTIONS, DIALOGS.hooked);

  await admin.rehearse(NODE_ACTIONS, DIALOGS.busyNode);
  run("pitcrew", "node", "reboot", "demo", "demo-hpc-1", "--yes");
  await admin.button("Waiting 1").waitFor();
  await admin.perform(NODE_ACTIONS, DIALOGS.requested);
  await admin.button("Partly busy 1").waitFor();
  await admin.perform(NODE_ACTIONS, DIALOGS.busyNodeInTurn);
  endJob("demo", "busy");
  await admin.button("Idle 3").waitFor();

  on("demo-hpc-2", "sh", "-c", "rm /etc/ssh/ssh_host_*; ssh-keygen -A; systemctl restart ssh");
  await admin.perform(NODE_ACTIONS, DIALOGS.rekeyed);

  run("pitcrew", "upgrade", "start", "demo", "--image=2.1.0", "--yes");
  await admin.follow("Upgrade of hpc to 2.1.0: rolled back, 0 of 3 done");
  await admin.row("Before and after", /systemd\s*Pass.*Fail.*fabric-manager/).waitFor();
  await admin.auditBothWays();
  await admin.follow("Overview");

  for (const node of NODES) sandbox("fault", node, "xid", "79");
  assert.throws(() => run("pitcrew", "node", "check", "demo", NODES.join()));
  await admin.sees("Repairs have stopped");
  await admin.auditBothWays();
  await admin.follow("Repairs have stopped");
  await admin.auditBothWays();
  await admin.perform(ACTIONS, DIALOGS.tripped);
  await admin.follow("Overview");
  await admin.button("Idle 3").waitFor();
});
