import fc from "fast-check";
import { expect, test } from "vitest";
import { parseColumnType } from "../../core/column-types.js";
import { extendTable } from "../../fabric/warehouse/extend.js";
import { widenColumn } from "../../fabric/warehouse/widen.js";
import { useLocal } from "../support/local.js";
import { newTable } from "./support.js";

const local = useLocal();
const database = () => local.runtime.fabric.sql(local.manifest.warehouses.local.sql);

async function widen(from, to, values, storedAs = from) {
  const table = newTable();
  await local.execute(`CREATE TABLE ${table} (n int, v ${storedAs})`);
  await local.execute(`INSERT INTO ${table} VALUES ${values.map((v, n) => `(${n}, '${v}')`)}, (999, NULL)`);
  const widening = { column: "v", from: parseColumnType(from), to: parseColumnType(to) };
  const outcome = await widenColumn(await database(), { schema: "dbo", table }, widening);
  const stored = (await local.query(`SELECT v FROM ${table} ORDER BY n`)).map(({ v }) => v);
  expect(stored.pop()).toBeNull();
  return [outcome, stored];
}

test.each([
  ["bit", ["true", "false"]],
  ["bigint", ["-9223372036854775808", "1000"]],
  ["float", ["1001", "1.5", "0", "0.1", "-1234567.891", "0.30000000000000004", "100"]],
  ["real", ["0.1", "1000"]],
  ["decimal(38,18)", ["100", "0", "-0.5", "10.010000000000000001"]],
  ["decimal(9,0)", ["100"]],
  ["date", ["2026-01-30"]],
  ["datetime2(6)", ["2026-01-30T10:00:00.000Z", "2026-01-30T10:00:00.120Z", "2026-01-30T10:00:00.000001Z"]],
  ["uniqueidentifier", ["0a1b2c3d-0000-4000-8000-00000000000f"]],
  ["varchar(9)", ["a b  "]],
])("%s becomes text as it is spelled", async (from, values) => {
  expect(await widen(from, "varchar(max)", values)).toEqual(["widened", values]);
});

test("any float reads back from its text", async () => {
  const numbers = fc.sample(fc.double({ min: -1e60, max: 1e60, noNaN: true }), { numRuns: 200, seed: 1 });
  const [, texts] = await widen("float", "varchar(max)", [...numbers, 1e-30, 123456.789e3]);
  expect(texts.map((text) => Number(text) + 0)).toEqual([...numbers, 1e-30, 123456.789e3].map((each) => each + 0));
});

test.each([
  ["bigint", "float", ["9007199254740991"], "widened", [9007199254740991]],
  ["bigint", "float", ["9007199254740993"], "inexact", ["9007199254740993"]],
  ["float", "decimal(38,18)", ["0.1"], "widened", ["0.100000000000000000"]],
  ["float", "decimal(38,2)", ["0.125"], "inexact", [0.125]],
  ["decimal(38,0)", "decimal(38,18)", ["1".repeat(21)], "inexact", ["1".repeat(21)]],
  ["date", "datetime2(6)", ["2026-01-30"], "widened", ["2026-01-30T00:00:00.000Z"]],
])("%s to %s with %s is %s", async (from, to, values, ...expected) => {
  expect(await widen(from, to, values)).toEqual(expected);
});

test("a column that another process has changed is left as it is", async () => {
  expect(await widen("bigint", "float", ["1"], "float")).toEqual(["widened", [1]]);
  expect(await widen("bigint", "float", ["1"], "varchar(max)")).toEqual(["overtaken", ["1"]]);
});

test("processes that create and extend one table at once each get their columns", async () => {
  const [sql, table] = [await database(), { schema: "dbo", table: newTable() }];
  const wanted = ["ab", "bc", "cd"].map((names) => [...names].map((name) => ({ name, type: { name: "int" } })));
  const results = await Promise.all(wanted.map((columns) => extendTable(sql, table, undefined, columns)));
  for (const [index, columns] of wanted.entries()) {
    expect(results[index].map(({ name }) => name)).toEqual(expect.arrayContaining(columns.map(({ name }) => name)));
  }
  expect(await local.query(`SELECT a, b, c, d FROM ${table.table}`)).toEqual([]);
});
