// The browser's half of bench/console. Times are taken in the page, once a frame has been painted.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { launch, newPage, run, signIn, signInLink } from "./browser.js";

const ROUNDS = Number(process.argv[2]);
const RECORDS = fileURLToPath(new URL("../../bench/records/cluster", import.meta.url));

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
  window.usable = painted(() => parts.every((part) => document.querySelector(part)));
}

function report(what, times) {
  const sorted = times.map(Math.round).sort((a, b) => a - b);
  console.log(
    `${what.padEnd(46)}median ${sorted[sorted.length >> 1]} ms, worst ${sorted.at(-1)} ms`,
  );
}

async function timeLoads(page) {
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    await page.goto("about:blank");
    await page.goto("/clusters/big");
    times.push(await page.evaluate(async () => (await usable) - performance.timeOrigin));
  }
  report("Usable, with nothing cached", times);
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

async function timeChanges(page) {
  const [sinceAsked, sinceChanged] = [[], []];
  for (let round = 1; round <= ROUNDS; round++) {
    await page.waitForTimeout((round * 1370) % 5000); // so as to meet the polls at every phase
    const shown = page.evaluate((n) => painted(() => legend().endsWith(`Drained ${n}`)), round);
    const changedMs = Date.now();
    run(RECORDS, "set", `big-hpc-${round}`, "idle+drain", "bad fan");

    const shownMs = await shown;
    const asked = readFileSync(`${process.env.PITCREW_HOME}/records/asked`, "utf8").split("\n");
    const askedMs = asked.map(Number).find((ms) => ms >= changedMs && ms < shownMs) ?? changedMs;
    sinceAsked.push(shownMs - askedMs);
    sinceChanged.push(shownMs - changedMs);
  }
  report("A change, since the daemon asked Slurm", sinceAsked);
  report("A change, since it was made in Slurm", sinceChanged);
}

const browser = await launch();
const link = signInLink();
const page = await newPage(browser, link, { viewport: { width: 1920, height: 1080 } });
const devtools = await page.context().newCDPSession(page);

await signIn(page, link);
await page.addInitScript(installStopwatch);
await devtools.send("Network.enable");
await devtools.send("Network.setCacheDisabled", { cacheDisabled: true });
await timeLoads(page);
await devtools.send("Network.setCacheDisabled", { cacheDisabled: false });
await timeLenses(page);
await timeChanges(page);
await browser.close();
