/** Widens, in the plan, the columns whose type was found from earlier values and does not hold this source's. */
import type { Batch } from "../../../../core/batch/batch.js";
import type { ColumnType } from "../../../../core/column-types.js";
import { holds, widerTypes } from "../../../../core/mapping/widening.js";
import type { SqlRunner } from "../../../../fabric/sql/session.js";
import { keepsEveryValue } from "../../../../fabric/warehouse/widen.js";
import type { HeldBatches } from "../../../io/held-batches.js";
import type { RowSource } from "../../../sources/source.js";
import type { PlannedColumn, SyncPlan } from "../plan.js";
import { fitTest } from "../rows.js";

/** A key is widened only for rows that the mode would insert. */
function mayWiden({ effects }: SyncPlan, { origin, isKey, type, sourceType }: PlannedColumn): boolean {
  if (origin !== "found" || (isKey && !effects.inserts) || (sourceType && holds(type, sourceType))) return false;
  return widerTypes(type, sourceType).length > 0;
}

async function holdsAll(test: (batch: Batch) => boolean, batches: AsyncIterable<Batch>): Promise<boolean> {
  for await (const batch of batches) if (!test(batch)) return false;
  return true;
}

/**
 * The values decide, and not the source's type: text such as "12" fits a number's column. So where a column is in
 * doubt, the source is read into `held` first, and the one that this gives reads from there.
 */
export async function planWidening(
  sql: SqlRunner,
  plan: SyncPlan,
  source: RowSource,
  held: HeldBatches,
): Promise<{ plan: SyncPlan; source: RowSource }> {
  const doubtful = plan.columns.filter((column) => mayWiden(plan, column));
  if (doubtful.length === 0) return { plan, source };
  let fitting = doubtful.map((column) => ({ column, test: fitTest(source, column) }));
  for await (const batch of source.batches) {
    held.add(batch);
    fitting = fitting.filter(({ test }) => test(batch));
  }

  const widened = async (column: PlannedColumn): Promise<PlannedColumn> => {
    const as = (type: ColumnType): PlannedColumn => ({ ...column, type, readAs: type, widenedFrom: column.type });
    for (const to of widerTypes(column.type, column.sourceType)) {
      const isFit =
        (await holdsAll(fitTest(source, as(to)), held.read(source.columns))) &&
        (await keepsEveryValue(sql, plan.table, { column: column.name, from: column.type, to }));
      if (isFit) return as(to);
    }
    // The value is refused when it is read again.
    return column;
  };
  const columns: PlannedColumn[] = [];
  for (const column of plan.columns) {
    const isUnfit = doubtful.includes(column) && !fitting.some((each) => each.column === column);
    columns.push(isUnfit ? await widened(column) : column);
  }
  return { plan: { ...plan, columns }, source: { ...source, batches: held.read(source.columns) } };
}
