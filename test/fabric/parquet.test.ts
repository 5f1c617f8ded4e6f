import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import fc from "fast-check";
import { afterAll, describe, expect, it } from "vitest";
import { vectorOf } from "../../core/batch/builder.js";
import { parseColumnType } from "../../core/column-types.js";
import { integerCell } from "../../core/values/cell.js";
import { converterFor } from "../../core/values/convert.js";
import { ColumnEncoder } from "../../fabric/parquet/column-encoder.js";
import { encodeRowGroups, parquetFile, parquetParts } from "../../fabric/parquet/writer.js";
import { cellsOf, STORED_TYPES } from "../support/cells.js";
import { program } from "../support/programs.js";

const python = program("python");
const scratch = mkdtempSync(join(tmpdir(), "fabdest-parquet-"));
const instance = await DuckDBInstance.create(":memory:", { autoinstall_known_extensions: "false" });
const duckdb = await instance.connect();
afterAll(() => {
  duckdb.closeSync();
  instance.closeSync();
  rmSync(scratch, { recursive: true, force: true });
});

const columnsOf = (types) => types.map((type, index) => ({ name: `c${index}`, type: parseColumnType(type) }));
const batchOf = (columns) => ({ rowCount: columns[0].length, columns });

let fileCount = 0;
async function save(bytes) {
  const path = join(scratch, `${fileCount++}.parquet`);
  await writeFile(path, bytes);
  return path;
}
function* asVectors(columns, batches) {
  for (const { rowCount, columns: cells } of batches)
    yield { rowCount, vectors: cells.map((each, index) => vectorOf(columns[index].type, each)) };
}
const groupsOf = (columns, batches) => encodeRowGroups(columns, asVectors(columns, batches));
const write = (columns, batches) => save(parquetFile(columns, groupsOf(columns, batches)));

function cellOf(value) {
  if (typeof value === "bigint") return integerCell(value);
  if (value === null || typeof value !== "object") return value;
  return value.bytes ? new Uint8Array(value.bytes) : cellOf(value.days ?? value.micros ?? value.value);
}

async function readByDuckDb(paths) {
  const result = await duckdb.runAndReadAll(`FROM read_parquet([${paths.map((path) => `'${path}'`)}])`);
  return result.getColumns().map((values) => values.map(cellOf));
}

/** Each makes the text of a row. Between them they fill a dictionary, end it, and make pages that Snappy cannot shorten. */
const TEXTS = {
  same: () => "same",
  few: (row) => ["", "a", "é", "\0\0\0\0", "日本😀 and some more text"][row % 5],
  many: (row) => `item ${(row * 7) % 900}`,
  runs: (row) => `order ${row >> 2}`,
  alike: (row) => `https://${String(row % 60).padStart(2, "0")}.example.com/a/long/path/that/never/differs`,
  random: (row) => createHash("sha256").update(String(row)).digest("base64"),
  long: (row) => (row % 50 === 0 ? "ü".repeat(70_000) : "short"),
  none: () => null,
};

/** Stretches of rows, each of one kind of text and with a NULL at every so many rows. */
function textCells(stretches) {
  return stretches.flatMap(([kind, count, gap]) =>
    Array.from({ length: count }, (_, row) => (row % gap === gap - 1 ? null : TEXTS[kind](row))),
  );
}

function textFile(cells, batchRows, pageBytes) {
  const columns = columnsOf(["varchar(max)"]);
  const encoder = new ColumnEncoder(columns[0].type, { pageBytes });
  const groups = [0, 1].map(() => {
    for (let row = 0; row < cells.length; row += batchRows)
      encoder.put(row, vectorOf(columns[0].type, cells.slice(row, row + batchRows)));
    return { rowCount: cells.length, chunks: [encoder.finish(cells.length)] };
  });
  return save(parquetFile(columns, groups));
}

describe("read back by DuckDB", () => {
  it("text that repeats, stops repeating or never does, over many pages", () => {
    const stretch = fc.tuple(
      fc.constantFrom(...Object.keys(TEXTS)),
      fc.constantFrom(1, 9, 200, 5000),
      fc.constantFrom(2, 17, 1e9),
    );
    return fc.assert(
      fc.asyncProperty(
        fc.array(stretch, { minLength: 1, maxLength: 3 }),
        fc.constantFrom(1, 48, 1000),
        fc.constantFrom(1024, 32_768),
        async (stretches, batchRows, pageBytes) => {
          const cells = textCells(stretches);
          expect(await readByDuckDb([await textFile(cells, batchRows, pageBytes)])).toEqual([[...cells, ...cells]]);
        },
      ),
      { numRuns: 100 },
    );
  });

  it("any cells of any types, in any batches", () => {
    const tables = fc.array(fc.constantFrom(...STORED_TYPES), { minLength: 1, maxLength: 5 }).chain((types) => {
      const row = fc.tuple(...types.map((type) => fc.option(cellsOf(parseColumnType(type)), { freq: 4 })));
      return fc.tuple(
        fc.constant(types),
        fc.array(fc.array(row, { minLength: 1, maxLength: 40, size: "max" }), { minLength: 1, maxLength: 4 }),
      );
    });
    return fc.assert(
      fc.asyncProperty(tables, async ([types, batches]) => {
        const byColumn = (rows) => types.map((_, index) => rows.map((row) => row[index]));
        const path = await write(
          columnsOf(types),
          batches.map((rows) => batchOf(byColumn(rows))),
        );
        expect(await readByDuckDb([path])).toEqual(byColumn(batches.flat()));
      }),
      { numRuns: 200 },
    );
  });

  it("sparse vectors, beside a column that has no chunk", async () => {
    const columns = columnsOf(["varchar(max)", "int"]);
    const encoder = new ColumnEncoder(columns[0].type);
    const cells = Array.from({ length: 5000 }, (_, row) => (row % 97 === 3 ? "é".repeat(row * 20) : null));
    for (const first of [0, 2500]) {
      const half = cells.slice(first, first + 2500);
      const rows = Int32Array.from(half.keys()).filter((row) => half[row] !== null);
      encoder.putSparse(first, { rows, values: vectorOf(columns[0].type, half.filter(Boolean)) });
    }
    const path = await save(parquetFile(columns, [{ rowCount: 5000, chunks: [encoder.finish(5000), undefined] }]));
    expect(await readByDuckDb([path])).toEqual([cells, cells.map(() => null)]);
  });

  it("a required column", async () => {
    const columns = [{ ...columnsOf(["bigint"])[0], required: true }];
    expect(await readByDuckDb([await write(columns, [batchOf([[1, -2]])])])).toEqual([[1, -2]]);
  });
});

describe.skipIf(!python)("read back by pyarrow", () => {
  const pyarrow = (script, paths) =>
    JSON.parse(
      execFileSync(python, ["-c", `import json, sys, pyarrow.parquet as pq\n${script}`, ...paths], {
        encoding: "utf8",
        maxBuffer: 2 ** 26,
      }),
    );

  it("has the right type and value at the limits of every type", async () => {
    const nines = `${"9".repeat(30)}.99999999`;
    const cases = [
      ["bit", "bool", ["True", "False"]],
      ["smallint", "int16", ["-32768", "32767"]],
      ["int", "int32", ["-2147483648", "2147483647"]],
      ["bigint", "int64", ["-9223372036854775808", "9223372036854775807"]],
      ["real", "float", ["-0.5", "16777216.0"]],
      ["float", "double", ["5e-324", "1.7976931348623157e+308"]],
      ["decimal(9,2)", "decimal128(9, 2)", ["-9999999.99", "1.15"]],
      ["decimal(18,2)", "decimal128(18, 2)", ["-9999999999999999.99", "-0.01"]],
      ["decimal(38,8)", "decimal128(38, 8)", [`-${nines}`, nines]],
      ["decimal(38,0)", "decimal128(38, 0)", ["-1", "9007199254740991"]],
      ["date", "date32[day]", ["0001-01-01", "9999-12-31"]],
      ["datetime2(6)", "timestamp[us, tz=UTC]", ["0001-01-01 00:00:00+00:00", "9999-12-31 23:59:59.999999+00:00"]],
      ["time(6)", "string", ["00:00:00.000000", "23:59:59.999999"]],
      ["varchar(max)", "string", ["", "\ufeffé日本😀\0"]],
    ];
    const columns = columnsOf(cases.map(([type]) => type));
    const cells = cases.map(([, , values], index) => [...values.map(converterFor(columns[index].type)), null]);
    const script =
      "print(json.dumps([[str(c.type), [str(v) for v in c.to_pylist()]] for c in pq.read_table(sys.argv[1]).columns]))";
    expect(pyarrow(script, [await write(columns, [batchOf(cells)])])).toEqual(
      cases.map(([, type, values]) => [type, [...values, "None"]]),
    );
    expect(pyarrow(script, [await write(columns, [])])).toEqual(cases.map(([, type]) => [type, []]));
  });

  it("finds a dictionary only where text repeats, and every value with or without one", async () => {
    const kinds = ["same", "few", "runs", "random", "none"];
    // DuckDB's client drops a leading byte-order mark, so it is tested here.
    const columns = kinds.map((kind) => textCells([[kind, 6000, 17]]).map((text) => text && `\ufeff${text}`));
    const script = `
chunks = [pq.read_metadata(path).row_group(1).column(0) for path in sys.argv[1:]]
print(json.dumps([[c.has_dictionary_page, c.compression, pq.read_table(path)[0].to_pylist()] for c, path in zip(chunks, sys.argv[1:])]))`;
    expect(pyarrow(script, await Promise.all(columns.map((cells) => textFile(cells, 1000, 8192))))).toEqual(
      columns.map((cells, index) => [["same", "few", "runs"].includes(kinds[index]), "SNAPPY", [...cells, ...cells]]),
    );
  });

  it("keeps every row over many pages, row groups and parts, in dense, sparse and empty columns", async () => {
    const columns = columnsOf(["bigint", "varchar(max)", "bit", "varbinary(max)", "date"]);
    const makers = [
      (n) => n,
      (n) => (n % 7 ? `é${n}` : null),
      (n) => n % 3 === 0,
      (n) => (n % 400_001 ? null : new Uint8Array([255])),
      () => null,
    ];
    function* batches() {
      for (let first = 0; first < 2_100_000; first += 30_000) {
        yield batchOf(makers.map((make) => Array.from({ length: 30_000 }, (_, index) => make(first + index))));
      }
    }
    const [paths, counts] = [[], []];
    for await (const part of parquetParts(columns, groupsOf(columns, batches()), 12 * 2 ** 20)) {
      paths.push(await save(part.bytes));
      counts.push(part.rowCount);
    }
    const script = `
import pyarrow as pa
rows = range(2100000)
table = pa.concat_tables(pq.read_table(path) for path in sys.argv[1:])
expected = [list(rows), [f'\\u00e9{n}' if n % 7 else None for n in rows], [n % 3 == 0 for n in rows], [None if n % 400001 else b'\\xff' for n in rows], [None for n in rows]]
same = [column.equals(pa.chunked_array([values], column.type)) for column, values in zip(table.columns, expected)]
print(json.dumps({'same': same, 'counts': [pq.read_metadata(path).num_rows for path in sys.argv[1:]], 'groups': sum(pq.read_metadata(path).num_row_groups for path in sys.argv[1:])}))`;
    const { groups, ...read } = pyarrow(script, paths);
    expect(read).toEqual({ same: columns.map(() => true), counts });
    expect(groups).toBeGreaterThan(paths.length);
    expect(paths.length).toBeGreaterThan(1);
  });
});
