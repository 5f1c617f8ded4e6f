import { describe, expect, test, vi } from "vitest";
import { outcomeOf } from "../../fabric/rest.js";
import { query } from "../../runtime/index.js";
import { startFabdest, useLocal } from "../support/local.js";
import { newTable, objects, range, refusal, requestsDuring, runtimeFor, stages, tableOn } from "./support.js";

const local = useLocal();
const statements = (work) => requestsDuring(local, "sql", work);
const struck = async () => (await local.control.requests()).filter(({ fault }) => fault).length;

test("the SQL that Fabric receives", async () => {
  const target = tableOn(local, "copy", { table: "crm.members", audience: "gold" }, runtimeFor(local, "copy"));
  const sent = await statements(async () => {
    await target.sync("add", [{ id: 1, email: "a@example.com" }]);
    await target.sync("mirror", [{ id: 2, email: "b@example.com", score: 0.5 }]);
    await target.sync("remove", [{ id: 2 }]);
  });
  const text = sent
    .filter((each) => !/^(LOGIN|set )/.test(each))
    .join("\n\n")
    .replace(/stage_\w+/g, "stage")
    .replace(/[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g, "<id>")
    .replace(/localhost:\d+/g, "<onelake>")
    .replace(/(PK_members)_\w+/g, "$1");
  await expect(`${text}\n`).toMatchFileSnapshot("samples/audience.sql");
});

test("statements do not grow with the rows, and unchanged rows cause no write", async () => {
  const target = tableOn(local, "copy");
  await target.sync("upsert", range(1, 2));
  const [few, many, same] = [
    await statements(() => target.sync("upsert", range(1, 5))),
    await statements(() => target.sync("upsert", range(1, 30_000))),
    await statements(() => target.sync("upsert", range(1, 30_000))),
  ];
  expect(many.length).toBe(few.length);
  expect(same.filter((text) => text.startsWith("MERGE"))).toEqual([]);
});

test("INSERTs stay within Fabric's limits, for narrow and for wide rows", async () => {
  const wide = (id) => ({ id, ...Object.fromEntries(range(1, 299, (n) => [`c${n}`, "x"])) });
  for (const rows of [range(1, 2500), range(1, 20, wide)]) {
    expect(await tableOn(local, "insert").sync("upsert", rows)).toMatchObject({ inserted: rows.length });
  }
});

test("a new table gets its schema, NOT NULL key columns and a key", async () => {
  await tableOn(local, "copy", { table: "fresh.keyed" }).sync("upsert", [{ id: "a", v: "x" }]);
  expect(
    await local.query(
      "SELECT COLUMN_NAME AS n, IS_NULLABLE AS nullable, CHARACTER_MAXIMUM_LENGTH AS bytes " +
        "FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_SCHEMA = 'fresh' ORDER BY ORDINAL_POSITION",
    ),
  ).toEqual([
    { n: "id", nullable: "NO", bytes: 8000 },
    { n: "v", nullable: "YES", bytes: -1 },
  ]);
  const keys = "SELECT 1 AS n FROM sys.indexes WHERE object_id = OBJECT_ID('fresh.keyed') AND is_primary_key = 1";
  expect(await local.query(keys)).toHaveLength(1);
});

test("NOT NULL and IDENTITY columns of a table are respected", async () => {
  const target = tableOn(local, "copy");
  await local.execute(`CREATE TABLE ${target.table} (sk bigint IDENTITY, id int, name varchar(9) NOT NULL, v int)`);
  await target.sync("upsert", [{ id: 1, name: "a" }]);
  expect(await target.sync("upsert", [{ id: 1, v: 5 }])).toMatchObject({ updated: 1 });
  await expect(target.sync("upsert", [{ id: 2 }])).rejects.toMatchObject(refusal("CHANGE_REFUSED", '"name"'));
  await expect(target.sync("upsert", [{ id: 1, name: null }])).rejects.toMatchObject(refusal("VALUE_INVALID", "row 1"));
  await expect(target.sync("upsert", [{ id: 1, sk: 7 }])).rejects.toThrow("--omit");
  const [{ sk }] = await target.rows();
  expect(await target.sync("upsert", [{ sk, v: 6 }], { key: ["sk"] })).toMatchObject({ updated: 1 });
  await expect(target.sync("upsert", [{ sk: -1, name: "b" }], { key: ["sk"] })).rejects.toThrow("IDENTITY");
  expect(await target.rows()).toEqual([{ sk, id: 1, name: "a", v: 6 }]);
});

describe("where case does not count", () => {
  const COLLATION = "Latin1_General_100_CI_AS_KS_WS_SC_UTF8";
  async function expectOneRow(target, read) {
    await target.sync("upsert", [{ id: "ab", v: "x" }]);
    const rows = [
      { id: "AB", v: "y" },
      { id: "Ab", v: "X" },
    ];
    expect(await target.sync("mirror", rows)).toMatchObject({ repeated: 1, updated: 1, inserted: 0, deleted: 0 });
    expect(await target.sync("upsert", [{ id: "Ab", v: "x" }])).toMatchObject({ updated: 1 });
    expect(await read()).toEqual([{ id: "Ab", v: "x" }]);
  }

  test("in the warehouse, keys match whatever their case and values are still stored exactly", async () => {
    const { rest } = local.runtime.fabric;
    const body = { displayName: "folded", creationPayload: { collationType: COLLATION } };
    const path = `/workspaces/${local.info.ready.workspaceId}/warehouses`;
    await outcomeOf(rest, await rest.send({ method: "POST", path, body }));
    const { sql, staging } = local.manifest.warehouses.local;
    const runtime = local.connect({ warehouses: { folded: { sql: { ...sql, database: "folded" }, staging } } });
    const target = tableOn(local, "copy", {}, runtime);
    await expectOneRow(target, () => query(runtime, `SELECT * FROM ${target.table}`));
  });

  test("in one column, likewise", async () => {
    const target = tableOn(local, "copy");
    const column = `varchar(9) COLLATE ${COLLATION}`;
    await local.execute(`CREATE TABLE ${target.table} (id ${column}, v ${column})`);
    await expectOneRow(target, target.rows);
  });
});

describe("a mirror lands once, with its true counts, after", () => {
  const lost = { kind: "loseReply" };
  const error = (number) => ({ kind: "error", number });
  test.each([
    ["a lost reply to COPY INTO", "copy", { match: "^COPY INTO", effect: lost }],
    ["a lost reply to an INSERT", "insert", { match: "^INSERT INTO .fabdest...stage", skip: 1, effect: lost }],
    ["a dropped INSERT", "insert", { match: "^INSERT INTO .fabdest...stage", skip: 1, effect: { kind: "drop" } }],
    ["a lost reply to MERGE", "copy", { match: "^MERGE", effect: lost }],
    ["a lost reply to COMMIT", "copy", { match: "^COMMIT", effect: lost }],
    ["a lost reply to ALTER TABLE", "copy", { match: "^ALTER TABLE", effect: lost }],
    ["a lost reply to CREATE TABLE", "copy", { match: "CREATE TABLE", effect: lost }],
    ["conflicts at COMMIT", "copy", { match: "^COMMIT", times: 3, effect: error(24556) }],
    ["a column added during MERGE", "copy", { match: "^MERGE", effect: error(3961) }],
    ["a service update", "copy", { match: "COUNT_BIG", effect: error(24804) }],
    ["a lost upload", "copy", { service: "onelake", match: "^PATCH", effect: lost }],
    ["a throttled upload", "copy", { service: "onelake", times: 2, effect: { kind: "status", status: 429 } }],
  ])("%s", async (_, route, fault) => {
    const target = tableOn(local, route);
    await target.sync("mirror", range(1, 30));
    await local.control.clearRequests();
    await local.control.inject({ service: "sql", ...fault });
    const rows = range(11, 1500, (id) => ({ id: String(id), v: "x" }));
    expect(await target.sync("mirror", rows)).toMatchObject({ inserted: 1470, updated: 20, deleted: 10 });
    expect(await struck()).toBe(fault.times ?? 1);
    expect(await target.rows()).toEqual(rows);
    expect(await stages(local)).toEqual([]);
  });
});

test("readers see the old rows while a sync commits, and after it has failed", async () => {
  const target = tableOn(local, "copy");
  await target.sync("mirror", range(1, 3));
  const old = await target.rows();
  await local.control.clearRequests();
  await local.control.inject({ service: "sql", match: "^MERGE", effect: { kind: "delay", ms: 700, afterWork: true } });
  await local.control.inject({
    service: "sql",
    match: "^INSERT INTO .*ledger",
    effect: { kind: "error", number: 229 },
  });
  const failing = expect(target.sync("mirror", range(3, 9))).rejects.toMatchObject({ code: "ROLE_MISSING" });
  await vi.waitUntil(struck, 30_000);
  expect(await target.rows()).toEqual(old);
  await failing;
  expect([await target.rows(), await stages(local)]).toEqual([old, []]);
});

test("the next run sweeps the stage of a killed run, and leaves a live run's alone", async () => {
  const file = local.file("rows.csv", "id\n1\n2\n");
  const start = async (table) => {
    await local.control.clearRequests();
    await local.control.inject({ service: "sql", match: "^BEGIN", effect: { kind: "delay", ms: 1500 } });
    const run = startFabdest(["sync", file, "--table", table, "--key", "id", "--mode", "add", "--local", local.dir]);
    await vi.waitUntil(struck, { timeout: 120_000, interval: 10 });
    run.child.kill("SIGSTOP");
    return run;
  };
  const live = await start("alive");
  const [liveStage] = await stages(local);
  const killed = await start("killed");
  killed.child.kill("SIGKILL");
  await killed.done;
  try {
    expect(await stages(local)).toHaveLength(4);
    await tableOn(local, "copy", {}, runtimeFor(local, "copy")).sync("add", range(1, 2));
    expect(await stages(local)).toEqual([liveStage, liveStage]);
  } finally {
    live.child.kill("SIGCONT");
  }
  expect(await live.done).toMatchObject({ status: 0, stdout: expect.stringContaining("2 inserted") });
  expect(await stages(local)).toEqual([]);
});

test("the ledger forgets syncs after 30 days, and keeps a resumable writer's position", async () => {
  const ledger = "fabdest.ledger_v1";
  await tableOn(local, "copy").sync("add", range(1, 2));
  await local.execute(`INSERT INTO ${ledger} VALUES ('dbo', 'events', 'spool', 5, 'b', '{}', '2020-01-01')`);
  await local.execute(`UPDATE ${ledger} SET committed_at = '2020-01-01'`);
  await tableOn(local, "copy", { table: "latest" }, runtimeFor(local, "copy")).sync("add", range(1, 2));
  const kept = await local.query(`SELECT target_table AS t FROM ${ledger} ORDER BY target_table`);
  expect(kept).toEqual([{ t: "events" }, { t: "latest" }]);
});

test("many syncs at once keep to maxConnections", async () => {
  const runtime = local.connect({ warehouses: { local: { ...local.manifest.warehouses.local, maxConnections: 5 } } });
  const { open } = await local.control.sqlSessions();
  await local.control.clearRequests();
  await Promise.all(range(1, 8, () => tableOn(local, "copy", {}, runtime).sync("add", range(1, 2))));
  expect((await local.control.sqlSessions()).peak - open).toBeLessThanOrEqual(5);
});

test("a session that is closed in the middle of a reply fails its statement, and nothing else", async () => {
  const table = newTable();
  await tableOn(local, "copy", { table }).sync("add", objects(range(1, 300), { id: "int" }));
  const database = await runtimeFor(local, "copy").fabric.sql(local.manifest.warehouses.local.sql);
  const seen = await database.withSession(async (session, attempt) => {
    let rows = 0;
    await session.run(`SELECT * FROM ${table}`, undefined, () => {
      if (++rows === 5 && attempt === 1) session.close();
    });
    return { attempt, rows };
  });
  expect(seen).toEqual({ attempt: 2, rows: 300 });
});

test("a runtime that outlives its tokens and its API call still syncs", async () => {
  const target = tableOn(local, "copy", {}, runtimeFor(local, "copy"));
  await target.sync("add", range(1, 2));
  await local.control.advanceClock(31 * 86_400);
  const { clientId, clientSecret } = local.info.deployer;
  const owner = local.connect({ identity: { ...local.manifest.identity, clientId, clientSecret } });
  await owner.fabric.apiCall.ensure();
  await local.control.inject({ service: "sql", effect: { kind: "drop" } });
  const calls = await requestsDuring(local, "fabric", async () => {
    expect(await target.sync("add", range(1, 4))).toMatchObject({ inserted: 2 });
  });
  expect(calls).toContain("GET /v1/workspaces");
});
