/** The SQL that reads one table's rows out of the stages that it shares with others. */
import { type Column, sameColumnType } from "../../../../core/column-types.js";
import type { TableName } from "../../../../core/names.js";
import { cast, nameList, quoteName, quoteTable } from "../../../../fabric/sql/render.js";
import { converted } from "../../../../fabric/warehouse/conversions.js";

/** A stage's own columns. No key converts to a name with a hyphen. The order settles ties between rows of one `id`. */
export const ROW_ORDER = "row-order";
/** The number of the row's table. */
export const ROW_TABLE = "row-table";
/** Set where the row is also one of `tracks`. */
export const IN_TRACKS = "row-in-tracks";
/** For a user's row. */
export const MESSAGE_ID = "message-id";

export interface StagedPart {
  stage: TableName;
  /** For each of the table's columns: those of the stage that hold its values, one for each type that it has had. */
  sources: Column[][];
}

function finalValue({ type }: Column, sources: Column[]): string {
  const values = sources.map((source) => {
    const name = quoteName(source.name);
    return sameColumnType(source.type, type) ? name : converted(name, source.type, type);
  });
  return values.length > 1 ? `COALESCE(${values.join(", ")})` : (values[0] ?? cast("NULL", type));
}

/** Gives the columns in their final types, with `ROW_ORDER` and `MESSAGE_ID`. */
export function selectStaged(table: { number: number; name: string }, columns: Column[], parts: StagedPart[]): string {
  const isOwn = `${quoteName(ROW_TABLE)} = ${table.number}`;
  const condition = table.name === "tracks" ? `${isOwn} OR ${quoteName(IN_TRACKS)} = 1` : isOwn;
  const selects = parts.map(({ stage, sources }) => {
    const values = columns.map(
      (column, index) => `${finalValue(column, sources[index] ?? [])} AS ${quoteName(column.name)}`,
    );
    return `SELECT ${values.join(", ")}, ${nameList([ROW_ORDER, MESSAGE_ID])} FROM ${quoteTable(stage)} WHERE ${condition}`;
  });
  return selects.join(" UNION ALL ");
}

export function selectDiscards(table: { number: number }, stage: TableName): string {
  return `SELECT * FROM ${quoteTable(stage)} WHERE ${quoteName(ROW_TABLE)} = ${table.number}`;
}
