/** A small Parquet file with structs, lists and maps. The library writes only version 2 pages, so we lay out our own. */
import {
  ByteWriter,
  type ChunkMetadata,
  encodeNestedValues,
  getSchemaPath,
  type ParquetType,
  type SchemaElement,
  type SchemaTree,
  writePlain,
  writeRleBitPackedHybrid,
} from "./hyparquet.js";
import { type Page, pageOf } from "./page.js";
import { chunkMetadata, footer, MAGIC } from "./writer.js";

function leafPaths(path: SchemaTree[]): SchemaTree[][] {
  const { children } = path.at(-1) as SchemaTree;
  return children.length === 0 ? [path] : children.flatMap((child) => leafPaths([...path, child]));
}

function writeLevels(body: ByteWriter, levels: number[], highest: number): void {
  if (highest === 0) return;
  const encoded = new ByteWriter();
  body.appendUint32(writeRleBitPackedHybrid(encoded, levels, 32 - Math.clz32(highest)));
  body.appendBytes(encoded.getBytes());
}

function leafPage(path: SchemaTree[], column: unknown[]): Page & { valueCount: number } {
  const { values, definitionLevels, repetitionLevels, maxDefinitionLevel } = encodeNestedValues(path, column);
  const type = path.at(-1)?.element.type as ParquetType;
  const present = Array.from<unknown>(values).filter((value) => value !== null && value !== undefined);
  const body = new ByteWriter();
  writeLevels(body, repetitionLevels, path.filter(({ element }) => element.repetition_type === "REPEATED").length);
  writeLevels(body, definitionLevels, maxDefinitionLevel);
  writePlain(body, type === "INT64" ? present.map((value) => BigInt(value as number)) : present, type, undefined);
  return { ...pageOf("plain", values.length, body.getBytes()), valueCount: values.length };
}

/** One row group, with a page for each leaf of the schema. */
export function nestedParquetFile(schema: SchemaElement[], rows: object[]): Buffer {
  const pages: Uint8Array[] = [];
  const columns: ChunkMetadata[] = [];
  let [offset, totalBytes] = [MAGIC.length, 0];
  for (const path of leafPaths(getSchemaPath(schema, []))) {
    const leaf = path.at(-1) as SchemaTree;
    const column = rows.map((row) => (row as Record<string, unknown>)[leaf.path[0] as string]);
    const { parts, valueCount, uncompressedBytes } = leafPage(path, column);
    const bytes = Buffer.concat(parts);
    const chunk = { pages: [bytes], uncompressedBytes, dictionaryBytes: 0 };
    columns.push(chunkMetadata(leaf.path, leaf.element.type as ParquetType, valueCount, offset, chunk));
    pages.push(bytes);
    offset += bytes.length;
    totalBytes += uncompressedBytes;
  }
  const group = { columns, total_byte_size: BigInt(totalBytes), num_rows: BigInt(rows.length) };
  return Buffer.concat([MAGIC, ...pages, footer(schema, [group])]);
}
