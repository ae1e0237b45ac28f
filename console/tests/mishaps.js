// Four nodes. Replies are held up between the daemon and the page.
import assert from "node:assert/strict";
import { signIn, signInLink } from "./browser.js";
import { scenario } from "./scenario.js";

const REFUSAL = { status: 409, json: { error: { cause: "it is too late for that" } } };

/** Presses the dialog's button, and gives its request, which waits to be routed. */
async function hold(person, verb) {
  const { page, dialog } = person;
  let arrived;
  const request = new Promise((resolve) => (arrived = resolve));

  await dialog.locator(".plan").waitFor();
  await page.route("**/nodes/drain", (route) => arrived(route), { times: 1 });
  await person.press(verb, dialog);
  return request;
}

async function slowReplies(admin) {
  const { page, dialog } = admin;

  await admin.follow("big");
  await admin.follow("big-hpc-4");
  await admin.press("Drain");
  const refused = await hold(admin, "Drain");
  assert.ok(await admin.button("Close", dialog).isDisabled());
  for (let i = 0; i < 3; i++) await page.keyboard.press("Escape");
  await admin.expecting(/409/, async () => {
    await refused.fulfill(REFUSAL);
    await admin.sees("too late for that", dialog);
  });

  const late = await hold(admin, "Drain");
  await page.goBack();
  await admin.choose("big", "Restart all workers");
  await late.continue();
  await admin.sees("“Drain nodes” was accepted");
  await dialog.locator(".plan, .notice").first().waitFor();
  await page.keyboard.press("Escape");
  await dialog.waitFor({ state: "detached" });
}

async function fileAndForm(admin) {
  const { page } = admin;
  const source = (name) => page.getByRole("radio", { name, exact: true }).check();
  const file = page.getByLabel("Cluster file", { exact: true });

  await page.goto("/new");
  await source("File");
  await file.fill("name: typed\n");
  await source("Form");
  await admin.sees("The form does not have your edits");
  await page.getByLabel("Name", { exact: true }).fill("formed");
  await source("File");
  assert.match(await file.inputValue(), /^name: formed$/m);
}

async function twoTabs(admin) {
  const other = await admin.page.context().newPage();

  await admin.expecting(/401|ERR_INCOMPLETE_CHUNKED_ENCODING/, async () => {
    await signIn(other, signInLink("viewer"));
    await admin.sees("· viewer");
    await admin.press("Sign out", other);
    await admin.sees("Sign in to Pitcrew");
    await signIn(other, signInLink("operator"));
    await admin.sees("· operator");
  });
}

await scenario(async (arrive) => {
  const admin = await arrive("admin");

  await slowReplies(admin);
  await fileAndForm(admin);
  await twoTabs(admin);
});
