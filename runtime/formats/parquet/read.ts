/** Batches from Parquet. Memory holds about one page of each column, whatever the size of the row groups. */
import { setImmediate } from "node:timers/promises";
import type { Batch, SourceColumn } from "../../../core/batch/batch.js";
import { TEXT } from "../../../core/column-types.js";
import { FabdestError, messageOf } from "../../../core/errors.js";
import { checkColumnNames } from "../../../core/mapping/names.js";
import { type FileMetaData, parquetSchema } from "../../../fabric/parquet/hyparquet.js";
import { type ByteRanges, type InputOptions, unreadable } from "../../io/input.js";
import type { Rows } from "../rows.js";
import { calendarOf } from "./legacy-calendar.js";
import { readFooter } from "./metadata.js";
import { RowGroups } from "./row-groups.js";
import { flatLeafOf, shapeOf } from "./schema.js";
import { FileWindow } from "./window.js";

export interface ParquetOptions extends InputOptions {
  /** Reads only the columns whose names it takes, in the file's order. */
  wants?: ((name: string) => boolean) | undefined;
  /** Says which columns are text even if the file has them as plain bytes, as older writers do. */
  holdsText?: ((name: string) => boolean) | undefined;
}

/** Lists, maps and structs come as JSON text. */
export async function readParquet(file: ByteRanges, label: string, options: ParquetOptions = {}): Promise<Rows> {
  const damaged = (error: unknown): never => {
    if (error instanceof FabdestError || options.signal?.aborted) throw error;
    const problem = `${label} cannot be read as Parquet: ${messageOf(error)}.`;
    throw unreadable(problem, "If it was cut off or damaged, get it again.", error);
  };

  async function* batchesOf(footer: FileMetaData, groups: RowGroups, columns: SourceColumn[]): AsyncGenerator<Batch> {
    const total = Number(footer.num_rows);
    let done = 0;
    try {
      for (const group of footer.row_groups.filter(({ num_rows: rows }) => rows > 0)) {
        for await (const { vectors, rowCount } of groups.read(group)) {
          // Uploads move on, and a signal arrives, only when the event loop turns.
          await setImmediate();
          options.signal?.throwIfAborted();
          const origins = { unit: "row", at: done + 1 };
          done += rowCount;
          options.onProgress?.({ done, total, unit: "rows" });
          yield { columns, vectors, rowCount, origins };
        }
      }
      if (done !== total) throw new Error(`it has ${done} of its ${total} rows`);
    } catch (error) {
      damaged(error);
    }
  }

  try {
    const window = new FileWindow(file);
    const footer = await readFooter(window, file.size, label);
    const wanted = parquetSchema(footer).children.filter(({ element }) => options.wants?.(element.name) ?? true);
    const names = wanted.map(({ element }) => element.name);
    checkColumnNames(label, names);
    const calendar = calendarOf(footer);
    for (const { element } of wanted) {
      if (element.type === "BYTE_ARRAY" && !element.logical_type && options.holdsText?.(element.name))
        element.converted_type ??= "UTF8";
    }
    const shapes = wanted.map((column) => shapeOf(column, calendar));
    const columns = shapes
      .map(flatLeafOf)
      .map((leaf, at) => ({ name: names[at] as string, type: leaf ? leaf.reading.type : TEXT }));
    return { columns, batches: batchesOf(footer, new RowGroups(file, window, shapes, label), columns) };
  } catch (error) {
    return damaged(error);
  }
}
