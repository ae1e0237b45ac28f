// Debian's Chromium, signed in to the daemon of $PITCREW_HOME, and kept off the network.
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

const PATIENCE_MS = 240_000;

const OFFLINE = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--disable-quic",
  "--no-first-run",
  "--no-proxy-server",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

export const run = (program, ...words) => execFileSync(program, words, { encoding: "utf8" }).trim();

/** A link that signs in once. */
export const signInLink = (role = "admin") =>
  JSON.parse(run("pitcrew", "console", "--json", "--role", role)).url;

export const launch = () =>
  chromium.launch({
    executablePath: run("sh", "-c", "command -v chromium"),
    args: ["--disable-gpu", ...OFFLINE],
  });

/** A page of a new profile. Its `goto` takes paths. */
export async function newPage(browser, link, options = {}) {
  const context = await browser.newContext({
    baseURL: new URL(link).origin,
    viewport: { width: 1360, height: 900 },
    ...options,
  });
  context.setDefaultTimeout(PATIENCE_MS);
  return context.newPage();
}

export async function signIn(page, link) {
  await page.goto(link);
  await page.getByRole("button", { name: "Sign out" }).waitFor();
}

/** Until nothing on the page is loading. */
export const settled = (page) =>
  page.waitForFunction(() => document.querySelector("main") && !document.querySelector(".loading"));
