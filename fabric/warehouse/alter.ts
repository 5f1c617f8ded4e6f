/** The statements that change a table that exists, for deployments and for jobs alike. */
import type { TableName } from "../../core/names.js";
import { type ColumnDefinition, columnDefinition, quoteName, quoteTable, quoteText } from "../sql/render.js";

export function renameTable(table: TableName, to: string): string {
  return `EXEC sp_rename N${quoteText(quoteTable(table))}, N${quoteText(to)}`;
}

export function renameColumn(table: TableName, from: string, to: string): string {
  return `EXEC sp_rename N${quoteText(`${quoteTable(table)}.${quoteName(from)}`)}, N${quoteText(to)}, 'COLUMN'`;
}

/** For the changes that `widensInPlace` allows. */
export function alterColumn(table: TableName, column: ColumnDefinition): string {
  return `ALTER TABLE ${quoteTable(table)} ALTER COLUMN ${columnDefinition(column)}`;
}

export function dropColumn(table: TableName, column: string): string {
  return `ALTER TABLE ${quoteTable(table)} DROP COLUMN ${quoteName(column)}`;
}

export function dropConstraint(table: TableName, constraint: string): string {
  return `ALTER TABLE ${quoteTable(table)} DROP CONSTRAINT ${quoteName(constraint)}`;
}
