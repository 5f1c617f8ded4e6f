/** Keeps a sync from bringing back a table or a column that a deployment has dropped or renamed. */
import type { Batch } from "../../../../core/batch/batch.js";
import type { Vector } from "../../../../core/batch/vector.js";
import { excerpt } from "../../../../core/errors.js";
import type { Log } from "../../../../core/log.js";
import type { SyncTarget } from "../../../../core/manifest/sync.js";
import { findColumn } from "../../../../core/mapping/names.js";
import { displayTableName, parseTableName } from "../../../../core/names.js";
import { findRetired, readRetired, refuseRetired } from "../../../../fabric/deployment/retired.js";
import type { SqlRunner } from "../../../../fabric/sql/session.js";
import type { RowSource } from "../../../sources/source.js";
import type { TableColumn } from "../plan.js";

/** Gives the source without such a column, or with it under its successor's name. */
export async function withoutRetired(
  sql: SqlRunner,
  target: SyncTarget,
  source: RowSource,
  existing: TableColumn[] | undefined,
  log: Log,
): Promise<RowSource> {
  const isNew = (name: string): boolean => findColumn(existing ?? [], name) < 0;
  const key = target.key === "*" ? [] : target.key;
  const named = [...Object.keys(target.columns), ...Object.keys(target.constants), ...key].filter(isNew);
  if (named.length === 0 && !source.columns.some(({ name }) => isNew(name))) return source;
  const table = parseTableName(target.table);
  const retired = await readRetired(sql, table);
  refuseRetired(table, retired, named);

  const kept = source.columns.flatMap((column, index) => {
    const { name } = column;
    const gone = isNew(name) ? findRetired(retired, name) : undefined;
    if (!gone) return [{ column, index }];
    const { successor } = gone;
    const fate = successor ? `renamed it, so it goes to ${excerpt(successor)}` : "dropped it, so it is left out";
    log.warn(
      { table: displayTableName(table), column: name },
      `The source has ${excerpt(name)}. A deployment ${fate}.`,
    );
    return successor ? [{ column: { ...column, name: successor }, index }] : [];
  });
  const columns = kept.map(({ column }) => column);
  async function* batches(): AsyncGenerator<Batch> {
    for await (const batch of source.batches) {
      yield { ...batch, columns, vectors: kept.map(({ index }) => batch.vectors[index] as Vector) };
    }
  }
  return { ...source, columns, batches: batches() };
}
