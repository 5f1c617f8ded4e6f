import { expect, test } from "vitest";
import { writeRetired } from "../../fabric/deployment/retired.js";
import { useLocal } from "../support/local.js";
import { newTable, refusal, stages, tableOn } from "./support.js";

const local = useLocal();
const file = (extension, text) => ({ kind: "file", path: local.file(`${newTable()}.${extension}`, text) });
const json = (id, v) => file("jsonl", `{"id":${id},"v":${v}}`);
const values = async (target) => (await target.rows()).map(({ v }) => v);
const typeOf = async ({ table }, column = "v") => {
  const where = `TABLE_NAME = '${table}' AND COLUMN_NAME = '${column}'`;
  return (await local.query(`SELECT DATA_TYPE FROM INFORMATION_SCHEMA.COLUMNS WHERE ${where}`))[0].DATA_TYPE;
};

test.each([
  ["1", "0.5", "float", [1, 0.5]],
  ["9007199254740993", "0.5", "decimal", ["9007199254740993.000000000000000000", "0.500000000000000000"]],
  ["1", "123456789012345678901", "decimal", ["1", "123456789012345678901"]],
  ["0.1", "0.12345678901234567891", "decimal", ["0.10000000000000000000", "0.12345678901234567891"]],
  ["1.5", '"n/a"', "varchar", ["1.5", "n/a"]],
  ["true", '"maybe"', "varchar", ["true", "maybe"]],
  ["1", '"12"', "bigint", ["1", "12"]],
])("a column found from %s takes %s as %s", async (first, second, type, stored) => {
  const target = tableOn(local, "copy");
  await target.sync("upsert", json(1, first));
  expect(await target.sync("upsert", json(2, second))).toMatchObject({ inserted: 1 });
  expect([await typeOf(target), await values(target)]).toEqual([type, stored]);
  expect(await target.sync("upsert", json(1, first))).toMatchObject({ unchanged: 1 });
});

test("a key widens too, and still matches its rows", async () => {
  const target = tableOn(local, "insert");
  await target.sync("upsert", [{ id: 1001, v: "a" }]);
  const rows = [
    { id: "1001", v: "b" },
    { id: "A-1002", v: "c" },
  ];
  expect(await target.sync("upsert", rows)).toMatchObject({ inserted: 1, updated: 1 });
  expect(await target.rows()).toEqual(rows);
});

test("a dry run and a refused mirror count with the wider type, and widen nothing", async () => {
  const target = tableOn(local, "copy", { deleteGuard: { minRows: 0, maxPercent: 10 } });
  await target.sync(
    "upsert",
    [1, 2, 3].map((id) => ({ id, v: id })),
  );
  const rows = [
    { id: 1, v: "1" },
    { id: 2, v: "two" },
  ];
  expect(await target.sync("upsert", rows, {}, { dryRun: true })).toMatchObject({ unchanged: 1, updated: 1 });
  await expect(target.sync("mirror", rows)).rejects.toMatchObject({ code: "MASS_DELETE_REFUSED" });
  expect([await typeOf(target), await stages(local)]).toEqual(["bigint", []]);
});

test("a CSV file widens numbers, but a stray word in it is refused, with a remedy that works", async () => {
  const target = tableOn(local, "copy");
  await target.sync("upsert", json(1, 1));
  await target.sync("upsert", file("csv", "id,v\n2,0.25\n"));
  const stray = file("csv", "id,v\n3,7\n4,oops\n");
  await expect(target.sync("upsert", stray)).rejects.toMatchObject(
    refusal("VALUE_INVALID", "line 3", "--column 'v:varchar(max)'"),
  );
  await target.sync("upsert", stray, { columns: { v: "varchar(max)" } });
  expect(await values(target)).toEqual(["1", "0.25", "7", "oops"]);
});

test("a declared type widens only when it is declared wider", async () => {
  const target = tableOn(local, "copy");
  await target.sync("upsert", json(1, 1), { columns: { v: "bigint" } });
  await expect(target.sync("upsert", json(2, 0.5))).rejects.toMatchObject(refusal("VALUE_INVALID", "--column"));
  await target.sync("upsert", json(2, 0.5), { columns: { v: "decimal(20,1)" } });
  await expect(target.sync("upsert", json(3, 0.25))).rejects.toMatchObject({ code: "VALUE_INVALID" });
  await expect(target.sync("upsert", json(3, 3), { columns: { v: "decimal(38,0)" } })).rejects.toThrow("would change");
  expect(await values(target)).toEqual(["1.0", "0.5"]);
});

test("a column that no sync made keeps its type, and the remedy says what can be done", async () => {
  const target = tableOn(local, "copy");
  await target.sync("upsert", json(1, 1));
  await local.execute(`DROP TABLE ${target.table}; CREATE TABLE ${target.table} (id int, v bigint)`);
  await expect(target.sync("upsert", json(2, 0.5))).rejects.toMatchObject(refusal("VALUE_INVALID", "--rename 'v=NEW'"));
  await target.sync("upsert", json(2, 0.5), { rename: { v: "NEW" } });
  expect(await target.rows()).toEqual([{ id: 2, v: null, NEW: 0.5 }]);
});

test("a column that a deployment dropped or renamed does not come back", async () => {
  const target = tableOn(local, "copy");
  await target.sync("upsert", [{ id: 1, email: "a" }]);
  const sql = await local.runtime.fabric.sql(local.manifest.warehouses.local.sql);
  const columns = [{ name: "ssn" }, { name: "mail", successor: "email" }];
  await writeRetired(sql, { schema: "dbo", table: target.table }, { columns });
  const rows = [{ id: 1, SSN: "x", mail: "b" }];
  await target.sync("upsert", rows);
  await expect(target.sync("upsert", rows, { columns: { ssn: "varchar(9)" } })).rejects.toMatchObject({
    code: "OUTPUTS_OUTDATED",
  });
  expect(await target.rows()).toEqual([{ id: "1", email: "b" }]);
});

test("a table whose audience column was never noted is not mirrored across its audiences", async () => {
  const target = tableOn(local, "copy");
  await local.execute(`CREATE TABLE ${target.table} (id int NOT NULL, segment varchar(8000) NOT NULL);
    INSERT ${target.table} VALUES (1, 'gold'), (2, 'gold'), (3, 'silver')`);
  const rows = [{ id: 1 }];
  await expect(target.sync("mirror", rows)).rejects.toMatchObject(refusal("MASS_DELETE_REFUSED", '"segment"'));
  await target.sync("mirror", rows, { audience: "gold", audienceColumn: "segment" });
  await expect(target.sync("mirror", rows, {}, { allowDeletes: true })).rejects.toThrow("holds audiences");
  expect((await target.rows()).map(({ id }) => id)).toEqual([1, 3]);
});
