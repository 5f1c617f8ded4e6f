/** The T-SQL that only a change of a declared table needs. */
import { type ColumnType, sameColumnType } from "../../core/column-types.js";
import type { TableName } from "../../core/names.js";
import { restoreMask } from "../../fabric/access/masks.js";
import { giveRights } from "../../fabric/access/rights.js";
import type { CatalogColumn } from "../../fabric/sql/catalog.js";
import * as sql from "../../fabric/sql/render.js";
import * as alter from "../../fabric/warehouse/alter.js";
import { digest } from "../engine/digest.js";
import type { Key, LiveTable } from "./live-table.js";

export interface Step {
  sql: string;
  /** Makes the statement a guard: if it gives a row, the change is refused with this problem. */
  refusal?: string;
  /** The table whose rows the statement copies. It is dropped once the copy is known to be whole. */
  copies?: TableName;
}

/** A column as it is to be, and as it is where it exists. */
export interface ColumnChange extends CatalogColumn {
  was?: CatalogColumn | undefined;
}

export const stepsOf = (statements: string[]): Step[] => statements.map((text) => ({ sql: text }));

/** ALTER COLUMN drops a mask without a word, so the mask is set again before anyone can read the column. */
export function alterColumn(live: LiveTable, table: TableName, column: ColumnChange): Step[] {
  const masking = restoreMask(table, column, live.masks.get(column.was?.name ?? ""));
  const change = alter.alterColumn(table, column);
  return stepsOf(masking.length > 0 ? ["BEGIN TRANSACTION", change, ...masking, "COMMIT"] : [change]);
}

/** Constraint names are unique in a schema. */
export function addKey(table: TableName, { kind, columns }: Key): Step {
  const constraint = `${kind === "UNIQUE" ? "UQ" : "PK"}_${table.table.slice(0, 100)}_${digest(table, columns).slice(0, 8)}`;
  return { sql: sql.addKey(table, constraint, kind, columns) };
}

/** CAST cuts and rounds in silence, so a value must come back from the new type exactly as it went in. */
function changesValue(column: string, from: ColumnType, to: ColumnType): string {
  const back = sql.tryCast(sql.tryCast(column, to), from);
  // Comparison ignores trailing blanks.
  const length = "length" in from ? ` OR DATALENGTH(${back}) <> DATALENGTH(${column})` : "";
  return `${column} IS NOT NULL AND (${back} IS NULL OR ${back} <> ${column}${length})`;
}

function guards(source: TableName, { name, type, nullable, was }: ColumnChange): Step[] {
  const column = was && sql.quoteName(was.name);
  const guard = (condition: string, refusal: string): Step => ({
    sql: `SELECT TOP 1 1 AS found FROM ${sql.quoteTable(source)} WHERE ${condition}`,
    refusal: `The column ${name} ${refusal}.`,
  });
  if (!column) return nullable ? [] : [guard("1 = 1", "is NOT NULL, and the existing rows have no value for it")];
  const retyped = !sameColumnType(was.type, type);
  return [
    ...(retyped ? [guard(changesValue(column, was.type, type), "holds a value that its new type would change")] : []),
    ...(was.nullable && !nullable ? [guard(`${column} IS NULL`, "holds NULL")] : []),
  ];
}

/** Where a table waits while it is copied. */
export function asideOf(table: TableName): TableName {
  return { schema: table.schema, table: `fabdest_rebuild_${digest(table)}` };
}

/** The old table's rules, for the new one. A right on a column that is dropped goes with it. */
function carriedRules({ masks, rights }: LiveTable, to: TableName, columns: ColumnChange[]): string[] {
  const moved = rights.flatMap((right) => {
    const column = columns.find(({ was }) => was && was.name === right.column)?.name;
    return right.column === undefined || column !== undefined ? { ...right, object: to.table, column } : [];
  });
  return [
    ...columns.flatMap((column) => restoreMask(to, column, masks.get(column.was?.name ?? ""))),
    ...giveRights(moved),
  ];
}

/**
 * Copies the rows into a new table, in one transaction. The rename comes first, because its lock keeps writers out
 * until the commit. The new table has its masks and rights before it has a row.
 */
export function rebuild(live: LiveTable, to: TableName, columns: ColumnChange[], clusterBy: string[]): Step[] {
  const aside = asideOf(to);
  const kept = columns.filter(({ was }) => was);
  const values = kept.map(({ name, type, was }) => sql.cast(sql.quoteName(was?.name ?? name), type));
  const names = sql.nameList(kept.map(({ name }) => name));
  return [
    { sql: alter.renameTable(live.name, aside.table) },
    ...columns.flatMap((column) => guards(aside, column)),
    ...stepsOf([
      ...live.keys.map(({ constraint }) => alter.dropConstraint(aside, constraint)),
      sql.createTable(to, columns, clusterBy),
      ...carriedRules(live, to, columns),
    ]),
    {
      sql: `INSERT INTO ${sql.quoteTable(to)} (${names}) SELECT ${values.join(", ")} FROM ${sql.quoteTable(aside)}`,
      copies: aside,
    },
  ];
}
