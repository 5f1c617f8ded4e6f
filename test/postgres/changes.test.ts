import { describe, expect, it } from "vitest";
import { FabdestError } from "../../core/errors.js";
import { doomed, failure, intercepted } from "../mirror/support.js";
import { initdb } from "../support/postgres.js";
import { useCapture } from "./support.js";
import { large } from "./workload.js";

describe.skipIf(!initdb)("PostgreSQL's changes", () => {
  const db = useCapture();

  it("keeps every value, alike in the load and in the log, whatever the server's defaults", async () => {
    const kinds = [
      ["boolean", "true", true],
      ["smallint", "-32768", -32768],
      ["bigint", "9007199254740993", "9007199254740993"],
      ["real", "1048576.25", 1048576.25],
      ["float8", "0.30000000000000004", 0.30000000000000004],
      ["numeric(12,3)", "1.234", "1.234"],
      ["numeric(50,2)", "1e40", `1${"0".repeat(40)}.00`],
      ["numeric", "-1.5", "-1.500000000000000000"],
      ["price", "2.5", "2.50"],
      ["text", String.raw`E'é\t\\N\n\r\b\f\013"\001'`, 'é\t\\N\n\r\b\f\v"\x01'],
      ["text", String.raw`'\N'`, "\\N"],
      ["varchar(3)", "''", ""],
      ["char(3)", "'c'", "c  "],
      ["bytea", String.raw`'\x00ff'`, "0x00ff"],
      ["uuid", "'11111111-1111-4111-8111-11111111111a'", "11111111-1111-4111-8111-11111111111a"],
      ["jsonb", `'{"a": 1.10}'`, '{"a": 1.10}'],
      ["int[]", "'{1,NULL}'", "{1,NULL}"],
      ["date", "'0001-02-03'", "0001-02-03"],
      ["date", "'infinity'", "9999-12-31"],
      ["time", "'01:02:03.5'", "01:02:03.500000"],
      ["timestamp", "'9999-12-31 23:59:59.999999'", "9999-12-31T23:59:59.999999Z"],
      ["timestamptz", "'2024-03-01 01:02:03.456789+02'", "2024-02-29T23:02:03.456789Z"],
      ["timestamptz", "'-infinity'", "0001-01-01T00:00:00.000Z"],
      ["interval", "'1 mon 2 days'", "P1M2D"],
    ];
    const insert = (id) =>
      db.sql(`INSERT INTO t VALUES (${id}, ${kinds.map(([, value]) => value)}); INSERT INTO t VALUES (${id} + 1)`);
    await db.sql(
      `CREATE DOMAIN price AS numeric(9,2); CREATE TABLE t (id int PRIMARY KEY, ${kinds.map(([type], at) => `c${at} ${type}`)})`,
    );
    for (const odd of [
      "DateStyle = German",
      "TimeZone = 'Asia/Kolkata'",
      "extra_float_digits = 0",
      "bytea_output = escape",
    ]) {
      await db.sql(`ALTER DATABASE ${db.schema} SET ${odd}`);
    }
    await insert(1);
    expect((await db.run()).said).toMatch(/"c18": infinity/);
    await insert(3);
    expect((await db.run()).reloaded).toEqual([]);
    const rows = (await db.mirrored("t")).sort((a, b) => a.id - b.id).map((row) => Object.values(row).slice(1));
    const [values, nulls] = [kinds.map(([, , stored]) => stored), kinds.map(() => null)];
    expect(rows).toEqual([values, nulls, values, nulls]);
  });

  it("takes any names and any key", async () => {
    await db.sql(`CREATE TABLE "Odd One" ("a ""b""" text, ab text, "TS_OPERATION" text, "__deleted" bool, PRIMARY KEY (ab, "a ""b"""));
      INSERT INTO "Odd One" VALUES ('', ' ', 'D', true), ('x', 'y', 'what', false), ('x ', 'y', NULL, NULL)`);
    await db.run();
    await db.sql(`UPDATE "Odd One" SET ab = '' WHERE "a ""b""" = 'x'`);
    await db.run();
    expect(await db.mirrored("Odd One")).toEqual(expect.arrayContaining(await db.sql(`SELECT * FROM "Odd One"`)));
    expect(await db.mirrored("Odd One")).toHaveLength(3);
  });

  it.each(["DEFAULT", "FULL", "USING INDEX by_code"])(
    "keeps unchanged large values through key updates, with identity %s",
    async (identity) => {
      await db.sql(`CREATE TABLE t (id int PRIMARY KEY, code text NOT NULL, n int, body text); CREATE UNIQUE INDEX by_code ON t (code);
      ALTER TABLE t REPLICA IDENTITY ${identity}; INSERT INTO t SELECT i, 'o''' || i, 0, ${large("i")} FROM generate_series(1, 5) i`);
      await db.run();
      await db.sql(`UPDATE t SET n = 1; UPDATE t SET id = 12 WHERE id = 2; UPDATE t SET code = 'new' WHERE id = 3;
      DELETE FROM t WHERE id = 4; UPDATE t SET body = NULL WHERE id = 5; UPDATE t SET id = 2, code = 'back' WHERE id = 1`);
      expect((await db.run()).reloaded).toEqual([]);
      await db.expectSame("t");
    },
  );

  it("follows a large key, and keys that change places", async () => {
    await db.sql(`CREATE TABLE long (id text PRIMARY KEY, n int); ALTER TABLE long ALTER id SET STORAGE EXTERNAL;
      INSERT INTO long VALUES (left(${large()}, 2400), 0);
      CREATE TABLE swap (id int PRIMARY KEY DEFERRABLE, v text); ALTER TABLE swap REPLICA IDENTITY FULL;
      INSERT INTO swap VALUES (1, 'a'), (2, 'b'), (3, 'c')`);
    await db.run();
    await db.sql("UPDATE long SET n = 1; UPDATE swap SET id = 3 - id WHERE id < 3; UPDATE swap SET id = id + 1");
    expect((await db.run()).reloaded).toEqual([]);
    await db.expectSame("long", "swap");
  });

  it("holds a large transaction, and publishes a backlog in rounds", async () => {
    await db.sql("CREATE TABLE a (id int PRIMARY KEY, v text); CREATE TABLE b (id int PRIMARY KEY)");
    await db.run();
    await db.sql("INSERT INTO a SELECT i, repeat('x', 100) FROM generate_series(1, 15000) i; INSERT INTO b VALUES (0)");
    for (const id of [1, 2, 3]) await db.sql(`DELETE FROM a WHERE id % 10 = ${id}; INSERT INTO b VALUES (${id})`);
    expect((await db.run({ roundBytes: 1 })).tables).toMatchObject([
      { upserts: 15000, deletes: 4500, files: 4 },
      { upserts: 4, files: 4 },
    ]);
    await db.expectSame("a", "b");
  });

  it("adds each row once, through a crash at every step and under writers", async () => {
    await db.sql(`CREATE TABLE a (n serial); CREATE TABLE b (n serial);
      ALTER TABLE a REPLICA IDENTITY FULL; ALTER TABLE b REPLICA IDENTITY FULL`);
    const writer = await db.connect();
    let isWriting = true;
    const writing = (async () => {
      while (isWriting)
        await writer.query("INSERT INTO a DEFAULT VALUES; SELECT pg_sleep(0.01); INSERT INTO b DEFAULT VALUES");
    })();
    for (const tables of [["a"], ["a", "b"], ["a", "b"]]) {
      for (let last = 1, isDone = false; !isDone; last++) {
        let renames = 0;
        const runtime = doomed(db.local, ({ method }) => method === "rename" && ++renames === last);
        isDone = await db.run({ tables, runtime }).then(Boolean, () => false);
        expect(last).toBeLessThan(30);
      }
    }
    isWriting = false;
    await writing;
    expect((await db.run()).reloaded).toEqual([]);
    await db.expectSame("a", "b");
    expect(await db.slots()).toHaveLength(1);
  });

  it("loads a new table only once the transactions that were open have ended", async () => {
    await db.sql("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY)");
    await db.run({ tables: ["a"] });
    const open = await db.connect();
    await open.query("BEGIN; INSERT INTO b VALUES (1)");
    const running = db.run();
    await expect
      .poll(() => db.sql("SELECT FROM pg_replication_slots WHERE temporary"), { timeout: 20_000 })
      .toHaveLength(1);
    await open.query("INSERT INTO b VALUES (2); COMMIT");
    await running;
    await db.expectSame("b");
  });

  it("lets the others go on while one table fails, and brings it back by itself", async () => {
    await db.sql("CREATE TABLE a (id int PRIMARY KEY, v float8); CREATE TABLE b (id int PRIMARY KEY)");
    await db.run();
    await db.sql("INSERT INTO a VALUES (1, 'NaN'), (2, 2); INSERT INTO b VALUES (1)");
    const [{ lsn }] = await db.sql("SELECT pg_current_wal_lsn() AS lsn");
    const error = await failure(db.run({ restSeconds: 600 }));
    expect([error.code, error.message]).toEqual(["TABLES_FAILED", expect.stringMatching(/1 of 2.*\.a, .*"NaN"/s)]);
    await db.expectSame("b");
    expect(
      await db.sql(
        `SELECT FROM pg_replication_slots WHERE slot_name = '${db.slot}' AND confirmed_flush_lsn >= '${lsn}'`,
      ),
    ).toHaveLength(1);
    await failure(db.run({ restSeconds: 600 }));
    expect(db.said.join()).not.toMatch(/Loading/);
    const declared = await db.run({ source: { columns: { "a.v": "varchar(30)", typo: "int" } } });
    expect(declared).toMatchObject({ reloaded: ["a"], said: expect.stringContaining('"typo", which is no column') });
    await db.sql("INSERT INTO a VALUES (3, 'Infinity')");
    expect((await db.run()).reloaded).toEqual([]);
    await db.expectSame("a");
  });

  it.each(["REQUEST_FAILED", "WRITER_FENCED"])("keeps a table's changes in the slot through %s", async (code) => {
    await db.sql("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY)");
    await db.run();
    await db.sql("INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)");
    const refused = new FabdestError(code, "The publish failed.", "Try again.");
    const runtime = intercepted(db.local, ({ text }, perform) =>
      /^upload .*\/a\//.test(text) ? Promise.reject(refused) : perform(),
    );
    expect((await failure(db.run({ runtime }))).code).toBe("TABLES_FAILED");
    await db.expectSame("b");
    expect((await db.run()).tables).toMatchObject([{ upserts: 1, rebuilt: false }, { upserts: 0 }]);
    await db.sql("DROP TABLE b");
    expect((await db.run()).said).toMatch(/\.b was dropped/);
  });

  it("keeps a history that outlasts a new load", async () => {
    const settings = { history: true };
    await db.sql("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')");
    expect((await failure(db.run({ settings }))).message).toMatch(/REPLICA IDENTITY FULL/);
    await db.sql("ALTER TABLE t REPLICA IDENTITY FULL");
    await db.run({ settings });
    await db.sql("UPDATE t SET v = 'b'; UPDATE t SET v = 'c'");
    await db.run({ settings });
    await db.sql("TRUNCATE t; INSERT INTO t VALUES (2, 'd')");
    await db.run({ settings });
    expect((await db.mirrored("t")).map(({ v }) => v).sort()).toEqual(["a", "b", "c", "d", null]);
  });
});
