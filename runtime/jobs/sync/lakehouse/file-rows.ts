/** The rows of one data file of a Delta table, as the table has them. */
import type { Batch, Vectors } from "../../../../core/batch/batch.js";
import { constantVector } from "../../../../core/batch/builder.js";
import { layoutOf, type Vector } from "../../../../core/batch/vector.js";
import { type ColumnType, TEXT } from "../../../../core/column-types.js";
import { Mapper } from "../../../../core/mapping/mapper.js";
import type { AddFile } from "../../../../fabric/delta/actions.js";
import { partitionCell } from "../../../../fabric/delta/partitions.js";
import type { DeltaColumn } from "../../../../fabric/delta/schema.js";
import type { DeltaTable } from "../../../../fabric/delta/table.js";
import { readParquet } from "../../../formats/parquet/read.js";
import { rowsWhere, takeAll } from "../../../spill/columns.js";

/** A rewrite keeps such values unchecked, as a lakehouse holds NaN and longer text than a warehouse does. */
function isStoredAs(stored: ColumnType, type: ColumnType): boolean {
  if (layoutOf(stored) !== layoutOf(type)) return false;
  if (type.name === "decimal") return stored.name === "decimal" && stored.scale === type.scale;
  return stored.name === type.name || (stored.name === "int" && type.name === "smallint");
}

function readerOf(column: DeltaColumn, file: AddFile, sourceIndex: number): (batch: Batch) => Vector {
  const { name, type, isPartition } = column;
  if (isPartition || sourceIndex < 0) {
    const cell = isPartition ? partitionCell(column, file) : null;
    return ({ rowCount }) => constantVector(type, cell, rowCount);
  }
  const columns = [{ name, type: type.name === "varchar" ? TEXT : type, from: { sourceIndex } }];
  let mapper: Mapper | undefined;
  return (batch) => {
    const vector = batch.vectors[sourceIndex] as Vector;
    if (isStoredAs(vector.type, type)) return vector;
    mapper ??= new Mapper({ label: file.path, spelling: { decimalMark: "." }, columns });
    return mapper.map(batch).vectors[0] as Vector;
  };
}

/** Each batch has all of `columns`, and lies within one row group. A column that is newer than the file is NULL. */
export async function* fileRows(table: DeltaTable, file: AddFile, columns: DeltaColumn[]): AsyncGenerator<Vectors> {
  // Delta ignores the case of names, and other writers rely on that.
  const types = new Map(columns.map(({ stored, type }) => [stored.name.toLowerCase(), type]));
  const deleted = await table.deletedFrom(file);
  const stored = await readParquet(table.open(file), file.path, {
    wants: (name) => types.has(name.toLowerCase()),
    holdsText: (name) => types.get(name.toLowerCase())?.name === "varchar",
  });
  const names = stored.columns.map(({ name }) => name.toLowerCase());
  const readers = columns.map((column) => readerOf(column, file, names.indexOf(column.stored.name.toLowerCase())));
  let done = 0;
  for await (const batch of stored.batches) {
    const vectors = readers.map((read) => read(batch));
    const live = deleted && rowsWhere(batch.rowCount, (row) => !deleted.has(done + row));
    done += batch.rowCount;
    if (!live) yield { vectors, rowCount: batch.rowCount };
    else if (live.length > 0) yield { vectors: takeAll(vectors, live), rowCount: live.length };
  }
}
