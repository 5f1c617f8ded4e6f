import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { beforeAll, describe, expect, it } from "vitest";
import { cellsOf } from "../../core/batch/cells.js";
import { FabdestError } from "../../core/errors.js";
import { readParquet } from "../../runtime/formats/parquet/read.js";
import { program } from "../support/programs.js";
import { file, read, scratch } from "./read.js";

const python = program("python");

/** Name, Arrow type, Python value, and the type and value that a table must get. */
const CASES = [
  ["flag", "pa.bool_()", "True", "bit", "true"],
  ["tiny", "pa.uint8()", "255", "smallint", "255"],
  ["short", "pa.uint16()", "65535", "int", "65535"],
  ["word", "pa.uint32()", "2**32-1", "bigint", "4294967295"],
  ["huge", "pa.uint64()", "2**64-1", "decimal(20,0)", "18446744073709551615"],
  ["long", "pa.int64()", "-2**63", "bigint", "-9223372036854775808"],
  ["single", "pa.float32()", "0.1", "real", String(Math.fround(0.1))],
  ["double", "pa.float64()", "0.1+0.2", "float", "0.30000000000000004"],
  ["price", "pa.decimal128(9,2)", "Decimal('-1.15')", "decimal(9,2)", "-1.15"],
  ["amount", "pa.decimal128(18,2)", "Decimal('9999999999999999.99')", "decimal(18,2)", "9999999999999999.99"],
  [
    "wide",
    "pa.decimal128(38,8)",
    `Decimal('-${"9".repeat(30)}.99999999')`,
    "decimal(38,8)",
    `-${"9".repeat(30)}.99999999`,
  ],
  ["wider", "pa.decimal256(50,1)", `Decimal('${"7".repeat(49)}.5')`, "varchar(max)", `${"7".repeat(49)}.5`],
  ["day", "pa.date32()", "date(1,1,1)", "date", "0001-01-01"],
  ["millis", "pa.timestamp('ms')", "-1", "datetime2(6)", "1969-12-31T23:59:59.999Z"],
  ["micros", "pa.timestamp('us','UTC')", "253402300799999999", "datetime2(6)", "9999-12-31T23:59:59.999999Z"],
  ["nanos", "pa.timestamp('ns')", "1000", "datetime2(6)", "1970-01-01T00:00:00.000001Z"],
  ["clock", "pa.time32('ms')", "1500", "time(6)", "00:00:01.500000"],
  ["a.b", "pa.string()", "'\\ufeff日本\\0'", "varchar(max)", "\ufeff日本\0"],
  ["__proto__", "pa.binary()", "b'\\xff'", "varbinary(max)", "0xff"],
  ["nothing", "pa.null()", "None", "varchar(max)", null],
  [
    "list",
    "pa.list_(pa.decimal128(20,2))",
    "[Decimal('12345678901234567.89'),None]",
    "varchar(max)",
    "[12345678901234567.89,null]",
  ],
  [
    "struct",
    "pa.struct([('d',pa.date32()),('m',pa.map_(pa.string(),pa.int64()))])",
    "{'d':1,'m':[('k',2**60)]}",
    "varchar(max)",
    '{"d":"1970-01-02","m":{"k":1152921504606846976}}',
  ],
];
const LAYOUTS = {
  snappy: "",
  plain: "compression='none', use_dictionary=False, store_decimal_as_integer=True, write_page_checksum=True",
  gzip: "compression='gzip', write_page_checksum=True, data_page_version='2.0'",
  zstd: "compression='zstd', use_dictionary=False, data_page_version='2.0'",
  brotli: "compression='brotli'",
  lz4: "compression='lz4'",
  split: "use_dictionary=False, use_byte_stream_split=['single', 'double', 'long', 'day', 'wide']",
  differences:
    "use_dictionary=False, data_page_version='2.0', column_encoding={**dict.fromkeys(['n', 'word', 'long', 'huge', 'day', 'micros'], 'DELTA_BINARY_PACKED'), 'wide': 'DELTA_BYTE_ARRAY'}",
  spark: "use_deprecated_int96_timestamps=True",
};
const ROWS = 2500;
const TEXT_LAYOUTS = {
  "text-dictionary": "",
  "text-overflow": "dictionary_pagesize_limit=2000",
  "text-plain": "use_dictionary=False, data_page_version='2.0'",
  "text-lengths": "use_dictionary=False, column_encoding='DELTA_LENGTH_BYTE_ARRAY'",
  "text-delta": "use_dictionary=False, column_encoding='DELTA_BYTE_ARRAY'",
};
/** The first are ASCII, so that some pages are and some are not. */
const TEXTS = ["binary-ascii", "binary"].flatMap((unit) =>
  fc.sample(fc.option(fc.string({ unit, maxLength: 200, size: "max" })), { numRuns: 3000, seed: 1 }),
);

describe.skipIf(!python)("Parquet that pyarrow wrote", () => {
  const source = (name) => ({ kind: "file", path: join(scratch, `${name}.parquet`) });
  beforeAll(() => {
    const script = `
import json, pyarrow as pa, pyarrow.parquet as pq
from datetime import date
from decimal import Decimal
some = lambda value, kind: pa.array([None if n % 3 == 1 else value for n in range(${ROWS})], kind)
table = pa.table({'n': range(${ROWS}), ${CASES.map(([name, type, value]) => `'${name}': some(${value}, ${type})`)}})
${Object.entries(LAYOUTS)
  .map(
    ([name, options]) =>
      `pq.write_table(table, '${name}.parquet', row_group_size=1000, data_page_size=64, write_batch_size=90, ${options})`,
  )
  .join("\n")}
for name, version in [('runs', '1.0'), ('runs2', '2.0')]:
  pq.write_table(table.select(['flag', 'tiny', 'list']).slice(0, 300), name + '.parquet', compression='none', data_page_version=version, store_schema=False)
pq.write_table(pa.table({'n': pa.array(range(99), pa.int32())}), 'delta.parquet', compression='none', use_dictionary=False, column_encoding='DELTA_BINARY_PACKED')
texts = pa.table({'text': json.load(open('texts.json', encoding='utf-8'))})
${Object.entries(TEXT_LAYOUTS)
  .map(
    ([name, options]) =>
      `pq.write_table(texts, '${name}.parquet', data_page_size=5000, write_batch_size=50, ${options})`,
  )
  .join("\n")}
pq.write_table(pa.table({'text': ['ab', 'éé']}), 'accents.parquet')
pq.write_table(pa.table({'text': pa.array([b'\\xc3', b'\\xa9']).view(pa.string())}), 'halves.parquet', write_statistics=False)
pq.write_table(table.slice(0, 0), 'empty.parquet')
pq.write_table(pa.table({'at': pa.array([0, 1], pa.timestamp('ns'))}), 'nanos.parquet')
pq.write_table(pa.table({'at': pa.array([2**31 - 1], pa.date32())}), 'far.parquet')`;
    writeFileSync(join(scratch, "texts.json"), JSON.stringify(TEXTS));
    execFileSync(python, ["-c", script], { cwd: scratch });
  });

  it.each(Object.keys(LAYOUTS))("reads every type exactly: %s", async (layout) => {
    const { names, types, rows } = await read(source(layout));
    expect(names.slice(1).map((name, at) => [name, types[at + 1], rows[0][at + 1]])).toEqual(
      CASES.map(([name, , , ...stored]) => [name, ...stored]),
    );
    expect(rows).toEqual(
      Array.from({ length: ROWS }, (_, n) => [String(n), ...CASES.map((each) => (n % 3 === 1 ? null : each[4]))]),
    );
  });

  it.each(Object.keys(TEXT_LAYOUTS))("reads any text exactly: %s", async (layout) => {
    expect((await read(source(layout))).rows.flat()).toEqual(TEXTS);
  });

  it("measures text in bytes, and refuses a character that is split over two values", async () => {
    await expect(read(source("accents"), { declared: { text: "varchar(3)" } })).rejects.toThrow(/row 2, .*4 bytes/);
    await expect(read(source("halves"))).rejects.toThrow(/cannot be read as Parquet/);
  });

  it("knows the columns of a file with no rows, and reads one that is gzipped and misnamed", async () => {
    expect(await read(source("empty"))).toMatchObject({ names: ["n", ...CASES.map(([name]) => name)], rows: [] });
    expect((await read(file("export", gzipSync(readFileSync(source("snappy").path))))).rows).toHaveLength(ROWS);
  });

  it("converts to a declared type, and refuses what that would change", async () => {
    const { names, rows } = await read(source("snappy"), { declared: { price: "decimal(10,4)", day: "datetime2(0)" } });
    expect([rows[0][names.indexOf("price")], rows[0][names.indexOf("day")]]).toEqual([
      "-1.1500",
      "0001-01-01T00:00:00.000Z",
    ]);
    await expect(read(source("snappy"), { declared: { amount: "decimal(17,2)" } })).rejects.toThrow(
      /row 1, .*too large/,
    );
    await expect(read(source("nanos"))).rejects.toThrow(/row 2, .*00:00:00.000000001Z.*more than 6 decimal places/);
    await expect(read(source("far"))).rejects.toThrow(/row 1, .*not a date/);
  });

  it("fetches only the columns that are asked for", async () => {
    const bytes = readFileSync(source("plain").path);
    let fetched = 0;
    const read = async (target, position) => {
      fetched += target.length;
      return bytes.copy(target, 0, position);
    };
    const opened = await readParquet({ size: bytes.length, read }, "remote", { wants: (name) => name === "flag" });
    fetched = 0;
    const flags = [];
    for await (const { vectors } of opened.batches) flags.push(...vectors.flatMap(cellsOf));
    expect(flags).toEqual(Array.from({ length: ROWS }, (_, n) => (n % 3 === 1 ? null : true)));
    expect(fetched).toBeLessThan(bytes.length / 20);
  });

  it("notices one changed byte where the file has checksums", async () => {
    const bytes = readFileSync(source("plain").path);
    bytes[200] ^= 1;
    await expect(read(file("changed.parquet", bytes))).rejects.toThrow(/checksum/);
  });

  it.each(["snappy", "zstd", "lz4", "runs", "runs2"])(
    "ends, with rows or a refusal, on damaged bytes: %s",
    async (name) => {
      const whole = readFileSync(source(name).path);
      // These bytes read as a run of hundreds of millions of values.
      const damage = fc.oneof(
        fc.constant([0xfe, 0xff, 0xff, 0xff, 0x03]),
        fc.uint8Array({ minLength: 1, maxLength: 8 }),
      );
      const ends = fc.asyncProperty(fc.noBias(fc.nat(whole.length - 9)), damage, async (offset, bytes) => {
        const damaged = Buffer.from(whole);
        damaged.set(bytes, offset);
        await read(file("damaged.parquet", damaged)).catch((error) => expect(error).toBeInstanceOf(FabdestError));
      });
      await fc.assert(ends, { numRuns: name.startsWith("runs") ? 200 : 5 });
    },
  );

  it("refuses a page whose blocks would take a decoder round for ever", async () => {
    const bytes = readFileSync(source("delta").path);
    // Blocks of -2 values in one part, whose 8-bit width takes the decoder back to where the block began.
    const endless = [0xfe, 0xff, 0xff, 0xff, 0x0f, 1, 99, 0, 0, 8];
    bytes.set(endless, bytes.indexOf(Buffer.from([0x80, 1, 4, 99])));
    await expect(read(file("endless.parquet", bytes))).rejects.toThrow(/cannot be read as Parquet: a page has blocks/);
  });

  it("refuses a footer in which a column has lost its name", async () => {
    const bytes = readFileSync(source("runs").path);
    // The byte before the name's length says which field it is.
    bytes[bytes.indexOf("\x04flag") - 1] = 0xf8;
    await expect(read(file("nameless.parquet", bytes))).rejects.toThrow(/as Parquet: a column has no name/);
  });

  it("refuses a file that is cut off or has lost its middle", async () => {
    const bytes = readFileSync(source("snappy").path);
    for (const broken of [bytes.subarray(0, -100), Buffer.alloc(0), Buffer.from(bytes).fill(0, 2000, 9000)]) {
      await expect(read(file("broken.parquet", broken))).rejects.toThrow(/cannot be read as Parquet/);
    }
  });
});
