import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it, onTestFinished } from "vitest";
import { mirror, status, sync } from "../../runtime/index.js";
import { fabdest, jsonLines, useLocal } from "../support/local.js";
import { administrator, newStack, startRun, syncOf, until } from "./harness.js";

const local = useLocal();
const ofType = (output, type) => jsonLines(output).filter((line) => line.type === type);

describe("fabdest status", () => {
  it("finds nothing in a new destination, and makes nothing", async () => {
    const { status: exit, stdout } = await local.fabdest(["status"]);
    expect([exit, stdout]).toEqual([0, expect.stringContaining("Recent loads: none")]);
    expect(await local.query("SELECT TABLE_NAME FROM INFORMATION_SCHEMA.TABLES")).toEqual([]);
  });

  it("shows loads from the ledger, the backlog of a running service, and mirror lag", async () => {
    const stack = newStack(local);
    const run = await startRun(stack);
    await run.send(["a", "b", "c"]);
    await until(async () => (await run.metric("job_last_success")) > 0);
    await run.send(["d"]);
    const rows = { kind: "objects", rows: [{ id: 1 }, { id: 2 }] };
    await sync(local.runtime, { table: "scores", key: ["id"], mode: "upsert", source: rows });
    await local.control.configure({ mirroringPollMs: 3_600_000 });
    await sleep(500);
    await mirror(local.runtime, {
      table: "MARA",
      key: ["id"],
      source: { kind: "file", path: local.file("m.csv", "id\n1\n") },
    });
    await sleep(1000);

    const { status: exit, stdout } = await fabdest(["status", "--json", ...stack.args]);
    expect(exit).toBe(0);
    const [latest, ...earlier] = ofType(stdout, "load").map(({ table, rows }) => `${table} ${rows}`);
    expect([latest, earlier.sort()]).toEqual([
      "dbo.scores 2",
      [`${stack.namespace}.clicked 3`, `${stack.namespace}.tracks 3`],
    ]);
    const [job] = ofType(stdout, "job");
    expect(job.backlogBytes).toBeGreaterThan(0);
    expect(job.oldestWaitingAt > job.lastSuccessAt).toBe(true);
    const [table] = ofType(stdout, "mirror");
    expect(table).toMatchObject({ table: "dbo.MARA", state: "applying", waitingFiles: 1 });
    expect(table.lagSeconds).toBeGreaterThan(0);

    await local.control.applyMirroring();
    expect((await status(local.runtime)).mirrors).toMatchObject([{ state: "applied", lagSeconds: 0 }]);
    const text = (await fabdest(["status", "--loads", "1", ...stack.args])).stdout;
    expect(text).toMatch(/dbo\.scores +│ 2/);
    expect(text).not.toContain(".tracks");
  });

  it("shows a failing job, and what it can while Fabric is down, and exits with 1", async () => {
    const stack = newStack(local, { syncs: { crm: syncOf("absent.csv", "t") } });
    await fabdest(["run", "--once", ...stack.args]);
    await local.control.setCapacityPaused(true);
    onTestFinished(() => local.control.setCapacityPaused(false));
    const { status: exit, stdout } = await fabdest(["status", "--json", ...stack.args]);
    expect(exit).toBe(1);
    expect(ofType(stdout, "job").map(({ failure }) => failure?.code)).toEqual([undefined, "SOURCE_UNREADABLE"]);
    expect(ofType(stdout, "problem").map(({ code }) => code)).toEqual(["SOURCE_UNREADABLE", "CAPACITY_PAUSED"]);
  });
});

describe("fabdest list", () => {
  it("shows the workspaces and items that the identity reaches, over several pages, and no others", async () => {
    const admin = administrator(local);
    await admin.rest("POST", "/workspaces", { displayName: "hidden" });
    await local.control.configure({ pageSize: 2 });
    const workspaces = jsonLines((await local.fabdest(["list", "--json"])).stdout);
    expect(workspaces).toMatchObject([{ id: local.info.ready.workspaceId, name: "local" }]);
    const items = workspaces[0].items.map(({ name, type }) => `${type} ${name}`);
    expect(items).toEqual(
      expect.arrayContaining([
        "Warehouse local_warehouse",
        "Lakehouse local_lakehouse",
        "MirroredDatabase local_mirror",
      ]),
    );
    expect((await local.fabdest(["list"])).stdout).toContain(local.info.ready.warehouse.id);
  });

  it("says so where the identity has no role", async () => {
    const { identity } = await administrator(local).newPrincipal({ role: null });
    const result = await fabdest(["list", ...newStack(local, { identity }).args]);
    expect(result).toMatchObject({ status: 0, stdout: "", stderr: "This identity has a role on no workspace.\n" });
  });
});
