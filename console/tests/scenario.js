// What every browser test shares. tests/system/console.bats makes the cluster and runs one of them.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { readFileSync } from "node:fs";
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

/** A person at the console. Whatever the browser complains of is kept against the test. */
class Person {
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

  async choose(cluster, title) {
    await this.press(`Actions on ${cluster}`);
    await this.page.getByRole("menuitem", { name: title, exact: true }).click();
  }

  /** Carries out the open dialog's plan. */
  async confirm(verb) {
    await this.press(verb, this.dialog);
    await this.dialog.waitFor({ state: "detached" });
  }

  /** Holds what is on screen to axe's rules, and to the window's width. */
  async audit() {
    await settled(this.page);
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
