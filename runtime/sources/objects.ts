/** Rows from a program. */
import { setImmediate } from "node:timers/promises";
import { deserialize, serialize } from "node:v8";
import { LosslessNumber } from "lossless-json";
import { INSTANT, parseColumnType } from "../../core/column-types.js";
import { excerpt } from "../../core/errors.js";
import { TypedCell, UnfitValue } from "../../core/values/cell.js";
import { textOf } from "../../core/values/convert.js";
import { RecordColumns } from "../formats/records.js";
import { ScratchFile } from "../io/scratch.js";
import { valueInvalid } from "./bind.js";
import { checkColumnNames } from "./column-names.js";
import type { ObjectSource, RowBatch, RowSource, SourceOptions } from "./source.js";

const LABEL = "the rows";
const BATCH_ROWS = 256;
const BATCH_CHARS = 2 ** 20;

function needsSettling(value: unknown): boolean {
  return typeof value === "object" ? value !== null : typeof value === "function" || typeof value === "symbol";
}

/** Quicker to make than another Date, but a scratch file cannot hold it. */
function instantOf(date: Date): unknown {
  const micros = date.getTime() * 1000;
  return Number.isSafeInteger(micros) ? new TypedCell(INSTANT, micros) : new Date(date);
}

/** A value that the program cannot change after it has handed it over. */
function settled(value: unknown, isStored: boolean): unknown {
  if (typeof value === "function" || typeof value === "symbol") throw new UnfitValue("is not data");
  if (value instanceof Date) return isStored ? new Date(value) : instantOf(value);
  if (value instanceof Uint8Array) return new Uint8Array(value);
  return value instanceof LosslessNumber ? value : textOf(value);
}

async function* rowsOf(
  { rows: records, columns: declared }: ObjectSource,
  columns: RecordColumns,
  { signal, onProgress }: SourceOptions,
): AsyncGenerator<unknown[][]> {
  let rows: unknown[][] = [];
  let [done, chars] = [0, 0];
  const isFullWith = (record: object): boolean => {
    const row = columns.rowOf(record, ++done);
    let index = 0;
    try {
      for (; index < row.length; index++) {
        const given = row[index];
        if (typeof given === "string") chars += given.length;
        else if (needsSettling(given)) {
          const value = settled(given, !declared);
          if (typeof value === "string" || value instanceof Uint8Array) chars += value.length;
          row[index] = value;
        }
      }
    } catch (error) {
      if (!(error instanceof UnfitValue)) throw error;
      throw valueInvalid(
        `${columns.where(done)}, column ${excerpt(columns.names[index] as string)}`,
        row[index],
        error,
      );
    }
    return rows.push(row) >= BATCH_ROWS || chars >= BATCH_CHARS;
  };
  const take = (): unknown[][] => {
    signal?.throwIfAborted();
    onProgress?.({ done, total: undefined, unit: "rows" });
    const taken = rows;
    [rows, chars] = [[], 0];
    return taken;
  };
  // An await for each row would cost an array more than all the rest.
  if (Symbol.asyncIterator in records) {
    for await (const record of records) if (isFullWith(record)) yield take();
  } else {
    for (const record of records) if (isFullWith(record)) yield take();
  }
  if (rows.length > 0) yield take();
}

async function* located(batches: AsyncIterable<unknown[][]>): AsyncGenerator<RowBatch> {
  let done = 0;
  for await (const rows of batches) {
    // Rows that are ready at once would otherwise hold up the event loop, which frees the encoder's buffers.
    await setImmediate();
    const first = done + 1;
    done += rows.length;
    yield { rows, locate: (index) => `row ${first + index}` };
  }
}

async function* readBack(file: ScratchFile, sizes: number[], width: number): AsyncGenerator<unknown[][]> {
  let position = 0;
  for (const size of sizes) {
    const buffer = Buffer.allocUnsafe(size);
    file.read(buffer, position);
    position += size;
    const rows = deserialize(buffer) as unknown[][];
    for (const row of rows) {
      while (row.length < width) row.push(undefined);
      for (let index = 0; index < width; index++) {
        // The scratch file keeps no classes.
        if ((row[index] as LosslessNumber | null)?.isLosslessNumber)
          row[index] = new LosslessNumber((row[index] as LosslessNumber).value);
      }
    }
    yield rows;
  }
}

export async function openObjects(settings: ObjectSource, options: SourceOptions): Promise<RowSource> {
  const { columns: declared, dateOrder, decimalMark } = settings;
  const source = { label: LABEL, spelling: { dateOrder, decimalMark } };
  const found = new RecordColumns(LABEL, "row");
  const batches = rowsOf(settings, found, options);
  const remedy = "Add it to `columns`, or leave it out of the row.";
  if (declared) {
    const columns = Array.isArray(declared)
      ? declared.map((name) => ({ name }))
      : Object.entries(declared).map(([name, type]) => ({ name, type: parseColumnType(type) }));
    checkColumnNames(
      LABEL,
      columns.map(({ name }) => name),
    );
    for (const { name } of columns) found.add(name, 0);
    found.close(remedy);
    return { ...source, columns, batches: located(batches), close: async () => void (await batches.return(undefined)) };
  }
  const sizes: number[] = [];
  async function* serialized(): AsyncGenerator<Buffer> {
    for await (const rows of batches) {
      for (const row of rows) found.seeTypes(row);
      const bytes = serialize(rows);
      sizes.push(bytes.length);
      yield bytes;
    }
  }
  const file = await ScratchFile.of(serialized());
  const columns = found.close(remedy);
  return {
    ...source,
    columns,
    batches: located(readBack(file, sizes, columns.length)),
    close: async () => file.close(),
  };
}
