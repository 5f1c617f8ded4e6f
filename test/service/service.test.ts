import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { loadEvents, startService } from "../../runtime/index.js";
import { writeRun } from "../../runtime/service/history.js";
import { fabdest, jsonLines, useLocal } from "../support/local.js";
import { administrator, newStack, sendEvents, startRun, syncOf, unique, until } from "./harness.js";

const local = useLocal();
const requestsTo = async (service) => (await local.control.requests()).filter((each) => each.service === service);
const loaded = (stack, count, schema = undefined) => until(async () => (await stack.ids(schema)).length >= count);
const clockIn = (minutes) => new Date(Date.now() + minutes * 60_000).toISOString().slice(11, 16);
const closedNow = () => ({ exclude: { from: clockIn(-60), to: clockIn(60) } });
const rowsOf = (table, on = undefined) => local.query(`SELECT * FROM ${table} ORDER BY id`, on).catch(() => []);
const hang = (match) =>
  local.control.inject({ service: "sql", match, effect: { kind: "delay", ms: 200_000 }, times: 99 });

async function occupiedPort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return server;
}

describe("fabdest run", () => {
  it("hosts a stream, a sync and a mirror, and counts what they do", async () => {
    const [table, path] = [unique("t"), local.file(`${unique("f")}.csv`, "id,tier\n1,gold\n2,silver\n")];
    const mirror = { table, key: ["id"], source: { kind: "file", path }, schedule: "continuous" };
    const identity = { ...local.manifest.identity, expiresAt: new Date(Date.now() + 20.5 * 86_400_000).toISOString() };
    const stack = newStack(local, { identity, syncs: { tiers: syncOf(path, table) }, mirrors: { tiers: mirror } });
    const run = await startRun(stack);
    for (const url of [run.url, run.statusUrl]) {
      for (const path of ["/health", "/ready"]) expect((await fetch(url + path)).status).toBe(200);
    }
    expect((await fetch(`${run.url}/metrics`)).status).toBe(404);
    expect(await run.send(["a", "b"])).toBe(200);
    await until(async () => (await run.metric('runs_total{kind="events",name="web",outcome="succeeded"')) === 1);
    expect(await stack.ids()).toEqual(["a", "b"]);
    expect(readdirSync(`${stack.stateDir}/spool/web`)).toEqual([]);
    await until(async () => (await rowsOf(table)).length === 2 && (await rowsOf(table, "mirror")).length === 2);

    expect(await run.metric('events_accepted_total{name="web"')).toBe(2);
    expect(await run.metric('rows_loaded_total{kind="events"')).toBe(4);
    expect(await run.metric('load_duration_seconds_count{kind="events"')).toBe(2);
    expect(await run.metric("secret_expiry_days")).toBeCloseTo(20.5, 1);
    expect(await run.metric('problem{check="credential",code="SECRET_EXPIRING"')).toBe(1);
    run.child.kill("SIGUSR2");
    await until(async () => (await run.metric(`mirror_lag_seconds{database="local",table="dbo.${table}"`)) === 0);

    const { status, stdout, stderr } = await run.stop();
    expect([status, stdout]).toEqual([0, ""]);
    expect(run.log().filter(({ level }) => level === "error")).toEqual([]);
    for (const secret of [identity.clientSecret, "canary-7Qx", "eyJ"]) expect(stderr).not.toContain(secret);
  });

  it("calls the Fabric API at its start, and sends no SQL while idle", async () => {
    await local.control.clearRequests();
    const stack = newStack(local, {}, { schedule: { everyMinutes: 1 } });
    const run = await startRun(stack);
    await until(async () => (await requestsTo("fabric")).some(({ text }) => text === "GET /v1/workspaces"));
    run.child.kill("SIGUSR2");
    await until(async () => (await run.metric('runs_total{kind="events",name="web",outcome="succeeded"')) === 1);
    expect(await run.metric("secret_expiry_days")).toBeNaN();
    await run.stop();
    expect(await requestsTo("sql")).toEqual([]);
  });

  it("holds events through an exclude window and a stop in it, and loads them on SIGUSR2", async () => {
    const stack = newStack(local, {}, { schedule: closedNow() });
    const first = await startRun(stack);
    await first.send(["a"]);
    await until(async () => (await first.metric("backlog_age_seconds")) > 2);
    expect((await first.stop()).stderr).toContain("still queued");
    expect(await stack.ids()).toEqual([]);
    (await startRun(stack)).child.kill("SIGUSR2");
    await loaded(stack, 1);
  });

  it("loads a filling spool without waiting for its three hours, and counts refused requests", async () => {
    const stack = newStack(local, {}, { spoolMegabytes: 10 });
    const run = await startRun(stack);
    await run.send(["a"]);
    await until(async () => (await run.metric('runs_total{kind="events",name="web",outcome="succeeded"')) === 1);
    for (const id of ["b", "c"]) expect(await run.send([id], { padding: " ".repeat(3e6) })).toBe(200);
    await loaded(stack, 3);
    expect(await run.send(["d"], { writeKey: "stale" })).toBe(401);
    expect(await run.metric('requests_refused_total{name="",status="401",reason="unknown write key"')).toBe(1);
  });

  it("loads every acknowledged event before it exits on SIGTERM", async () => {
    const stack = newStack(local);
    const run = await startRun(stack);
    await run.send(["first"]);
    await loaded(stack, 1);
    const acknowledged = ["first"];
    const senders = ["p", "q", "r"].map(async (name) => {
      for (let count = 0; (await run.send([name + count]).catch(() => 0)) === 200; count++)
        acknowledged.push(name + count);
    });
    await until(() => acknowledged.length > 30);
    expect((await run.stop()).status).toBe(0);
    await Promise.all(senders);
    expect(await stack.ids()).toEqual(acknowledged.sort());
  });

  it("stops within its limit while a load hangs, and the next start loads the events once", async () => {
    const stack = newStack(local);
    const run = await startRun(stack, { env: { FABDEST_DRAIN_SECONDS: "0.5" } });
    await hang("^COPY INTO");
    await local.control.clearRequests();
    await run.send(["a", "b"]);
    await until(async () => (await requestsTo("sql")).some(({ fault }) => fault));
    const stopped = run.stop();
    await run.logged(/^Interrupting/);
    expect((await stopped).status).toBe(0);
    await local.control.clearFaults();
    const next = await startRun(stack);
    await next.stop();
    expect(await stack.ids()).toEqual(["a", "b"]);
  });

  it("goes on while one job fails and others hang on every connection that they may open", async () => {
    const path = local.file(`${unique("f")}.csv`, "id\n1\n");
    const syncs = { a: syncOf(path, "hangs_a"), b: syncOf(path, "hangs_b"), broken: syncOf(`${path}.absent`, "t") };
    const warehouses = { local: { ...local.manifest.warehouses.local, maxConnections: 1 } };
    const stack = newStack(local, { syncs, warehouses });
    await local.control.clearRequests();
    await hang("MERGE.*hangs_");
    const run = await startRun(stack);
    await until(async () => (await requestsTo("sql")).filter(({ fault }) => fault).length === 2);
    await run.send(["a"]);
    await loaded(stack, 1);
    expect(await run.logged(/^The run failed/)).toMatchObject({ job: "broken", code: "SOURCE_UNREADABLE" });
    expect(await run.metric('job_failed_runs{kind="sync",name="broken"')).toBeGreaterThan(0);
    expect(await run.metric('job_running_seconds{kind="sync",name="a"')).toBeGreaterThan(0);
  });

  it("loses and doubles nothing when it is killed between a commit and its reply", async () => {
    const stack = newStack(local);
    const run = await startRun(stack);
    await local.control.inject({
      service: "sql",
      match: "^COMMIT",
      effect: { kind: "delay", ms: 200_000, afterWork: true },
      times: 2,
    });
    await run.send(["a", "b"]);
    await loaded(stack, 2);
    await run.send(["c"]);
    await (run.child.kill("SIGKILL") && run.done);
    await local.control.clearFaults();
    await (await startRun(stack)).stop();
    expect(await stack.ids()).toEqual(["a", "b", "c"]);
  });

  it("stays ready through an outage, and heals without waiting for its three hours", async () => {
    const stack = newStack(local);
    const run = await startRun(stack);
    await local.control.setCapacityPaused(true);
    onTestFinished(() => local.control.setCapacityPaused(false));
    await run.send(["a"]);
    expect(await run.logged(/^The run failed/)).toMatchObject({
      code: "CAPACITY_PAUSED",
      remedy: expect.stringMatching(/Resume/),
    });
    expect([(await fetch(`${run.url}/ready`)).status, await run.send(["b"])]).toEqual([200, 200]);
    await local.control.inject({ service: "sql", match: "^MERGE", effect: { kind: "error", number: 24556 } });
    await local.control.setCapacityPaused(false);
    await run.logged(/works again/);
    expect(await stack.ids()).toEqual(["a", "b"]);
    expect(await run.metric('retries_total{kind="events",name="web",code="WRITE_CONFLICT"')).toBe(1);
  });

  it("starts a sync that is nearly due together with a stream's load, and leaves one that is not", async () => {
    const path = local.file(`${unique("f")}.csv`, "id\n1\n");
    const [near, far] = [100, 200].map((everyMinutes) => syncOf(path, unique("t"), { everyMinutes }));
    const stack = newStack(local, { syncs: { near, far } });
    const lastMs = Date.now() - 90 * 60_000;
    for (const name of ["near", "far"]) {
      await writeRun(stack.stateDir, { kind: "sync", name }, { startedMs: lastMs, endedMs: lastMs });
    }
    const run = await startRun(stack);
    await run.send(["a"]);
    await until(async () => (await rowsOf(near.table)).length === 1);
    await run.stop();
    expect(await rowsOf(far.table)).toEqual([]);
  });

  it("deletes events that are past their retention although no new one comes", async () => {
    const stack = newStack(local, {}, { retentionDays: 30 });
    const event = (messageId, days) => {
      const receivedAt = new Date(Date.now() - days * 86_400_000).toISOString();
      return JSON.stringify({ type: "track", event: "Clicked", userId: "u", messageId, receivedAt });
    };
    const file = local.file(`${unique("f")}.jsonl`, `${event("old", 31)}\n${event("young", 29)}\n`);
    await loadEvents(local.connect({ events: { web: { ...stack.stream, retentionDays: undefined } } }), file);
    expect(await stack.ids()).toEqual(["old", "young"]);
    const run = await startRun(stack);
    await until(async () => (await run.metric('runs_total{kind="events",name="web",outcome="succeeded"')) === 1);
    expect(await stack.ids()).toEqual(["young"]);
  });

  it("remembers across a restart that a daily sync has run", async () => {
    const [table, path] = [unique("t"), local.file(`${unique("f")}.csv`, "id\n1\n")];
    const stack = newStack(local, { syncs: { daily: syncOf(path, table) } });
    const first = await startRun(stack);
    await first.logged(/^Loaded/);
    await first.stop();
    writeFileSync(path, "id\n1\n2\n");
    const second = await startRun(stack);
    await second.send(["a"]);
    await loaded(stack, 1);
    await second.stop();
    expect(await rowsOf(table)).toEqual([{ id: "1" }]);
  });

  it("believes a forwarded address only from as many proxies as were declared", async () => {
    const stack = newStack(local);
    const run = await startRun(stack, {
      args: [],
      env: { FABDEST_PORT: "0", FABDEST_TRUST_PROXY: "1", FABDEST_ONCE: "false" },
    });
    await run.send(["a"], { headers: { "x-forwarded-for": "192.0.2.1, 192.0.2.2" } });
    await run.stop();
    expect(await local.query(`SELECT context_request_ip AS ip FROM ${stack.namespace}.tracks`)).toEqual([
      { ip: "192.0.2.2" },
    ]);
  });
});

describe("changed outputs", () => {
  it("add and remove streams and keys while events arrive, and lose none", async () => {
    const stack = newStack(local);
    const run = await startRun(stack);
    const acknowledged = [];
    let isSending = true;
    const sender = (async () => {
      while (isSending) {
        acknowledged.push(`e${acknowledged.length}`);
        expect(await run.send(acknowledged.slice(-1))).toBe(200);
      }
    })();
    await loaded(stack, 1);
    const shop = { namespace: unique("shop"), sources: { app: { writeKey: "shop" } } };
    stack.write({ events: { web: { ...stack.stream, mode: "merge" }, shop } });
    await run.logged(/^Took on/);
    expect(await run.send(["s"], { writeKey: "shop" })).toBe(200);
    await loaded(stack, 1, shop.namespace);
    isSending = false;
    await sender;

    stack.write({ events: { shop } });
    await loaded(stack, acknowledged.length);
    expect(await stack.ids()).toEqual(acknowledged.sort());
    expect(await run.send(["late"])).toBe(401);
  });

  it("give a job that has run already its new settings at its next run", async () => {
    const table = unique("t");
    const sync = syncOf(local.file(`${table}.csv`, "id\n1\n"), table);
    const stack = newStack(local, { syncs: { crm: { ...sync, constants: { origin: "before" } } } });
    // With one thread, the next run comes to the thread that has the job open.
    const run = await startRun(stack, { args: ["--port", "0", "--job-threads", "1"] });
    const rowsAfterRun = (count) =>
      until(async () => (await run.metric('runs_total{kind="sync",name="crm",outcome="succeeded"')) === count).then(
        () => rowsOf(table),
      );
    expect(await rowsAfterRun(1)).toEqual([{ id: "1", origin: "before" }]);
    stack.write({ syncs: { crm: { ...sync, constants: { origin: "after" } } } });
    await run.logged(/^Took on/);
    run.child.kill("SIGUSR2");
    expect(await rowsAfterRun(2)).toEqual([{ id: "1", origin: "after" }]);
  });

  it("bring a rotated secret, with which a failing job runs again", async () => {
    const admin = administrator(local);
    const { objectId, keyId, identity } = await admin.newPrincipal();
    const stack = newStack(local, { identity });
    const run = await startRun(stack);
    const { secretText } = await admin.addSecret(objectId);
    await admin.graph("POST", `/applications/${objectId}/removePassword`, { keyId });
    await run.send(["a"]);
    expect(await run.logged(/^The run failed/)).toMatchObject({ code: "SECRET_WRONG" });
    stack.write({ identity: { ...identity, clientSecret: secretText } });
    await loaded(stack, 1);
    const { stderr } = await run.stop();
    for (const secret of [identity.clientSecret, secretText]) expect(stderr).not.toContain(secret);
  });

  it("that are unusable are reported, and the earlier ones stay in force", async () => {
    const stack = newStack(local);
    const run = await startRun(stack);
    writeFileSync(stack.outputs, '{"destination": {"identity": "canary-7Qx');
    await run.logged(/earlier outputs.*not JSON/);
    stack.write({
      events: { web: { ...stack.stream, sources: { app: { writeKey: { env: "FABDEST_TEST_UNSET" } } } } },
    });
    await run.logged(/earlier outputs.*FABDEST_TEST_UNSET/);
    expect(await run.metric('problem{check="outputs"')).toBe(1);
    expect(await run.send(["a"])).toBe(200);
    await loaded(stack, 1);
    stack.write({ events: { web: stack.stream } });
    await until(async () => Number.isNaN(await run.metric('problem{check="outputs"')));
    expect((await run.stop()).stderr).not.toContain("canary-7Qx");
  });
});

describe("waiting events", () => {
  it("whose stream was renamed are reported everywhere, and load when it is back", async () => {
    const stack = newStack(local, {}, { schedule: closedNow() });
    const events = { "Web App": stack.stream };
    stack.write({ events });
    const run = await startRun(stack);
    await run.send(["a"]);
    stack.write({ events: { renamed: stack.stream } });
    await until(async () => (await run.metric('problem{check="spool",code="EVENTS_STRANDED"')) === 1);
    for (const command of [["run", "--once"], ["status"], ["doctor"]]) {
      const { status, stdout, stderr } = await fabdest([...command, ...stack.args]);
      expect([status, stdout + stderr]).toEqual([1, expect.stringMatching(/EVENTS_STRANDED.*Web App/)]);
    }
    stack.write({ events });
    expect((await fabdest(["run", "--once", ...stack.args])).status).toBe(0);
    expect(await stack.ids()).toEqual(["a"]);
  });

  it("are by default not taken by another workspace's stack that runs in the same folder", async () => {
    const stack = newStack(local, {}, { schedule: closedNow() });
    const run = await startRun({ ...stack, args: ["--outputs", stack.outputs] }, { cwd: local.scratch });
    await run.send(["a"]);
    const { local: warehouse } = local.manifest.warehouses;
    const other = newStack(local, {
      warehouses: { other: { ...warehouse, item: { ...warehouse.item, workspaceId: randomUUID() } } },
    });
    for (const { outputs } of [other, stack])
      await fabdest(["run", "--once", "--outputs", outputs], { cwd: local.scratch });
    expect([await other.ids(), await stack.ids()]).toEqual([[], ["a"]]);
  });
});

describe("starting", () => {
  it.each([
    ["[secret]", { identity: "[secret]" }, /--show-secrets/],
    ["a newer version", { version: 99 }, /Upgrade/],
  ])("with %s in the outputs says what to do", async (_, changes, remedy) => {
    const outputs = JSON.stringify({ ...local.manifest, ...changes });
    const { status, stderr } = await fabdest(["run", "--port", "0"], {
      env: { FABDEST_OUTPUTS: outputs },
      cwd: local.scratch,
    });
    expect(status).toBe(1);
    expect(jsonLines(stderr)).toMatchObject([{ code: "OUTPUTS_INVALID", remedy: expect.stringMatching(remedy) }]);
  });

  it.each(["--port", "--status-port"])("refuses a %s that is taken", async (flag) => {
    const port = String((await occupiedPort()).address().port);
    const { status, stderr } = await fabdest([
      "run",
      ...newStack(local).args,
      "--port=0",
      "--status-port=0",
      flag,
      port,
    ]);
    expect(status).toBe(1);
    expect(jsonLines(stderr)).toMatchObject([{ code: "PORT_UNAVAILABLE", msg: expect.stringContaining(port) }]);
  });

  it("two services with different ports finds each a status port", async () => {
    const runs = [];
    for (const server of [await occupiedPort(), await occupiedPort()]) {
      const { port } = server.address();
      await once(server.close(), "close");
      runs.push(await startRun(newStack(local), { args: ["--port", String(port)] }));
    }
    expect(runs[0].statusPort).not.toBe(runs[1].statusPort);
    for (const { statusUrl } of runs) expect((await fetch(statusUrl)).status).toBe(200);
  });
});

describe("fabdest run --once", () => {
  it("loads what a running service holds, once, and opens no port", async () => {
    const stack = newStack(local, {}, { schedule: closedNow() });
    const run = await startRun(stack);
    await run.send(["a", "b"]);
    const ports = ["--port", String(run.port), "--status-port", String(run.statusPort)];
    expect((await fabdest(["run", "--once", ...stack.args, ...ports])).status).toBe(0);
    expect(await stack.ids()).toEqual(["a", "b"]);
    await run.send(["c"]);
    run.child.kill("SIGUSR2");
    await loaded(stack, 3);
    expect(await stack.ids()).toEqual(["a", "b", "c"]);
  });

  it("does the rest when one job fails, and exits with 1; --only picks jobs", async () => {
    const [table, path] = [unique("t"), local.file(`${unique("f")}.csv`, "id\n1\n")];
    const stack = newStack(local, { syncs: { bad: syncOf(`${path}.absent`, table), good: syncOf(path, table) } });
    const runOnce = (...args) => fabdest(["run", "--once", ...stack.args, ...args]);
    const { status, stderr } = await runOnce();
    expect([status, jsonLines(stderr).at(-1).failed]).toEqual([1, ["sync bad"]]);
    expect(await rowsOf(table)).toEqual([{ id: "1" }]);
    expect((await runOnce("--only", "good,web")).status).toBe(0);
    expect(await runOnce("--only", "god")).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("web, bad, good"),
    });
  });
});

describe("startService", () => {
  it("renews its tokens and its 30-day API call while it runs", async () => {
    const stack = newStack(local);
    const service = await startService({ destination: stack.manifest }, { port: 0, stateDir: stack.stateDir });
    onTestFinished(() => service.stop());
    await sendEvents(service.url, ["a"]);
    await until(() => service.state().jobs[0].last);

    await local.control.clearRequests();
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 31 * 86_400_000, shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    // The warehouse's owner must have called the API as well.
    await administrator(local).rest("GET", "/capacities");
    const isApiCall = ({ text, status }) => text === "GET /v1/workspaces" && status === 200;
    await until(async () => (await requestsTo("fabric")).some(isApiCall));
    await sendEvents(service.url, ["b"]);
    await service.stop();
    expect(await stack.ids()).toEqual(["a", "b"]);
    await expect(fetch(`${service.url}/health`)).rejects.toThrow();
  });
});
