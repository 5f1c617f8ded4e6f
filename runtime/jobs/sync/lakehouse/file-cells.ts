/** The rows of one data file of a Delta table, exactly as they are stored. */
import { TEXT } from "../../../../core/column-types.js";
import { type Cell, type CellBatch, pickRows } from "../../../../core/values/cell.js";
import type { AddFile } from "../../../../fabric/delta/actions.js";
import { partitionCell } from "../../../../fabric/delta/partitions.js";
import type { DeltaColumn } from "../../../../fabric/delta/schema.js";
import type { DeltaTable } from "../../../../fabric/delta/table.js";
import { openParquet } from "../../../formats/parquet/read.js";
import { type ConverterOverride, convertBatches } from "../../../sources/bind.js";
import { bothWays } from "../../../sources/row-batches.js";

/** A lakehouse holds NaN and longer text than a warehouse does, and a rewrite must keep both. */
const asStored: ConverterOverride = ({ type }, standard) => {
  if (type.name === "real" || type.name === "float")
    return (value) => (typeof value === "number" ? value : standard(value));
  return type.name === "varchar" ? (value) => (typeof value === "string" ? value : standard(value)) : undefined;
};

/** Each batch has all of `columns`. A column that is newer than the file is NULL. */
export async function* fileCells(table: DeltaTable, file: AddFile, columns: DeltaColumn[]): AsyncGenerator<CellBatch> {
  const deleted = await table.deletedFrom(file);
  let done = 0;
  const bytes = table.open(file);
  // Delta ignores the case of names, and other writers rely on that.
  const wanted = new Set(columns.map(({ stored }) => stored.name.toLowerCase()));
  const rows = await openParquet(bytes, file.path, { wants: (name) => wanted.has(name.toLowerCase()) });
  async function* batches() {
    for await (const batch of rows.batches) yield bothWays(file.path, rows.columns, batch);
  }
  const source = { label: file.path, columns: rows.columns, spelling: {}, batches: batches(), close: async () => {} };
  try {
    const inFile = source.columns.map(({ name }) => name.toLowerCase());
    const bound = columns
      .map(({ name, type, stored, isPartition }, position) => {
        const sourceIndex = isPartition ? -1 : inFile.indexOf(stored.name.toLowerCase());
        return { name, type: type.name === "varchar" ? TEXT : type, sourceIndex, position };
      })
      .filter(({ sourceIndex }) => sourceIndex >= 0);
    const constants = columns.map((column) => (column.isPartition ? partitionCell(column, file) : null));
    const origins = columns.map((_, at) => bound.findIndex(({ position }) => position === at));
    for await (const { rowCount, columns: read } of convertBatches(source, bound, asStored)) {
      const filled = (at: number): Cell[] => new Array(rowCount).fill(constants[at]);
      const batch = {
        rowCount,
        columns: origins.map((origin, at) => (origin < 0 ? filled(at) : (read[origin] as Cell[]))),
      };
      yield deleted
        ? pickRows(
            batch,
            [...new Array(rowCount).keys()].filter((row) => !deleted.has(done + row)),
          )
        : batch;
      done += rowCount;
    }
  } finally {
    await source.close();
  }
}
