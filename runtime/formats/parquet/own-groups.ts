/** The row groups of a file that we wrote, with their pages as they are stored, so that another file can take them. */
import type { ColumnChunk } from "../../../fabric/parquet/column-encoder.js";
import type { ColumnMetaData, FileMetaData, SchemaElement } from "../../../fabric/parquet/hyparquet.js";
import { type ParquetColumn, schemaElement } from "../../../fabric/parquet/schema.js";
import type { RowGroup } from "../../../fabric/parquet/writer.js";
import type { ByteRanges } from "../../io/input.js";
import { rangeOf } from "./chunk.js";
import { readFooter } from "./metadata.js";
import { FileWindow } from "./window.js";

const SAME_IN_BOTH = ["name", "type", "type_length", "converted_type", "scale", "repetition_type"] as const;

function isAsWritten({ created_by: writer, schema }: FileMetaData, columns: ParquetColumn[]): boolean {
  const stored = new Map(schema.slice(1).map((element) => [element.name.toLowerCase(), element]));
  const agrees = (own: SchemaElement): boolean => {
    const other = stored.get(own.name.toLowerCase()) ?? own;
    return SAME_IN_BOTH.every((field) => own[field] === other[field]);
  };
  return writer === "fabric-destination" && columns.map(schemaElement).every(agrees);
}

/**
 * Each group has a chunk for those of `columns` that the file has, and is valid until the next is asked for. Undefined
 * unless the file is as we would write it.
 */
export async function ownRowGroups(
  file: ByteRanges,
  label: string,
  columns: ParquetColumn[],
): Promise<AsyncIterable<RowGroup> | undefined> {
  const window = new FileWindow(file);
  const footer = await readFooter(window, file.size, label);
  async function* groups(): AsyncGenerator<RowGroup> {
    for (const group of footer.row_groups) {
      const stored = group.columns.map((column) => column.meta_data as ColumnMetaData);
      const [start] = rangeOf(stored[0] as ColumnMetaData);
      const bytes = await window.bytes(start, rangeOf(stored.at(-1) as ColumnMetaData)[1]);
      const chunks = new Map(
        stored.map((metadata): [string | undefined, ColumnChunk] => {
          const [from, to] = rangeOf(metadata);
          const chunk = {
            pages: [bytes.subarray(from - start, to - start)],
            uncompressedBytes: Number(metadata.total_uncompressed_size),
            dictionaryBytes: Number(metadata.data_page_offset) - from,
          };
          return [metadata.path_in_schema[0], chunk];
        }),
      );
      yield { rowCount: Number(group.num_rows), chunks: columns.map(({ name }) => chunks.get(name)) };
    }
  }
  return isAsWritten(footer, columns) ? groups() : undefined;
}
