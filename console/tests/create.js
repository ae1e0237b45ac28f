// There is no cluster yet. $KEYS has admin.pub and user1.pub.
import { scenario } from "./scenario.js";

await scenario(async (arrive) => {
  const admin = await arrive("admin");
  const { page } = admin;
  const field = (name) => page.getByLabel(name, { exact: true });

  await admin.sees("No clusters yet");
  await admin.follow("New cluster");
  await field("Name").fill("lab");
  await field("Image").fill("pitcrew:sandbox:hpc:1.0.0");
  await field("Scheduler’s size").fill("Standard_D2s_v5");
  await field("Login nodes’ size").fill("Standard_D2s_v5");
  await field("Kind").selectOption("htc");
  await field("VM size").fill("Standard_D2s_v5");
  await field("Least nodes").fill("2");
  await field("Most nodes").fill("2");

  await admin.expecting(/400/, async () => {
    await admin.press("Review");
    await admin.sees(/admin/, page.getByRole("alert"));
  });
  await page.getByLabel("Read a file into").setInputFiles(`${process.env.KEYS}/admin.pub`);
  await admin.sees("Review it to see");
  await admin.press("Review");
  await admin.row("Resources", "lab-scheduler").first().waitFor();
  await admin.auditBothWays();

  // The same cluster under another name, from a file.
  const source = (name) => page.getByRole("radio", { name, exact: true }).check();
  await source("File");
  const file = await field("Cluster file").inputValue();
  await page.getByLabel("Read a file into").setInputFiles({
    name: "cluster.yaml",
    mimeType: "text/yaml",
    buffer: Buffer.from(file.replace("name: lab", "name: filed")),
  });
  await admin.sees("Review it to see");
  await admin.press("Review");
  await admin.row("Resources", "filed-scheduler").first().waitFor();
  await admin.audit();

  await source("Form");
  await admin.press("Review");
  await admin.row("Resources", "lab-scheduler").first().waitFor();
  await admin.press("Create cluster");

  await admin.sees("Creating the cluster");
  await admin.button("Idle 2").waitFor();
  await admin.choose("lab", "Add a login user");
  await field("User name").fill("user1");
  await page.getByLabel("Read a file into").setInputFiles(`${process.env.KEYS}/user1.pub`);
  await admin.confirm("Add user");
  await admin.follow("Users");
  await admin.row("Login users", /user1\s*Active/).waitFor();
  await admin.audit();
});
