/** In a warehouse, a sync's cursor is part of its ledger entry, and so commits with its rows. */
import { pick } from "../../../../core/manifest/index.js";
import type { SyncTarget } from "../../../../core/manifest/sync.js";
import { parseTableName, type TableName } from "../../../../core/names.js";
import { readTableId } from "../../../../fabric/sql/catalog.js";
import { quoteTable } from "../../../../fabric/sql/render.js";
import type { SqlRunner } from "../../../../fabric/sql/session.js";
import { type NextAdvance, oneOffStep, readLastResult } from "../../../../fabric/warehouse/ledger.js";
import type { RuntimeContext } from "../../../context.js";
import type { CursorMove } from "../verdict.js";

interface CursorResult {
  cursor?: { state: string; tableId: number };
}

const writerOf = (name: string): string => `cursor:${name}`;

/** A table that was dropped, made anew or emptied since then needs every row again, so it has none. */
export async function readWarehouseCursor(
  { manifest, fabric }: RuntimeContext,
  target: SyncTarget,
  name: string,
): Promise<string | undefined> {
  const warehouse = await fabric.warehouse(pick(manifest.warehouses, target.item, "warehouse")[1]);
  const [{ sql }, table] = [warehouse, parseTableName(target.table)];
  const tableId = await readTableId(sql, table);
  if (tableId === 0) return undefined;
  await warehouse.prepare();
  const { cursor } = (await readLastResult<CursorResult>(sql, table, writerOf(name))) ?? {};
  if (cursor?.tableId !== tableId) return undefined;
  const rows = await sql.query(`SELECT TOP 1 1 AS [found] FROM ${quoteTable(table)}`);
  return rows.length > 0 ? cursor.state : undefined;
}

/**
 * The sync's step, and what its result gains in the ledger. A run that commits after a later one puts its own older
 * cursor back with its older rows, so the next run reads them again.
 */
export async function ledgerPartOf(
  sql: SqlRunner,
  table: TableName,
  move: CursorMove | undefined,
): Promise<{ step: NextAdvance; result: CursorResult }> {
  if (!move) return { step: oneOffStep(), result: {} };
  const cursor = { state: move.next, tableId: await readTableId(sql, table) };
  return { step: { writer: writerOf(move.name) }, result: { cursor } };
}
