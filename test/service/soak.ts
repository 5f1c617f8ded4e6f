/** `node --import tsx test/service/soak.ts [--minutes 60]`: mixed work on one service, in which nothing may grow. Linux only. */
import assert from "node:assert";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import writeFileAtomic from "write-file-atomic";
import { percentile } from "../../bench/measure.js";
import { startFabdest, startLocal } from "../support/local.js";
import refreshDist from "../support/refresh-dist.js";
import { newStack, sendEvents } from "./harness.js";

const { values } = parseArgs({ options: { minutes: { type: "string", default: "60" } } });
const SAMPLE_SECONDS = 20;
const EVENTS_PER_SECOND = 50;

await refreshDist();
const local = await startLocal();
const path = join(local.scratch, "rows.csv");
const writeRows = (round) =>
  writeFileAtomic.sync(
    path,
    `id,v\n${Array.from({ length: 2000 }, (_, id) => `${id},${id % 50 ? 0 : round}\n`).join("")}`,
  );
writeRows(0);
const [source, schedule] = [{ kind: "file", path }, { everyMinutes: 1 }];
const sync = { table: "rows", key: ["id"], mode: "mirror", source, schedule };
const mirror = (table) => [table, { table, key: ["id"], source, schedule: "continuous" }];
const syncs = {
  warehouse: sync,
  lakehouse: { ...sync, on: "lakehouse" },
  failing: { ...sync, table: "never", source: { kind: "file", path: `${path}.absent` } },
};
const stack = newStack(local, { syncs, mirrors: Object.fromEntries(["a", "b", "c"].map(mirror)) }, { schedule });
const { child, output, done } = startFabdest(["run", ...stack.args, "--port", "0"]);
while (!/"port":\d+/.test(output.stderr)) await sleep(100);
const url = `http://127.0.0.1:${/"port":(\d+)/.exec(output.stderr)[1]}`;
const staging = await local.runtime.fabric.oneLake(local.manifest.warehouses.local.staging);

async function countStaged(folder) {
  const counts = ((await staging.list(folder)) ?? []).map((entry) =>
    entry.isDirectory ? countStaged(`${folder}/${entry.name}`) : 1,
  );
  return (await Promise.all(counts)).reduce((sum, count) => sum + count, 0);
}

async function sample() {
  const status = readFileSync(`/proc/${child.pid}/status`, "utf8");
  const state = readdirSync(stack.stateDir, { recursive: true });
  const sizeOf = (name) => statSync(join(stack.stateDir, name), { throwIfNoEntry: false })?.size ?? 0;
  await local.control.clearRequests();
  return {
    megabytes: Math.round(Number(/VmRSS:\s*(\d+)/.exec(status)[1]) / 1000),
    threads: Number(/Threads:\s*(\d+)/.exec(status)[1]),
    handles: readdirSync(`/proc/${child.pid}/fd`).length,
    stateFiles: state.length,
    stateKilobytes: Math.round(state.reduce((sum, name) => sum + sizeOf(name), 0) / 1000),
    stagedFiles: await countStaged("Files"),
    tables: (await local.query("SELECT TABLE_NAME FROM INFORMATION_SCHEMA.TABLES")).length,
  };
}

const samples = [];
let sent = 0;
try {
  for (let second = 1, startMs = Date.now(); second <= Number(values.minutes) * 60; second++) {
    const ids = Array.from({ length: EVENTS_PER_SECOND }, () => `e${sent++}`);
    const properties = { total: second % 30 ? second : "n/a", text: "x".repeat(500) };
    assert.equal(await sendEvents(url, ids, { event: `Step ${second % 5}`, properties }), 200);
    assert.equal(await sendEvents(url, ["refused"], { writeKey: `stale-${second}` }), 401);
    if (second % 45 === 0) writeRows(second);
    if (second % SAMPLE_SECONDS === 0) console.error(JSON.stringify(samples[samples.push(await sample()) - 1]));
    await sleep(Math.max(startMs + second * 1000 - Date.now(), 0));
  }
} finally {
  child.kill("SIGTERM");
  await done;
}
const [{ loaded }] = await local.query(`SELECT COUNT(*) AS loaded FROM ${stack.namespace}.tracks`);
await local.close();

/**
 * Each figure between loads, in that quarter of the time. The first quarter is for warming up. The spool counts at its
 * fullest, as between loads it holds the events of one minute or of two, by whether any came during the last load.
 */
function quarter(index) {
  const part = samples.slice((samples.length * index) / 4, (samples.length * (index + 1)) / 4);
  return Object.fromEntries(
    Object.keys(part[0]).map((name) => [
      name,
      percentile(
        part.map((each) => each[name]),
        name === "stateKilobytes" ? 1 : 0.25,
      ),
    ]),
  );
}
const quarters = [0, 1, 2, 3].map(quarter);
console.table(quarters);
assert.equal(loaded, sent);
for (const [name, last] of Object.entries(quarters[3])) assert.ok(last <= quarters[1][name] * 1.15 + 3, `${name} grew`);
console.log(`${sent} events were loaded once each, and nothing grew.`);
