/** Takes users out of a lakehouse table by writing anew each file that holds one. A deletion vector would leave their bytes. */
import { vectorOf } from "../../../../core/batch/builder.js";
import { hashKeys } from "../../../../core/batch/keys.js";
import type { Vector } from "../../../../core/batch/vector.js";
import type { ColumnType } from "../../../../core/column-types.js";
import type { SyncTarget } from "../../../../core/manifest/sync.js";
import { requireColumn } from "../../../../core/mapping/names.js";
import { displayTableName, parseTableName } from "../../../../core/names.js";
import { type Cell, UnfitValue } from "../../../../core/values/cell.js";
import { converterFor, formatCell } from "../../../../core/values/convert.js";
import type { AddFile, DeltaVersion } from "../../../../fabric/delta/actions.js";
import { DataFileWriter } from "../../../../fabric/delta/data-files.js";
import { checkRewritable } from "../../../../fabric/delta/features.js";
import { columnsOf, type DeltaColumn } from "../../../../fabric/delta/schema.js";
import type { DeltaCommit, DeltaTable } from "../../../../fabric/delta/table.js";
import { conflict, retryConflicts } from "../../../../fabric/retry.js";
import type { RuntimeContext } from "../../../context.js";
import type { ErasedRows, Erasure } from "../../../privacy/erasure.js";
import { numbersFrom, rowsWhere, takeAll } from "../../../spill/columns.js";
import { fileRows } from "./file-rows.js";
import { KeyTable } from "./key-table.js";
import { openTable, readWritable, withScratchFolder } from "./open-table.js";

/** An id means the one value that is spelled as it is, so `007` is not the number 7. */
function cellsFor(ids: string[], type: ColumnType): NonNullable<Cell>[] {
  const convert = converterFor(type, { decimalMark: "." });
  return ids.flatMap((id) => {
    try {
      const cell = convert(id);
      return cell !== null && formatCell(type, cell) === id ? [cell] : [];
    } catch (error) {
      if (error instanceof UnfitValue) return [];
      throw error;
    }
  });
}

/** Gives a function from a user column's values to the rows of other users. */
function othersFinder({ ids, onMatch }: Erasure, type: ColumnType): (users: Vector) => Int32Array {
  const hashed = (vector: Vector): Int32Array => {
    const hashes = new Int32Array(vector.length);
    hashKeys([vector], vector.length, hashes);
    return hashes;
  };
  const cells = cellsFor(ids, type);
  const [erased, table] = [vectorOf(type, cells), new KeyTable([type])];
  table.add([erased], hashed(erased), numbersFrom(0, erased.length), () => {});
  return (users) => {
    const [key, hashes] = [[users], hashed(users)];
    return rowsWhere(users.length, (row) => {
      const found = table.find(key, row, hashes[row] as number);
      if (found >= 0) onMatch?.(formatCell(type, cells[found] as NonNullable<Cell>));
      return found < 0;
    });
  };
}

async function eraseFrom(
  context: RuntimeContext,
  table: DeltaTable,
  base: DeltaVersion,
  name: string,
  userColumn: string,
  erasure: Erasure,
): Promise<number> {
  const columns = columnsOf(base.metadata);
  const at = requireColumn({ label: name, columns }, userColumn, "user column");
  const user = columns[at] as DeltaColumn;
  const othersOf = othersFinder(erasure, user.type);
  const rowsIn = async (file: AddFile): Promise<number> => {
    erasure.signal?.throwIfAborted();
    let count = 0;
    for await (const { vectors, rowCount } of fileRows(table, file, [user]))
      count += rowCount - othersOf(vectors[0] as Vector).length;
    return count;
  };
  const removed: AddFile[] = [];
  let total = 0;
  for (const file of base.files) {
    const stored = await rowsIn({ ...file, deletionVector: null });
    if (stored > 0) removed.push(file);
    total += stored > 0 && file.deletionVector ? await rowsIn(file) : stored;
  }
  if (removed.length > 0) checkRewritable(name, base);
  if (erasure.dryRun) return total;
  await withScratchFolder(context, table, async (scratch) => {
    const audiences = columns.filter(({ isAudience }) => isAudience).map((column) => column.name);
    const writer = new DataFileWriter(table.files, scratch, columns, audiences);
    for (const file of removed) {
      erasure.signal?.throwIfAborted();
      for await (const { vectors } of fileRows(table, file, columns)) {
        const kept = othersOf(vectors[at] as Vector);
        await writer.write({ vectors: takeAll(vectors, kept), rowCount: kept.length });
      }
    }
    // It commits even with no row to delete: a sync that is under way then loses its version, and learns of the erasure.
    const change: DeltaCommit = { added: await writer.finish(), removed, operation: "DELETE", parameters: {} };
    if (!(await table.commit(base, change, scratch))) throw conflict(`the table ${name}`);
  });
  return total;
}

/** From every audience. A table that does not exist has no rows. */
export async function eraseFromLakehouse(
  context: RuntimeContext,
  target: SyncTarget,
  userColumn: string,
  erasure: Erasure,
): Promise<ErasedRows[]> {
  const name = displayTableName(parseTableName(target.table));
  const table = await openTable(context, target);
  const rows = await retryConflicts(context.fabric.retryContext, async () => {
    const base = await readWritable(table, target);
    return base ? eraseFrom(context, table, base, name, userColumn, erasure) : 0;
  });
  return [{ on: "lakehouse", table: name, rows }];
}
