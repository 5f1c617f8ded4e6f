import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { declaredJobs } from "../../runtime/service/jobs.js";
import { ThreadPool } from "../../runtime/service/threads/pool.js";
import { withPlace } from "../../runtime/shared-state.js";
import { keptLog } from "../kafka/support.js";
import { useLocal } from "../support/local.js";
import { newStack, startRun, syncOf, unique, until } from "./harness.js";

const local = useLocal();

/** `run("sync")` is a real sync of one row. Any other name is a misdeed. */
function newPool(maxThreads, limits = {}) {
  const [log, table] = [keptLog(), unique("t")];
  const { manifest, stateDir, fabric } = local.connect({
    syncs: { sync: syncOf(local.file(`${table}.csv`, "id\n1\n"), table) },
  });
  const program = join(import.meta.dirname, "unruly-thread.js");
  const pool = new ThreadPool(maxThreads, { megabytes: 200, tokens: fabric.tokens, log, program, ...limits });
  onTestFinished(() => pool.close());
  const sync = declaredJobs(manifest).find(({ name }) => name === "sync");
  const handles = new Map();
  return {
    pool,
    threadsOf: (name) => log.lines.filter((line) => line.name === name).map(({ threadId }) => threadId),
    rows: () => local.query(`SELECT id FROM ${table}`),
    run(name) {
      handles.set(name, handles.get(name) ?? handles.size);
      return pool.run({
        handle: handles.get(name),
        job: { ...sync, name },
        manifest,
        stateDir,
        report() {},
        onRetry() {},
      });
    },
  };
}

test.each([
  ["throws", "out of the blue"],
  ["exits", "ended with 3"],
  ["buffers", "more than 200 MB"],
  ["buffers in a loop", "more than 200 MB"],
  ["objects in a loop", "more than 200 MB"],
])("a run that %s fails with its cause, and its thread is gone", async (name, cause) => {
  const { run, pool } = newPool(1);
  await expect(run(name)).rejects.toMatchObject({ code: "JOB_CRASHED", problem: expect.stringContaining(cause) });
  expect(pool.size).toBe(0);
});

test("the largest run is stopped before the container's memory runs out, whatever its own limit", async () => {
  const { run } = newPool(1, { megabytes: 100_000, processBytes: (process.memoryUsage.rss() + 3e8) / 0.85 });
  await expect(run("buffers")).rejects.toMatchObject({ problem: expect.stringContaining("container") });
});

test("a crash on a shared thread fails only its cause, which then runs alone", async () => {
  const { run, rows, threadsOf } = newPool(1);
  const outcomes = async () => (await Promise.allSettled([run("sync"), run("throws")])).map(({ status }) => status);
  expect(await outcomes()).toEqual(["fulfilled", "rejected"]);
  expect(await rows()).toEqual([{ id: "1" }]);
  expect(await outcomes()).toEqual(["fulfilled", "rejected"]);
  expect(threadsOf("sync").filter((id) => threadsOf("throws").includes(id))).toHaveLength(1);
});

test("a run that never yields holds up no other, and is cut off at the close", async () => {
  const { run, rows, pool, threadsOf } = newPool(2);
  const spinning = run("spins").catch(({ code }) => code);
  await run("sync");
  await run("sync");
  expect(await rows()).toEqual([{ id: "1" }]);
  expect(new Set(threadsOf("sync")).size).toBe(1);
  await pool.close();
  expect(await spinning).toBe("JOB_CRASHED");
});

test("a place that a thread holds is held for all, until the thread dies", async () => {
  const { run, pool, threadsOf } = newPool(1);
  const holding = run("holds a place").catch(() => {});
  await until(() => threadsOf("holds a place").length > 0);
  await run("sync");
  const order = [];
  const waiting = withPlace("system", 1, async () => order.push("admitted"));
  await run("sync");
  order.push("closing");
  await Promise.all([pool.close(), waiting, holding]);
  expect(order).toEqual(["closing", "admitted"]);
});

test("twelve mirrors share the service's threads and its one sign-in", async () => {
  const source = { kind: "file", path: local.file(`${unique("f")}.csv`, "id\n1\n") };
  const mirror = () => ({ table: unique("t"), key: ["id"], source, schedule: { everyMinutes: 60 } });
  const mirrors = Object.fromEntries(Array.from({ length: 12 }, (_, index) => [`m${index}`, mirror()]));
  await local.control.clearRequests();
  const run = await startRun(newStack(local, { mirrors }), { env: { FABDEST_JOB_THREADS: "2" } });
  await until(() => run.log().filter(({ msg }) => msg.startsWith("Loaded")).length === 12);
  expect(await run.metric("job_threads")).toBe(2);
  const signIns = (await local.control.requests()).filter(({ text }) => /^POST .*\/token/.test(text));
  expect(signIns).toHaveLength(2);
});
