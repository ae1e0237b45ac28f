// demo-hpc-1 runs a job whose name is markup.
import assert from "node:assert/strict";
import { MARKUP, endJob, on, scenario } from "./scenario.js";

const bootId = () => on("demo-hpc-1", "cat", "/proc/sys/kernel/random/boot_id");

await scenario(async (arrive) => {
  const admin = await arrive("admin");
  const { page, dialog } = admin;
  const firstBoot = bootId();

  assert.doesNotMatch(page.url(), /code=/);
  await admin.sees("Healthy", admin.panel("demo"));
  await admin.follow("demo");
  await admin.follow("Jobs");
  await admin.row("Jobs", "user1").getByRole("cell", { name: MARKUP, exact: true }).waitFor();
  assert.equal(await page.locator("main img").count(), 0);
  await admin.audit();

  // From here on, by keyboard.
  await admin.panel("Map").getByRole("link", { name: "demo-hpc-1" }).press("Enter");
  await admin.sees(MARKUP, admin.panel("Jobs"));
  await admin.button("Reboot").press("Enter");
  await admin.sees(/waits for job 1 of user1/, dialog);
  await admin.sees("pitcrew node reboot demo demo-hpc-1", dialog);
  await admin.audit();
  await page.keyboard.press("Escape");
  await page.locator("button:focus", { hasText: "Reboot" }).waitFor();
  await page.keyboard.press("Enter");
  await admin.sees(/waits for job 1 of user1/, dialog);
  for (const key of ["Tab", "Tab", "Tab", "Enter"]) await page.keyboard.press(key);

  await admin.sees(/job 1 of user1/, admin.panel("demo-hpc-1"));
  assert.equal(bootId(), firstBoot);
  endJob("demo", "busy");
  await admin.row("History", "asked for by").getByText("Repaired").waitFor();
  await admin.panel("demo-hpc-1").getByText("Idle", { exact: true }).waitFor();
  assert.notEqual(bootId(), firstBoot);
});
