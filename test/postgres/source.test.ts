import { describe, expect, it } from "vitest";
import { checkCapture, retainedWal } from "../../runtime/jobs/mirror/postgres/checks.js";
import { failure, mirroring } from "../mirror/support.js";
import { jsonLines } from "../support/local.js";
import { initdb } from "../support/postgres.js";
import { useCapture } from "./support.js";

const TWO =
  "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY); INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)";
const printedSql = ({ message }) => [...message.matchAll(/administrator run: (.*;)/g)].map(([, sql]) => sql).join(" ");

describe.skipIf(!initdb)("the PostgreSQL source", () => {
  const db = useCapture();
  const published = async () =>
    (await db.sql("SELECT tablename FROM pg_publication_tables ORDER BY 1")).map((row) => row.tablename);

  it("never publishes a table whose updates would then fail, and prints the SQL that mends it", async () => {
    await db.sql(`CREATE TABLE good (id int PRIMARY KEY); CREATE TABLE bare (id int); CREATE TABLE coded (id int NOT NULL UNIQUE);
      CREATE TABLE late (id int PRIMARY KEY DEFERRABLE); CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY HASH (id);
      CREATE TABLE leaf PARTITION OF parted FOR VALUES WITH (MODULUS 1, REMAINDER 0); ALTER TABLE leaf REPLICA IDENTITY NOTHING`);
    const all = ["bare", "coded", "good", "late", "parted"];
    const error = await failure(db.run());
    expect(await published()).toEqual(["good"]);
    await db.sql(printedSql(error));
    await db.run();
    for (const table of all)
      await db.sql(`INSERT INTO ${table} VALUES (1), (2); UPDATE ${table} SET id = 3 WHERE id = 1`);
    expect((await db.run()).reloaded).toEqual(["bare"]);
    await db.expectSame(...all);

    await db.sql("ALTER TABLE good DROP CONSTRAINT good_pkey");
    await failure(db.run());
    await db.sql("DELETE FROM good");
  });

  it("makes nothing where no table can be mirrored", async () => {
    await db.sql(
      "CREATE TABLE bare (id int); CREATE UNLOGGED TABLE fleeting (id int PRIMARY KEY); CREATE TABLE _own (id int PRIMARY KEY)",
    );
    const { message } = await failure(db.run({ tables: ["*", "typo"] }));
    expect(message).toMatch(/no table.*typo.*!s\d+\._own.*replica identity.*unlogged/s);
    expect([await db.slots(), await db.sql("SELECT FROM pg_publication")]).toEqual([[], []]);
  });

  it("leads a user without rights through the SQL that an administrator must run", async () => {
    await db.sql(`${TWO}; ALTER TABLE b ENABLE ROW LEVEL SECURITY; CREATE ROLE reader LOGIN PASSWORD 'canary-9'`);
    const source = { url: db.url.replace(/tester:[^@]*/, "reader:canary-9") };
    const run = [];
    const problem = () =>
      db.run({ source }).then(
        () => undefined,
        (error) => error,
      );
    for (let error = await problem(); error; error = await problem()) {
      expect([error.message.includes("canary"), run.length < 6, printedSql(error) !== ""], error.message).toEqual([
        false,
        true,
        true,
      ]);
      run.push(printedSql(error));
      await db.sql(run.at(-1));
    }
    expect(run.join()).toMatch(/WITH REPLICATION.*GRANT SELECT.*(BYPASSRLS.*PUBLICATION|PUBLICATION.*BYPASSRLS)/);
    await db.sql("INSERT INTO b VALUES (2)");
    await db.run({ source });
    await db.expectSame("a", "b");
  });

  it("holds no WAL for idle tables, and reports what it holds", async () => {
    await db.sql(`${TWO}; CREATE TABLE busy (v text)`);
    const mirrors = { shop: db.settings(["a"]) };
    const runtime = db.local.connect({ mirrors });
    expect(await checkCapture(runtime, runtime.manifest.mirrors.shop, "shop")).toMatch(/can capture 1 table/);
    expect(await retainedWal(runtime)).toEqual([]);
    await db.run({ tables: ["a"], name: "shop" });
    await db.sql("CHECKPOINT");
    await db.sql("INSERT INTO busy SELECT repeat('x', 1000) FROM generate_series(1, 20000)");
    await db.sql("CHECKPOINT");
    expect((await retainedWal(runtime))[0].bytes).toBeGreaterThan(20e6);
    expect((await db.run({ tables: ["a"], name: "shop" })).retainedBytes).toBeLessThan(1e6);
    expect(Number((await db.slots())[0].retained)).toBeLessThan(1e6);
  });

  it.each([
    ["SELECT pg_drop_replication_slot('$slot')", /is gone/],
    ["SELECT pg_replication_slot_advance('$slot', pg_current_wal_lsn())", /read by something else/],
    [
      "SELECT pg_drop_replication_slot('$slot'); SELECT pg_create_logical_replication_slot('$slot', 'pgoutput')",
      /made anew/,
    ],
    ["DROP PUBLICATION $slot", /publication/],
    [
      "ALTER SYSTEM SET max_slot_wal_keep_size = 0; SELECT pg_reload_conf(); SELECT pg_switch_wal(); CHECKPOINT; SELECT pg_switch_wal(); CHECKPOINT; ALTER SYSTEM RESET ALL; SELECT pg_reload_conf()",
      /is lost/,
    ],
  ])("stops until it is told to load again, after %s", async (harm, cause) => {
    await db.sql(TWO);
    await db.run();
    await db.sql("UPDATE a SET id = 2");
    for (const statement of harm.replaceAll("$slot", db.slot).split(";")) await db.sql(statement);
    for (const _ of [1, 2])
      expect(await failure(db.run())).toMatchObject({ code: "SLOT_UNUSABLE", message: expect.stringMatching(cause) });
    await db.run({ rebuild: true });
    await db.sql("UPDATE b SET id = 2");
    await db.run();
    await db.expectSame("a", "b");
  });

  it("leaves alone a slot and a table that are someone else's", async () => {
    await db.sql(TWO);
    await db.sql("SELECT pg_create_logical_replication_slot('theirs', 'pgoutput')");
    const [before] = await db.slots();
    for (const rebuild of [false, true])
      expect((await failure(db.run({ source: { slot: "theirs" }, rebuild }))).code).toBe("SLOT_UNUSABLE");
    expect(await db.slots()).toMatchObject([{ confirmed_flush_lsn: before.confirmed_flush_lsn }]);
    await mirroring(db.local).send(`${db.schema}.a`, "id\n7\n");
    expect((await failure(db.run())).message).toMatch(/holds rows from another source/);
    expect([await db.mirrored("a"), await published()]).toEqual([[{ id: "7" }], ["b"]]);
    await db.run({ rebuild: true });
    await db.expectSame("a");
  });

  it("lets a table leave a declared list, and loads it when it is back", async () => {
    await db.sql(TWO);
    await db.run();
    await db.sql("UPDATE b SET id = 2");
    expect((await db.run({ tables: ["*", "!b"] })).said).toMatch(/b is no longer mirrored/);
    expect(await published()).toEqual(["a"]);
    const [first, second] = await Promise.all([db.run(), db.run()]);
    expect([...first.reloaded, ...second.reloaded]).toEqual(["b"]);
    await db.expectSame("b");
  });

  it("works from the command line, which adds a table, reloads one alone and drops the slot", async () => {
    await db.sql(TWO);
    const url = db.url.replace(`:${db.postgres.password}`, "");
    const mirror = (...flags) =>
      db.local.fabdest(["mirror", url, ...flags], { env: { PGPASSWORD: db.postgres.password } });
    const [a, b] = [`${db.schema}.a`, `${db.schema}.b`];
    expect(await mirror("--tables", a, "--wait")).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/1 row.*applied.*retains/s),
    });
    await mirror("--tables", b);
    await db.sql("UPDATE a SET id = 2; UPDATE b SET id = 2");
    expect(jsonLines((await mirror("--tables", a, "--rebuild", "--json")).stdout)).toMatchObject([
      { table: a, rebuilt: true },
      { table: b, rebuilt: false, deletes: 1 },
    ]);
    await db.expectSame("a", "b");
    expect((await mirror("--table", a)).stderr).toMatch(/--tables/);
    expect((await mirror("--drop-slot")).status).toBe(0);
    expect([await db.slots(), await published()]).toEqual([[], []]);
    await db.expectSame("a");
  });
});
