import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { cellsOf } from "../../core/batch/cells.js";
import { nestedParquetFile } from "../../fabric/parquet/nested.js";
import { readParquet } from "../../runtime/formats/parquet/read.js";
import { program } from "../support/programs.js";
import { file, read, scratch } from "./read.js";

const python = program("python");

describe.skipIf(!python)("Parquet that pyarrow wrote", () => {
  const path = (name) => join(scratch, `${name}.parquet`);
  const rowsOf = async (name, target) => (await read({ kind: "file", path: path(name) }, target)).rows;
  /** Also gives the longest read. */
  async function eachBatch(name, use) {
    const bytes = readFileSync(path(name));
    let longest = 0;
    const read = async (target, position) => {
      longest = Math.max(longest, target.length);
      return bytes.copy(target, 0, position);
    };
    for await (const batch of (await readParquet({ size: bytes.length, read }, name)).batches) use(batch);
    return longest;
  }
  beforeAll(() => void execFileSync(python, [join(import.meta.dirname, "parquet-shapes.py")], { cwd: scratch }));

  it.each(["seeded-1", "seeded-2", "seeded-older"])("keeps every member of any nested value: %s", async (name) => {
    expect(await rowsOf(name)).toEqual(JSON.parse(readFileSync(join(scratch, "expected.json"), "utf8"))[name]);
  });

  it("keeps a long list, floats that JSON lacks, and the order of a map", async () => {
    expect((await rowsOf("long-list")).flat()).toEqual([JSON.stringify([...Array(20_000).keys()]), null, "[7]"]);
    expect(await rowsOf("floats")).toEqual([['["NaN","-Infinity",-0,0.1]']]);
    expect(await rowsOf("int-keys")).toEqual([['{"2":"b","1":null}']]);
  });

  it("reads a version 2 page that is marked as compressed and has no bytes of values", async () => {
    const bytes = readFileSync(path("nulls"));
    // The header's last fields: the lengths of the levels, and then that it is not compressed.
    const flag = bytes.indexOf(Buffer.from([0x15, 4, 0x15, 0, 0x12])) + 4;
    expect(bytes[flag]).toBe(0x12);
    bytes[flag] = 0x11;
    expect((await read(file("empty-page.parquet", bytes))).rows).toEqual([[null], [null]]);
  });

  it("joins small pages, also where only one of them has nanoseconds", async () => {
    const rows = (await rowsOf("one-nano", { declared: { v: "varchar(40)" } })).flat();
    expect(rows).toEqual([...Array(999).fill("1970-01-01T00:00:00.000001Z"), "1970-01-01T00:00:00.000000001Z"]);
  });

  it("holds neither a whole large row group nor many copies of a long text", async () => {
    const sums = [0, 0, 0];
    const longest = await eachBatch("large-group", ({ vectors }) => {
      for (const [at, vector] of vectors.entries()) for (const cell of cellsOf(vector)) sums[at] += Number(cell);
    });
    expect(sums).toEqual([124_999_750_000, -124_999_750_000, 124_999_750_000]);
    expect(longest).toBeLessThan(2 ** 22);
    const sizes = [];
    await eachBatch("repeated", ({ rowCount }) => sizes.push(rowCount));
    expect([sizes.reduce((a, b) => a + b), Math.max(...sizes) < 50]).toEqual([300, true]);
  });

  const DAYS = ["0001-01-01", "1500-03-01", "1582-10-04", "1582-10-15", "1970-01-01"];
  it.each(["spark-2", "spark-legacy", "spark-int96"])("reads Spark's legacy calendar: %s", async (name) => {
    expect(await rowsOf(name)).toEqual(DAYS.map((day) => [day, `${day}T12:00:00.000Z`, `["${day}"]`]));
  });

  it("keeps the clock time of a legacy timestamp in its writer's zone, and moves nothing in other files", async () => {
    // Los Angeles kept its local mean time, 7 minutes and 2 seconds ahead of today's, until 1883.
    const times = DAYS.map((day) => `${day}T${day < "1900" ? "11:52:58" : "12:00:00"}.000Z`);
    expect((await rowsOf("spark-zoned")).map(([, at]) => at)).toEqual(times);
    const [, row] = await rowsOf("spark-corrected", { declared: { day: "varchar(20)", at: "varchar(40)" } });
    expect(row).toEqual(["1500-03-10", "1500-03-10T12:00:00.000Z", '["1500-03-10"]']);
  });

  it("refuses what is encrypted as encrypted", async () => {
    await expect(rowsOf("secret-footer")).rejects.toThrow(/secret-footer.parquet is encrypted/);
    await expect(rowsOf("secret-column")).rejects.toThrow(/column "ssn" of .* is encrypted/);
  });
});

it("reads the lists of older writers", async () => {
  const int = (name, repetition_type) => ({ name, type: "INT32", repetition_type });
  const group = (name, repetition_type, more) => ({ name, repetition_type, num_children: 1, ...more });
  const list = (name) => group(name, "OPTIONAL", { converted_type: "LIST" });
  const root = { name: "root", num_children: 3 };
  const bytes = nestedParquetFile(
    [root, ...["a", "b", "c"].flatMap((name) => [list(name), group("list", "REPEATED"), int("x", "REQUIRED")])],
    [{ a: [1, 2], b: [], c: [3] }],
  );
  // The levels are the same in each spelling, so the names alone say that the group is the member.
  const renamed = Buffer.from(bytes.toString("latin1").replaceAll("\x04list", "\x05array"), "latin1");
  renamed.writeUInt32LE(bytes.readUInt32LE(bytes.length - 8) + 6, renamed.length - 8);
  expect((await read(file("newer.parquet", bytes))).rows).toEqual([["[1,2]", "[]", "[3]"]]);
  expect((await read(file("older.parquet", renamed))).rows).toEqual([['[{"x":1},{"x":2}]', "[]", '[{"x":3}]']]);
});
