/** Keeps erased users out of a table. They are known by the values that it would store. */
import { type Batch, OPERATIONS } from "../../core/batch/batch.js";
import { cellAt } from "../../core/batch/cells.js";
import { takeRows } from "../../core/batch/select.js";
import type { Vector } from "../../core/batch/vector.js";
import { formatCell } from "../../core/values/convert.js";
import type { ErasedUsers } from "./erased-list.js";

/** The spellings in which a stored value may have been given as a user's id. */
export function userIdsAt(vector: Vector, row: number): string[] {
  const cell = cellAt(vector, row);
  if (cell === null) return [];
  const text = formatCell(vector.type, cell).replace(/(?<! ) +$/, "");
  return vector.type.name === "uniqueidentifier" ? [text, text.toUpperCase()] : [text];
}

export interface UserColumn {
  /** Each row's user, once mapped to the table. */
  users: Vector;
  isHashed: boolean;
  /** An update that gives a stored row to an erased user deletes it. Not where the row's key names the user. */
  deletesUpdates?: boolean | undefined;
}

/** The batch itself where it has no row of an erased user. */
export function withoutErased<B extends Batch>(
  batch: B,
  { users, isHashed, deletesUpdates }: UserColumn,
  erased: ErasedUsers,
): B {
  if (erased.isEmpty) return batch;
  const isErased = (id: string): boolean => (isHashed ? erased.hasHash(id) : erased.hasUser(id));
  const operations = batch.operations?.slice();
  const rows: number[] = [];
  let hasAny = false;
  for (let row = 0; row < batch.rowCount; row++) {
    if (userIdsAt(users, row).some(isErased)) {
      hasAny = true;
      if (!deletesUpdates || operations?.[row] !== OPERATIONS.update) continue;
      operations[row] = OPERATIONS.delete;
    }
    rows.push(row);
  }
  if (!hasAny) return batch;
  const { times } = batch as { times?: Float64Array };
  const kept = takeRows({ ...batch, operations }, rows);
  return times ? { ...kept, times: Float64Array.from(rows, (row) => times[row] as number) } : kept;
}
