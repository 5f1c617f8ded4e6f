import { expect, test } from "vitest";
import { writeRetired } from "../../fabric/deployment/retired.js";
import { listDiscards, restoreDiscards } from "../../runtime/jobs/events/discards.js";
import { jsonLines, startFabdest, useLocal } from "../support/local.js";
import { newStream, toLines, track } from "./support.js";

const local = useLocal();
const restore = (stream, options, by = stream.runtime) =>
  restoreDiscards(by, { table: "paid", column: "v", ...options });
async function withValues(values, settings = {}) {
  const stream = newStream(local, settings);
  await stream.load(values.map((v) => track({ v })));
  return stream;
}

test("a column takes what it can hold at each wider type, and a repeat changes nothing", async () => {
  const stream = await withValues([true, "n/a", "N/A", "n/a ", "n/a", 7]);
  expect((await listDiscards(stream.runtime)).map(({ column, count }) => [column, count])).toEqual([
    ["v", 1],
    ["v", 4],
  ]);
  expect(await restore(stream, {})).toEqual({ restored: 0, left: 5 });
  await local.control.inject({ service: "sql", match: "^COMMIT", skip: 1, effect: { kind: "loseReply" } });
  expect(await restore(stream, { type: "varchar(max)" })).toEqual({ restored: 5, left: 0 });
  expect(await restore(stream, { type: "varchar(max)" })).toEqual({ restored: 0, left: 0 });
  expect(await stream.column("paid", "v")).toEqual(["true", "n/a", "N/A", "n/a ", "n/a", "7"]);
});

test("values are read as a load reads them, and the others stay", async () => {
  const stream = await withValues([1, "x"]);
  await stream.query("ALTER TABLE $.paid ADD price decimal(5,1)");
  await stream.load([1.5, 2.25, "3.75", "1,000", 0.001].map((price) => track({ price })));
  expect(await restore(stream, { column: "price", type: "decimal(9,2)" })).toEqual({ restored: 2, left: 2 });
  expect((await stream.column("paid", "price")).slice(2)).toEqual(["1.50", "2.25", "3.75", null, null]);
  expect((await stream.discards()).map((row) => row.column_value)).toEqual(["x", "1,000", "0.001"]);
});

test("a user gets the newest value, and no cell is overwritten or given a value of an earlier record", async () => {
  const stream = newStream(local, { skipUsersTable: false });
  const at = (day) => ({ receivedAt: `2026-01-0${day}T00:00:00Z` });
  const identify = (userId, v, day) => ({ type: "identify", userId, traits: { v }, ...at(day) });
  const record = (v, day) => ({ type: "extract", event: "Stock", recordId: "r", properties: { v }, ...at(day) });
  await stream.load([identify("a", 1, 1), identify("a", "lost", 2), identify("b", "old", 1), identify("b", "new", 2)]);
  expect(await restore(stream, { table: "users", type: "varchar(max)" })).toEqual({ restored: 1, left: 2 });
  expect(await stream.column("users", "v")).toEqual(["1", "new"]);
  for (const each of [record(1, 1), record("gone", 2), record(null, 3)]) await stream.load([each]);
  expect(await restore(stream, { table: "stock", type: "varchar(max)" })).toEqual({ restored: 0, left: 1 });
});

test("a column for which there was no room is added, but never one that has no discards", async () => {
  const stream = newStream(local, { maxColumns: 50 });
  await stream.load([track(Object.fromEntries(Array.from({ length: 60 }, (_, at) => [`k${at}`, at])))]);
  await expect(restore(stream, { column: "k59" })).rejects.toThrow(/does not exist.*--type/);
  expect(await restore(stream, { column: "k59", type: "int" })).toEqual({ restored: 1, left: 0 });
  expect(await stream.column("paid", "k59")).toEqual([59]);
  await restore(stream, { column: "typo", type: "int" });
  expect(await stream.types("paid")).not.toHaveProperty("typo");
});

test("a narrower type, a column under a rule and a table of something else are refused", async () => {
  const stream = await withValues([2 ** 40, "x"]);
  await expect(restore(stream, { type: "bit" })).rejects.toThrow(/cannot go from bigint to bit/);
  await expect(restore(stream, { type: "decimal(5,1)" })).rejects.toThrow(/would change a value/);
  await expect(restore(stream, { table: "rudder_discards" })).rejects.toThrow(/not a table of events/);
  const hashing = stream.connect({ hash: ["v"] });
  await expect(restore(stream, { type: "varchar(max)" }, hashing)).rejects.toThrow(/omits or hashes/);
  expect((await stream.types("paid")).v).toBe("bigint");
});

test("the command refuses a column that a deployment has dropped, and does not bring it back", async () => {
  const stream = await withValues([1, "x"]);
  const sql = await stream.runtime.fabric.sql(local.manifest.warehouses.local.sql);
  await writeRetired(sql, { schema: stream.name, table: "paid" }, { columns: [{ name: "v" }] });
  await stream.query("ALTER TABLE $.paid DROP COLUMN v");
  const outputs = local.file("outputs.json", JSON.stringify(stream.runtime.manifest));
  const args = ["discards", "restore", "--table=paid", "--column=v", "--type=varchar(max)", "--outputs", outputs];
  const { status, stderr } = await startFabdest(args).done;
  expect([status, stderr]).toEqual([1, expect.stringContaining("was dropped or renamed by a deployment")]);
  expect(await stream.types("paid")).not.toHaveProperty("v");
  expect(await stream.discards()).toMatchObject([{ column_name: "v", column_value: "x" }]);
});

test("an address that was discarded before maskIp is restored as its network", async () => {
  const stream = await withValues([1, "203.0.113.77"]);
  await restore(stream, { type: "varchar(max)" }, stream.connect({ maskIp: true }));
  expect([await stream.column("paid", "v"), await stream.discards()]).toEqual([["1", "203.0.113.0"], []]);
});

test("the command lists and restores", async () => {
  await local.fabdest(["load", local.file("drift.jsonl", toLines([track({ v: 1 }), track({ v: "two" })]))]);
  const listed = await local.fabdest(["discards", "list", "--json"]);
  expect(jsonLines(listed.stdout)).toMatchObject([{ table: "paid", column: "v", count: 1 }]);
  const args = ["discards", "restore", "--table=paid", "--column=v"];
  expect(await local.fabdest(args)).toMatchObject({ status: 1, stderr: expect.stringContaining("--type") });
  expect(await local.fabdest([...args, "--type=varchar(max)"])).toMatchObject({ status: 0 });
  expect((await local.fabdest(["discards"])).stderr).toContain("No values were discarded");
});
