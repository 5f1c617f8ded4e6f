import { inspect } from "node:util";
import pg from "pg";
import valueParser from "tedious/lib/value-parser.js";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { isSecretProperty } from "../../core/manifest/secrets.js";
import { APP_NAME, exactValue } from "../../fabric/sql/exact-values.js";
import { mirror, syncJob } from "../../runtime/index.js";
import { checkSyncSource } from "../../runtime/jobs/sync/sync.js";
import { useLocal } from "../support/local.js";
import { initdb, usePostgres } from "../support/postgres.js";
import { newTable, objects, range, refusal, tableOn } from "./support.js";

const local = useLocal();
const ids = async (target) => (await target.rows()).map(({ id }) => Number(id));
const minutesAgo = (minutes) => new Date(Date.now() - minutes * 60_000).toISOString().slice(0, 19);

test.each(["postgres", "sqlserver"])("the URL of a %s model is a secret in a stack's state", (kind) => {
  expect(isSecretProperty("url", { kind })).toBe(true);
});

describe.skipIf(!initdb)("PostgreSQL", () => {
  const postgres = usePostgres();
  const model = (query, more = {}) => ({ kind: "postgres", url: postgres.url, query, ...more });

  async function newSource(cursorType) {
    const name = newTable();
    await postgres.execute(`CREATE TABLE ${name} (id int, at ${cursorType})`);
    const add = (values) => postgres.execute(`INSERT INTO ${name} VALUES ${values}`);
    return { name, add, source: model(`SELECT * FROM ${name};`, { cursor: "at" }) };
  }

  test("a declared query is mirrored with its types, and deletes nothing when it fails half-way", async () => {
    vi.stubEnv("CRM_URL", postgres.url);
    const runtimeWith = (amount) => {
      const query = `SELECT n::int8 AS id, (${amount})::numeric(20,2) AS amount FROM generate_series(1, 20000) AS n`;
      const source = { kind: "postgres", url: { env: "CRM_URL" }, query };
      return local.connect({ syncs: { scores: { table: "scores", key: ["id"], mode: "mirror", source } } });
    };
    const run = (amount) => syncJob(runtimeWith(amount), "scores").run(new AbortController().signal);
    await run("12345678901234567.89");
    await expect(run("1 / (15000 - n)")).rejects.toThrow("division by zero");
    expect(await local.query("SELECT COUNT(*) AS n, MAX(id) AS id, MIN(amount) AS amount FROM scores")).toEqual([
      { n: 20_000, id: "20000", amount: "12345678901234567.89" },
    ]);
    expect(await checkSyncSource(runtimeWith("1"), "scores")).toBe("Its query gives 2 columns.");
    await expect(checkSyncSource(runtimeWith("nope"), "scores")).rejects.toThrow('"nope" does not exist');
  });

  test("averages and quotients keep every digit, also when a later run has more", async () => {
    const target = tableOn(local, "copy");
    await target.sync("upsert", model("SELECT 1 AS id, avg(x) AS v FROM unnest(array[0, 0, 1]) AS x"));
    await target.sync("upsert", model("SELECT 2 AS id, 1::numeric / 30000 AS v"));
    expect((await target.rows()).map(({ v }) => v)).toEqual([
      "0.333333333333333333330000",
      "0.000033333333333333333333",
    ]);
  });

  test.each(["copy", "lakehouse"])("by %s, a cursor reads what is new, its ties and its NULLs", async (route) => {
    const [target, { add, source }] = [tableOn(local, route), await newSource("timestamptz")];
    await add("(1, '2020-01-01'), (2, '2020-01-02'), (3, '2020-01-03 00:00:00.000001')");
    expect(await target.sync("upsert", source, {}, { dryRun: true })).toMatchObject({ read: 3 });
    expect(await target.sync("upsert", source)).toMatchObject({ read: 3 });
    await add("(4, '2020-01-03 00:00:00.000001'), (5, NULL), (6, '2999-01-01')");
    expect(await target.sync("upsert", source)).toMatchObject({ read: 4, inserted: 3 });
    await add("(7, now() - interval '1 minute')");
    expect(await target.sync("upsert", source)).toMatchObject({ read: 3, inserted: 1 });
    expect(await target.sync("upsert", source, {}, { reread: true })).toMatchObject({ read: 7, unchanged: 7 });
  });

  test("a row that commits after later ones were read is not missed", async () => {
    const [target, { name, add, source }] = [tableOn(local, "copy"), await newSource("bigint")];
    // Such a role is shown little of other sessions.
    await postgres.execute(
      `CREATE ROLE reader LOGIN PASSWORD '${postgres.password}'; GRANT SELECT ON ${name} TO reader`,
    );
    source.url = postgres.url.replace("tester", "reader");
    const late = new pg.Client(postgres.url);
    await late.connect();
    onTestFinished(() => late.end());
    await add("(1, 10), (2, 20)");
    await target.sync("upsert", source);
    await late.query(`BEGIN; INSERT INTO ${name} VALUES (3, 30)`);
    for (const id of [4, 5]) {
      await add(`(${id}, ${id * 10})`);
      await target.sync("upsert", source);
    }
    await late.query("COMMIT");
    await target.sync("upsert", source);
    expect(await ids(target)).toEqual([1, 2, 3, 4, 5]);
    expect(await target.sync("upsert", source)).toMatchObject({ read: 1 });
  });

  test("the cursor moves only with its rows, and starts anew for another table, query or set of columns", async () => {
    const [target, { name, add, source }] = [tableOn(local, "copy"), await newSource("int")];
    const read = async (from = source) => (await target.sync("upsert", from)).read;
    await add("(1, 1), (2, 2)");
    await read();
    await add("(3, 3), (4, 4)");
    await local.control.inject({ service: "sql", match: "^COMMIT", effect: { kind: "error", number: 229 } });
    await expect(read()).rejects.toMatchObject({ code: "ROLE_MISSING" });
    expect([await read(), await read()]).toEqual([3, 1]);
    expect(await read({ ...source, query: `SELECT * FROM ${name} WHERE id > 0` })).toBe(4);
    await postgres.execute(`ALTER TABLE ${name} ADD extra int DEFAULT 1`);
    expect([await read(), await read()]).toEqual([4, 1]);
    await local.execute(`TRUNCATE TABLE ${target.table}`);
    expect(await read()).toBe(4);
    await local.execute(
      `DROP TABLE ${target.table}; CREATE TABLE ${target.table} (id int); INSERT ${target.table} VALUES (9)`,
    );
    expect(await read()).toBe(4);
  });

  test("the command takes the password from PGPASSWORD, and shows none", async () => {
    const { name, add } = await newSource("int");
    await add("(1, 1), (2, 2)");
    const run = (url, ...more) =>
      local.fabdest(["sync", url, "--query", `SELECT * FROM ${name}`, "--table", name, "--key", "id", ...more], {
        env: { PGPASSWORD: postgres.password },
      });
    const flags = ["--mode", "upsert", "--cursor", "at"];
    expect((await run(postgres.url.replace(`:${postgres.password}`, ""), ...flags)).stdout).toContain("2 inserted");
    const refused = await run(postgres.url, "--mode", "mirror", "--cursor", "at");
    expect(refused).toMatchObject({ status: 1, stderr: expect.stringContaining("A mirror would delete") });
    const unknown = await run(postgres.url.replace("postgres:", "mysql:"), ...flags);
    expect(unknown.stderr).toContain("need a database");
    expect(refused.stderr + unknown.stderr).not.toContain(postgres.password);
  });
});

describe("over TDS", () => {
  const fabric = (query, more = {}) => ({ kind: "fabric", query, ...more });
  const sqlServerUrl = (login = "") => {
    const { host, database } = local.manifest.warehouses.local.sql;
    const caFile = encodeURIComponent(local.info.env.FABDEST_CA_FILE);
    return `sqlserver://${login}${host}:${local.info.endpoints.sqlPort}/${database}?caFile=${caFile}`;
  };

  test.each(["fabric", "sqlserver"])("a %s query keeps every type and digit", async (kind) => {
    const name = newTable();
    await local.execute(`CREATE TABLE ${name} (id bigint, amount decimal(38,10), at datetime2(6), day date, clock time(6),
      guid uniqueidentifier, ratio float, small real, tiny smallint, flag bit, bytes varbinary(4), words varchar(9));
      INSERT ${name} VALUES (9007199254740993, -1234567890123456789012345678.0123456789, '9999-12-31T23:59:59.999999',
      '0001-01-01', '23:59:59.000001', NEWID(), 0.30000000000000004e0, 0.1, -5, 1, 0x00ff, N'日本 ');
      INSERT ${name} (id) VALUES (1)`);
    const target = tableOn(local, "copy");
    const query = `SELECT * FROM ${name} ORDER BY id`;
    await target.sync("upsert", kind === "fabric" ? fabric(query) : { kind, url: sqlServerUrl(), query });
    expect(await target.rows()).toEqual(await local.query(query));
    const types = (table) =>
      local.query(`SELECT DATA_TYPE, CHARACTER_MAXIMUM_LENGTH, NUMERIC_SCALE FROM INFORMATION_SCHEMA.COLUMNS
        WHERE TABLE_NAME = '${table}' ORDER BY ORDINAL_POSITION`);
    expect(await types(target.table)).toEqual(await types(name));
  });

  test("a lakehouse and a mirrored database can be read, but not text that the endpoint has cut", async () => {
    const [lake, target] = [tableOn(local, "lakehouse"), tableOn(local, "copy")];
    await lake.sync("upsert", [{ id: 1, v: "a" }]);
    const fromLake = fabric(`SELECT * FROM ${lake.table}`, { on: "lakehouse" });
    await target.sync("upsert", fromLake);
    const source = { kind: "file", path: local.file("m.csv", "id,v\n2,b\n") };
    await mirror(local.runtime, { table: "m", key: ["id"], source }, { wait: true });
    const flags = ["--from", "mirror", "--query", "SELECT * FROM m", "--table", target.table, "--key", "id"];
    expect(await local.fabdest(["sync", ...flags, "--mode", "upsert"])).toMatchObject({ status: 0 });
    await lake.sync("upsert", [{ id: 3, v: "é".repeat(4500) }]);
    await expect(target.sync("upsert", fromLake)).rejects.toMatchObject(refusal("VALUE_INVALID", "8,000 bytes"));
    expect((await target.rows()).map(({ v }) => v)).toEqual(["a", "b"]);
  });

  test("many rows pass through one pooled connection, and a result that breaks off deletes nothing", async () => {
    const runtime = local.connect({ warehouses: { local: { ...local.manifest.warehouses.local, maxConnections: 1 } } });
    const [origin, target] = [tableOn(local, "copy"), tableOn(local, "copy", {}, runtime)];
    await origin.sync("add", objects(range(1, 12_000), { id: "int" }));
    const source = fabric(`SELECT id FROM ${origin.table} /* model */`);
    expect(await target.sync("mirror", source)).toMatchObject({ inserted: 12_000 });
    const cancel = new AbortController();
    const options = { signal: cancel.signal, onProgress: () => cancel.abort(), allowDeletes: true };
    await expect(target.sync("mirror", source, {}, options)).rejects.toMatchObject({ name: "AbortError" });
    await local.control.inject({ service: "sql", match: "model", effect: { kind: "loseReply" } });
    await expect(target.sync("mirror", source)).rejects.toMatchObject({ code: "UNREACHABLE" });
    expect(await target.count()).toBe(12_000);
  });

  test.each([0, 300])("a time cursor that is %i minutes behind the clock looks back", async (behind) => {
    const [name, target] = [newTable(), tableOn(local, "copy")];
    const add = (id, minutes) => local.execute(`INSERT ${name} VALUES (${id}, '${minutesAgo(minutes + behind)}')`);
    await local.execute(`CREATE TABLE ${name} (id int, at datetime2(6))`);
    for (const [id, minutes] of [
      [1, 5000],
      [2, 4000],
      [3, 1],
    ])
      await add(id, minutes);
    const source = fabric(`;WITH a AS (SELECT * FROM ${name}) SELECT * FROM a; -- end`, { cursor: "at" });
    await target.sync("upsert", source);
    await add(4, 5);
    expect(await target.sync("upsert", source)).toMatchObject({ read: 2, inserted: 1 });
  });

  test("a number becomes the start only after a run that came a lookback later", async () => {
    const [name, target] = [newTable(), tableOn(local, "copy")];
    await local.execute(`CREATE TABLE ${name} (id bigint); INSERT ${name} VALUES (1), (3)`);
    const read = async (lookbackSeconds) =>
      (await target.sync("upsert", fabric(`SELECT id FROM ${name}`, { cursor: "id", lookbackSeconds }))).read;
    expect(await read()).toBe(2);
    await local.execute(`INSERT ${name} VALUES (2)`);
    expect([await read(), await read(0.001), await read()]).toEqual([3, 3, 1]);
  });

  test.each([
    [{ query: "SELECT 1 AS id; DELETE FROM t" }, "only reads"],
    [{ query: "SELECT 1 AS id; SELECT 2 AS id" }, "one SELECT"],
    [{ query: "SELECT 1 AS id SELECT 2 AS id" }, "one SELECT"],
    [{ query: "SELECT 1 AS id, 2" }, "Column 2"],
    [{ query: "SELECT 1 AS id", cursor: "at" }, 'no cursor column "at"'],
    [{ query: "SELECT NEWID() AS id", cursor: "id" }, "does not grow"],
    [{ query: "SELECT 1 AS id", item: "other" }, 'no warehouse named "other"'],
  ])("%j is refused", async (settings, message) => {
    await expect(tableOn(local, "copy").sync("upsert", { kind: "fabric", ...settings })).rejects.toThrow(message);
  });

  test("SQL Server's password stays out of errors, and the runtime's token stays with its own servers", async () => {
    const failure = (url) =>
      tableOn(local, "copy")
        .sync("upsert", { kind: "sqlserver", url, query: "SELECT 1 AS id" })
        .catch((error) => error);
    const errors = [
      await failure(sqlServerUrl("sa:canary-7Qx@")),
      await failure(sqlServerUrl("sa:x/canary-7Qx@")),
      await failure("sqlserver://localhost;password=canary-7Qx/db"),
      await failure(`sqlserver://127.0.0.1:${local.info.endpoints.sqlPort}/db`),
    ];
    expect(errors.map(({ code }) => code)).toEqual(["SOURCE_UNREADABLE", ...Array(3).fill("SETTINGS_INVALID")]);
    expect(errors[0].message).toContain("18456");
    expect(inspect(errors)).not.toContain("canary");
  });

  // The emulator has neither type, so these are the bytes that the TDS specification gives them.
  test.each([
    ["MoneyN", 0, "08ffffff7fffffffff", "922337203685477.5807"],
    ["SmallMoney", 0, "ffffffff", "-0.0001"],
    ["DateTime2", 7, "0887d6120000000000", "0001-01-01T00:00:00.1234567Z"],
  ])("%s keeps every digit", (name, scale, hex, expected) => {
    const metadata = { type: { name }, scale };
    const { value } = valueParser.readValue(Buffer.from(hex, "hex"), 0, metadata, { appName: APP_NAME, useUTC: true });
    expect(exactValue({ value, metadata })).toBe(expected);
  });
});
