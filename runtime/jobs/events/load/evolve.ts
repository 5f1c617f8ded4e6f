/** Makes a table fit the rows that are about to go into it, while other processes may do the same. */
import { type Column, INSTANT, MAX_COLUMNS, sameColumnType, TEXT } from "../../../../core/column-types.js";
import { FabdestError } from "../../../../core/errors.js";
import type { ColumnPlan } from "../../../../core/events/column.js";
import { columnFinder, isEventTable } from "../../../../core/events/names.js";
import { MIXED_DECIMAL } from "../../../../core/events/values.js";
import type { TableName } from "../../../../core/names.js";
import { readColumns } from "../../../../fabric/sql/catalog.js";
import type { SqlDatabase } from "../../../../fabric/sql/database.js";
import { hasSqlNumber } from "../../../../fabric/sql/errors.js";
import { quoteTable } from "../../../../fabric/sql/render.js";
import type { SqlRunner } from "../../../../fabric/sql/session.js";
import { extendTable } from "../../../../fabric/warehouse/extend.js";
import { widenColumn } from "../../../../fabric/warehouse/widen.js";
import { STAGED_DISCARD_COLUMNS } from "./staging.js";
import type { TableKnowledge } from "./table-columns.js";

const TOO_MANY_COLUMNS = 1702;
export const LOAD_TIME: Column = { name: "uuid_ts", type: INSTANT };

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

/** Where it cannot be done as planned, `findings` says what to do in its place. */
export async function evolveTable(
  sql: SqlDatabase,
  table: TableName,
  plans: ColumnPlan[],
  { stored, findings }: TableKnowledge,
): Promise<void> {
  const added = [...plans.filter((plan) => !plan.stored), ...(stored ? [] : [LOAD_TIME])].map(({ name, type }) => ({
    name,
    type,
  }));
  try {
    if (!hasAll(await extendTable(sql, table, stored, added, isEventTable), added)) throw tableChanged(table);
  } catch (error) {
    const hadRoom = (stored?.length ?? 0) + added.length <= MAX_COLUMNS;
    throw hasSqlNumber(error, TOO_MANY_COLUMNS) && hadRoom ? tableChanged(table) : error;
  }
  for (const { name, stored: from, type: to } of plans) {
    if (!from || sameColumnType(from, to)) continue;
    const outcome = await widenColumn(sql, table, { column: name, from, to });
    if (outcome === "widened") continue;
    if (outcome !== "overtaken")
      findings.set(name, outcome === "inexact" && to.name === "float" ? MIXED_DECIMAL : "fixed");
    throw tableChanged(table);
  }
}

export async function evolveDiscards(sql: SqlRunner, table: TableName, stored: Column[] | undefined): Promise<void> {
  if (stored && !columnFinder(stored)("row_id")) {
    const problem = `${quoteTable(table)} is not a table of discarded values.`;
    throw new FabdestError("SETTINGS_INVALID", problem, "Rename it; the next run then makes its own.");
  }
  await extendTable(sql, table, stored, [{ name: "table_name", type: TEXT }, ...STAGED_DISCARD_COLUMNS, LOAD_TIME]);
}
