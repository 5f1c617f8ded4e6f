/** The two sides of a comparison, as rows of the table's columns. */
import { OPERATIONS } from "../../../../core/batch/batch.js";
import { intVector } from "../../../../core/batch/builder.js";
import { layoutOf } from "../../../../core/batch/vector.js";
import { type ColumnType, INSTANT, TEXT } from "../../../../core/column-types.js";
import type { SqlAddress } from "../../../../core/manifest/items.js";
import { Mapper } from "../../../../core/mapping/mapper.js";
import { batchOfRows } from "../../../../core/mapping/rows.js";
import type { Shape } from "../../../../core/mirror/shape.js";
import type { TableState } from "../../../../fabric/landing-zone/state.js";
import type { TableStore } from "../../../../fabric/landing-zone/store.js";
import { nameList, quoteTable } from "../../../../fabric/sql/render.js";
import { isFullLoad, needsExtract } from "../guards.js";
import { Reading } from "../reading.js";
import type { JobRequest, JobSource } from "../run.js";
import { TAGS } from "./compare.js";
import type { HeldRows } from "./held-rows.js";

const BATCH_ROWS = 2000;
const BATCH_CHARACTERS = 2 ** 21;

export interface SourceSide extends Shape {
  label: string;
  /** The names of the columns that the source has. */
  supplied: Set<string>;
}

/** Reads all that a rebuild would: a full extract, and any changes that follow it. Each row is held after its tag. */
export async function readSource(
  source: JobSource,
  request: JobRequest,
  table: TableState,
  into: HeldRows,
): Promise<SourceSide> {
  const { store, settings, signal } = request;
  const supplied = new Set<string>();
  let current: TableState = { ...table, files: [], sequence: undefined };
  const labels: string[] = [];
  for await (const set of source(request)) {
    const { label } = set;
    labels.push(label);
    const rows = await set.open();
    try {
      // A file is read only once here, so it must be ready for numbers out of order.
      const lessons = { start: { publishedRows: 0, print: undefined }, isOutOfSequence: true };
      const plan = { label, table: store.label, settings, current, lessons, signal };
      const reading = new Reading({ ...plan, dropping: false, follows: true, truncates: false }, set, rows);
      const loadTag = settings.allowRepeats || rows.isMessages ? TAGS.upsert : labels.length;
      for await (const { vectors, rowCount, operations } of reading.batches()) {
        const tags = new Int32Array(rowCount).fill(loadTag);
        for (const [row, operation] of operations?.entries() ?? []) {
          if (operation !== OPERATIONS.load) tags[row] = operation === OPERATIONS.delete ? TAGS.delete : TAGS.upsert;
        }
        into.add([intVector(tags), ...vectors]);
      }
      await set.verify?.();
      const { shape, supplied: given } = reading.conformer;
      if (labels.length === 1 && (given.size === 0 || !isFullLoad(set, reading, true)))
        throw needsExtract(label, store.label, "verify");
      for (const name of given.keys()) supplied.add(name);
      current = { ...current, ...shape, sequence: reading.sequence.highest ?? current.sequence };
    } finally {
      await rows.close?.();
    }
  }
  if (labels[0] === undefined) throw needsExtract("The source", store.label, "verify");
  return { label: labels[0], key: current.key, columns: current.columns, supplied };
}

/** A stored value may be longer or more exact than its column's declaration now allows, and is then a difference. */
function widest(type: ColumnType): ColumnType {
  if (type.name === "varbinary") return { ...type, length: "max" };
  return layoutOf(type) === "text" ? TEXT : type.name === "datetime2" ? INSTANT : type;
}

/** Reads what Fabric shows in SQL. A column that the source or the table lacks is NULL. */
export async function readTable(
  store: TableStore,
  sql: SqlAddress,
  table: TableState,
  source: SourceSide,
  into: HeldRows,
): Promise<void> {
  const selected = table.columns.filter(({ name }) => source.supplied.has(name));
  const columns = source.columns.map(({ name, type }) => {
    const sourceIndex = selected.findIndex((column) => column.name === name);
    return { name, type: widest(type), from: sourceIndex < 0 ? { constant: null } : { sourceIndex } };
  });
  const mapper = new Mapper({ label: store.label, spelling: { decimalMark: "." }, columns });
  const list = nameList(selected.map(({ name }) => name)) || "1";
  await (await store.fabric.sql(sql)).withSession(async (session) => {
    into.close();
    let rows: unknown[][] = [];
    let characters = 0;
    const hold = (): void => {
      into.add(mapper.map(batchOfRows(store.label, selected, rows, { unit: "row", at: into.rowCount + 1 })).vectors);
      [rows, characters] = [[], 0];
    };
    await session.run(`SELECT ${list} FROM ${quoteTable(store.name)}`, undefined, (values) => {
      for (const value of values) if (typeof value === "string") characters += value.length;
      if (rows.push(values) >= BATCH_ROWS || characters >= BATCH_CHARACTERS) hold();
    });
    hold();
  });
}
