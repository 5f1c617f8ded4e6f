/** Rows from a program. */
import { setImmediate } from "node:timers/promises";
import type { Batch, SourceColumn } from "../../core/batch/batch.js";
import { constantVector } from "../../core/batch/builder.js";
import { ValuesBuilder } from "../../core/batch/values.js";
import { parseColumnType, TEXT } from "../../core/column-types.js";
import { excerpt } from "../../core/errors.js";
import { checkColumnNames } from "../../core/mapping/names.js";
import { UnfitValue, valueUnreadable } from "../../core/values/cell.js";
import { RecordColumns } from "../formats/records.js";
import { HeldBatches } from "../io/held-batches.js";
import type { ObjectSource, RowSource, SourceOptions } from "./source.js";

const LABEL = "the rows";
const BATCH_ROWS = 2048;
const BATCH_BYTES = 2 ** 20;
const UNKNOWN_REMEDY = "Add it to `columns`, or leave it out of the row.";

/** It has a vector for each column so far. */
type EarlyBatch = Omit<Batch, "columns">;

/** Each value is copied as it comes, since the program may change its objects afterwards. */
async function* vectorsOf(
  { rows: records, columns: declared }: ObjectSource,
  columns: RecordColumns,
  { signal, onProgress }: SourceOptions,
): AsyncGenerator<EarlyBatch> {
  const builders: ValuesBuilder[] = [];
  let [done, rowCount] = [0, 0];
  const isFullWith = (record: object): boolean => {
    const row = columns.rowOf(record, ++done);
    while (builders.length < row.length) builders.push(new ValuesBuilder(rowCount));
    let bytes = 0;
    for (let index = 0; index < builders.length; index++) {
      const builder = builders[index] as ValuesBuilder;
      try {
        builder.add(row[index]);
      } catch (error) {
        if (!(error instanceof UnfitValue)) throw error;
        throw valueUnreadable(`${columns.where(done)}, column ${excerpt(columns.names[index] as string)}`, error);
      }
      bytes += builder.bufferedBytes;
    }
    if (!declared) columns.seeTypes(row);
    return ++rowCount >= BATCH_ROWS || bytes >= BATCH_BYTES;
  };
  async function* taken(): AsyncGenerator<EarlyBatch> {
    // Rows that are ready at once would otherwise hold up the event loop, and with it the upload.
    await setImmediate();
    signal?.throwIfAborted();
    onProgress?.({ done, total: undefined, unit: "rows" });
    const origins = { unit: "row", at: done - rowCount + 1 };
    yield { rowCount, origins, vectors: builders.map((builder) => builder.vector()) };
    for (const builder of builders) builder.clear();
    rowCount = 0;
  }
  // An await for each row would cost an array more than all the rest.
  if (Symbol.asyncIterator in records) {
    for await (const record of records) if (isFullWith(record)) yield* taken();
  } else {
    for (const record of records) if (isFullWith(record)) yield* taken();
  }
  if (rowCount > 0) yield* taken();
}

/** A column that first came after a batch is NULL in it. */
async function* asBatches(all: AsyncIterable<EarlyBatch>, columns: SourceColumn[]): AsyncGenerator<Batch> {
  for await (const { vectors, rowCount, origins } of all) {
    const padded = columns.map((_, index) => vectors[index] ?? constantVector(TEXT, null, rowCount));
    yield { columns, vectors: padded, rowCount, origins };
  }
}

export async function openObjects(settings: ObjectSource, options: SourceOptions): Promise<RowSource> {
  const { columns: declared, dateOrder, decimalMark, cutFractions } = settings;
  const source = { label: LABEL, spelling: { dateOrder, decimalMark, cutFractions } };
  const found = new RecordColumns(LABEL, "row");
  const all = vectorsOf(settings, found, options);
  if (declared) {
    const columns = Array.isArray(declared)
      ? declared.map((name) => ({ name }))
      : Object.entries(declared).map(([name, type]) => ({ name, type: parseColumnType(type) }));
    checkColumnNames(
      LABEL,
      columns.map(({ name }) => name),
    );
    for (const { name } of columns) found.add(name, 0);
    found.close(UNKNOWN_REMEDY);
    return {
      ...source,
      columns,
      batches: asBatches(all, columns),
      close: async () => void (await all.return(undefined)),
    };
  }
  const held = new HeldBatches();
  try {
    for await (const batch of all) held.add(batch);
    const columns = found.close(UNKNOWN_REMEDY);
    const batches = asBatches(held.read(columns, options.signal), columns);
    return { ...source, columns, batches, close: async () => held.close() };
  } catch (error) {
    held.close();
    throw error;
  }
}
