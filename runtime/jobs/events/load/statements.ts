/** The SQL that moves staged events into their tables. */
import { type Column, type ColumnType, INSTANT, sameColumnType } from "../../../../core/column-types.js";
import type { RowKind } from "../../../../core/events/transform.js";
import type { TableName } from "../../../../core/names.js";
import { addColumns, cast, nameList, quoteName, quoteTable, quoteText } from "../../../../fabric/sql/render.js";
import { ROW_ORDER } from "./table-rows.js";

export interface StagedColumn extends Column {
  stagedType: ColumnType;
}

export interface Move {
  stage: TableName;
  target: TableName;
  /** `id` and `received_at` come first. */
  columns: StagedColumn[];
  /** The target's columns for which the stage has nothing. */
  absent: string[];
  kind: RowKind;
  skipsKnownIds: boolean;
}

const LOAD_TIME = cast("@now", INSTANT);
const ORDER = quoteName(ROW_ORDER);
const RANK = "[row-rank]";

/** Ids that differ in case are different ids, also in a case-insensitive warehouse. */
function exactly(expression: string, type?: ColumnType): string {
  return !type || type.name.endsWith("char") ? `${expression} COLLATE Latin1_General_100_BIN2_UTF8` : expression;
}

function staged({ name, type, stagedType }: StagedColumn): string {
  return sameColumnType(type, stagedType) ? `g.${quoteName(name)}` : cast(`g.${quoteName(name)}`, type);
}

/** One row for each id: the last received or, for a user, the last received value of each column. */
function newestRows({ stage, target, columns, kind }: Move): string {
  const [id, received] = columns as [StagedColumn, StagedColumn];
  const names = columns.map(({ name }) => name);
  const key = quoteName(id.name);
  const window = `PARTITION BY ${exactly(key, id.type)} ORDER BY ${quoteName(received.name)} DESC, ${ORDER} DESC`;
  const rank = `ROW_NUMBER() OVER (${window}) AS ${RANK}`;
  const typed = columns.map((column) => `${staged(column)} AS ${quoteName(column.name)}`).join(", ");
  const incoming = `SELECT ${typed}, g.${ORDER} FROM ${quoteTable(stage)} AS g`;
  if (kind !== "user") {
    const ranked = `SELECT ${nameList(names)}, ${rank} FROM (${incoming}) AS v`;
    // An id is NULL where a declared column could not hold it. Such rows are not repeats of each other.
    return `SELECT ${nameList(names)} FROM (${ranked}) AS r WHERE ${RANK} = 1 OR ${key} IS NULL`;
  }
  const known =
    `SELECT ${nameList(names, "k")}, -1 FROM ${quoteTable(target)} AS k ` +
    `WHERE EXISTS (SELECT 1 FROM ${quoteTable(stage)} AS g WHERE ${exactly(staged(id), id.type)} = k.${key})`;
  const frame = `${window} ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING`;
  const newest = names
    .slice(1)
    .map(quoteName)
    .map((name) => `FIRST_VALUE(${name}) IGNORE NULLS OVER (${frame}) AS ${name}`);
  const ranked = `SELECT ${key}, ${newest.join(", ")}, ${rank} FROM (${incoming} UNION ALL ${known}) AS v`;
  return `SELECT ${nameList(names)} FROM (${ranked}) AS r WHERE ${RANK} = 1 AND ${key} IS NOT NULL`;
}

/** An append is a MERGE too, because only that makes two overlapping loads conflict. Takes `@now`. */
export function mergeRows(move: Move): string {
  const { target, columns, absent, kind } = move;
  const [id, received] = columns as [StagedColumn, StagedColumn];
  const names = columns.map(({ name }) => name);
  const sameId = `${exactly(`s.${quoteName(id.name)}`, id.type)} = t.${quoteName(id.name)}`;
  const changes = [
    ...names.slice(1).map((name) => `${quoteName(name)} = s.${quoteName(name)}`),
    ...(kind === "record" ? absent.map((name) => `${quoteName(name)} = NULL`) : []),
    `[uuid_ts] = ${LOAD_TIME}`,
  ];
  const at = quoteName(received.name);
  const isNewer = kind === "record" ? ` AND (t.${at} IS NULL OR s.${at} >= t.${at})` : "";
  return [
    `MERGE INTO ${quoteTable(target)} AS t USING (${newestRows(move)}) AS s`,
    `ON ${kind !== "event" || move.skipsKnownIds ? sameId : "1 = 0"}`,
    ...(kind === "event" ? [] : [`WHEN MATCHED${isNewer} THEN UPDATE SET ${changes.join(", ")}`]),
    `WHEN NOT MATCHED THEN INSERT (${nameList(names)}, [uuid_ts]) VALUES (${nameList(names, "s")}, ${LOAD_TIME});`,
  ].join("\n");
}

/** A plain insert, so that the loads of different tables do not conflict over it. Takes `@table` and `@now`. */
export function insertDiscards(stage: TableName, discards: TableName, skipsKnown: boolean): string {
  const keys = ["[row_id]", "[column_name]", "[column_value]"];
  const columns = `${keys.join(", ")}, [reason], [received_at]`;
  const window = `PARTITION BY ${keys.map((key) => exactly(key)).join(", ")} ORDER BY [received_at] DESC`;
  const same = keys.map((key) => `${exactly(`r.${key}`)} = d.${key}`).join(" AND ");
  const known = `SELECT 1 FROM ${quoteTable(discards)} AS d WHERE d.[table_name] = @table AND ${same}`;
  return [
    `INSERT INTO ${quoteTable(discards)} ([table_name], ${columns}, [uuid_ts]) SELECT @table, ${columns}, ${LOAD_TIME}`,
    `FROM (SELECT ${columns}, ROW_NUMBER() OVER (${window}) AS ${RANK} FROM ${quoteTable(stage)}) AS r`,
    `WHERE ${RANK} = 1${skipsKnown ? ` AND NOT EXISTS (${known})` : ""}`,
  ].join("\n");
}

const WIDER = "wider-column";

/**
 * ALTER COLUMN cannot widen a bigint, and a copy of the table would lose its grants. So a new column is filled and
 * takes the old one's name.
 */
export function wideningSteps(table: TableName, { name, type }: Column): { add: string; replace: string[] } {
  const quoted = quoteTable(table);
  return {
    add: addColumns(table, [{ name: WIDER, type }]),
    replace: [
      `UPDATE ${quoted} SET ${quoteName(WIDER)} = ${cast(quoteName(name), type)}`,
      `ALTER TABLE ${quoted} DROP COLUMN ${quoteName(name)}`,
      `EXEC sp_rename N${quoteText(`${quoted}.${quoteName(WIDER)}`)}, N${quoteText(name)}, 'COLUMN'`,
    ],
  };
}

export function firstBeyondFloat(table: TableName, column: string): string {
  const [name, limit] = [quoteName(column), Number.MAX_SAFE_INTEGER];
  return `SELECT TOP 1 1 AS [found] FROM ${quoteTable(table)} WHERE ${name} > ${limit} OR ${name} < -${limit}`;
}
