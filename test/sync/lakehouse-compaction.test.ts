import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { filesToCompact } from "../../fabric/delta/small-files.js";
import { useLocal } from "../support/local.js";
import { program } from "../support/programs.js";
import { deltaLogOf, pythonOn } from "./lakehouse-support.js";
import { range, tableOn } from "./support.js";

const local = useLocal();
const { actionsAt, expectNoStrayFiles, namesIn } = deltaLogOf(local);
const inPython = pythonOn(local);

const file = (size, partitionValues = {}) => ({ path: `part-${randomUUID()}.snappy.parquet`, size, partitionValues });

test.each([1000, 50_000, 1_000_000])(
  "syncs of %i bytes leave few small files, and rewrite a row a few times",
  (size) => {
    let [files, rewritten, most] = [[], 0, 0];
    for (let run = 0; run < 2000; run++) {
      files.push(file(size));
      const joined = filesToCompact({ files, metadata: {} });
      const bytes = joined.reduce((sum, each) => sum + each.size, 0);
      if (bytes > 0) files = [...files.filter((each) => !joined.includes(each)), file(bytes)];
      rewritten += bytes;
      most = Math.max(most, files.filter((each) => each.size < 2 ** 22).length);
    }
    expect(most).toBeLessThan(16);
    expect(rewritten / (2000 * size)).toBeLessThan(12);
  },
);

test("files of other writers, of different partitions, and of a table that says no are left alone", () => {
  const theirs = range(1, 20, (n) => ({ ...file(9), path: `part-0000${n}-${randomUUID()}-c000.snappy.parquet` }));
  expect(filesToCompact({ files: theirs, metadata: {} })).toEqual([]);
  expect(filesToCompact({ files: range(1, 20, (day) => file(9, { day })), metadata: {} })).toEqual([]);
  const configuration = { "delta.autoOptimize.autoCompact": "false" };
  expect(filesToCompact({ files: range(1, 20, () => file(9)), metadata: { configuration } })).toEqual([]);
});

test("a compaction that fails leaves the sync done, and the next sync makes it", async () => {
  const target = tableOn(local, "lakehouse");
  for (let id = 1; id <= 7; id++) await target.sync("add", [{ id }]);
  const effect = { kind: "status", status: 400 };
  await local.control.inject({ service: "onelake", match: "^GET .*snappy.parquet", effect });
  expect(await target.sync("add", [{ id: 8 }])).toMatchObject({ inserted: 1 });
  expect(await namesIn(`Tables/dbo/${target.table}/_delta_log`)).toHaveLength(8);
  await target.sync("add", [{ id: 9, late: "new" }]);
  const moved = (await actionsAt(target.table, 9)).flatMap(({ add, remove }) => add ?? remove ?? []);
  expect(moved.map(({ dataChange }) => dataChange)).toEqual(Array(10).fill(false));
  expect(await target.rows()).toEqual(range(1, 9, (id) => ({ id: String(id), late: id === 9 ? "new" : null })));
  await expectNoStrayFiles(target.table);
});

describe.skipIf(!program("python"))("deltalake", () => {
  test("finds few files and every row after many small syncs to an append-only table with partitions", async () => {
    const target = tableOn(local, "lakehouse");
    const first = `pa.table({"id": [0], "part": ["a"]}), partition_by=["part"], configuration={"delta.appendOnly": "true"}`;
    await inPython(target.table, `write_deltalake(path, ${first})`);
    const row = (id) => ({ id, part: id % 2 ? "b" : "a" });
    for (let id = 1; id < 32; id += 2) await target.sync("upsert", [row(id), row(id + 1)]);
    const [files, rows] = await inPython(target.table, "result = [len(DeltaTable(path).file_uris()), rows()]");
    expect(rows).toEqual(range(0, 32, (id) => [String(id), row(id).part]));
    expect(files).toBe(5);
  });
});
