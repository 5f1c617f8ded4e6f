import { mkdirSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect, test, vi } from "vitest";
import { loadEvents, previewEvents } from "../../runtime/index.js";
import { Pass } from "../../runtime/jobs/events/load/pass.js";
import { useLocal } from "../support/local.js";
import { collect, newStream, raw, toLines, track } from "./support.js";

const local = useLocal();

test("columns that widen late in a load need no second reading", async () => {
  const stream = newStream(local, { skipTracksTable: false });
  const read = vi.spyOn(Pass.prototype, "read");
  await stream.load([
    track({ total: 20, price: 19.99 }, { userId: 7 }),
    track({ total: 0.5, price: raw("9007199254740993") }, { userId: "ada" }),
  ]);
  expect(read).toHaveBeenCalledOnce();
  read.mockRestore();
  expect((await stream.query("SELECT user_id, total, price FROM $.paid ORDER BY id")).map(Object.values)).toEqual([
    ["7", 20, "19.990000000000000000"],
    ["ada", 0.5, "9007199254740993.000000000000000000"],
  ]);
  expect(await stream.column("tracks", "user_id")).toEqual(["7", "ada"]);
});

test("tracks takes no property, and keeps its own types, although it shares the rows of other tables", async () => {
  const stream = newStream(local, { skipTracksTable: false });
  await stream.load([
    track({}, { event: "First", context: { size: 1 } }),
    track({}, { context: { size: "large" } }),
    track({}, { context: { size: 2, zone: "a" } }),
    track({ context_zone: "property" }),
  ]);
  const rows = async (table) =>
    (await stream.query(`SELECT context_size, context_zone FROM $.${table} ORDER BY id`)).map(Object.values);
  expect(await rows("tracks")).toEqual([
    ["1", null],
    [null, null],
    ["2", "a"],
    [null, null],
  ]);
  expect(await rows("paid")).toEqual([
    ["large", null],
    ["2", "a"],
    [null, "property"],
  ]);
  expect(await stream.discards()).toMatchObject([{ table_name: "tracks", column_value: "large" }]);
});

test("tables whose columns outgrow their common stage keep every row once", async () => {
  const stream = newStream(local, { skipTracksTable: false });
  const wide = (event, from) =>
    track(Object.fromEntries(Array.from({ length: 350 }, (_, n) => [`k${from + n}`, n])), { event });
  await stream.load([wide("A", 0), wide("B", 1000), wide("B", 2000), wide("A", 0)]);
  expect([
    await stream.column("a", "k349"),
    await stream.column("b", "k1349"),
    await stream.column("b", "k2349"),
  ]).toEqual([
    ["349", "349"],
    ["349", null],
    [null, "349"],
  ]);
  expect(await stream.column("tracks", "id")).toHaveLength(4);
});

test("a folder is one load, in which each file is still known by its content", async () => {
  const stream = newStream(local);
  const folder = `${local.scratch}/export`;
  mkdirSync(`${folder}/day=2`, { recursive: true });
  const [a, b, c] = [1, 2, 3].map((n) => track({ n }, { messageId: undefined }));
  local.file("export/a.jsonl", toLines([a]));
  local.file("export/copy.jsonl", toLines([a]));
  local.file("export/empty.jsonl", "");
  local.file("export/day=2/b.jsonl.gz", gzipSync(toLines([b, "{oops"])));
  const rejected = [];
  await local.control.clearRequests();
  await loadEvents(stream.runtime, folder, { onRejected: (each) => rejected.push(each) });
  expect((await local.control.requests()).filter(({ text }) => /^MERGE INTO \S+paid/.test(text))).toHaveLength(1);
  expect(rejected).toMatchObject([{ file: expect.stringContaining("b.jsonl.gz"), line: 2 }]);

  local.file("export/a.jsonl", toLines([a, c]));
  await loadEvents(stream.runtime, [`${folder}/*.jsonl`, `${folder}/day=2`]);
  expect((await stream.column("paid", "n")).sort()).toEqual(["1", "2", "3"]);
  await expect(loadEvents(stream.runtime, `${folder}/*.json`)).rejects.toThrow("names no file");
  expect(await collect(previewEvents(`${folder}/*.jsonl`))).toContainEqual(
    expect.objectContaining({ file: expect.stringContaining("a.jsonl"), line: 2, table: "paid" }),
  );
});
