import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "js-yaml";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { problemsOf } from "../../runtime/problems.js";
import { LossJournal, MAX_NAMES, readLosses } from "../../runtime/service/loss-journal.js";
import { Metrics } from "../../runtime/service/metrics.js";
import { RunMarker } from "../../runtime/service/run-marker.js";
import { fabdest, jsonLines, root, useLocal } from "../support/local.js";
import { newStack, startRun, syncOf, unique, until } from "./harness.js";

const HOUR = 3600_000;
const NOTHING = {
  jobs: [],
  mirrors: [],
  slots: [],
  found: [],
  discards: [],
  rejections: [],
  refusals: [],
  violations: [],
};
const failing = (kind, name, code, problem = `${name} failed.`) => ({
  kind,
  name,
  last: { failure: { code, problem, remedy: "Mend it.", count: 1 } },
});
const titles = (evidence, nowMs = 0) =>
  problemsOf({ ...NOTHING, ...evidence }, nowMs).map(({ subject, code }) => `${subject}: ${code}`);

describe("one cause makes one problem", () => {
  it("for a paused capacity, however much it stops", () => {
    const evidence = {
      jobs: ["a", "b", "c", "d"].map((name) => failing("sync", name, "CAPACITY_PAUSED")),
      mirrors: [{ name: "erp", status: "CapacityPaused", problem: "Resume it.", tables: [] }],
    };
    expect(titles(evidence)).toEqual(["sync a, sync b, sync c and 2 more: CAPACITY_PAUSED"]);
  });

  it("for a failing load and the full spool behind it, while other causes stay apart", () => {
    const jobs = [failing("events", "web", "SQL_FAILED"), failing("sync", "crm", "SQL_FAILED")];
    const refusals = [
      { job: "web", status: 429, reason: "queue full", count: 7 },
      { job: undefined, status: 401, reason: "unknown write key", count: 2 },
    ];
    expect(titles({ jobs, refusals })).toEqual([
      "events web, collector of web: SQL_FAILED",
      "sync crm: SQL_FAILED",
      "collector: REQUESTS_REFUSED",
    ]);
    expect(problemsOf({ ...NOTHING, jobs, refusals }, 0)[0].problem).toContain("7 requests with 429");
  });
});

describe("with a running clock", () => {
  const local = useLocal();
  const passHours = (hours) => {
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + hours * HOUR });
    onTestFinished(() => void vi.useRealTimers());
  };

  it("a run hangs after an hour without progress, or three times its usual length", async () => {
    const job = { kind: "sync", name: "crm" };
    const markers = [undefined, { startedMs: 0, endedMs: HOUR }].map((last) => new RunMarker(local.scratch, job, last));
    const hanging = () => markers.map(({ run }) => titles({ jobs: [{ ...job, running: run }] }, Date.now()).join());
    expect(hanging()).toEqual(["", ""]);
    passHours(1.1);
    expect(hanging()).toEqual(["sync crm: RUN_HANGS", ""]);
    markers[0].progressed();
    expect(hanging()).toEqual(["", ""]);
    await Promise.all(markers.map((marker) => marker.remove()));
  });

  it("losses are summed over processes, bounded in number, and expire with their files", async () => {
    const stateDir = join(local.scratch, unique("state"));
    const journals = [new LossJournal(stateDir), new LossJournal(stateDir)];
    for (const journal of journals) {
      journal.add({ kind: "refusals", job: undefined, status: 401, reason: "unknown write key" }, 2);
      for (let column = 0; column < 2 * MAX_NAMES; column++) {
        journal.record({ kind: "discarded", job: "web", table: "t", column: `c${column}`, reason: "r", count: 1 });
      }
      await journal.tick();
    }
    const { refusals, discards } = await readLosses(stateDir);
    expect(refusals).toMatchObject([{ status: 401, count: 4 }]);
    expect([discards.length, discards.reduce((sum, { count }) => sum + count, 0)]).toEqual([MAX_NAMES, 2000]);
    passHours(2);
    expect(journals[1].losses).toMatchObject({ refusals: [], discards: { length: MAX_NAMES } });
    vi.setSystemTime(Date.now() + 23 * HOUR);
    await new LossJournal(stateDir).tick();
    expect(readdirSync(join(stateDir, "losses-v1"))).toEqual([]);
  });

  it("discards, rejections, refusals and a run under way show in status and the metrics, also after a restart", async () => {
    const path = local.file(`${unique("f")}.csv`, "id\n1\n");
    const stack = newStack(local, { syncs: { slow: syncOf(path, "stalls") } });
    await local.control.inject({ service: "sql", match: "MERGE.*stalls", effect: { kind: "delay", ms: 200_000 } });
    const run = await startRun(stack, { env: { FABDEST_DRAIN_SECONDS: "0" } });
    await run.send(["a"], { properties: { total: 1 } });
    await until(async () => (await run.metric('job_last_success_timestamp_seconds{kind="events"')) > 0);
    await run.send(["b", "c"], { properties: { total: "n/a" } });
    await run.send(["d"], { type: "nonsense" });
    await run.send(["e"], { writeKey: "stale" });
    run.child.kill("SIGUSR2");
    await until(async () => (await run.metric('runs_total{kind="events",name="web",outcome="succeeded"')) === 2);
    expect(await run.metric('values_discarded_total{name="web",table="clicked",column="total"')).toBe(2);

    const codes = ["REQUESTS_REFUSED", "VALUES_DISCARDED", "EVENTS_REJECTED"];
    const { status, lines } = await until(async () => {
      const { status, stdout } = await fabdest(["status", "--json", ...stack.args]);
      return /runningSince/.test(stdout) && /"refusal"/.test(stdout) && { status, lines: jsonLines(stdout) };
    });
    const ofType = (type) => lines.filter((line) => line.type === type);
    expect([status, ofType("problem").map(({ code }) => code)]).toEqual([1, codes]);
    expect(ofType("discard")).toMatchObject([{ job: "web", table: "clicked", column: "total", count: 2 }]);
    expect(ofType("job").find(({ name }) => name === "slow").runningSince).toBeDefined();
    expect((await fabdest(["status", ...stack.args])).stdout).toMatch(/running for[\s\S]*clicked\.total \(2\)/);

    await run.stop();
    const page = await (await fetch((await startRun(stack)).statusUrl)).text();
    for (const code of codes) expect(page).toContain(code);
  });
});

describe("the alert rules", () => {
  const { rules } = load(readFileSync(join(root, "prometheus/alerts.yml"), "utf8")).groups[0];
  const metrics = new Metrics(() => undefined).registry.getMetricsAsArray();
  const labelsOf = new Map(metrics.map(({ name, labelNames }) => [name, labelNames]));
  const allOf = (pattern, text) => [...text.matchAll(pattern)].flatMap(([, found]) => found.split(", "));

  it.each(rules.filter(({ expr }) => !expr.startsWith("up")))("$alert uses real metrics and labels", (rule) => {
    const used = allOf(/\b(fabdest_\w+)/g, rule.expr);
    const named = [...allOf(/\b(?:by|on) \(([^)]+)\)/g, rule.expr), ...allOf(/[{,](\w+)[=!]/g, rule.expr)];
    expect(used).not.toEqual([]);
    for (const name of used)
      expect([...(labelsOf.get(name) ?? []), "instance", name]).toEqual(expect.arrayContaining(named));
    expect([...labelsOf.keys()]).toEqual(expect.arrayContaining(used));
    const kept = allOf(/\bby \(([^)]+)\)/g, rule.expr);
    const shown = allOf(/\$labels\.(\w+)/g, rule.annotations.summary);
    expect(kept.length > 0 ? kept : labelsOf.get(used[0])).toEqual(expect.arrayContaining(shown));
    expect(["page", "ticket"]).toContain(rule.labels.severity);
  });

  it("select the checks that problems really have", () => {
    const evidence = {
      jobs: [failing("sync", "a", "SQL_FAILED"), { kind: "sync", name: "b", running: { sinceMs: 0, hangsFromMs: 0 } }],
      mirrors: [{ name: "erp", status: "Paused", problem: "Resume it.", tables: [] }],
      slots: [{ job: "shop", slot: "s", bytes: 1e12 }],
      discards: [{ job: "web", table: "t", column: "c", count: 1 }],
      refusals: [{ status: 401, reason: "unknown write key", count: 1 }],
    };
    const checks = problemsOf({ ...NOTHING, ...evidence }, 1).map(({ check }) => check);
    const text = rules.map(({ expr }) => expr).join();
    expect(
      allOf(/check!~"([^"]+)"/g, text)[0]
        .split("|")
        .sort(),
    ).toEqual(checks.sort());
    expect(checks).toEqual(expect.arrayContaining(allOf(/check="(\w+)"/g, text)));
  });
});
