/** Python's deltalake is the independent reader and writer of our lakehouse tables. */
import { describe, expect, test } from "vitest";
import { useLocal } from "../support/local.js";
import { program } from "../support/programs.js";
import { pythonOn } from "./lakehouse-support.js";
import { range, refusal, tableOn } from "./support.js";

const python = program("python");

describe.skipIf(!python)("with Python's deltalake", () => {
  const local = useLocal();

  const inPython = pythonOn(local);

  test("it reads our types, statistics and checkpoints, and writes on top of them", async () => {
    const columns = { id: "bigint", amount: "decimal(20,2)", at: "datetime2(6)", day: "date", n: "smallint" };
    const target = tableOn(local, "lakehouse", { columns });
    const row = { amount: "123456789012345678.89", at: "1969-12-31T23:59:59.000001Z", day: "0001-01-01", text: "" };
    for (let n = 0; n < 12; n++) await target.sync("upsert", [{ id: 2n ** 53n + BigInt(n % 3), ...row, n }]);
    const found = await inPython(
      target.table,
      `
drop_commits_before(10)
table = DeltaTable(path)
result = [table.version(), table.to_pyarrow_table().num_rows, rows("id = 9007199254740993")]
table.delete("n = 9")`,
    );
    const values = ["9007199254740993", row.amount, "1969-12-31 23:59:59.000001+00:00", row.day, "", "10"];
    expect(found).toEqual([11, 3, [values]]);
    const again = range(0, 2, (n) => ({ id: 2n ** 53n + BigInt(n) }));
    expect(await target.sync("upsert", again)).toMatchObject({ inserted: 1, unchanged: 2 });
  });

  test("it reads a table whose column names need mapping", async () => {
    const target = tableOn(local, "lakehouse");
    await target.sync(
      "upsert",
      range(1, 2, (id) => ({ id, "First Name": "a" })),
    );
    await target.sync("upsert", [{ id: 2, "First Name": "b", "Total (net)": "9" }]);
    expect(await inPython(target.table, "result = rows()")).toEqual([
      ["1", "a", null],
      ["2", "b", "9"],
    ]);
  });

  test("we update its table from a checkpoint in parts, and keep the values that we do not touch", async () => {
    const target = tableOn(local, "lakehouse");
    const before = await inPython(
      target.table,
      `
for id in range(1, 7, 2):
    write_deltalake(path, pa.table({
        "id": pa.array([id, id + 1], pa.int32()), "v": ["old", "old"], "text": ["\\ufeffa", ""],
        "ratio": [float("nan"), -0.0], "single": pa.array([0.1, float("-inf")], pa.float32()),
        "amount": pa.array([Decimal("-1.15"), None], pa.decimal128(12, 2)), "bytes": [b"\\0\\xff", None],
        "wall": [dt.datetime(9999, 12, 31, 1, 2, 3, 4), None], "day": [dt.date(1, 1, 1), None],
    }), mode="append", commit_properties=CommitProperties(app_transactions=[Transaction("stream", id)]),
       configuration={"delta.checkpointInterval": "3"} if id == 1 else None)
result = rows()
DeltaTable(path).create_checkpoint()
drop_commits_before(2)
[whole] = glob.glob(f"{path}/_delta_log/*.checkpoint.parquet")
actions = pq.read_table(whole)
for part, half in enumerate([actions.slice(0, 3), actions.slice(3)]):
    pq.write_table(half, whole.replace(".parquet", f".{part + 1:010}.{2:010}.parquet"))
os.remove(whole)
os.remove(f"{path}/_delta_log/_last_checkpoint")`,
    );
    for (const id of [1, 4, 5]) expect(await target.sync("upsert", [{ id, v: "new" }])).toMatchObject({ updated: 1 });
    const after = await inPython(
      target.table,
      `
for name in glob.glob(f"{path}/_delta_log/*"):
    if os.path.basename(name) < f"{5:020}": os.remove(name)
result = [rows(), DeltaTable(path).transaction_version("stream")]`,
    );
    const updated = before.map(([id, v, ...rest]) => [id, "145".includes(id) ? "new" : v, ...rest]);
    expect(after).toEqual([updated, 5]);
  });

  test("we keep the dates of a file in Spark's legacy calendar, and text stored as bytes, when we rewrite it", async () => {
    const target = tableOn(local, "lakehouse");
    await inPython(
      target.table,
      `
write_deltalake(path, pa.table({"id": [1, 2], "day": [dt.date(1, 1, 1)] * 2, "text": ["é", "a"]}))
[file] = glob.glob(f"{path}/*.parquet")
size = os.path.getsize(file)
legacy = pa.table({"id": [1, 2], "day": pa.array([-719164, -171655], pa.date32()), "text": ["é".encode(), b"a"]})
pq.write_table(legacy.replace_schema_metadata({"org.apache.spark.legacyDateTime": ""}), file)
log = f"{path}/_delta_log/{0:020}.json"
text = open(log).read().replace(f'"size":{size}', f'"size":{os.path.getsize(file)}')
open(log, "w").write(text)`,
    );
    await target.sync("update", [{ id: 2, text: "b" }]);
    expect(await inPython(target.table, "result = rows()")).toEqual([
      ["1", "0001-01-01", "é"],
      ["2", "1500-01-01", "b"],
    ]);
  });

  test("it reads a file of ours in which some columns were written anew and the others copied", async () => {
    const target = tableOn(local, "lakehouse");
    const row = (id) => ({ id, kind: id % 3 ? "a" : null, text: `text ${id}`, n: id });
    await target.sync("upsert", range(1, 3000, row));
    await target.sync("upsert", [{ id: 7, n: null, late: "x" }]);
    const expected = range(1, 3000, (id) => [
      `${id}`,
      row(id).kind,
      `text ${id}`,
      ...(id === 7 ? [null, "x"] : [`${id}`, null]),
    ]);
    const script = `result = [rows(), DeltaTable(path).to_pyarrow_table(filters=[("id", "=", 7)])["late"].to_pylist()]`;
    expect(await inPython(target.table, script)).toEqual([expected, ["x"]]);
  });

  test("we update its partitioned table, and move rows between partitions", async () => {
    const target = tableOn(local, "lakehouse");
    await inPython(
      target.table,
      `
write_deltalake(path, pa.table({
    "id": [1, 2, 3], "land": ["a b/c%=é", None, "NO"], "day": [dt.date(2026, 1, 31)] * 3, "v": ["old"] * 3,
}), partition_by=["land", "day"])`,
    );
    await target.sync(
      "update",
      range(1, 2, (id) => ({ id, v: "new" })),
    );
    await target.sync(
      "upsert",
      range(3, 4, (id) => ({ id, land: "../x?#", day: id === 3 ? "2026-02-01" : null })),
    );
    const empty = target.sync("upsert", [{ id: 1, land: "" }]);
    await expect(empty).rejects.toMatchObject(refusal("VALUE_INVALID", "row 1", '"land"'));
    const script = `
table = DeltaTable(path).to_pyarrow_table().sort_by("id").to_pylist()
result = [[row["land"], row["day"] and str(row["day"]), row["v"]] for row in table]`;
    expect(await inPython(target.table, script)).toEqual([
      ["a b/c%=é", "2026-01-31", "new"],
      [null, "2026-01-31", "new"],
      ["../x?#", "2026-02-01", "old"],
      ["../x?#", null, null],
    ]);
  });
});
