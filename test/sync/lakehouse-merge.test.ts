/** With very little working memory, a small table takes every path that a very large one does. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { vectorOf } from "../../core/batch/builder.js";
import { cellsOf } from "../../core/batch/cells.js";
import { TEXT } from "../../core/column-types.js";
import { DataFileWriter } from "../../fabric/delta/data-files.js";
import { fileRows } from "../../runtime/jobs/sync/lakehouse/file-rows.js";
import { Merge } from "../../runtime/jobs/sync/lakehouse/merge.js";
import { FileFilter } from "../../runtime/jobs/sync/lakehouse/scope.js";
import { SourceRows } from "../../runtime/jobs/sync/lakehouse/source-rows.js";
import { countsOf, EFFECTS } from "../../runtime/jobs/sync/modes.js";

const TYPES = { k: TEXT, n: { name: "bigint" }, text: TEXT, ratio: { name: "float" }, kept: { name: "int" } };
const COLUMNS = Object.entries(TYPES).map(([name, type]) => ({
  name,
  type,
  stored: { name, type },
  isPartition: false,
}));
const PLANNED = COLUMNS.slice(0, 4).map((column, at) => ({ ...column, isKey: at < 2 }));
const vectors = (rows, columns) => ({
  rowCount: rows.length,
  vectors: columns.map(({ type }, at) =>
    vectorOf(
      type,
      rows.map((row) => row[at]),
    ),
  ),
});

/** Data files in memory. */
function newLake() {
  const stored = new Map();
  const upload = async (path, pieces) => {
    const copies = [];
    for await (const piece of pieces) copies.push(Buffer.from(piece));
    stored.set(path, Buffer.concat(copies));
    return stored.get(path).length;
  };
  const open = ({ path, size }) => ({ size, read: async (into, at) => stored.get(`s/${path}`).copy(into, 0, at) });
  return {
    writer: new DataFileWriter({ upload }, "s", COLUMNS, ["k", "n"]),
    table: { open, deletedFrom: () => undefined },
  };
}

async function merged(mode, fileContents, batches, workingBytes) {
  const { writer, table } = newLake();
  const finish = async () => (await writer.finish()).map(({ add }) => add);
  const files = [];
  for (const rows of fileContents) {
    await writer.write(vectors(rows, COLUMNS));
    files.push(...(await finish()));
  }
  const plan = { columns: PLANNED, effects: EFFECTS[mode], target: {} };
  const [source, scope] = [new SourceRows(PLANNED), new FileFilter(plan, true)];
  for (const rows of batches) for (const each of [source, scope]) each.add(vectors(rows, PLANNED));
  const merge = new Merge({ table, plan, source, scope }, COLUMNS, workingBytes);
  const counts = countsOf(mode, await merge.compare(files));
  await merge.write(writer);
  const rows = [];
  for (const file of [
    ...files.filter((each) => !merge.touched.some((state) => state.file === each)),
    ...(await finish()),
  ]) {
    for await (const batch of fileRows(table, file, COLUMNS)) {
      const columns = batch.vectors.map(cellsOf);
      for (let row = 0; row < batch.rowCount; row++) rows.push(columns.map((cells) => cells[row]));
    }
  }
  merge.close();
  source.close();
  return { rows, counts };
}

const spell = (row) => row.map((cell) => (Object.is(cell, -0) ? "-0" : `${typeof cell} ${cell}`)).join();
const keyOf = ([k, n]) => spell([k?.trimEnd() ?? null, n]);

function modelled(mode, stored, given) {
  const { inserts, matched, deletesOthers } = EFFECTS[mode];
  const latest = new Map(given.map((row) => [keyOf(row), row]));
  const [known, changed] = [new Set(), new Set()];
  const rows = stored.flatMap((row) => {
    const match = latest.get(keyOf(row));
    if (!match) return deletesOthers ? [] : [row];
    known.add(keyOf(row));
    if (matched !== "update") return matched === "keep" ? [row] : [];
    if (spell(match) !== spell(row.slice(0, 4))) changed.add(keyOf(row));
    return [[...match, row[4]]];
  });
  const added = inserts ? [...latest.values()].filter((row) => !known.has(keyOf(row))) : [];
  const counts = { inserted: added.length, updated: changed.size, repeated: given.length - latest.size };
  return { rows: [...rows, ...added.map((row) => [...row, null])], counts };
}

async function expectAsModelled(mode, files, batches, workingBytes) {
  const [found, expected] = [
    await merged(mode, files, batches, workingBytes),
    modelled(mode, files.flat(), batches.flat()),
  ];
  expect(found.rows.map(spell).sort().join("\n")).toBe(expected.rows.map(spell).sort().join("\n"));
  expect(found.counts).toMatchObject(expected.counts);
}

test("any mode gives the model's rows and counts, in any order and with any repeats", async () => {
  const cells = [
    fc.constantFrom("a", "a ", "A", "", "é", null),
    fc.oneof(fc.nat(5), fc.constant(2n ** 60n)),
    fc.constantFrom("x", "x ", "", null),
    fc.constantFrom(0, -0, Number.NaN, null),
  ];
  const some = (row) => fc.array(fc.array(row, { maxLength: 40, size: "max" }), { maxLength: 4 });
  const property = fc.asyncProperty(
    fc.constantFrom(...Object.keys(EFFECTS)),
    some(fc.tuple(...cells, fc.nat())),
    some(fc.tuple(...cells)),
    fc.constantFrom(100, 1000, 2 ** 20),
    expectAsModelled,
  );
  await fc.assert(property, { numRuns: 150 });
});

test.each([
  ["upsert", 1],
  ["upsert", 7919],
  ["mirror", 1],
  ["mirror", 7919],
])("%s of more rows than a row group holds, in steps of %i", async (mode, step) => {
  const row = (id, text) => [`key ${id % 1000}`, id, text, id / 4];
  const stored = Array.from({ length: 24_000 }, (_, id) => [...row(id, `${id}`.padEnd(200, "é")), id]);
  const given = stored
    .map((_, at) => ((at * step) % 24_000) + 9)
    .map((id) => row(id, id % 50 ? `${id}`.padEnd(200, "é") : "new"));
  const batches = Array.from({ length: 48 }, (_, at) => given.slice(at * 500, at * 500 + 500));
  const files = [stored.slice(0, 20_000), stored.slice(20_000)];
  await expectAsModelled(mode, files, batches, 2 ** 18);
});
