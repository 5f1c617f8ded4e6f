/** The T-SQL that only a change of a declared table needs. */
import { type ColumnType, sameColumnType } from "../../core/column-types.js";
import type { TableName } from "../../core/names.js";
import type { CatalogColumn } from "../../fabric/sql/catalog.js";
import * as sql from "../../fabric/sql/render.js";
import * as alter from "../../fabric/warehouse/alter.js";
import { digest } from "../engine/digest.js";
import type { Key } from "./live-table.js";

export interface Step {
  sql: string;
  /** Makes the statement a guard: if it gives a row, the change is refused with this problem. */
  refusal?: string;
}

/** A column as it is to be, and as it is where it exists. */
export interface ColumnChange extends CatalogColumn {
  was?: CatalogColumn | undefined;
}

export function renameTable(from: TableName, to: string): Step {
  return { sql: alter.renameTable(from, to) };
}

export function renameColumn(table: TableName, from: string, to: string): Step {
  return { sql: alter.renameColumn(table, from, to) };
}

export function alterTable(table: TableName, change: string): Step {
  return { sql: `ALTER TABLE ${sql.quoteTable(table)} ${change}` };
}

/** Constraint names are unique in a schema. */
export function addKey(table: TableName, { kind, columns }: Key): Step {
  const constraint = `${kind === "UNIQUE" ? "UQ" : "PK"}_${table.table.slice(0, 100)}_${digest(table, columns).slice(0, 8)}`;
  return { sql: sql.addKey(table, constraint, kind, columns) };
}

/** CAST cuts and rounds in silence, so a value must come back from the new type exactly as it went in. */
function changesValue(column: string, from: ColumnType, to: ColumnType): string {
  const tryCast = (value: string, type: ColumnType): string => `TRY_${sql.cast(value, type)}`;
  const back = tryCast(tryCast(column, to), from);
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

/** Copies the rows into a new table. The rename comes first, because its lock keeps writers out until the commit. */
export function rebuild(from: TableName, to: TableName, columns: ColumnChange[], clusterBy: string[]): Step[] {
  const aside = { schema: from.schema, table: `fabdest_rebuild_${digest(from)}` };
  const kept = columns.filter(({ was }) => was);
  const values = kept.map(({ name, type, was }) => sql.cast(sql.quoteName(was?.name ?? name), type));
  const names = sql.nameList(kept.map(({ name }) => name));
  return [
    { sql: "BEGIN TRANSACTION" },
    renameTable(from, aside.table),
    ...columns.flatMap((column) => guards(aside, column)),
    { sql: sql.createTable(to, columns, clusterBy) },
    { sql: `INSERT INTO ${sql.quoteTable(to)} (${names}) SELECT ${values.join(", ")} FROM ${sql.quoteTable(aside)}` },
    { sql: sql.dropTable(aside) },
    { sql: "COMMIT" },
  ];
}
