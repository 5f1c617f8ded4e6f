/** Dynamic data masks: what a reader without the right UNMASK gets in place of a column's values. */
import type { ColumnType } from "../../core/column-types.js";
import { isNumberType } from "../../core/mapping/widening.js";
import type { TableName } from "../../core/names.js";
import { quoteName, quoteTable, quoteText } from "../sql/render.js";
import type { SqlRunner } from "../sql/session.js";

const NUMBER = String.raw`\s*-?\d+(\.\d+)?\s*`;
/** The four functions that Fabric documents. */
export const MASK_FUNCTION = new RegExp(
  String.raw`^(default\(\)|email\(\)|partial\(\s*\d+\s*,\s*"[^"]*"\s*,\s*\d+\s*\)|random\(${NUMBER},${NUMBER}\))$`,
);

/** By column. */
export async function readMasks(sql: SqlRunner, table: TableName): Promise<Map<string, string>> {
  const rows = await sql.query<{ name: string; mask: string }>(
    "SELECT [name], masking_function AS [mask] FROM sys.masked_columns WHERE object_id = OBJECT_ID(@table) AND is_masked = 1",
    { table: quoteTable(table) },
  );
  return new Map(rows.map(({ name, mask }) => [name, mask]));
}

/** The catalog puts blanks of its own between the arguments. */
export function sameMask(a: string, b: string): boolean {
  const compact = (mask: string): string => mask.replace(/("[^"]*")|\s+/g, "$1");
  return compact(a) === compact(b);
}

export function maskFits(mask: string, type: ColumnType): boolean {
  if (mask.startsWith("random")) return isNumberType(type);
  return mask.startsWith("default") || type.name.endsWith("char");
}

/** It replaces any mask that the column has. */
export function addMask(table: TableName, column: string, mask: string): string {
  return `ALTER TABLE ${quoteTable(table)} ALTER COLUMN ${quoteName(column)} ADD MASKED WITH (FUNCTION = ${quoteText(mask)})`;
}

/** For a column whose type has changed. Where its mask no longer fits, it is hidden whole. */
export function restoreMask(
  table: TableName,
  column: { name: string; type: ColumnType },
  mask: string | undefined,
): string[] {
  return mask === undefined ? [] : [addMask(table, column.name, maskFits(mask, column.type) ? mask : "default()")];
}

export function dropMask(table: TableName, column: string): string {
  return `ALTER TABLE ${quoteTable(table)} ALTER COLUMN ${quoteName(column)} DROP MASKED`;
}
