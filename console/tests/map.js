// Sixty nodes, too many for tiles. big-hpc-7 is down.
import assert from "node:assert/strict";
import { scenario } from "./scenario.js";

await scenario(async (arrive) => {
  const viewer = await arrive("viewer");
  const { page } = viewer;
  const grid = page.getByRole("application", { name: "60 nodes" });
  const points = (node) => grid.getByText(node, { exact: true }).waitFor();
  const down = grid.locator("path[data-look=Down]");

  await page.goto("/clusters/big");
  await down.waitFor();
  await grid.focus();
  for (const [key, node] of [
    ["ArrowLeft", "big-hpc-1"],
    ["ArrowRight", "big-hpc-2"],
    ["End", "big-hpc-60"],
    ["ArrowLeft", "big-hpc-59"],
  ]) {
    await page.keyboard.press(key);
    await points(node);
  }
  await viewer.auditBothWays();
  await grid.press("Enter");
  await page.waitForURL("**/nodes/big-hpc-59");

  await page.setViewportSize({ width: 375, height: 740 });
  await page.goto("/clusters/big");
  await down.hover();
  await points("big-hpc-7");
  await viewer.sees(/bad fan/i, grid);
  await viewer.audit();

  const first = await grid.locator(".cursor").boundingBox();
  await grid.press("ArrowDown");
  await grid.getByText("big-hpc-7", { exact: true }).waitFor({ state: "detached" });
  const second = await grid.locator(".cursor").boundingBox();
  assert.equal(Math.round(second.x), Math.round(first.x));

  await down.click();
  await page.waitForURL("**/nodes/big-hpc-7");
});
