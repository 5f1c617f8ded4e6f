/** Creates and extends a table for the rows that are about to go into it, while other processes may do the same. */
import { type Column, type ColumnType, MAX_COLUMNS, sameColumnType } from "../../../../core/column-types.js";
import { FabdestError } from "../../../../core/errors.js";
import type { Finding } from "../../../../core/events/column.js";
import { columnFinder } from "../../../../core/events/names.js";
import { BIGINT, MIXED_DECIMAL } from "../../../../core/events/values.js";
import type { TableName } from "../../../../core/names.js";
import { readColumns } from "../../../../fabric/sql/catalog.js";
import type { SqlDatabase } from "../../../../fabric/sql/database.js";
import { hasSqlNumber } from "../../../../fabric/sql/errors.js";
import { quoteTable } from "../../../../fabric/sql/render.js";
import type { SqlRunner } from "../../../../fabric/sql/session.js";
import { extendTable } from "../../../../fabric/warehouse/extend.js";
import { widenColumn } from "../../../../fabric/warehouse/widen.js";

const TOO_MANY_COLUMNS = 1702;

/** The load answers this with another pass over its events. */
export function tableChanged(table: TableName): FabdestError {
  const problem = `The columns of ${quoteTable(table)} keep changing during the load.`;
  return new FabdestError("WRITER_FENCED", problem, "Nothing was loaded twice; run again.");
}

function hasAll(stored: Column[], wanted: Column[]): boolean {
  const find = columnFinder(stored);
  return wanted.every(({ name, type }) => {
    const column = find(name);
    return column !== undefined && sameColumnType(column.type, type);
  });
}

/** Throws unless the table has these columns, with these types. */
export async function checkColumns(sql: SqlRunner, table: TableName, wanted: Column[]): Promise<void> {
  if (!hasAll((await readColumns(sql, table)) ?? [], wanted)) throw tableChanged(table);
}

/** Gives whether another process added one of them first, with another type. */
export async function addMissing(
  sql: SqlRunner,
  table: TableName,
  stored: Column[] | undefined,
  wanted: Column[],
): Promise<boolean> {
  const find = columnFinder(stored ?? []);
  const missing = wanted.filter(({ name }) => !find(name));
  try {
    return !hasAll(await extendTable(sql, table, stored, missing), missing);
  } catch (error) {
    const hadRoom = (stored?.length ?? 0) + missing.length <= MAX_COLUMNS;
    throw hasSqlNumber(error, TOO_MANY_COLUMNS) && hadRoom ? tableChanged(table) : error;
  }
}

/** Changes a column's type and keeps its values, or notes in `findings` what to do in its place. */
export async function widen(
  database: SqlDatabase,
  table: TableName,
  { name, type, stored = BIGINT }: Column & { stored?: ColumnType | undefined },
  findings: Map<string, Finding>,
): Promise<void> {
  const outcome = await widenColumn(database, table, { column: name, from: stored, to: type });
  if (outcome === "widened") return;
  if (outcome === "inexact") findings.set(name, type.name === "float" ? MIXED_DECIMAL : "fixed");
  if (outcome === "fixed") findings.set(name, "fixed");
  throw tableChanged(table);
}
