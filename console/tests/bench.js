// The browser's half of bench/console. Times are taken in the page, once a frame has been painted.
import { execFile } from "node:child_process";
import { rmSync, symlinkSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { launch, newPage, signIn, signInLink } from "./browser.js";

const ROUNDS = Number(process.argv[2]);
const TARGET_MS = 1000;
const RECORDS = fileURLToPath(new URL("../../bench/records/cluster", import.meta.url));
const start = promisify(execFile);
const drainInSlurm = (node) => start(RECORDS, ["set", node, "idle+drain", "bad fan"]);

let drained = 0;

/** In the page: `painted(test)` gives the time of the first frame in which the test holds. */
function installStopwatch() {
  window.painted = (test) =>
    new Promise((resolve) => {
      const look = () =>
        test() ? setTimeout(() => resolve(Date.now())) : requestAnimationFrame(look);
      requestAnimationFrame(look);
    });
  window.legend = () => document.querySelector(".legend")?.textContent ?? "";
  const parts = [".verdict", ".grid path", "tbody a", "[aria-label='Actions on big']"];
  if (location.pathname === "/") window.listed = painted(legend);
  else window.usable = painted(() => parts.every((part) => document.querySelector(part)));
}

/** A row with a target misses it if its worst round does. */
function report(what, times, targetMs) {
  const sorted = times.map(Math.round).sort((a, b) => a - b);
  const figures = `median ${sorted[sorted.length >> 1]} ms, worst ${sorted.at(-1)} ms`;
  const met = sorted.at(-1) < targetMs;
  const verdict = targetMs ? `under ${targetMs} ms: ${met ? "met" : "MISSED"}` : "";

  console.log(`${what.padEnd(46)}${figures.padEnd(32)}${verdict}`.trimEnd());
  if (targetMs && !met) process.exitCode = 1;
}

async function timeLoads(page) {
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    await page.goto("about:blank");
    await page.goto("/clusters/big");
    times.push(await page.evaluate(async () => (await usable) - performance.timeOrigin));
  }
  report("Usable, with nothing cached", times, TARGET_MS);
}

async function timeList(page) {
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    await page.goto("about:blank");
    await page.goto("/");
    times.push(await page.evaluate(async () => (await listed) - performance.timeOrigin));
  }
  report("The list of clusters, likewise", times);
}

async function timeLenses(page) {
  const times = await page.evaluate(async (rounds) => {
    const times = [];
    for (let round = 1; round <= rounds * 3; round++) {
      const [before, began] = [legend(), Date.now()];
      document.querySelectorAll("[aria-label='Colour by'] input")[round % 3].click();
      times.push((await painted(() => legend() !== before)) - began);
    }
    return times;
  }, ROUNDS);
  report("Recoloured, after a click", times);
}

/** Idle nodes are drained one by one. */
async function timeChanges(page, what, change) {
  const [sinceBegun, sinceDone] = [[], []];
  for (let round = 1; round <= ROUNDS; round++) {
    await page.waitForTimeout((round * 1370) % 2500); // so as to meet the polls at several phases
    const shown = page.evaluate((n) => painted(() => legend().endsWith(`Drained ${n}`)), ++drained);
    const begunMs = Date.now();
    await change(`big-hpc-${4 * drained}`);
    const doneMs = Date.now();
    sinceBegun.push((await shown) - begunMs);
    sinceDone.push(Math.max((await shown) - doneMs, 0));
  }
  report(what, sinceDone, TARGET_MS);
  report("    since its command began", sinceBegun);
}

/** As a job's start does: nothing tells the daemon, so it waits for the next poll. */
function drainUnlogged(node) {
  const log = `${process.env.PITCREW_HOME}/records/slurmctld.log`;
  rmSync(log, { force: true });
  symlinkSync("/dev/null", log);
  return drainInSlurm(node);
}

const browser = await launch();
const link = signInLink();
const page = await newPage(browser, link, { viewport: { width: 1920, height: 1080 } });
const devtools = await page.context().newCDPSession(page);

await signIn(page, link);
await page.addInitScript(installStopwatch);
await devtools.send("Network.enable");
await devtools.send("Network.setCacheDisabled", { cacheDisabled: true });
await timeList(page);
await timeLoads(page);
await devtools.send("Network.setCacheDisabled", { cacheDisabled: false });
await timeLenses(page);
await timeChanges(page, "A drain through Pitcrew is on screen", (node) =>
  start("pitcrew", ["node", "drain", "big", node, "--yes"]),
);
await timeChanges(page, "A drain made in Slurm, which logs it", drainInSlurm);
await timeChanges(page, "A change that its log does not name", drainUnlogged);
await browser.close();
