/** All that the reader takes from hyparquet: the Thrift structures, and the codecs that Node lacks. */
import { type FileMetaData, parquetMetadata, parquetSchema, type SchemaTree } from "hyparquet";
import { parquetHeader } from "hyparquet/src/column.js";
import { DEFAULT_PARSERS, parseFloat16 } from "hyparquet/src/convert.js";
import { viewOf } from "../../../core/batch/bytes.js";

export type { ColumnMetaData, RowGroup, SchemaElement, SchemaTree } from "hyparquet";
export type PageHeader = ReturnType<typeof parquetHeader>;
export type Footer = FileMetaData & { tree: SchemaTree };

/** `bytes` end as the file does. */
export function parseFooter(bytes: Uint8Array): Footer {
  const metadata = parquetMetadata(bytes, { geoparquet: false });
  if (metadata.schema.some(({ name }) => name === undefined)) throw new Error("a column has no name");
  return { ...metadata, tree: parquetSchema(metadata) };
}

/** Throws where the bytes end before the header does. */
export function parsePageHeader(bytes: Uint8Array): { header: PageHeader; length: number } {
  const reader = { view: viewOf(bytes), offset: 0 };
  return { header: parquetHeader(reader), length: reader.offset };
}

export const halfFloatOf = (bytes: Uint8Array): number => parseFloat16(bytes) as number;
export const uuidOf = (bytes: Uint8Array): string => DEFAULT_PARSERS.uuidFromBytes(bytes) as string;

export async function libraryCodec(
  name: "ZSTD" | "LZ4" | "LZ4_RAW",
): Promise<(bytes: Uint8Array, length: number) => Uint8Array> {
  return (await import("hyparquet-compressors")).compressors[name] as (bytes: Uint8Array, length: number) => Uint8Array;
}
