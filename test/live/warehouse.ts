import { expect, it } from "vitest";
import { parseColumnType } from "../../core/column-types.js";
import { isCaseSensitive, readColumns, readTables } from "../../fabric/sql/catalog.js";
import { addColumns, addKey, createTable, quoteTable } from "../../fabric/sql/render.js";
import { fenceOf } from "../../fabric/warehouse/fences.js";
import { commitOnce, LEDGER } from "../../fabric/warehouse/ledger.js";
import { readLiveTable } from "../../provider/tables/live-table.js";
import { sync } from "../../runtime/index.js";
import { deployTable } from "./access.js";
import { edgeTable } from "./values.js";

const dbo = (table) => ({ schema: "dbo", table });
const column = (name, type) => ({ name, type: parseColumnType(type), nullable: false });
const numberOf = (request) => request.then(() => "no error").catch((error) => error.number);

export function sqlCases(live) {
  it("a warehouse has the collation that it was made with", async () => {
    const folding = await live.fabric.sql(live.items.warehouses.folding.sql);
    expect([await isCaseSensitive(live.sql), await isCaseSensitive(folding)]).toEqual([true, false]);
  });

  it("DDL that lost a race, or drops a key's column, fails with the numbers of SQL Server", async () => {
    const [table, id] = [dbo("raced"), column("id", "int")];
    for (const [statement, number] of [
      ["CREATE SCHEMA raced", 2714],
      [createTable(table, [id]), 2714],
      [addColumns(table, [column("more", "int")]), 2705],
    ]) {
      await live.sql.execute(statement);
      expect([statement, await numberOf(live.sql.execute(statement))]).toEqual([statement, number]);
    }
    await live.sql.execute(addKey(table, "first_key", "PRIMARY KEY", ["id"]));
    expect(await numberOf(live.sql.execute(addKey(table, "second_key", "PRIMARY KEY", ["id"])))).toBe(1779);
    expect(await numberOf(live.sql.execute("ALTER TABLE dbo.raced DROP COLUMN id"))).toBe(5074);
  });

  it("a statement that fails takes its transaction along, and the connection goes on", async () => {
    await live.sql.execute("CREATE TABLE dbo.undone (id int)");
    const attempt = live.sql.transaction(async (session) => {
      await session.execute("INSERT INTO dbo.undone VALUES (@id)", { id: "1" });
      await session.execute("INSERT INTO dbo.absent VALUES (@id)", { id: "1" });
    });
    expect(await numberOf(attempt)).toBe(208);
    expect(await live.sql.query("SELECT id FROM dbo.undone")).toEqual([]);
  });

  it("the catalog shows keys, clustering and identity", async () => {
    const table = dbo("described");
    await live.sql.execute(
      "CREATE TABLE dbo.described (n bigint IDENTITY, code varchar(8000) NOT NULL, day date) WITH (CLUSTER BY (day))",
    );
    await live.sql.execute(addKey(table, "described_key", "PRIMARY KEY", ["code"]));
    expect(await readLiveTable(live.sql, table)).toMatchObject({
      keys: [{ constraint: "described_key", kind: "PRIMARY KEY", columns: ["code"] }],
      clusterBy: ["day"],
      hasIdentity: true,
    });
  });

  it("a view among the tables is left out, whatever its types", async () => {
    await live.sql.execute("CREATE VIEW dbo.names AS SELECT CAST('a' AS nvarchar(10)) AS name");
    expect(await live.sql.query("SELECT name FROM dbo.names")).toEqual([{ name: "a" }]);
    expect((await readTables(live.sql, "dbo")).has("names")).toBe(false);
  });

  it.each([
    ["int NOT NULL", "bigint NOT NULL", { type: { name: "bigint" } }],
    ["int NOT NULL", "int NULL", { nullable: true }],
    ["varchar(10) NULL", "varchar(max) NULL", { type: { length: "max" } }],
  ])("ALTER COLUMN makes %s %s", async (from, to, expected) => {
    await live.sql.execute("DROP TABLE IF EXISTS dbo.altered");
    await live.sql.execute(`CREATE TABLE dbo.altered (n ${from})`);
    await live.sql.execute("INSERT INTO dbo.altered VALUES ('7')");
    await live.sql.execute(`ALTER TABLE dbo.altered ALTER COLUMN n ${to}`);
    expect(await readColumns(live.sql, dbo("altered"))).toMatchObject([expected]);
  });

  it("a table is rebuilt in one transaction", async () => {
    await live.sql.execute("CREATE TABLE dbo.rebuilt (n bigint NOT NULL)");
    await live.sql.execute("INSERT INTO dbo.rebuilt VALUES (7)");
    await deployTable(live, "rebuilt", { n: "decimal(9,1)" }, { allowRebuild: true, primaryKey: ["n"] });
    expect(await live.sql.query("SELECT n FROM dbo.rebuilt")).toEqual([{ n: "7.0" }]);
  });

  it("a table that a transaction makes from a query goes with its rollback", async () => {
    const attempt = live.sql.transaction(async (session) => {
      await session.execute("CREATE TABLE dbo.halfway AS SELECT CAST(1 AS int) AS id");
      expect(await session.query("SELECT id FROM dbo.halfway")).toEqual([{ id: 1 }]);
      throw new Error("Changed our mind");
    });
    await expect(attempt).rejects.toThrow("Changed our mind");
    expect(await readColumns(live.sql, dbo("halfway"))).toBeUndefined();
  });

  it.each([
    ["varchar(2)", "'too long'", [2628, 8152]],
    ["int NOT NULL", "NULL", [515]],
    ["smallint", "100000", [220, 8115]],
  ])("a MERGE into %s of %s fails with a number that blames the row", async (type, value, numbers) => {
    await live.sql.execute("DROP TABLE IF EXISTS dbo.strict");
    await live.sql.execute(`CREATE TABLE dbo.strict (v ${type})`);
    const merge = `MERGE INTO dbo.strict AS t USING (SELECT ${value} AS v) AS s ON 1 = 0 WHEN NOT MATCHED THEN INSERT (v) VALUES (s.v);`;
    expect(numbers).toContain(await numberOf(live.sql.execute(merge)));
  });

  it("a lakehouse's endpoint refuses a table", async () => {
    const endpoint = await live.fabric.sql(live.items.lakehouses.live.sql);
    await expect(endpoint.execute("CREATE TABLE dbo.no (id int)")).rejects.toMatchObject({
      code: "ENDPOINT_READ_ONLY",
    });
  });
}

export function loadingCases(live) {
  const load = (runtime, table, { columns, rows }) =>
    sync(runtime, { item: "exact", table, key: ["id"], mode: "upsert", columns, source: { kind: "objects", rows } });
  const stored = (table) => live.sql.query(`SELECT * FROM dbo.${table} ORDER BY id`);

  it.each(["COPY INTO", "INSERT"])("%s keeps the ends of every type's range", async (route) => {
    const { staging, ...unstaged } = live.items.warehouses.exact;
    const runtime = live.connect({ warehouses: { exact: route === "INSERT" ? unstaged : { ...unstaged, staging } } });
    const [table, edges] = [`edges_${route.slice(0, 4)}`, edgeTable()];
    await load(runtime, table, edges);
    expect(await stored(table)).toEqual(edges.rows);
    expect(await load(runtime, table, edges)).toMatchObject({ inserted: 0, updated: 0 });
  });

  it("a text of 16,000,000 bytes loads", async () => {
    await load(live.runtime, "long_text", { rows: [{ id: 1, text: "é".repeat(8_000_000) }] });
    expect(await live.sql.query("SELECT DATALENGTH(text) AS n FROM dbo.long_text")).toEqual([{ n: "16000000" }]);
  });

  it("a table of 1,023 columns is staged, compared and merged", async () => {
    const cells = (text) => Array.from({ length: 1022 }, (_, n) => [`c${n}`, n % 2 ? text : n + 0.5]);
    const rowsWith = (text) => [{ id: "a", ...Object.fromEntries(cells(text)) }];
    await load(live.runtime, "wide", { rows: rowsWith("the first of two values, each over 24 bytes") });
    const rows = rowsWith("the second of two values, each over 24 bytes");
    expect(await load(live.runtime, "wide", { rows })).toMatchObject({ updated: 1 });
    expect(await stored("wide")).toEqual(rows);
  });
}

export function ledgerCases(live) {
  const warehouse = () => live.fabric.warehouse(live.runtime.manifest.warehouses.exact);
  const commit = async (table, writer, apply) => {
    const change = { target: dbo(table), advances: [{ writer, from: 0n, to: 1n }] };
    return (await commitOnce((await warehouse()).fences, [change], async (session) => [await apply(session)]))[0];
  };
  const append = async (session, table) => ({
    rows: await session.execute(
      `MERGE INTO dbo.${table} AS t USING (SELECT id FROM dbo.fence_source) AS s ON 1 = 0 ` +
        "WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id);",
    ),
  });
  const prepare = async (...tables) => {
    await (await warehouse()).prepare();
    for (const table of ["fence_source", ...tables]) {
      await live.sql.execute(`DROP TABLE IF EXISTS dbo.${table}`);
      await live.sql.execute(`CREATE TABLE dbo.${table} (id int)`);
    }
    await live.sql.execute("INSERT INTO dbo.fence_source VALUES (1)");
  };

  it.each(["before", "after"])(
    "of two commits that only insert, the fence stops one, where the rival commits %s its MERGE",
    async (when) => {
      const table = `fence_${when}`;
      await prepare(table);
      const rival = () => commit(table, "w", (session) => append(session, table));
      const loser = commit(table, "w", async (session) => {
        if (when === "before") await rival();
        const result = await append(session, table);
        if (when === "after") await rival();
        return result;
      });
      await expect(loser).rejects.toMatchObject({ code: "WRITER_FENCED" });
      expect(await live.sql.query(`SELECT id FROM dbo.${table}`)).toEqual([{ id: 1 }]);
    },
  );

  it("loads of different tables do not conflict over the ledger, and each MERGE reports its rows", async () => {
    await prepare("apart_1", "apart_2");
    expect(fenceOf(dbo("apart_1"))).not.toBe(fenceOf(dbo("apart_2")));
    const inner = [];
    const outer = await commit("apart_1", "apart", async (session) => {
      inner.push(await commit("apart_2", "apart", (other) => append(other, "apart_2")));
      return append(session, "apart_1");
    });
    expect([outer, ...inner]).toEqual([{ rows: 1 }, { rows: 1 }]);
    expect(await live.sql.query(`SELECT writer FROM ${quoteTable(LEDGER)} WHERE writer = 'apart'`)).toHaveLength(2);
  });
}
