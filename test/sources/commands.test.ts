import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { expect, it } from "vitest";
import { vectorOf } from "../../core/batch/builder.js";
import { parseColumnType } from "../../core/column-types.js";
import { encodeRowGroups, parquetFile } from "../../fabric/parquet/writer.js";
import { mirroring } from "../mirror/support.js";
import { fabdest, root, useLocal } from "../support/local.js";

const local = useLocal();
const sync = (path, table, flags, options = {}) =>
  local.fabdest(["sync", path, "--table", table, "--key", "id", "--mode", "upsert", ...flags], options);

async function parquet() {
  const columns = [{ name: "id", type: parseColumnType("smallint") }];
  const pieces = [];
  for await (const piece of parquetFile(
    columns,
    encodeRowGroups(columns, [{ rowCount: 2, vectors: [vectorOf(columns[0].type, [1, 2])] }]),
  ))
    pieces.push(piece);
  return Buffer.concat(pieces);
}

it.each([
  ["csv", () => "id\n1\n2\n"],
  ["json", () => gzipSync('[{"id":1},{"id":2}]')],
  ["parquet", parquet],
])("reads %s from standard input", async (format, content) => {
  expect(await sync("-", `piped_${format}`, ["--column", "id:int"], { input: await content() })).toMatchObject({
    status: 0,
  });
  expect(await local.query(`SELECT id FROM dbo.piped_${format} ORDER BY id`)).toEqual([{ id: 1 }, { id: 2 }]);
});

it("passes every flag on to the reader", async () => {
  const path = local.file(
    "flags.json",
    Buffer.from('x\nid\ta:b\tday\tnote\n1\t1,234\t03/04/2026\t"\\"\xe9"\n', "latin1"),
  );
  const flags =
    "--format csv --encoding windows-1252 --delimiter tab --escape \\ --header-line 2 --date-order mdy --decimal-mark , --column a:b:decimal(9,3) --column day:date";
  expect(await sync(path, "flags", flags.split(" "))).toMatchObject({ status: 0 });
  expect(await local.query("SELECT * FROM dbo.flags")).toEqual([
    { id: "1", "a:b": "1.234", day: "2026-03-04", note: '"é' },
  ]);
});

it.each(["file", "folder"])("reads a file by the settings of its declared mirror of a %s", async (kind) => {
  const path = local.file(`nulls_${kind}.csv`, "id,note\n1,n/a\n");
  const source = { kind, path: kind === "file" ? path : local.scratch, nulls: ["n/a"] };
  const mirrors = { notes: { table: `nulls_${kind}`, key: ["id"], source } };
  const outputs = local.file("outputs.json", JSON.stringify({ ...local.manifest, mirrors }));
  const args = ["mirror", ...(kind === "file" ? [] : [path]), "--name", "notes", "--wait", "--outputs", outputs];
  expect(await fabdest([...args, "--state-dir", local.scratch])).toMatchObject({ status: 0 });
  expect(await mirroring(local).rows(`nulls_${kind}`)).toEqual([{ id: "1", note: null }]);
});

it("mirrors JSON rows whose columns are named as a Kafka record's parts", async () => {
  const { send, rows } = mirroring(local);
  await send("consumed", '{"topic":"a","offset":1}\n', { extension: "jsonl", key: ["topic"] });
  expect(await rows("consumed")).toEqual([{ topic: "a", offset: "1" }]);
});

it.each([
  [["--column", "id"], "Write NAME:TYPE"],
  [["--encoding", "klingon"], "Name an encoding"],
  [["--delimiter", "::"], "Give one character"],
])("refuses %j", async (flags, message) => {
  const { status, stderr } = await sync(local.file("one.csv", "id\n1\n"), "refused", flags);
  expect([status, stderr]).toEqual([1, expect.stringContaining(message)]);
});

it("runs the manual's example", async () => {
  const [, example] = /```sh\n(.*?)```/s.exec(readFileSync(join(root, "docs/sources.md"), "utf8"));
  const script = `fabdest() { "$NODE" "$MAIN" "$@"; }\n${example.replace(".fabric", '"$DIR"')}`;
  const env = { ...process.env, NODE: process.execPath, MAIN: join(root, "dist/cli/main.js"), DIR: local.dir };
  await promisify(execFile)("sh", ["-ec", script], { cwd: local.scratch, env });
  expect(await local.query("SELECT * FROM dbo.orders ORDER BY id")).toEqual([
    { id: "1", day: "2026-04-03", amount: "1234.50" },
    { id: "2", day: "2026-04-04", amount: null },
  ]);
});

it.each([
  ["sync", ["--mode", "upsert"]],
  ["mirror", []],
])("%s says how many fractions it cut, and which new columns look like numbers", async (command, flags) => {
  const path = local.file("times.csv", "id,at,n\na,2026-04-23 10:00:00.1234567,1\nb,2026-04-23 10:00:00.1234560,2\n");
  const args = [command, path, "--table", "times", "--key", "id", "--column", "at:datetime2(6)", "--cut-fractions"];
  const { status, stdout, stderr } = await local.fabdest([...args, ...flags]);
  expect(stdout + stderr).toMatch(/\b1\b.*cut|cut.*\b1\b/);
  expect(stdout + stderr).toMatch(/"n" \(bigint\).*--infer-types/);
  expect(status).toBe(0);
});
