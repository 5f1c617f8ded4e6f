/** Gets one table's rows into the warehouse. */
import { type Column, INSTANT, sameColumnType, TEXT } from "../../../../core/column-types.js";
import { DISCARDS_TABLE } from "../../../../core/events/names.js";
import type { TableName } from "../../../../core/names.js";
import type { SqlDatabase } from "../../../../fabric/sql/database.js";
import type { Advance } from "../../../../fabric/warehouse/ledger.js";
import type { Stage, Stages } from "../../../../fabric/warehouse/stages.js";
import { addMissing, checkColumns, tableChanged, widen } from "./evolve.js";
import type { RowGroups } from "./row-groups.js";
import { insertDiscards, mergeRows } from "./statements.js";
import { STAGED_DISCARD_COLUMNS, type TableRows } from "./table-rows.js";

const LOAD_TIME: Column = { name: "uuid_ts", type: INSTANT };
export const DISCARD_COLUMNS: Column[] = [{ name: "table_name", type: TEXT }, ...STAGED_DISCARD_COLUMNS, LOAD_TIME];

export interface TableLoad {
  sql: SqlDatabase;
  stages: Stages;
  target: TableName;
  table: TableRows;
  advances: Advance[];
  skipsKnownIds: boolean;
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
  const { stages, target, table, advances, skipsKnownIds, keepFiles } = load;
  if (table.isStale) throw tableChanged(target);
  await prepareTable(load);

  const { plans: columns, kind } = table;
  const filled = new Set([LOAD_TIME, ...columns].map(({ name }) => name));
  const absent = (table.state.stored ?? []).map(({ name }) => name).filter((name) => !filled.has(name));
  const longIntegers = columns.filter(({ stagedType }) => stagedType.name === "bigint");
  const now = new Date().toISOString().slice(0, 19);
  const stage = (staged: RowGroups): Promise<Stage> =>
    stages.add({ columns: staged.columns, rows: { groups: staged.groups() }, keepFiles });
  const rows = await stage(table.rows);
  const discards = table.discards.rowCount > 0 ? await stage(table.discards) : undefined;
  return rows.commit(target, advances, async (session) => {
    const move = { stage: rows.table, target, columns, absent, kind, skipsKnownIds };
    const counts = { rows: await session.execute(mergeRows(move), { now }), discards: 0 };
    // Had another process made one of these a float, the MERGE rounded it. Its lock now keeps the types as they are.
    if (longIntegers.length > 0) await checkColumns(session, target, longIntegers);
    if (!discards) return counts;
    const insert = insertDiscards(discards.table, { ...target, table: DISCARDS_TABLE }, skipsKnownIds);
    return { ...counts, discards: await session.execute(insert, { table: target.table, now }) };
  });
}
