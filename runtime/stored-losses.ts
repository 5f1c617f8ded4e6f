/** A stream's recent discards and rejections as its warehouse has them, whichever process or command loaded them. */
import { DISCARDS_TABLE, REJECTED_TABLE } from "../core/events/names.js";
import { pick } from "../core/manifest/index.js";
import { hasSqlNumber, NO_SUCH_OBJECT } from "../fabric/sql/errors.js";
import { quoteTable } from "../fabric/sql/render.js";
import type { RuntimeContext } from "./context.js";
import { type Discards, LOSS_LASTS_MS, type Losses } from "./problems.js";

const MAX_COLUMNS = 100;

/** For `catch`: a table is made by the first load that needs it. */
export function noRowsIfAbsent(error: unknown): never[] {
  if (hasSqlNumber(error, NO_SUCH_OBJECT)) return [];
  throw error;
}

export async function storedLosses(
  { manifest, fabric }: RuntimeContext,
  job: string,
): Promise<Pick<Losses, "discards" | "rejections">> {
  const [, { namespace: schema, warehouse }] = pick(manifest.events, job, "event stream");
  const sql = await fabric.sql(pick(manifest.warehouses, warehouse, "warehouse")[1].sql);
  const recent = (table: string): string =>
    `FROM ${quoteTable({ schema, table })} WHERE uuid_ts >= CAST(@since AS datetime2(6))`;
  const since = (ms: number): { since: string } => ({ since: new Date(Date.now() - ms).toISOString().slice(0, -1) });
  const [discards, rejections] = await Promise.all([
    sql
      .query<Omit<Discards, "job">>(
        `SELECT TOP ${MAX_COLUMNS} table_name AS [table], column_name AS [column], MAX(reason) AS reason, ` +
          `COUNT(*) AS [count] ${recent(DISCARDS_TABLE)} GROUP BY table_name, column_name ORDER BY COUNT(*) DESC`,
        since(LOSS_LASTS_MS.discards),
      )
      .catch(noRowsIfAbsent),
    sql
      .query<{ count: number }>(`SELECT COUNT(*) AS [count] ${recent(REJECTED_TABLE)}`, since(LOSS_LASTS_MS.rejections))
      .catch(noRowsIfAbsent),
  ]);
  return {
    discards: discards.map((each) => ({ job, ...each })),
    rejections: rejections.flatMap(({ count }) => (count > 0 ? { job, count } : [])),
  };
}
