/** Gives a column a wider type and keeps its values, while other processes may be loading the table or doing the same. */
import { type ColumnType, sameColumnType } from "../../core/column-types.js";
import { widensInPlace } from "../../core/mapping/widening.js";
import type { TableName } from "../../core/names.js";
import { readMasks, restoreMask } from "../access/masks.js";
import { giveRights, rightsOnTable } from "../access/rights.js";
import { readRowFilters, refuseRowFilter } from "../access/row-filters.js";
import { starViewRefreshes } from "../access/views.js";
import { readColumns } from "../sql/catalog.js";
import type { SqlDatabase } from "../sql/database.js";
import { hasSqlNumber } from "../sql/errors.js";
import { addColumns, quoteName, quoteTable } from "../sql/render.js";
import type { SqlRunner } from "../sql/session.js";
import { dropColumn, dropConstraint, renameColumn } from "./alter.js";
import { conversionChanges, converted } from "./conversions.js";

export interface Widening {
  column: string;
  from: ColumnType;
  /** One that `canWiden` allows. */
  to: ColumnType;
  /** Constraints on the column that may be dropped with it. */
  constraints?: string[] | undefined;
}

/**
 * `overtaken`: another process gave the column a third type. `inexact`: it holds a value that the new type would
 * change. `fixed`: a key or the clustering uses it, or the table has no room for one more column.
 */
export type WideningOutcome = "widened" | "overtaken" | "inexact" | "fixed";

const CANNOT_REPLACE = [5074, 4922, 24779, 1702];
const WIDER = "wider-column";

/** Ends the transaction with nothing changed. */
class Abandoned extends Error {
  constructor(readonly outcome: WideningOutcome) {
    super(outcome);
  }
}

export async function keepsEveryValue(sql: SqlRunner, table: TableName, widening: Widening): Promise<boolean> {
  const { column, from, to } = widening;
  const changes = !widensInPlace(from, to) && conversionChanges(quoteName(column), from, to);
  if (!changes) return true;
  return (await sql.query(`SELECT TOP 1 1 AS [found] FROM ${quoteTable(table)} WHERE ${changes}`)).length === 0;
}

/**
 * ALTER COLUMN is a preview and cannot widen a bigint, and a copy of the table would lose its grants. So a new column
 * is filled and takes the old one's name. It comes last in the table, and is nullable. It has the old one's mask and
 * rights before it has a value.
 */
async function replaceColumn(session: SqlRunner, table: TableName, widening: Widening): Promise<void> {
  const { column, from, to, constraints = [] } = widening;
  // This locks the table, so what is checked next holds until the commit. A crash leaves the table as it was.
  await session.execute(addColumns(table, [{ name: WIDER, type: to }]));
  const stored = (await readColumns(session, table))?.find(({ name }) => name.toLowerCase() === column.toLowerCase());
  if (stored && sameColumnType(stored.type, to)) throw new Abandoned("widened");
  if (!stored || !sameColumnType(stored.type, from)) throw new Abandoned("overtaken");
  refuseRowFilter(await readRowFilters(session), table);
  if (!(await keepsEveryValue(session, table, widening))) throw new Abandoned("inexact");

  const mask = (await readMasks(session, table)).get(stored.name);
  const rights = (await rightsOnTable(session, table)).filter((right) => right.column === stored.name);
  const rules = [
    ...restoreMask(table, { name: WIDER, type: to }, mask),
    ...giveRights(rights.map((right) => ({ ...right, column: WIDER }))),
  ];
  for (const statement of rules) await session.execute(statement);
  const value = converted(quoteName(stored.name), from, to);
  await session.execute(`UPDATE ${quoteTable(table)} SET ${quoteName(WIDER)} = ${value}`);
  for (const constraint of constraints) await session.execute(dropConstraint(table, constraint));
  await session.execute(dropColumn(table, stored.name));
  await session.execute(renameColumn(table, WIDER, stored.name));
}

export async function widenColumn(sql: SqlDatabase, table: TableName, widening: Widening): Promise<WideningOutcome> {
  try {
    const refreshes = await starViewRefreshes(sql, table);
    await sql.transaction(async (session) => {
      await replaceColumn(session, table, widening);
      for (const statement of refreshes) await session.execute(statement);
    });
    return "widened";
  } catch (error) {
    if (error instanceof Abandoned) return error.outcome;
    if (hasSqlNumber(error, ...CANNOT_REPLACE)) return "fixed";
    throw error;
  }
}
