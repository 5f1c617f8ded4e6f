/** Creates and extends a table for the rows that are about to go into it, while other processes may do the same. */
import { type Column, MAX_COLUMNS, sameColumnType } from "../../../../core/column-types.js";
import { FabdestError } from "../../../../core/errors.js";
import type { Finding } from "../../../../core/events/column.js";
import { columnFinder } from "../../../../core/events/names.js";
import { MIXED_DECIMAL } from "../../../../core/events/values.js";
import type { TableName } from "../../../../core/names.js";
import { createOwnTable, readColumns } from "../../../../fabric/sql/catalog.js";
import type { SqlDatabase } from "../../../../fabric/sql/database.js";
import { hasSqlNumber } from "../../../../fabric/sql/errors.js";
import { addColumns, quoteTable } from "../../../../fabric/sql/render.js";
import type { SqlRunner } from "../../../../fabric/sql/session.js";
import { firstBeyondFloat, wideningSteps } from "./statements.js";

const COLUMN_EXISTS = 2705;
/** A key or the clustering uses the column, or the table has no room for one more. */
const CANNOT_REPLACE = [5074, 4922, 24779, 1702];

/** The load answers this with another pass over its events. */
export function tableChanged(table: TableName): FabdestError {
  const problem = `The columns of ${quoteTable(table)} keep changing during the load.`;
  return new FabdestError("WRITER_FENCED", problem, "Nothing was loaded twice; run again.");
}

/** Throws unless the table has these columns, with these types. */
export async function checkColumns(sql: SqlRunner, table: TableName, wanted: Column[]): Promise<void> {
  const find = columnFinder((await readColumns(sql, table)) ?? []);
  const isAsWanted = ({ name, type }: Column): boolean => {
    const stored = find(name);
    return stored !== undefined && sameColumnType(stored.type, type);
  };
  if (!wanted.every(isAsWanted)) throw tableChanged(table);
}

/** Gives whether another process may have added one of them first, and so with another type. */
export async function addMissing(
  sql: SqlRunner,
  table: TableName,
  stored: Column[] | undefined,
  wanted: Column[],
): Promise<boolean> {
  if (!stored) {
    return !(await createOwnTable(sql, table, wanted));
  }
  const find = columnFinder(stored);
  const missing = wanted.filter(({ name }) => !find(name));
  if (missing.length === 0) return false;
  try {
    await sql.execute(addColumns(table, missing));
  } catch (error) {
    const filledMeanwhile = hasSqlNumber(error, 1702) && stored.length + missing.length <= MAX_COLUMNS;
    throw hasSqlNumber(error, COLUMN_EXISTS) || filledMeanwhile ? tableChanged(table) : error;
  }
  return true;
}

/** Changes a bigint column's type and keeps its values, or notes in `findings` what to do in its place. */
export async function widen(
  database: SqlDatabase,
  table: TableName,
  column: Column,
  findings: Map<string, Finding>,
): Promise<void> {
  const { add, replace } = wideningSteps(table, column);
  try {
    await database.transaction(async (session) => {
      // This locks the table, so what is checked next holds until the commit. A crash leaves the table as it was.
      await session.execute(add);
      await checkColumns(session, table, [{ name: column.name, type: { name: "bigint" } }]);
      if (column.type.name === "float" && (await session.query(firstBeyondFloat(table, column.name))).length > 0) {
        findings.set(column.name, MIXED_DECIMAL);
        throw tableChanged(table);
      }
      for (const statement of replace) await session.execute(statement);
    });
  } catch (error) {
    if (!hasSqlNumber(error, ...CANNOT_REPLACE)) throw error;
    findings.set(column.name, "fixed");
    throw tableChanged(table);
  }
}
