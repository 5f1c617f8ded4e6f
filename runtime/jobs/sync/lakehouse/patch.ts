/** An update seldom changes many columns. In a file of our own, the pages of the others are copied as they are. */
import type { Vectors } from "../../../../core/batch/batch.js";
import type { Vector } from "../../../../core/batch/vector.js";
import type { AddFile } from "../../../../fabric/delta/actions.js";
import type { DataFileWriter } from "../../../../fabric/delta/data-files.js";
import type { DeltaColumn } from "../../../../fabric/delta/schema.js";
import type { DeltaTable } from "../../../../fabric/delta/table.js";
import { ColumnEncoder } from "../../../../fabric/parquet/column-encoder.js";
import type { RowGroup } from "../../../../fabric/parquet/writer.js";
import { Slabs } from "../../../../fabric/slabs.js";
import { ownRowGroups } from "../../../formats/parquet/own-groups.js";

export interface Patch {
  file: AddFile;
  /** The columns that change, and their values in every row of the file. No batch runs past the end of a row group. */
  columns: DeltaColumn[];
  rows: AsyncIterator<Vectors>;
}

/** `all` are the table's columns. Gives false, with nothing written, where the file's pages cannot be copied. */
export async function patchFile(
  table: DeltaTable,
  all: DeltaColumn[],
  { file, columns, rows }: Patch,
  writer: DataFileWriter,
): Promise<boolean> {
  const stored = all.filter(({ isPartition }) => !isPartition);
  const groups = await ownRowGroups(
    table.open(file),
    file.path,
    stored.map((column) => column.stored),
  );
  if (!groups) return false;
  const slabs = new Slabs();
  const encoders = columns.map(({ type }) => new ColumnEncoder(type, { slabs }));
  async function* patched(originals: AsyncIterable<RowGroup>): AsyncGenerator<RowGroup> {
    for await (const { rowCount, chunks } of originals) {
      slabs.empty();
      for (let done = 0; done < rowCount; ) {
        const batch = (await rows.next()).value as Vectors;
        for (const [at, encoder] of encoders.entries()) encoder.put(done, batch.vectors[at] as Vector);
        done += batch.rowCount;
      }
      yield {
        rowCount,
        chunks: stored.map((column, at) => encoders[columns.indexOf(column)]?.finish(rowCount) ?? chunks[at]),
      };
    }
  }
  await writer.writeCopy(file, patched(groups));
  return true;
}
