/** Rows: syncs and mirrors, from each kind of source. */
import { existsSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import type { ManifestInput } from "../../runtime/index.js";
import { startSap } from "../../test/mirror/mock-sap.js";
import { startPostgres } from "../../test/support/postgres.js";
import type { Case, Result } from "../case.js";
import { type Database, type LocalFabric, withFabric } from "../fabric.js";
import { inputFolder, linesFile } from "../inputs.js";
import { makeReadings, READING_TYPES } from "../make-readings.js";
import { FOREIGN_WORDS, makeRows, ROW_KEY, ROW_TYPES, type Values } from "../make-rows.js";
import { expectCount, measure, type Usage } from "../measure.js";
import {
  deltaRs,
  dlt,
  duckdb,
  jsonParse,
  nodeScript,
  parquetJs,
  polars,
  pyarrow,
  pythonScript,
  type Types,
} from "../references.js";

const NAMES = Object.keys(ROW_TYPES);
const WIDE_COPIES = 15;
const WIDE_TYPES: Types = Object.fromEntries(
  Array.from({ length: WIDE_COPIES }, (_, copy) =>
    Object.entries(ROW_TYPES).map(([name, type]) => [name + (copy || ""), type]),
  ).flat(),
);

const objectOf = (row: Values): object => Object.fromEntries(NAMES.map((name, at) => [name, row[at]]));
/** Integers are JSON numbers, and decimals are strings. */
const jsonOf = (row: Values): string => JSON.stringify(objectOf(row)).replace(/(KWMENG|OBJNR)":"(\d+)"/g, '$1":$2');

const csv = (count: number): string => linesFile(`rows-${count}.csv`, makeRows(count), String, NAMES.join());
function* withChanges(rows: Iterable<Values>): Generator<Values> {
  let number = 0;
  for (const row of rows) yield ++number % 100 === 0 ? row.with(NAMES.indexOf("KWMENG"), "0") : row;
}
const changedCsv = (count: number): string =>
  linesFile(`changed-${count}.csv`, withChanges(makeRows(count)), String, NAMES.join());
/** Every text is quoted, and one in ten holds a quote and a comma. */
const quoted = (value: string | null): string | null => value && `"${value.replace(/ (?=\d*0$)/, ', ""')}"`;
const quotedCsv = (count: number): string =>
  linesFile(`quoted-${count}.csv`, makeRows(count, FOREIGN_WORDS), (row) => `${row.map(quoted)}\r`, `${NAMES}\r`);
const readingsCsv = (count: number): string =>
  linesFile(
    `readings-${count}.csv`,
    makeReadings(count),
    (row) => row.map((value) => (value?.includes(",") ? `"${value.replaceAll('"', '""')}"` : value)).join(),
    Object.keys(READING_TYPES).join(),
  );
/** As a German desktop writes it: `31.12.2026;1.234,50`. */
const inGerman = (value: string | null): string | undefined =>
  value
    ?.replace(/^(\d{4})-(\d\d)-(\d\d)$/, "$3.$2.$1")
    .replace(/^(\d+)\.(\d+)$/, (_, whole, fraction) => `${Number(whole).toLocaleString("de")},${fraction}`);
const germanCsv = (count: number): string =>
  linesFile(`german-${count}.csv`, makeRows(count), (row) => `${row.map(inGerman).join(";")}\r`, NAMES.join(";"));
const wideCsv = (count: number): string =>
  linesFile(
    `wide-${count}.csv`,
    makeRows(count),
    (row) => Array(WIDE_COPIES).fill(row).join(),
    Object.keys(WIDE_TYPES).join(),
  );
const jsonLines = (count: number): string => linesFile(`rows-${count}.jsonl`, makeRows(count), jsonOf);
const debezium = (count: number): string =>
  linesFile(
    `debezium-${count}.jsonl`,
    makeRows(count),
    (row) => `{"before":null,"after":${jsonOf(row)},"source":{"schema":"public","table":"items"},"op":"c","ts_ms":1}`,
  );

const asParquet =
  (file: (count: number) => string, types: Types) =>
  async (count: number): Promise<string> => {
    const path = join(`${file(count)}.d`, "rows.parquet");
    if (existsSync(path)) return path;
    mkdirSync(dirname(path), { recursive: true });
    await measure([...pythonScript("by_pyarrow"), file(count), dirname(path), JSON.stringify(types)]);
    return path;
  };

async function listsParquet(count: number): Promise<string> {
  const path = join(inputFolder, `lists-${count}.parquet`);
  if (!existsSync(path)) await measure([...pythonScript("make_lists"), path, String(count)]);
  return path;
}

function filled(count: number, on: Database, fill: (fabric: LocalFabric) => Promise<Usage>): Promise<Result> {
  return withFabric(async (fabric) => {
    const result = { ...(await fill(fabric)), ...(await fabric.requests()) };
    expectCount("The table", await fabric.countRows("dbo", ["items"], on), count);
    return result;
  });
}

function tableFlags(types: Types): string[] {
  const columns = Object.entries(types).flatMap(([name, type]) => ["--column", `${name}:${type}`]);
  return ["--table", "items", "--key", "id" in types ? "id" : ROW_KEY.join(), ...columns];
}

const upsertArgs = (path: string, on: Database, types: Types): string[] => [
  "sync",
  path,
  "--mode",
  "upsert",
  "--on",
  on,
  ...tableFlags(types),
];

const sync =
  (file: (count: number) => string | Promise<string>, on: Database = "warehouse", types = ROW_TYPES) =>
  async (count: number): Promise<Result> => {
    const args = upsertArgs(await file(count), on, types);
    return filled(count, on, (fabric) => fabric.fabdest(args));
  };

function syncChanges(count: number): Promise<Result> {
  return filled(count, "lakehouse", async (fabric) => {
    await fabric.fabdest(upsertArgs(csv(count), "lakehouse", ROW_TYPES));
    await fabric.requests();
    return fabric.fabdest(upsertArgs(changedCsv(count), "lakehouse", ROW_TYPES));
  });
}

const mirror =
  (file: (count: number) => string, flag = "--sap") =>
  (count: number): Promise<Result> =>
    filled(count, "mirror", (fabric) => fabric.fabdest(["mirror", file(count), flag, ...tableFlags(ROW_TYPES)]));

const fromObjects = (count: number): Promise<Result> =>
  filled(count, "warehouse", (fabric) => measure([...nodeScript("sync-objects"), String(count), fabric.outputs()]));

async function fromPostgres(count: number): Promise<Result> {
  const postgres = await startPostgres();
  try {
    await postgres.execute(
      `CREATE TABLE items (${Object.entries(ROW_TYPES).map(([name, type]) => `"${name}" ${type}`)})`,
    );
    const values = Array.from(
      makeRows(count),
      (row) => `(${row.map((value) => (value === null ? "NULL" : `'${value}'`))})`,
    );
    while (values.length > 0) await postgres.execute(`INSERT INTO items VALUES ${values.splice(-5000)}`);
    const source = { kind: "postgres" as const, url: postgres.url, query: "SELECT * FROM items" };
    const syncs: ManifestInput["syncs"] = { items: { table: "items", key: ROW_KEY, mode: "upsert", source } };
    return await filled(count, "warehouse", (fabric) => fabric.fabdest(["sync", "--name", "items"], { syncs }));
  } finally {
    await postgres.close();
  }
}

async function fromOData(count: number): Promise<Result> {
  const sap = await startSap();
  try {
    const texts = NAMES.filter((name) => !["VBELN", "ERDAT", "NETWR"].includes(name));
    sap.extraProperties = texts.map((name) => `Name="${name}" Type="Edm.String"`);
    let number = 0;
    for (const row of makeRows(count)) {
      const ERDAT = `/Date(${Date.parse(row[NAMES.indexOf("ERDAT")] as string)})/`;
      sap.put({ ...objectOf(row), VBELN: String(++number), ERDAT, ERZET: "PT13H05M09S", CHANGED: ERDAT, ITEMS: "1" });
    }
    const source = { kind: "odp" as const, url: sap.url, client: "100", user: sap.user, password: sap.password };
    const mirrors = { items: { table: "items", key: ["VBELN"], source } };
    return await filled(count, "mirror", (fabric) => fabric.fabdest(["mirror", "--name", "items"], { mirrors }));
  } finally {
    sap.close();
  }
}

const ROWS = 5_000_000;
const parquet = asParquet(csv, ROW_TYPES);
const readingsParquet = asParquet(readingsCsv, READING_TYPES);

/** Each engine turns the same file into Parquet. */
const engines = (file: Parameters<typeof pyarrow>[0], types = ROW_TYPES): Pick<Case, "reference" | "others"> => ({
  reference: pyarrow(file, types),
  others: [polars(file, types), duckdb(file, types)],
});

export const rowCases: Case[] = [
  { name: "rows/mirror", count: ROWS, run: mirror(csv), ...engines(csv), limit: 1 },
  { name: "rows/sync", count: ROWS, run: sync(csv), ...engines(csv), limit: 1 },
  { name: "rows/quoted", count: ROWS, run: sync(quotedCsv), ...engines(quotedCsv), limit: 1.25 },
  { name: "rows/json-lines", count: ROWS, run: sync(jsonLines), ...engines(jsonLines), limit: 1.25 },
  { name: "rows/parquet", count: ROWS, run: sync(parquet), ...engines(parquet), limit: 1.25 },
  { name: "rows/lakehouse", count: ROWS, run: sync(csv, "lakehouse"), reference: pyarrow(csv, ROW_TYPES), limit: 1.5 },
  {
    name: "rows/lakehouse-changes",
    count: ROWS,
    run: syncChanges,
    reference: deltaRs(changedCsv, ROW_TYPES, ROW_KEY, csv),
    limit: 1,
  },
  { name: "rows/objects", count: 1_000_000, run: fromObjects, reference: parquetJs, limit: 1 / 30 },
  { name: "peers/csv", count: ROWS, run: sync(csv), reference: dlt(csv, ROW_TYPES) },
  { name: "small/sync", count: 10, isFixed: true, run: sync(csv) },
  { name: "small/mirror", count: 10, isFixed: true, run: mirror(csv) },
  {
    name: "shapes/csv-readings",
    count: 2_000_000,
    run: sync(readingsCsv, "warehouse", READING_TYPES),
    ...engines(readingsCsv, READING_TYPES),
  },
  {
    name: "shapes/parquet-readings",
    count: 2_000_000,
    run: sync(readingsParquet, "warehouse", READING_TYPES),
    ...engines(readingsParquet, READING_TYPES),
  },
  { name: "shapes/parquet-lists", count: 1_000_000, run: sync(listsParquet, "warehouse", { id: "bigint" }) },
  {
    name: "shapes/csv-300-columns",
    count: 200_000,
    run: sync(wideCsv, "warehouse", WIDE_TYPES),
    ...engines(wideCsv, WIDE_TYPES),
  },
  { name: "shapes/csv-german", count: 2_000_000, run: mirror(germanCsv) },
  { name: "shapes/postgres", count: 500_000, run: fromPostgres },
  { name: "shapes/odata", count: 200_000, run: fromOData },
  { name: "shapes/debezium", count: 500_000, run: mirror(debezium, "--debezium"), reference: jsonParse(debezium) },
];
