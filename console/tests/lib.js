// The console's pure functions, against seeded input. It needs no browser and no daemon.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { run } from "./browser.js";
import { DIALOGS } from "./dialogs.js";

async function load(name) {
  const entryPoints = [fileURLToPath(new URL(`../src/${name}.ts`, import.meta.url))];
  const { outputFiles } = await build({ entryPoints, bundle: true, write: false, format: "esm" });
  return import(`data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`);
}
const { hostRange, money, shellLine } = await load("lib/format");
const { toYaml } = await load("lib/definition");
const { incidentsOf } = await load("lib/incidents");
const { stateLook } = await load("lib/looks");
const { stretchesOf, ticksBetween } = await load("lib/phases");
const { clusterOperations } = await load("actions/clusterOperations");
const { checkUnchanged } = await load("actions/operation");
const { nodeOperations } = await load("actions/nodeOperations");
const { UPGRADE_OPERATIONS } = await load("actions/upgradeOperations");

let seed = 1;
const below = (n) => (seed = (seed * 48271) % 2147483647) % n;
const pick = (items) => items[below(items.length)];
const several = (most, make) => Array.from({ length: 1 + below(most) }, make);
const awkward = () =>
  several(6, () => pick([..."ab1 '\"\\$`*;#:-[]{}&!|>%,\n\té", ": ", " #"])).join("");
const at = (minute) => new Date(minute * 60_000).toISOString();

function expand(range) {
  return range.match(/[^,[]+(\[.*?\])?/g).flatMap((part) => {
    const [stem, list] = part.split(/[[\]]/);
    return (list?.split(",") ?? [""]).flatMap((run) => {
      const [first, last = first] = run.split("-");
      const name = (_, i) => stem + String(+first + i).padStart(first.length, "0");
      return first ? Array.from({ length: last - first + 1 }, name) : stem;
    });
  });
}

test("the stories open every operation's dialog", () => {
  const operations = [clusterOperations({ nodes: [] }), nodeOperations(""), UPGRADE_OPERATIONS];
  assert.deepEqual(
    Object.values(DIALOGS).flatMap(Object.keys).sort(),
    operations
      .flatMap(Object.values)
      .map(({ title }) => title)
      .sort(),
  );
});

test("a host range names exactly the nodes that it was made of", () => {
  assert.equal(hostRange(["a-10", "a-9", "a-2", "b7", "login"]), "a-[2,9-10],b7,login");
  for (let round = 0; round < 500; round++) {
    const name = () => pick(["a-", "gpu", "r1n"]) + String(below(14)).padStart(below(4), "0");
    const names = [...new Set(several(30, name))].sort();
    assert.deepEqual(expand(hostRange(names)).sort(), names);
  }
});

test("a shell reads a command's words as they were typed", () => {
  const words = Array.from({ length: 300 }, awkward);
  const said = run("sh", "-c", shellLine(["printf", "%s\\0", "first", ...words]));
  assert.deepEqual(said.split("\0").slice(1, -1), words);
});

test("Pitcrew reads the form's file as the form had it", () => {
  const file = `${process.env.PITCREW_HOME}.yaml`;
  const todo = [
    "null",
    "007",
    "yes",
    ...Array.from({ length: 60 }, () => `${awkward().replace(/\s/g, " ")}x`.trim()),
  ];
  const pools = [{ name: "007", size: "Standard_D2s_v5", max_nodes: "2", spot: "" }];

  writeFileSync(
    file,
    toYaml({
      name: "lab",
      azure: { location: "westus2" },
      image: "a:b:c:22.10",
      admin: { keys: ["TODO", ""] },
      scheduler: { size: "Standard_D2s_v5" },
      login: { size: "" },
      pools,
      todo,
    }),
  );
  const read = JSON.parse(run("pitcrew", "validate", file, "--json"));
  assert.deepEqual([read.pools[0].name, read.pools[0].image], ["007", "a:b:c:22.10"]);
  for (const note of todo)
    assert.ok(JSON.stringify(read).includes(JSON.stringify(note).slice(1, -1)), note);
});

test("the form's file keeps an empty list, and drops a blank field", () => {
  assert.equal(
    toYaml({ projects: [], ssh: { sources: [] }, admin: { keys: [""] }, pools: [{ zones: [] }] }),
    "projects: []\nssh:\n  sources: []\npools:\n  - zones: []\n",
  );
});

test("a form is sent again after a lost reply, unless that could undo somebody's change", () => {
  const send = (extra, unanswered) => () =>
    checkUnchanged({ extra }, { extra: "old" }, { extra: "mine" }, unanswered);

  assert.doesNotThrow(send("old", true));
  assert.doesNotThrow(send("mine", true));
  assert.throws(send("other", true), /perhaps by your request/);
  assert.throws(send("other", false), /nothing was sent/);
});

test("money keeps digits that a float would lose", () => {
  assert.equal(money("90071992547409.93", "USD"), "90,071,992,547,409.93 USD");
  assert.equal(money("0.0042", "EUR"), "0.0042 EUR");
  assert.equal(money("1999.995", "USD"), "2,000.00 USD");
  assert.equal(money("0", "USD"), "0.00 USD");
  assert.equal(money("0.576", "USD"), "0.576 USD");
  assert.equal(money(null, "USD"), "unknown");
});

test("a node that takes no job never looks as if it did", () => {
  for (const [node, label] of [
    [{ slurm_state: "allocated+reserved", jobs: 1 }, "Busy"],
    [{ slurm_state: "mixed+drain", jobs: 1 }, "Drained"],
    [{ slurm_state: "idle+not_responding" }, "Down"],
    [{ slurm_state: "down+drain+invalid_reg" }, "Down"],
    [{ slurm_state: "idle+cloud+powered_down", power: "off" }, "Off"],
    [{ slurm_state: "idle+drain", pit_stop: "held" }, "Held"],
    [{ slurm_state: "idle+maintenance+reserved", pit_stop: "probing" }, "Validating"],
    [{ slurm_state: "idle+drain", pit_stop: "saving-logs" }, "Failed"],
    [{ slurm_state: "idle+drain", pit_stop: "held", repair: "held", drained: true }, "Drained"],
    [{ slurm_state: null }, "Not in Slurm"],
  ]) {
    assert.equal(stateLook(node).label, label, JSON.stringify(node));
  }
});

test("a failed job goes with the nearest repair of the node that killed it", () => {
  const repair = (id, node, from, cause = "fault") => ({
    id,
    node,
    cause,
    started: at(from),
    ended: at(from + 5),
  });
  const job = (job, culprit, minute) => ({ job, culprit, time: at(minute) });
  const incidents = incidentsOf(
    [repair(1, "a", 100), repair(2, "a", 112), repair(3, "b", 101, "request")],
    [
      job("7", "a", 99),
      job("8", "a", 111),
      job("9", "b", 102),
      job("10", null, 100),
      job("11", "a", 500),
    ],
  );
  assert.deepEqual(
    incidents.map(({ repair, jobs }) => `${repair?.id ?? "-"}:${jobs.map(({ job }) => job)}`),
    ["-:11", "2:8", "-:9", "3:", "1:7"],
  );
});

test("steps of one phase are one stretch, and neither an open node nor a probe job makes one", () => {
  const names = ["closing", "baseline", "applying", "checking", "opened", "closing"];
  const steps = names.map((step, minute) => ({ step, time: at(minute) }));
  assert.deepEqual(
    stretchesOf(
      { steps, jobs: [{ user: "root", name: "pitcrew-probe-1", started: at(3) }] },
      9 * 60_000,
    ).map((one) => `${one.phase} ${one.from / 60_000}-${one.until / 60_000}`),
    ["waiting 0-1", "service 1-3", "validation 3-4", "waiting 5-9"],
  );
  for (let span = 30_000; span < 1e10; span *= 1.7) {
    const ticks = ticksBetween(1e12, 1e12 + span, 8);
    assert.ok(ticks.length >= 2 && ticks.length <= 8, `${ticks.length} ticks over ${span} ms`);
  }
});
