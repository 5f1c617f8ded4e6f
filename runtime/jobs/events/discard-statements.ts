/** The SQL that moves one column's values from `rudder_discards` into their rows. It takes `@table` and `@column`. */
import { type Column, INSTANT, TEXT } from "../../../core/column-types.js";
import { DISCARDS_TABLE } from "../../../core/events/names.js";
import type { TableName } from "../../../core/names.js";
import { cast, quoteName, quoteTable } from "../../../fabric/sql/render.js";
import { exactKey, same } from "./load/statements.js";

export interface Restoring {
  target: TableName;
  id: Column;
  column: Column;
  /** Has each discarded `text` that the column now holds, and its `value`. */
  stage: TableName;
}

export const discardsOf = ({ schema }: Pick<TableName, "schema">): string =>
  quoteTable({ schema, table: DISCARDS_TABLE });
const isOfColumn = (alias: string): string => `${alias}.[table_name] = @table AND ${alias}.[column_name] = @column`;

export function countDiscards(target: TableName): string {
  return `SELECT COUNT_BIG(*) AS [count] FROM ${discardsOf(target)} AS d WHERE ${isOfColumn("d")}`;
}

/** Text that UTF-8 cannot hold was kept as JSON, which is not the value that was sent. */
export function selectTexts(target: TableName): string {
  const [text, bytes] = exactKey("d.[column_value]", TEXT);
  const isAsSent = "d.[column_value] IS NOT NULL AND COALESCE(d.[reason], '') NOT LIKE '%kept here as JSON'";
  return `SELECT DISTINCT ${text} AS [text], ${bytes} AS [bytes] FROM ${discardsOf(target)} AS d WHERE ${isOfColumn("d")} AND ${isAsSent}`;
}

/** An id alone does not tell a row: it may be used again, and a record may have been replaced. A user has one row for all time. */
function isRowOf({ target, id }: Restoring, discard: string): string {
  const sameId = same(`${discard}.[row_id]`, `t.${quoteName(id.name)}`, TEXT, id.type);
  return target.table === "users" ? sameId : `${sameId} AND ${discard}.[received_at] = t.[received_at]`;
}

/** Fills only what is NULL. Of two values for one cell neither is taken, but for a user's newest. It also takes `@now`. */
export function fillRows(restoring: Restoring): string {
  const { target, column, stage } = restoring;
  const name = quoteName(column.name);
  const [rowId, idBytes] = exactKey("d.[row_id]", TEXT);
  const isUsers = target.table === "users";
  const isRival =
    `${isOfColumn("o")} AND ${same("o.[row_id]", "d.[row_id]", TEXT)} AND (${isUsers ? "o.[received_at] > d.[received_at] OR " : ""}` +
    `o.[received_at] = d.[received_at] AND NOT (${same("o.[column_value]", "d.[column_value]", TEXT)}))`;
  const values =
    `SELECT DISTINCT ${rowId} AS [row_id], ${idBytes} AS [bytes], d.[received_at], ${cast("m.[value]", column.type)} AS [value] ` +
    `FROM ${discardsOf(target)} AS d JOIN ${quoteTable(stage)} AS m ON ${same("d.[column_value]", "m.[text]", TEXT)} ` +
    `WHERE ${isOfColumn("d")} AND NOT EXISTS (SELECT 1 FROM ${discardsOf(target)} AS o WHERE ${isRival})`;
  return [
    `MERGE INTO ${quoteTable(target)} AS t USING (${values}) AS s ON ${isRowOf(restoring, "s")}`,
    `WHEN MATCHED AND t.${name} IS NULL THEN UPDATE SET ${name} = s.[value], [uuid_ts] = ${cast("@now", INSTANT)};`,
  ].join("\n");
}

/** Deletes only a discard whose row is seen to hold its value. */
export function deleteRestored(restoring: Restoring): string {
  const { target, column, stage } = restoring;
  const holdsValue = same(`t.${quoteName(column.name)}`, cast("m.[value]", column.type), column.type);
  return (
    `DELETE d FROM ${discardsOf(target)} AS d WHERE ${isOfColumn("d")} AND EXISTS (SELECT 1 FROM ${quoteTable(stage)} AS m ` +
    `JOIN ${quoteTable(target)} AS t ON ${holdsValue} WHERE ${same("d.[column_value]", "m.[text]", TEXT)} AND ${isRowOf(restoring, "d")})`
  );
}
