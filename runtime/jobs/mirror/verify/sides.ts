/** The two sides of a comparison, as rows of the table's columns. */
import { OPERATIONS } from "../../../../core/batch/batch.js";
import { intVector } from "../../../../core/batch/builder.js";
import { layoutOf } from "../../../../core/batch/vector.js";
import { type ColumnType, INSTANT, TEXT } from "../../../../core/column-types.js";
import type { SqlAddress } from "../../../../core/manifest/items.js";
import { Mapper } from "../../../../core/mapping/mapper.js";
import { batchOfRows } from "../../../../core/mapping/rows.js";
import { OutOfSequence } from "../../../../core/mirror/sequence.js";
import type { Shape } from "../../../../core/mirror/shape.js";
import type { TableState } from "../../../../fabric/landing-zone/state.js";
import type { TableStore } from "../../../../fabric/landing-zone/store.js";
import { nameList, quoteTable } from "../../../../fabric/sql/render.js";
import type { ChangeSet } from "../../../sources/change-source.js";
import { isFullLoad, needsExtract } from "../guards.js";
import { Reading, type ReadingPlan } from "../reading.js";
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

/** Holds each of a set's rows after its tag. `loadTag` is that of an extract's rows. */
async function holdSet(plan: ReadingPlan, set: ChangeSet, loadTag: number, into: HeldRows): Promise<Reading> {
  const rows = await set.open();
  const tag = plan.settings.allowRepeats || rows.isMessages ? TAGS.upsert : loadTag;
  try {
    const reading = new Reading(plan, set, rows);
    for await (const { vectors, rowCount, operations } of reading.batches()) {
      const tags = new Int32Array(rowCount).fill(tag);
      for (const [row, operation] of operations?.entries() ?? []) {
        if (operation !== OPERATIONS.load) tags[row] = operation === OPERATIONS.delete ? TAGS.delete : TAGS.upsert;
      }
      into.add([intVector(tags), ...vectors]);
    }
    await set.verify?.();
    return reading;
  } catch (error) {
    if (!(error instanceof OutOfSequence)) throw error;
  } finally {
    await rows.close?.();
  }
  // The rows so far are held twice, which changes nothing in a table with a key.
  return holdSet({ ...plan, lessons: { ...plan.lessons, isOutOfSequence: true } }, set, loadTag, into);
}

/** Reads all that a rebuild would: a full extract, and any changes that follow it. */
export async function readSource(
  source: JobSource,
  request: JobRequest,
  table: TableState,
  into: HeldRows,
): Promise<SourceSide> {
  const { store, settings, signal } = request;
  const lessons = { start: { publishedRows: 0, print: undefined } };
  const plan = { table: store.label, settings, lessons, signal, dropping: false, follows: true, truncates: false };
  const supplied = new Set<string>();
  const labels: string[] = [];
  let current: TableState = { ...table, sequence: undefined };
  for await (const set of source(request)) {
    const reading = await holdSet({ ...plan, label: set.label, current }, set, labels.push(set.label), into);
    const { shape, supplied: given } = reading.conformer;
    if (labels.length === 1 && (given.size === 0 || !isFullLoad(set, reading, true)))
      throw needsExtract(set.label, store.label, "verify");
    for (const name of given.keys()) supplied.add(name);
    current = { ...current, ...shape, sequence: reading.sequence.highest ?? current.sequence };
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
