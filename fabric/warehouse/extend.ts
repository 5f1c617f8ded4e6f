/** Creates a table or adds columns to it, while other processes may be doing the same. */
import type { Column } from "../../core/column-types.js";
import type { TableName } from "../../core/names.js";
import { readColumns } from "../sql/catalog.js";
import { hasSqlNumber, NAME_TAKEN } from "../sql/errors.js";
import { addColumns, type ColumnDefinition, createTable } from "../sql/render.js";
import type { SqlRunner } from "../sql/session.js";

const COLUMN_EXISTS = 2705;

/**
 * `stored` is what the table was last seen to have, if it was there. Gives what it has now: a column that another
 * process added first may be of another type, or spelled in another case. Not for use in a transaction, which a lost
 * race would roll back. The schema must exist. A table that another made first is left as it is unless `isOwn`.
 */
export async function extendTable(
  sql: SqlRunner,
  table: TableName,
  stored: Column[] | undefined,
  wanted: ColumnDefinition[],
  isOwn: (found: Column[]) => boolean = () => true,
): Promise<Column[]> {
  const names = new Set(stored?.map(({ name }) => name.toLowerCase()));
  const missing = wanted.filter(({ name }) => !names.has(name.toLowerCase()));
  if (stored && missing.length === 0) return stored;
  try {
    await sql.execute(stored ? addColumns(table, missing) : createTable(table, missing));
    return [...(stored ?? []), ...missing];
  } catch (error) {
    const now = hasSqlNumber(error, NAME_TAKEN, COLUMN_EXISTS) ? await readColumns(sql, table) : undefined;
    // Each round finds more of the columns there, so this ends.
    const gained = now?.some(({ name }) => !names.has(name.toLowerCase()));
    if (!gained) throw error;
    return now && !isOwn(now) ? now : extendTable(sql, table, now, wanted, isOwn);
  }
}
