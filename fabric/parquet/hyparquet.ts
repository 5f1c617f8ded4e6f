/** The one way to hyparquet and its writer. Most of these are inner files, so their versions are pinned. */
import type { Compressors } from "hyparquet";

export type {
  ColumnChunk as ChunkMetadata,
  ColumnMetaData,
  FileMetaData,
  ParquetType,
  RowGroup as RowGroupMetadata,
  SchemaElement,
  SchemaTree,
} from "hyparquet";
export { parquetMetadata, parquetMetadataAsync, parquetReadObjects, parquetSchema } from "hyparquet";
export { parquetHeader } from "hyparquet/src/column.js";
export { Encodings, PageTypes } from "hyparquet/src/constants.js";
export { DEFAULT_PARSERS, parseFloat16 } from "hyparquet/src/convert.js";
export { getSchemaPath } from "hyparquet/src/schema.js";
export { ByteWriter } from "hyparquet-writer/src/bytewriter.js";
export { encodeNestedValues } from "hyparquet-writer/src/dremel.js";
export { writeRleBitPackedHybrid } from "hyparquet-writer/src/encoding.js";
export { writeMetadata } from "hyparquet-writer/src/metadata.js";
export { writePlain } from "hyparquet-writer/src/plain.js";
export { serializeTCompactProtocol, ThriftStruct } from "hyparquet-writer/src/thrift.js";

/** Decoders in JavaScript, for what Node lacks. Few runs need them, so they are loaded on demand. */
export async function loadCodecs(): Promise<Required<Compressors>> {
  return (await import("hyparquet-compressors")).compressors as Required<Compressors>;
}
