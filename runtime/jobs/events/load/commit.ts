/** Gets one table's rows into the warehouse. */
import { type Column, INSTANT, sameColumnType, TEXT } from "../../../../core/column-types.js";
import { DISCARDS_TABLE, isEventTable } from "../../../../core/events/names.js";
import type { TableName } from "../../../../core/names.js";
import { readColumns } from "../../../../fabric/sql/catalog.js";
import type { SqlDatabase } from "../../../../fabric/sql/database.js";
import { cast, nameList, quoteName, quoteTable } from "../../../../fabric/sql/render.js";
import type { Advance } from "../../../../fabric/warehouse/ledger.js";
import type { Stage, Stages } from "../../../../fabric/warehouse/stages.js";
import { addMissing, checkColumns, tableChanged, widen } from "./evolve.js";
import { findRefused, refusesRow } from "./refused.js";
import type { RowGroups } from "./row-groups.js";
import { insertDiscards, loadTimes, MESSAGE_ID, type Move, mergeRows, ROW_ORDER } from "./statements.js";
import { STAGED_DISCARD_COLUMNS, type TableRows } from "./table-rows.js";

const LOAD_TIME: Column = { name: "uuid_ts", type: INSTANT };
export const DISCARD_COLUMNS: Column[] = [{ name: "table_name", type: TEXT }, ...STAGED_DISCARD_COLUMNS, LOAD_TIME];

export interface TableLoad {
  sql: SqlDatabase;
  stages: Stages;
  target: TableName;
  table: TableRows;
  advances: Advance[];
  repeats: Move["repeats"];
  /** Gains the ids of the events whose rows Fabric refuses, with the reasons. */
  refused: Map<string, string>;
  keepFiles: boolean;
}

export interface TableCounts {
  /** Added or changed. */
  rows: number;
  discards: number;
}

async function prepareTable({ sql, target, table }: TableLoad): Promise<void> {
  const { plans, state } = table;
  if (await addMissing(sql, target, state.stored, [...plans, LOAD_TIME])) {
    const added = plans.filter(({ stored }) => !stored);
    await checkColumns(sql, target, added);
  }
  for (const plan of plans) {
    if (plan.stored && !sameColumnType(plan.stored, plan.type)) await widen(sql, target, plan, state.findings);
  }
}

/**
 * The rows, their discards and the writers' positions commit together, so a crash at any step leaves all or none.
 * Before that it leaves at most new columns, and stages that the next run removes.
 */
export async function commitTable(load: TableLoad): Promise<TableCounts> {
  const { sql, stages, target, table, advances, repeats, keepFiles } = load;
  if (table.isStale) throw tableChanged(target);
  await prepareTable(load);

  const { plans: columns, kinds, state } = table;
  const filled = new Set([LOAD_TIME, ...columns].map(({ name }) => name));
  const absent = (state.stored ?? []).map(({ name }) => name).filter((name) => !filled.has(name));
  const longIntegers = columns.filter(({ stagedType }) => stagedType.name === "bigint");
  const stage = (staged: RowGroups): Promise<Stage> =>
    stages.add({ columns: staged.columns, rows: { groups: staged.groups() }, keepFiles });
  const rows = await stage(table.rows);
  const discards = table.discards.rowCount > 0 ? await stage(table.discards) : undefined;
  const typed = columns.map(({ name, type, stagedType }) =>
    sameColumnType(type, stagedType) ? quoteName(name) : `${cast(quoteName(name), type)} AS ${quoteName(name)}`,
  );
  const extra = nameList(kinds.has("user") ? [ROW_ORDER, MESSAGE_ID] : [ROW_ORDER]);
  const incoming = `SELECT ${typed.join(", ")}, ${extra} FROM ${quoteTable(rows.table)}`;
  const history = kinds.has("user") ? await readColumns(sql, { ...target, table: "identifies" }) : undefined;
  const move = {
    incoming,
    target,
    columns,
    absent,
    kinds,
    repeats,
    history: history && isEventTable(history) ? history : [],
  };
  const times = loadTimes();
  try {
    return await rows.commit(target, advances, async (session) => {
      const counts = { rows: 0, discards: 0 };
      for (const statement of mergeRows(move)) counts.rows += await session.execute(statement, times);
      // Had another process made one of these a float, the MERGE rounded it. Its lock now keeps the types as they are.
      if (longIntegers.length > 0) await checkColumns(session, target, longIntegers);
      if (!discards) return counts;
      const insert = insertDiscards(
        `SELECT * FROM ${quoteTable(discards.table)}`,
        { ...target, table: DISCARDS_TABLE },
        repeats,
      );
      return { ...counts, discards: await session.execute(insert, { table: target.table, ...times }) };
    });
  } catch (error) {
    if (!refusesRow(error)) throw error;
    // Another process may have changed a type.
    await checkColumns(sql, target, columns);
    const found = await findRefused(sql, move, state.stored ?? [], table.rows.rowCount);
    for (const [id, reason] of found) load.refused.set(id, reason);
    throw found.size > 0 ? tableChanged(target) : error;
  }
}
