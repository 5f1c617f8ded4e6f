/** Real sources, as the service and the doctor reach them. */
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it, onTestFinished } from "vitest";
import { doctor, runOnce } from "../../runtime/index.js";
import { startSap } from "../mirror/mock-sap.js";
import { useCapture } from "../postgres/support.js";
import { fabdest, useLocal } from "../support/local.js";
import { initdb } from "../support/postgres.js";
import { newStack, startRun, syncOf, unique, until } from "./harness.js";

const sourceFindings = async (runtime) =>
  (await doctor(runtime))
    .filter(({ check }) => check === "source")
    .map(({ code = "ok", problem = "" }) => `${code} ${problem}`);

describe("eight mirrors of one SAP system", () => {
  const local = useLocal();
  async function setUp(password) {
    const sap = await startSap();
    onTestFinished(() => sap.close());
    sap.put({ VBELN: "01", NETWR: "1.00" });
    // Each mirror has a service of its own, which differs only in the start of its path.
    sap.intercept = (request) => {
      request.url = request.url.replace(/^\/[a-h]\//, "/");
    };
    const logon = { client: "100", user: sap.user, password: password ?? sap.password };
    const mirrorOf = (name) => {
      const source = { kind: "odp", url: sap.url.replace(/:\d+/, `$&/${name}`), ...logon };
      return [name, { table: unique("t"), key: ["VBELN"], source }];
    };
    const mirrors = Object.fromEntries([..."abcdefgh"].map(mirrorOf));
    return { sap, runtime: local.connect({ mirrors, events: {} }) };
  }

  it("cost one failed logon between their threads, and one for the doctor", async () => {
    const [jobs, checks] = [await setUp("stale"), await setUp("stale")];
    const outcomes = await runOnce(jobs.runtime, { jobThreads: 2 });
    expect(outcomes.map(({ failure }) => failure.code)).toEqual(Array(8).fill("SAP_LOGIN_FAILED"));
    expect(await sourceFindings(checks.runtime)).toEqual(Array(8).fill(expect.stringMatching(/^SAP_LOGIN_FAILED/)));
    expect([jobs.sap.requests.length, checks.sap.requests.length]).toEqual([1, 1]);
  });

  it("have four requests open at most between their threads", async () => {
    const { sap, runtime } = await setUp();
    sap.delay = () => sleep(200);
    expect((await runOnce(runtime, { jobThreads: 2 })).filter(({ failure }) => failure)).toEqual([]);
    expect(sap.mostOpen).toBeLessThanOrEqual(4);
  });
});

describe.skipIf(!initdb)("PostgreSQL", () => {
  const db = useCapture();

  it("the doctor signs in, and tries each query and capture", async () => {
    await db.sql("CREATE TABLE a (id int PRIMARY KEY)");
    const absent = db.url.replace(/\w+$/, "absent");
    const sync = (url, query) => ({ ...syncOf("", "t"), source: { kind: "postgres", url, query } });
    const syncs = {
      good: sync(db.url, "SELECT id FROM a"),
      typo: sync(db.url, "SELECT di FROM a"),
      gone: sync(absent, "SELECT 1 AS id"),
    };
    const mirrors = { good: db.settings(["a"]), gone: db.settings(["a"], { url: absent }) };
    const findings = await sourceFindings(db.local.connect({ syncs, mirrors }));
    expect(findings).toEqual([/^ok/, /"di"/, /"absent"/, /^ok/, /"absent"/].map((text) => expect.stringMatching(text)));
    expect(findings.join()).not.toContain(db.postgres.password);
    expect(await db.slots()).toEqual([]);
  });

  it("WAL that a slot retains shows in status, the metrics and the page", async () => {
    await db.sql("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE busy (v text)");
    await db.sql("ALTER SYSTEM SET max_slot_wal_keep_size = '32MB'");
    await db.sql("SELECT pg_reload_conf()");
    const stack = newStack(db.local, { mirrors: { shop: db.settings(["a"]) } });
    expect((await fabdest(["run", "--once", ...stack.args])).status).toBe(0);
    await db.sql("INSERT INTO busy SELECT repeat('x', 1000) FROM generate_series(1, 18000)");
    const { status, stdout } = await fabdest(["status", ...stack.args]);
    expect([status, stdout]).toEqual([1, expect.stringContaining("WAL_RETAINED")]);
    const run = await startRun(stack);
    await until(async () => (await run.metric('retained_wal_bytes{name="shop"')) > 18e6);
    expect(await (await fetch(run.statusUrl)).text()).toMatch(/WAL_RETAINED[\s\S]*Replication slots/);
  });
});
