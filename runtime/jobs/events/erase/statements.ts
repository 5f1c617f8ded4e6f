/** The SQL of an erasure. The ids are in a stage, from `stageIds`. */
import { type Column, TEXT } from "../../../../core/column-types.js";
import { columnFinder, DISCARDS_TABLE } from "../../../../core/events/names.js";
import type { TableName } from "../../../../core/names.js";
import { EXACT_COLLATION, quoteName, quoteTable } from "../../../../fabric/sql/render.js";
import { converted } from "../../../../fabric/warehouse/conversions.js";

/** An event table, with those of its columns that say whose a row is. */
export interface IdTable {
  name: TableName;
  id: Column;
  user: Column | undefined;
  device: Column | undefined;
  alias: Column | undefined;
}

export function idTableOf(name: TableName, columns: Column[]): IdTable {
  const find = columnFinder(columns);
  const table = name.table.toLowerCase();
  return {
    name,
    id: find("id") as Column,
    user: find(table === "users" ? "id" : "user_id"),
    device: find("anonymous_id"),
    alias: table === "aliases" ? find("previous_id") : undefined,
  };
}

/** Two ids that differ in case are two people, also in a warehouse that ignores case. */
const exact = (text: string): string => `${text} COLLATE ${EXACT_COLLATION}`;

function textOf({ name, type }: Column): string {
  const column = `e.${quoteName(name)}`;
  return exact(type.name.endsWith("char") ? column : converted(column, type, TEXT));
}

const isAmong = (text: string, stage: TableName): string =>
  `EXISTS (SELECT 1 FROM ${quoteTable(stage)} AS s WHERE ${exact("s.[id]")} = ${text})`;

/** The links of one kind whose `user` or `other` end is in the stage. `other` is NULL where a user's row has none. */
export function selectLinks(
  table: IdTable,
  kind: "alias" | "device",
  end: "user" | "other",
  stage: TableName,
): string | undefined {
  const { name, user, [kind]: other } = table;
  if (!user || (!other && (kind === "alias" || end === "other"))) return undefined;
  const ends = { user: textOf(user), other: other ? textOf(other) : "CAST(NULL AS varchar(1))" };
  return (
    `SELECT DISTINCT ${ends.user} AS [user], ${ends.other} AS [other] FROM ${quoteTable(name)} AS e ` +
    `WHERE ${ends.user} <> '' AND ${isAmong(ends[end], stage)}`
  );
}

/** The condition on `e` that a row names no user, and a device in the stage. */
export function isAnonymousRow({ user, device }: IdTable, stage: TableName): string | undefined {
  if (!device) return undefined;
  return `${user ? `COALESCE(${textOf(user)}, '') = '' AND ` : ""}${isAmong(textOf(device), stage)}`;
}

/** The condition on `e` that a row names a user in the stage. */
export function isUserRow({ user, alias }: IdTable, stage: TableName): string | undefined {
  const conditions = [user, alias].flatMap((column) => (column ? isAmong(textOf(column), stage) : []));
  return conditions.length > 0 ? `(${conditions.join(" OR ")})` : undefined;
}

/** The rows that meet the condition, under the alias `e`. */
export const fromRows = ({ name }: IdTable, condition: string): string =>
  `FROM ${quoteTable(name)} AS e WHERE ${condition}`;

/** The discards of those rows, under the alias `d`. It takes `@table`, in lower case. */
export function fromDiscards(table: IdTable, condition: string): string {
  const isItsRow = `${textOf(table.id)} = ${exact("d.[row_id]")} AND ${condition}`;
  return (
    `FROM ${quoteTable({ ...table.name, table: DISCARDS_TABLE })} AS d ` +
    `WHERE LOWER(d.[table_name]) = @table AND EXISTS (SELECT 1 ${fromRows(table, isItsRow)})`
  );
}

/** Ids that were themselves discarded, from a column of numbers. */
export function fromDiscardedIds(schema: string, stage: TableName): string {
  return (
    `FROM ${quoteTable({ schema, table: DISCARDS_TABLE })} AS d ` +
    `WHERE d.[column_name] IN ('user_id', 'previous_id') AND ${isAmong(exact("d.[column_value]"), stage)}`
  );
}
