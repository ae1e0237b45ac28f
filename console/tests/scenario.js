// What every browser test shares. tests/system/console.bats makes the cluster and runs one of them.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { launch, newPage, run, settled, signIn, signInLink } from "./browser.js";

const AXE = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");

/** The name that the bats file gives its jobs. */
export const MARKUP = process.env.MARKUP;

export const sandbox = (...words) => run("pitcrew-sandbox", ...words);
export const on = (machine, ...words) => sandbox("exec", "--on", machine, "--", ...words);

/** A job of start_job's. */
export const endJob = (cluster, name) =>
  on(`${cluster}-scheduler`, "touch", `/shared/jobs/${name}.end`);

/** From the sandbox's own records, in order of name. */
export const instances = () =>
  JSON.parse(sandbox("vms"))
    .flatMap((set) => set.instances)
    .filter(({ node }) => node?.includes("-hpc-"))
    .sort((a, b) => a.node.localeCompare(b.node));

// The files that the dialogs' commands name, by the field that they stand for.
const FILES = {
  "Public keys": "keys.pub",
  "Extra lines": "extra.conf",
  "Epilog, on the scheduler": "epilog_slurmctld.sh",
  "Cluster file": "cluster.yaml",
};

let screenshots = 0;

/** A person at the console. Whatever the browser complains of is kept against the test. */
export class Person {
  complaints = [];
  excused = null;

  constructor(page, origin) {
    this.page = page;
    this.dialog = page.getByRole("dialog");
    page.on("pageerror", (error) => this.complaints.push(error.stack));
    page.on("dialog", (box) => this.complaints.push(`a script opened a box: ${box.message()}`));
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== origin)
        this.complaints.push(`asked for ${request.url()}`);
    });
    page.on("console", (message) => {
      const text = `${message.text()} (${message.location().url})`;
      if (message.type() === "error" && !this.excused?.test(text)) this.complaints.push(text);
    });
  }

  /** Chromium logs every failed request as an error, also one that a test has asked for. */
  async expecting(pattern, steps) {
    this.excused = pattern;
    await steps();
    this.excused = null;
  }

  panel = (name) => this.page.getByRole("region", { name, exact: true });
  button = (name, within = this.page) => within.getByRole("button", { name, exact: true });
  press = (name, within) => this.button(name, within).click();
  follow = (name) => this.page.getByRole("link", { name, exact: true }).first().click();
  sees = (text, within = this.page) => within.getByText(text).first().waitFor();
  row = (table, text) =>
    this.page
      .getByRole("table", { name: table, exact: true })
      .getByRole("row")
      .filter({ hasText: text });

  async pick(menu, title) {
    await this.press(menu);
    await this.page.getByRole("menuitem", { name: title, exact: true }).click();
  }

  choose = (cluster, title) => this.pick(`Actions on ${cluster}`, title);

  async fill(label, value) {
    const field = this.dialog.getByLabel(label, { exact: true });

    if (value === true) await field.check();
    else if (typeof value === "function") await field.fill(value(await field.inputValue()));
    else if (await field.evaluate((it) => it.matches("select"))) await field.selectOption(value);
    else await field.fill(value);
  }

  /** Fills in the open dialog as dialogs.js says, reads its dry run, and gives its command to a
   * shell as a dry run too. */
  async review(title, [values, expected]) {
    const dryRun = this.dialog.getByRole("region", { name: "Dry run" });

    await this.dialog.getByRole("heading", { name: title }).waitFor();
    for (const [label, value] of Object.entries(values)) await this.fill(label, value);
    await dryRun.locator(".plan, .notice").first().waitFor();
    await this.screenshot();

    const said = await dryRun.innerText();
    if (!expected.test(said) || (await dryRun.locator(".notice.bad").count()) > 0)
      this.complaints.push(`the dry run of “${title}” was: ${said}`);

    const line = await this.dialog.locator(".command code").innerText();
    for (const [label, file] of Object.entries(FILES).filter(([, file]) => line.includes(file)))
      writeFileSync(file, await this.dialog.getByLabel(label, { exact: true }).inputValue());
    const { status, stdout, stderr } = spawnSync("sh", ["-c", `${line} --dry-run`]);
    if (status !== 0) this.complaints.push(`${line} gave ${status}: ${stdout}${stderr}`);
  }

  /** Reviews each of a menu's dialogs, and closes it. */
  async rehearse(menu, dialogs) {
    for (const [title, entry] of Object.entries(dialogs)) {
      await this.pick(menu, title);
      await this.review(title, entry);
      await this.press("Close", this.dialog);
    }
  }

  /** Reviews each, and carries it out. */
  async perform(menu, dialogs) {
    for (const [title, entry] of Object.entries(dialogs)) {
      await this.pick(menu, title);
      await this.review(title, entry);
      await this.dialog.locator("footer button").last().click();
      await this.dialog.waitFor({ state: "detached" });
    }
  }

  /** Into the folder $SCREENSHOTS, if that is set. */
  async screenshot() {
    const folder = process.env.SCREENSHOTS;
    if (folder) await this.page.screenshot({ path: `${folder}/${++screenshots}.png` });
  }

  /** Carries out the open dialog's plan. */
  async confirm(verb) {
    await this.press(verb, this.dialog);
    await this.dialog.waitFor({ state: "detached" });
  }

  /** Holds what is on screen to axe's rules, and to the window's width. */
  async audit() {
    await settled(this.page);
    await this.screenshot();
    if (!(await this.page.evaluate(() => "axe" in window))) await this.page.evaluate(AXE);

    const { violations } = await this.page.evaluate(() => axe.run({ resultTypes: ["violations"] }));
    const serious = violations.filter(
      ({ impact }) => impact === "serious" || impact === "critical",
    );
    for (const { id, nodes } of serious) {
      this.complaints.push(
        `${this.page.url()}: ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`,
      );
    }
    if (await this.page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) {
      this.complaints.push(`${this.page.url()} is wider than its window`);
    }
  }

  /** The same, and again in the dark on a phone. */
  async auditBothWays() {
    const desk = this.page.viewportSize();
    await this.audit();
    await this.page.emulateMedia({ colorScheme: "dark" });
    await this.page.setViewportSize({ width: 375, height: 740 });
    await this.page.locator("html.dark").waitFor();
    await this.page.evaluate(async () => {
      for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
    });
    await this.audit();
    await this.page.waitForFunction(() =>
      [...document.querySelectorAll(".tabs [aria-current=page]")].every((tab) => {
        const { left, right } = tab.getBoundingClientRect();
        return left >= 0 && right <= innerWidth;
      }),
    );
    await this.page.emulateMedia({ colorScheme: "light" });
    await this.page.setViewportSize(desk);
  }
}

/** `story` is given a function that signs a person in with a role. */
export async function scenario(story) {
  const browser = await launch();
  const people = [];

  async function arrive(role) {
    const link = signInLink(role);
    const person = new Person(await newPage(browser, link), new URL(link).origin);
    people.push(person);
    await signIn(person.page, link);
    return person;
  }

  try {
    await story(arrive);
    assert.deepEqual(
      people.flatMap((person) => person.complaints),
      [],
    );
  } catch (failure) {
    for (const { page, complaints } of people) {
      console.error(page.url(), complaints, await page.locator("body").innerText());
    }
    throw failure;
  } finally {
    await browser.close();
  }
}
