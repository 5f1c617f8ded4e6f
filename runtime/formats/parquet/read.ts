/** Rows from Parquet. One row group is held as it is stored, and its pages are decoded as they are needed. */
import type { FileHandle } from "node:fs/promises";
import { setImmediate } from "node:timers/promises";
import { type AsyncBuffer, type ColumnMetaData, parquetMetadataAsync, parquetSchema, type RowGroup } from "hyparquet";
import { getSchemaPath } from "hyparquet/src/schema.js";
import { TEXT } from "../../../core/column-types.js";
import { FabdestError, messageOf } from "../../../core/errors.js";
import { type InputOptions, unreadable } from "../../io/input.js";
import { checkColumnNames } from "../../sources/column-names.js";
import type { RowBatch, RowSource } from "../../sources/source.js";
import { ColumnCursor, isNestedColumn } from "./column.js";
import type { Chunk } from "./pages.js";
import { readingOf } from "./types.js";

export interface ParquetOptions extends InputOptions {
  /** Reads only those of these columns that the file has, in the file's order. */
  columns?: string[] | undefined;
}

const BATCH_CELLS = 8192;

export async function fileRanges(file: FileHandle): Promise<AsyncBuffer> {
  const { size } = await file.stat();
  const slice = async (start: number, end = size): Promise<ArrayBuffer> => {
    const bytes = new Uint8Array(end - start);
    const { bytesRead } = await file.read(bytes, 0, bytes.length, start);
    return bytesRead === bytes.length ? bytes.buffer : bytes.buffer.slice(0, bytesRead);
  };
  return { byteLength: size, slice };
}

/** Lists, maps and structs come as arrays and objects, which a text column stores as JSON. */
export async function openParquet(file: AsyncBuffer, label: string, options: ParquetOptions = {}): Promise<RowSource> {
  const damaged = (error: unknown): never => {
    if (error instanceof FabdestError || options.signal?.aborted) throw error;
    throw unreadable(
      `${label} cannot be read as Parquet: ${messageOf(error)}.`,
      "If it was cut off or damaged, get it again.",
      error,
    );
  };
  const readFooter = async () => {
    const metadata = await parquetMetadataAsync(file, { geoparquet: false });
    if (metadata.schema.some(({ name }) => name === undefined)) throw new Error("a column has no name");
    return { ...metadata, tree: parquetSchema(metadata) };
  };
  const { schema, row_groups: groups, num_rows: total, tree } = await readFooter().catch(damaged);
  const wanted = tree.children.filter(({ element }) => options.columns?.includes(element.name) ?? true);
  checkColumnNames(
    label,
    wanted.map(({ element }) => element.name),
  );
  const fetchChunk = async (metadata: ColumnMetaData): Promise<Chunk> => {
    const start = Number(metadata.dictionary_page_offset || metadata.data_page_offset);
    const end = start + Number(metadata.total_compressed_size);
    if (!(start >= 0 && end >= start && end <= file.byteLength)) throw new Error("a column lies outside the file");
    const schemaPath = getSchemaPath(schema, metadata.path_in_schema);
    return { metadata, schemaPath, view: new DataView(await file.slice(start, end)) };
  };

  async function* groupRows(group: RowGroup): AsyncGenerator<Omit<RowBatch, "locate">> {
    const rowCount = Number(group.num_rows);
    const stored = group.columns.flatMap(({ meta_data: metadata }) => metadata ?? []);
    const fetched = wanted.map(async (column) => {
      const own = stored.filter(({ path_in_schema: path }) => path[0] === column.element.name);
      const chunks = await Promise.all(own.map(fetchChunk));
      return new ColumnCursor(column, chunks, rowCount);
    });
    const cursors = await Promise.all(fetched);
    const bytesPerRow = Number(group.total_byte_size) / rowCount || 1;
    const step = Math.ceil(Math.min(BATCH_CELLS / Math.max(wanted.length, 1), 2 ** 20 / Math.max(bytesPerRow, 1)));
    const blank: unknown[] = wanted.map(() => null);
    for (let done = 0; done < rowCount; done += step) {
      const rows: unknown[][] = [];
      while (rows.length < Math.min(step, rowCount - done)) rows.push(blank.slice());
      const areAscii = cursors.map((cursor, index) => cursor.fill(rows, index));
      yield { rows, isAscii: (column) => areAscii[column] === true };
    }
  }

  async function* batches(): AsyncGenerator<RowBatch> {
    let done = 0;
    try {
      for (const group of groups.filter(({ num_rows: rows }) => rows > 0)) {
        for await (const { rows, isAscii } of groupRows(group)) {
          // Snappy's buffers are freed, and other jobs run, only when the event loop turns.
          await setImmediate();
          options.signal?.throwIfAborted();
          const first = done + 1;
          done += rows.length;
          options.onProgress?.({ done, total: Number(total), unit: "rows" });
          yield { rows, isAscii, locate: (index) => `row ${first + index}` };
        }
      }
      if (done !== Number(total)) throw new Error(`it has ${done} of its ${total} rows`);
    } catch (error) {
      damaged(error);
    }
  }

  try {
    const columns = wanted.map((column) => ({
      name: column.element.name,
      type: isNestedColumn(column) ? TEXT : readingOf(column.element).type,
    }));
    return { label, columns, spelling: {}, batches: batches(), close: async () => {} };
  } catch (error) {
    return damaged(error);
  }
}
