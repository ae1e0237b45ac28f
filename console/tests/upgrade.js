// Three nodes, of which demo-hpc-3 runs a job and so goes last. Their pool has a price.
import assert from "node:assert/strict";
import { DIALOGS } from "./dialogs.js";
import { MARKUP, endJob, instances, scenario } from "./scenario.js";

const versions = () =>
  instances()
    .map((vm) => vm.version)
    .join(" ");

await scenario(async (arrive) => {
  const admin = await arrive("admin");
  const { page } = admin;
  const reaches = (state) =>
    admin.panel("Upgrade").getByRole("status").getByText(state, { exact: true }).waitFor();
  const lane = (node) =>
    admin.panel("Nodes over time").getByRole("listitem").filter({ hasText: node });
  async function steer(verb, title, how = verb) {
    await admin.press(verb);
    await admin.review(title, DIALOGS.upgrade[title]);
    await admin.confirm(how);
  }

  await admin.choose("demo", "Upgrade a pool’s image");
  await page.getByRole("radio", { name: "1.0.0 Current" }).waitFor();
  await page.getByRole("radio", { name: "2.0.0 Latest" }).check();
  await page.getByLabel("Most nodes unavailable").fill("2");
  await page.getByRole("radio", { name: /^Fast/ }).check();
  await admin.sees("3 nodes will go from 1.0.0 to 2.0.0, with at most 2 unavailable");
  await admin.sees(MARKUP, admin.panel("3. Plan"));
  for (const pace of ["Gentle", "Balanced", "Fast", "Window"]) {
    await page.getByRole("radio", { name: new RegExp(`^${pace}.*Finishes in \\d`) }).waitFor();
  }
  await page.getByRole("radio", { name: /^Fast.*Cost of that time \d+\.\d\d+ USD/ }).waitFor();
  await admin.auditBothWays();
  await admin.press("Start upgrade");

  await reaches("Awaiting approval");
  assert.equal(versions(), "2.0.0 2.0.0 1.0.0");
  await admin.row("Before and after", /Image\s*1\.0\.0\s*2\.0\.0\s*Changed/).waitFor();
  await lane("demo-hpc-1")
    .getByRole("img", { name: /Service for .*Validation for/ })
    .waitFor();
  await lane("demo-hpc-3").locator(".phase.job").waitFor();

  // Whoever only watches is told that it needs somebody, and is offered nothing.
  const viewer = await arrive("viewer");
  await viewer.sees("1 problem");
  await viewer.page.getByRole("link", { name: /awaiting approval, 2 of 3 done/ }).click();
  await viewer.panel("Canary, before and after").waitFor();
  assert.equal(
    await viewer.page.getByRole("button", { name: /Approve|Roll back|Actions/ }).count(),
    0,
  );
  await viewer.page.close();

  await steer("Approve", "Approve the upgrade");
  await admin.sees(/job 1 of user1/, lane("demo-hpc-3"));
  await admin.auditBothWays();
  await admin.press("Actions on demo");
  const again = page.getByRole("menuitem", { name: "Upgrade a pool’s image", disabled: true });
  await admin.sees(
    /Unavailable: upgrade \d+.* is under way/,
    page.getByRole("group").filter({ has: again }),
  );
  await admin.audit();
  await page.keyboard.press("Escape");

  await steer("Pause", "Pause the upgrade");
  await reaches("Paused");
  await steer("Cancel upgrade", "Cancel the upgrade", "Close");
  await steer("Resume", "Resume the upgrade");
  endJob("demo", "busy");
  await reaches("Done");
  assert.equal(versions(), "2.0.0 2.0.0 2.0.0");

  await steer("Roll back", "Roll the upgrade back");
  await reaches("Rolled back");
  assert.equal(versions(), "1.0.0 1.0.0 1.0.0");

  await admin.expecting(/500/, async () => {
    const json = { error: { cause: "the journal cannot be read" } };
    await page.route(/upgrade\/timeline/, (route) => route.fulfill({ status: 500, json }));
    await page.reload();
    await admin.sees("journal cannot be read", admin.panel("Nodes over time"));
    await page.goto("about:blank");
  });
  await page.goto("/clusters/demo?by=image");
  await admin.button("1.0.0 3").waitFor();
});
