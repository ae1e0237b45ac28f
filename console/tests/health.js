// Two nodes with a GPU each, repaired automatically. demo-hpc-1 runs a GPU job that may be requeued.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { run } from "./browser.js";
import { MARKUP, on, sandbox, scenario } from "./scenario.js";

const inSlurm = (node) =>
  on("demo-scheduler", "sinfo", "--noheader", `--nodes=${node}`, "--format=%T %E");

await scenario(async (arrive) => {
  const operator = await arrive("operator");
  const { page, dialog } = operator;

  await operator.press("Actions on demo");
  const offered = await page.getByRole("menuitem").allInnerTexts();
  assert.ok(
    offered.includes("Restart all workers") && !offered.includes("Release"),
    offered.join(),
  );
  await page.keyboard.press("Escape");
  await operator.auditBothWays();

  await page.goto("/clusters/demo/nodes/demo-hpc-1");
  await operator.row("GPUs", "100%").waitFor();
  await operator.row("Checks", /gpu\s*Pass\s*1 GPU/).waitFor();

  await operator.follow("Health");
  await operator.sees("No incidents");
  sandbox("fault", "demo-hpc-1", "gpu-lost");
  const incident = page.getByRole("article");
  for (const step of ["1 job failed", MARKUP, "Hardware fault", /Repaired in/, /^\s*Requeued$/]) {
    await operator.sees(step, incident);
  }
  await operator.auditBothWays();

  await page.getByRole("radio", { name: "CSV" }).check();
  const [report] = await Promise.all([page.waitForEvent("download"), operator.press("Download")]);
  assert.match(readFileSync(await report.path(), "utf8"), /"demo-hpc-1",.*reboot: repaired/);

  await incident.getByRole("link").click();
  await operator.row("Xid events", "79").waitFor();
  await operator.press("Collect logs");
  await operator.sees("slurmd's journal");
  await operator.auditBothWays();

  await page.goto("/clusters/demo/nodes/demo-hpc-2");
  await operator.press("Drain");
  await dialog.getByLabel("Reason").fill("<b>loose</b> cable");
  await operator.confirm("Drain");
  await operator.follow("Overview");
  await operator.sees("<b>loose</b> cable", operator.panel("Summary"));
  await operator.press("Drained 1");
  await operator.sees("1 node", operator.panel("Nodes"));
  await operator.auditBothWays();
  assert.match(inSlurm("demo-hpc-2"), /^drain.*loose/);
  await operator.press("Act on nodes");
  await page.getByRole("menuitem", { name: "Resume nodes" }).click();
  await operator.sees("pitcrew node resume demo demo-hpc-2", dialog);
  await operator.confirm("Resume");
  await operator.button("Idle 2").waitFor();

  for (const [tab, text] of [
    ["Partitions", "demo-hpc-[1-2]"],
    ["Configuration", "name: demo"],
    ["Users", "Its owner keeps its users"],
    ["Cost", "Lost to repairs"],
    ["Activity", "loose"],
  ]) {
    await operator.follow(tab);
    await operator.sees(text, operator.panel(tab));
    await operator.audit();
  }

  // The page keeps what it has while the daemon is away, and catches up without a reload.
  await operator.expecting(/ERR_|50[23]/, async () => {
    sandbox("fault", "daemon", "stop");
    await operator.sees("The daemon does not answer.");
    await operator.sees("demo-hpc-2", operator.panel("Map"));
    await operator.audit();
    on(
      "demo-scheduler",
      "scontrol",
      "update",
      "nodename=demo-hpc-2",
      "state=drain",
      "reason=meanwhile",
    );
    sandbox("fault", "daemon", "start");
    await operator.sees("Meanwhile", operator.panel("Summary"));
    await page.getByText("Live", { exact: true }).waitFor();
    on("demo-scheduler", "scontrol", "update", "nodename=demo-hpc-2", "state=resume");
    await operator.sees("Healthy");
  });

  // The daemon may cut the stream of a session that has ended before the page has closed it.
  await operator.expecting(/40[14]|ERR_INCOMPLETE_CHUNKED_ENCODING/, async () => {
    await page.goto("/clusters/none");
    await operator.sees("There is no cluster named none");
    await operator.press("Sign out");
    await page.getByLabel("Or give a token").fill("wrong");
    await operator.press("Sign in");
    await page.getByRole("alert").waitFor();
    await operator.audit();

    const { secret: token } = JSON.parse(
      run("pitcrew", "token", "create", "wall", "--role", "viewer", "--json"),
    );
    await page.getByLabel("Or give a token").fill(token);
    await operator.press("Sign in");
    await operator.sees("wall · viewer");
  });
});
