/** The one Parquet writer: vectors to row groups, and row groups to files. */

import type { Vectors } from "../../core/batch/batch.js";
import type { Vector } from "../../core/batch/vector.js";
import type { Column } from "../../core/column-types.js";
import { Slabs } from "../slabs.js";
import { type ColumnChunk, ColumnEncoder } from "./column-encoder.js";
import type { ChunkMetadata, ParquetType, RowGroupMetadata, SchemaElement } from "./hyparquet.js";
import { ByteWriter, writeMetadata } from "./hyparquet.js";
import { type ParquetColumn, schemaElement } from "./schema.js";

export interface RowGroup {
  rowCount: number;
  /** In the order of the file's columns. A column without a chunk is all NULL. */
  chunks: (ColumnChunk | undefined)[];
}

export type AnyIterable<T> = AsyncIterable<T> | Iterable<T>;

export const MAGIC: Buffer = Buffer.from("PAR1");
const ROW_GROUP_BYTES = 16 * 2 ** 20;
const ROW_GROUP_ROWS = 1_000_000;
/** Fabric reads files of 100 MB to 1 GB best. */
const FILE_BYTES = 256 * 2 ** 20;

/** Asking for a row group overwrites the pages of the last. */
export async function* encodeRowGroups(
  columns: ParquetColumn[],
  batches: AnyIterable<Vectors>,
): AsyncGenerator<RowGroup> {
  const slabs = new Slabs();
  const encoders = columns.map(({ type, required }) => new ColumnEncoder(type, { required, slabs }));
  let rowCount = 0;
  const finish = (): RowGroup => {
    const group = { rowCount, chunks: encoders.map((encoder) => encoder.finish(rowCount)) };
    rowCount = 0;
    return group;
  };
  for await (const batch of batches) {
    let bytes = 0;
    for (const [index, encoder] of encoders.entries()) {
      encoder.put(rowCount, batch.vectors[index] as Vector);
      bytes += encoder.bufferedBytes;
    }
    rowCount += batch.rowCount;
    if (bytes < ROW_GROUP_BYTES && rowCount < ROW_GROUP_ROWS) continue;
    yield finish();
    slabs.empty();
  }
  if (rowCount > 0) yield finish();
}

/** Places row groups one after another in a file. */
class FileLayout {
  private readonly elements: SchemaElement[];
  private readonly groups: RowGroupMetadata[] = [];
  private offset = MAGIC.length;

  constructor(private readonly columns: Column[]) {
    this.elements = columns.map(schemaElement);
  }

  /** Gives the group's pages, in order. */
  place({ rowCount, chunks }: RowGroup): Uint8Array[] {
    const filled = this.columns.map(({ type }, index) => chunks[index] ?? new ColumnEncoder(type).finish(rowCount));
    const columns = filled.map((chunk, index) => {
      const { name, type } = this.elements[index] as SchemaElement;
      const start = this.offset;
      this.offset += chunkBytes(chunk);
      return chunkMetadata([name], type as ParquetType, rowCount, start, chunk);
    });
    const bytes = filled.reduce((sum, { uncompressedBytes }) => sum + uncompressedBytes, 0);
    this.groups.push({ columns, total_byte_size: BigInt(bytes), num_rows: BigInt(rowCount) });
    return filled.flatMap(({ pages }) => pages);
  }

  footer(): Uint8Array {
    return footer([{ name: "root", num_children: this.elements.length }, ...this.elements], this.groups);
  }
}

/** The bytes of one file, each piece valid until the next is asked for. With no row groups it is a valid file of no rows. */
export async function* parquetFile(columns: Column[], groups: AnyIterable<RowGroup>): AsyncGenerator<Uint8Array> {
  const layout = new FileLayout(columns);
  yield MAGIC;
  for await (const group of groups) yield* layout.place(group);
  yield layout.footer();
}

export function chunkMetadata(
  path: string[],
  type: ParquetType,
  valueCount: number,
  offset: number,
  chunk: ColumnChunk,
): ChunkMetadata {
  const { uncompressedBytes, dictionaryBytes } = chunk;
  return {
    file_offset: BigInt(offset),
    meta_data: {
      type,
      encodings: dictionaryBytes > 0 ? ["PLAIN_DICTIONARY", "PLAIN", "RLE"] : ["PLAIN", "RLE"],
      path_in_schema: path,
      codec: "SNAPPY",
      num_values: BigInt(valueCount),
      total_uncompressed_size: BigInt(uncompressedBytes),
      total_compressed_size: BigInt(chunkBytes(chunk)),
      data_page_offset: BigInt(offset + dictionaryBytes),
      dictionary_page_offset: dictionaryBytes > 0 ? BigInt(offset) : undefined,
    },
  };
}

export function footer(schema: SchemaElement[], groups: RowGroupMetadata[]): Uint8Array {
  const writer = new ByteWriter();
  writeMetadata(writer, {
    version: 1,
    schema,
    num_rows: groups.reduce((sum, group) => sum + group.num_rows, 0n),
    row_groups: groups,
    created_by: "fabric-destination",
    metadata_length: 0,
  });
  writer.appendBytes(MAGIC);
  return writer.getBytes();
}

export function chunkBytes(chunk: ColumnChunk | undefined): number {
  return chunk?.pages.reduce((sum, page) => sum + page.length, 0) ?? 0;
}

export interface ParquetPart {
  /** Must be read to its end before the next part is asked for. */
  bytes: AsyncIterable<Uint8Array>;
  /** Final once `bytes` has been read. */
  rowCount: number;
}

/** Splits row groups over files of about `fileBytes`. No rows give no file. */
export async function* parquetParts(
  columns: Column[],
  groups: AnyIterable<RowGroup>,
  fileBytes: number = FILE_BYTES,
): AsyncGenerator<ParquetPart> {
  const source = (async function* (): AsyncGenerator<RowGroup> {
    yield* groups;
  })();
  let next = await source.next();
  async function* fill(count: (rows: number) => void): AsyncGenerator<RowGroup> {
    for (let bytes = 0; !next.done && bytes < fileBytes; next = await source.next()) {
      bytes += next.value.chunks.reduce((sum, chunk) => sum + chunkBytes(chunk), 0);
      count(next.value.rowCount);
      yield next.value;
    }
  }
  try {
    while (!next.done) {
      const counted = fill((rows) => {
        part.rowCount += rows;
      });
      const part: ParquetPart = { rowCount: 0, bytes: parquetFile(columns, counted) };
      yield part;
    }
  } finally {
    await source.return(undefined);
  }
}
