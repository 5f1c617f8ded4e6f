/** Takes users out of a warehouse table. */
import { type Column, TEXT } from "../../../../core/column-types.js";
import { pick } from "../../../../core/manifest/index.js";
import type { SyncTarget } from "../../../../core/manifest/sync.js";
import { requireColumn } from "../../../../core/mapping/names.js";
import { displayTableName, parseTableName, type TableName } from "../../../../core/names.js";
import { readRowFilters, refuseRowFilter } from "../../../../fabric/access/row-filters.js";
import { readColumns } from "../../../../fabric/sql/catalog.js";
import { EXACT_COLLATION, quoteName, quoteTable } from "../../../../fabric/sql/render.js";
import type { SqlRunner } from "../../../../fabric/sql/session.js";
import { converted } from "../../../../fabric/warehouse/conversions.js";
import { oneOffStep } from "../../../../fabric/warehouse/ledger.js";
import type { RuntimeContext } from "../../../context.js";
import type { ErasedRows, Erasure } from "../../../privacy/erasure.js";
import { stageIds } from "../../../privacy/staged-ids.js";

async function readUserColumn(sql: SqlRunner, table: TableName, name: string): Promise<Column | undefined> {
  const columns = await readColumns(sql, table);
  return columns?.[requireColumn({ label: displayTableName(table), columns }, name, "user column")];
}

/** An id means the one value that is spelled as it is, so `007` is not the number 7. Only a GUID has no case. */
function isUserOfRow({ name, type }: Column): string {
  const id = type.name === "uniqueidentifier" ? "LOWER(s.[id])" : "s.[id]";
  return `${id} = (${converted(`t.${quoteName(name)}`, type, TEXT)}) COLLATE ${EXACT_COLLATION}`;
}

function rowsOfUsers(table: TableName, column: Column, stage: TableName): string {
  return `FROM ${quoteTable(table)} AS t WHERE EXISTS (SELECT 1 FROM ${quoteTable(stage)} AS s WHERE ${isUserOfRow(column)})`;
}

function selectMatchedIds(table: TableName, column: Column, stage: TableName): string {
  return `SELECT s.[id] FROM ${quoteTable(stage)} AS s WHERE EXISTS (SELECT 1 FROM ${quoteTable(table)} AS t WHERE ${isUserOfRow(column)})`;
}

export async function eraseFromWarehouse(
  { manifest, fabric }: RuntimeContext,
  target: SyncTarget,
  userColumn: string,
  { ids, dryRun, signal, onMatch }: Erasure,
): Promise<ErasedRows[]> {
  const warehouse = await fabric.warehouse(pick(manifest.warehouses, target.item, "warehouse")[1]);
  const [{ sql }, table] = [warehouse, parseTableName(target.table)];
  const erased = (rows: number): ErasedRows[] => [{ on: "warehouse", table: displayTableName(table), rows }];
  // A sync that makes the table after this finds the users on the list before it commits.
  const column = await readUserColumn(sql, table, userColumn);
  if (!column) return erased(0);
  refuseRowFilter(await readRowFilters(sql), table);
  return warehouse.withStages(async (stages) => {
    const stage = await stageIds(stages, ids);
    signal?.throwIfAborted();
    for (const { id } of await sql.query<{ id: string }>(selectMatchedIds(table, column, stage))) onMatch?.(id);
    if (dryRun) {
      const statement = `SELECT COUNT_BIG(*) AS [count] ${rowsOfUsers(table, column, stage)}`;
      return erased(Number((await sql.query<{ count: string }>(statement))[0]?.count));
    }
    // The fence is taken even with no row to delete: a sync that is under way then repeats, and learns of the erasure.
    const [result] = await stages.commit([{ target: table, advances: [oneOffStep()] }], async (session) => {
      const current = (await readUserColumn(session, table, userColumn)) ?? column;
      return [{ deleted: await session.execute(`DELETE t ${rowsOfUsers(table, current, stage)}`) }];
    });
    return erased(result?.deleted ?? 0);
  });
}
