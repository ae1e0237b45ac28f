// The daemon has just been restored from a backup.
import { DIALOGS } from "./dialogs.js";
import { scenario } from "./scenario.js";

await scenario(async (arrive) => {
  const admin = await arrive("admin");
  const { page } = admin;

  await admin.sees("1 problem", admin.panel("big"));
  await admin.follow("big");
  await admin.sees("until the cluster is recovered", admin.panel("Summary"));
  await admin.sees("pitcrew cluster recover big", admin.panel("Summary"));
  await admin.audit();

  await admin.perform("Actions on big", DIALOGS.restored);
  await admin.sees("Nothing needs you");
  await admin.press("Actions on big");
  await page.getByRole("menuitem", { name: "Recover after a restore", disabled: true }).waitFor();
  await admin.sees("not waiting after a restore");
});
