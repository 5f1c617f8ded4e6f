import { cpSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { createSqlEngine } from "../../emulator/sql/engine.js";
import { type Client, client, settings, tenant, useEngine, warehouse } from "./sql-harness.js";

const { connect, dir } = useEngine();
let a: Client;
let b: Client;

beforeAll(async () => {
  [a, b] = [await connect(), await connect()];
});

beforeEach(async () => {
  Object.assign(settings, { writeConflicts: "file", statementMs: 0 });
  for (const session of [b, a]) await session.run("IF @@TRANCOUNT > 0 ROLLBACK");
  await a.run(
    "DROP TABLE IF EXISTS t, u, n, m; CREATE TABLE t (id int, v int); INSERT t VALUES (1, 0), (2, 0); SELECT * INTO u FROM t",
  );
});

const insert = "INSERT t (id, v) VALUES (9, 9)";
const merge = "MERGE t USING (VALUES (7)) s (id) ON t.id = s.id WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id);";

async function secondCommit(first: string, second: string) {
  await a.run(`BEGIN TRANSACTION; ${first}`);
  await b.run(`BEGIN TRANSACTION; ${second}`);
  await a.run("COMMIT");
  return b.error("COMMIT");
}

describe("two overlapping transactions", () => {
  test.each([
    ["UPDATE t SET v = 1 WHERE id = 1", "UPDATE t SET v = 2 WHERE id = 2", 24556],
    ["DELETE t WHERE id = 1", merge, 24556],
    [merge, merge, 24556],
    [insert, merge, 24556],
    [merge, "TRUNCATE TABLE t", 24556],
    [merge, insert, undefined],
    [insert, insert, undefined],
    [insert, "UPDATE t SET v = 1", undefined],
    ["DELETE t", insert, undefined],
    ["UPDATE t SET v = 1", "UPDATE u SET v = 1", undefined],
    ["CREATE TABLE n (a int)", "CREATE TABLE m (a int)", undefined],
    ["ALTER TABLE t ADD x int", "DROP TABLE u", undefined],
    ["CREATE TABLE n (a int)", "CREATE TABLE n (a int)", 2714],
  ])("by table, %s commits before %s", async (first, second, number) => {
    settings.writeConflicts = "table";
    expect(await secondCommit(first, second)).toBe(number);
    expect(await b.value("SELECT @@TRANCOUNT")).toBe(0);
  });

  test.each([
    [merge, merge],
    [insert, merge],
    ["UPDATE t SET v = 1 WHERE id = 1", "DELETE t WHERE id = 2"],
  ])("by file, %s and %s both commit", async (first, second) => {
    expect(await secondCommit(first, second)).toBeUndefined();
  });

  describe.each(["file", "table"])("by %s", (writeConflicts) => {
    const update = "UPDATE t SET v = v + 1 WHERE id = 1";
    beforeEach(() => void Object.assign(settings, { writeConflicts }));

    test("a row that was changed after the snapshot cannot be changed", async () => {
      await a.run("BEGIN TRAN; SELECT * FROM u");
      await b.run(update);
      expect(await a.error(`${update}; COMMIT`)).toBe(24556);
      expect(await a.value("SELECT SUM(v) FROM t")).toBe(1);
    });

    test("a stalled transaction does not hold its rows, and loses", async () => {
      await a.run(`BEGIN TRAN; ${update}`);
      await expect.poll(() => b.error(update), { timeout: 30_000 }).toBeUndefined();
      expect(await a.error("COMMIT")).toBe(24556);
      expect(await a.value("SELECT SUM(v) FROM t")).toBe(1);
    });
  });

  test.each(["ALTER TABLE t ADD x int", "ALTER TABLE t DROP COLUMN v", "DROP TABLE t", "EXEC sp_rename 't', 'n'"])(
    "an open writer loses to %s",
    async (ddl) => {
      await a.run(`BEGIN TRAN; ${insert}`);
      await b.run(ddl);
      expect(await a.error("COMMIT")).toBe(3961);
    },
  );

  test.each(["ADD x int", "ALTER COLUMN v bigint"])(
    "ALTER TABLE %s keeps what was committed after its snapshot",
    async (alteration) => {
      await a.run("BEGIN TRAN; SELECT * FROM u");
      await b.run(`${insert}; UPDATE t SET v = 5 WHERE id = 1`);
      await a.run(`ALTER TABLE t ${alteration}; COMMIT`);
      expect(await b.rows("SELECT COUNT(*), CAST(SUM(v) AS int) FROM t")).toEqual([[3, 14]]);
    },
  );

  test("a reader keeps its snapshot, and nobody sees uncommitted work", async () => {
    expect(await a.value("BEGIN TRAN; SELECT COUNT(*) FROM t")).toBe(2);
    await b.run(`${insert}; BEGIN TRAN; CREATE TABLE n (a int)`);
    expect(await a.value("SELECT COUNT(*) FROM t")).toBe(2);
    expect(await a.rows("COMMIT; SELECT COUNT(*), OBJECT_ID('n') FROM t")).toEqual([[3, null]]);
  });

  test("concurrent DDL statements wait for each other", async () => {
    await Promise.all([a.run("ALTER TABLE t ADD x int"), b.run("ALTER TABLE t ADD y int")]);
    expect(await a.value("SELECT COUNT(x) + COUNT(y) FROM t")).toBe(0);
  });

  test("racing writers that retry lose no update", async () => {
    const writers = await Promise.all([1, 2, 3, 4].map(() => connect()));
    await Promise.all(
      writers.map(async (writer) => {
        for (let done = 0; done < 10; ) {
          const number = await writer.error(
            "BEGIN TRAN; UPDATE t SET v = v + 1 WHERE id = 1; INSERT u VALUES (5, 1); COMMIT",
          );
          if (number === undefined) done++;
          else expect(number).toBe(24556);
        }
      }),
    );
    expect(await a.rows("SELECT SUM(v), COUNT(*), (SELECT SUM(v) FROM u) FROM t")).toEqual([[40, 2, 40]]);
  });
});

describe("one transaction", () => {
  test("a failing statement rolls all of it back", async () => {
    await a.run(`BEGIN TRAN; CREATE TABLE n (a int); ${insert}`);
    expect(await a.session.execute("SELECT 1 / 0; SELECT 1")).toMatchObject([
      { kind: "error", error: { number: 8134 } },
      { kind: "transaction", change: "rollback" },
    ]);
    expect(await a.rows("SELECT @@TRANCOUNT, COUNT(*), OBJECT_ID('n') FROM t")).toEqual([[0, 2, null]]);
  });

  test("it changes its own new rows, and swaps a table", async () => {
    await a.run(`BEGIN TRAN; ${insert}; UPDATE t SET v = v + 1; UPDATE t SET v = v + 1 WHERE id > 1; DELETE t WHERE id = 2;
      ALTER TABLE t ADD w int; UPDATE t SET w = v; ALTER TABLE t ALTER COLUMN w bigint;
      CREATE TABLE n AS SELECT id, CAST(w AS varchar(9)) AS w FROM t; DROP TABLE t; EXEC sp_rename 'n', 't'; COMMIT`);
    expect(await b.rows("SELECT * FROM t ORDER BY id")).toEqual([
      [1, "1"],
      [9, "11"],
    ]);
  });

  test.each([
    "ALTER TABLE t ADD w int; UPDATE t SET v = 5",
    "UPDATE t SET v = 5; ALTER TABLE t ADD w int",
    "UPDATE t SET v = 5; ALTER TABLE t ALTER COLUMN v bigint",
    "ALTER TABLE t ADD w int; UPDATE t SET v = 5; ALTER TABLE t ADD x int, y int",
    "DELETE u; DROP TABLE u; UPDATE t SET v = 5",
  ])("it commits %s", async (statements) => {
    await a.run(`BEGIN TRAN; ${statements}; COMMIT`);
    expect(await b.rows("SELECT COUNT(*), CAST(SUM(v) AS int) FROM t")).toEqual([[2, 10]]);
  });

  test("closing or aborting a session rolls back", async () => {
    const other = await connect();
    await other.run("BEGIN TRAN; DELETE t");
    expect(await other.session.abort()).toEqual([{ kind: "transaction", change: "rollback" }]);
    await other.run("BEGIN TRAN; DELETE t");
    await other.session.close();
    expect(await a.count("DELETE t")).toBe(2);
  });

  test("closing a session stops its statement", async () => {
    const other = await connect();
    const joins = Array.from({ length: 45 }, (_, index) => `t t${index}`);
    const running = other.error(
      `SELECT SUM(CAST(${joins.map((_, index) => `t${index}.id`).join(" + ")} AS bigint)) FROM ${joins}`,
    );
    await setTimeout(300);
    await other.session.close();
    expect(await running).toBe(3980);
  });

  test("files copied from a running engine, as a kill leaves them, hold exactly what was committed", async () => {
    await a.run(
      "ALTER TABLE t ADD w int; UPDATE t SET w = id; ALTER TABLE t ALTER COLUMN w bigint; SELECT * INTO #left FROM t",
    );
    await a.run("BEGIN TRAN; DELETE t; DROP TABLE u");
    const copy = join(dir, "copy");
    for (const file of ["sql-v1.duckdb", "sql-v1.duckdb.wal"]) cpSync(join(dir, file), join(copy, file));
    const engine = await createSqlEngine({ dir: copy, tenant });
    const reopened = client(await engine.openSession(warehouse, "writer"));
    expect(await reopened.rows("SELECT w INTO n FROM t; SELECT SUM(w), (SELECT COUNT(*) FROM u) FROM n")).toEqual([
      [3n, 2],
    ]);
    await engine.close();
  });
});

describe("batches", () => {
  test("each of their statements takes statementMs", async () => {
    settings.statementMs = 40;
    const startMs = performance.now();
    await a.run(`BEGIN TRAN; ${insert}; COMMIT`);
    expect(performance.now() - startMs).toBeGreaterThan(110);
  });

  test("the login batch passes without XACT_ABORT", async () => {
    const batch = `set ansi_nulls on\nset ansi_null_dflt_on on\nset ansi_padding on\nset ansi_warnings on\nset arithabort on
      set concat_null_yields_null on\nset datefirst 7\nset dateformat mdy\nset implicit_transactions off
      set language us_english\nset numeric_roundabort off\nset quoted_identifier on\nset textsize 2147483647
      set transaction isolation level read committed`;
    expect(await a.error(batch)).toBeUndefined();
    expect(await a.error(`${batch}\nset xact_abort off`)).toBe(15869);
  });

  test.each([
    ["COMMIT", 3902],
    ["ROLLBACK", 3903],
    ["BEGIN TRAN x", 15868],
    ["BEGIN TRAN; SAVE TRAN x", 15868],
    ["BEGIN TRAN; BEGIN TRAN", 15868],
    ["BEGIN DISTRIBUTED TRAN", 24586],
    ["EXEC('BEGIN TRAN')", 266],
    ["UPDATE t SET v = 1 WHERE id = 5; IF @@ROWCOUNT <> 1 THROW 50001, 'fenced', 1", 50001],
    ["BEGIN TRY SELECT 1 / 0 END TRY BEGIN CATCH THROW END CATCH", 8134],
    ["SELECT 1 WITH x AS (SELECT 1 AS a) SELECT * FROM x", 319],
  ])("%s fails", async (batch, number) => {
    expect(await a.error(batch)).toBe(number);
  });

  test("sp_executesql must leave the transaction as it found it", async () => {
    expect(await a.error("BEGIN TRAN", [])).toBe(266);
    expect(await a.error(`BEGIN TRAN; ${insert}; COMMIT`, [])).toBeUndefined();
  });

  test.each([
    ["DECLARE @i int = 0; WHILE 1 = 1 BEGIN SET @i += 1; IF @i >= 3 BREAK END; SELECT @i", 3],
    ["DECLARE @n bigint; SELECT @n = COUNT(*) FROM t; SELECT @n", 2n],
    ["DECLARE @s varchar(3) = 'abcdef'; SELECT @s", "abc"],
    [
      "DECLARE @s nvarchar(max) = N'SELECT ' + QUOTENAME('id') + N' FROM t WHERE id = @p'; EXEC sp_executesql @s, N'@p int', @p = 2",
      2,
    ],
    [
      "BEGIN TRY BEGIN TRAN; DELETE t; SELECT 1 / 0 END TRY BEGIN CATCH SELECT ERROR_NUMBER() + COUNT(*) FROM t END CATCH",
      8136,
    ],
  ])("%s", async (batch, expected) => {
    expect(await a.value(batch)).toBe(expected);
  });
});
