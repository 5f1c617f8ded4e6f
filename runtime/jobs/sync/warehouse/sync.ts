/** A sync into a warehouse. Rows stream into a private stage, and the warehouse does all the comparing. */
import type { Vectors } from "../../../../core/batch/batch.js";
import { VectorBuilder } from "../../../../core/batch/builder.js";
import { type Column, type ColumnType, formatColumnType } from "../../../../core/column-types.js";
import { excerpt } from "../../../../core/errors.js";
import { pick } from "../../../../core/manifest/index.js";
import type { SyncTarget } from "../../../../core/manifest/sync.js";
import { displayTableName, parseTableName } from "../../../../core/names.js";
import { readRowFilters, refuseRowFilter } from "../../../../fabric/access/row-filters.js";
import { readColumns } from "../../../../fabric/sql/catalog.js";
import type { SqlDatabase } from "../../../../fabric/sql/database.js";
import type { SqlRunner } from "../../../../fabric/sql/session.js";
import type { Stages } from "../../../../fabric/warehouse/stages.js";
import { keepsEveryValue } from "../../../../fabric/warehouse/widen.js";
import type { RuntimeContext } from "../../../context.js";
import { HeldBatches } from "../../../io/held-batches.js";
import type { RowSource } from "../../../sources/source.js";
import { type Comparison, changesRows, countsOf, EFFECTS, NO_MATCHES } from "../modes.js";
import { hintTypes, missingColumns, planSync, type SyncPlan, type TableColumn } from "../plan.js";
import { SyncRows } from "../rows.js";
import { judge, type SyncRun, type Verdict } from "../verdict.js";
import { ledgerPartOf } from "./cursor.js";
import { withoutRetired } from "./retired.js";
import { compare, countKeys, merge, ORDINAL, type StagedSync } from "./statements.js";
import { alterTable, cannotWiden, createTable, hasNewRole, readTable, wideningOf } from "./table.js";
import { planWidening } from "./widening.js";

/** The longest text that a primary key can cover. */
const KEY_TEXT: ColumnType = { name: "varchar", length: 8000 };
const ORDINAL_COLUMN: Column = { name: ORDINAL, type: { name: "bigint" } };

async function* numbered(batches: AsyncIterable<Vectors>): AsyncGenerator<Vectors> {
  const ordinals = new VectorBuilder(ORDINAL_COLUMN.type);
  let next = 0;
  for await (const { rowCount, vectors } of batches) {
    ordinals.clear();
    for (let row = 0; row < rowCount; row++) ordinals.addFixed(next++);
    yield { rowCount, vectors: [...vectors, ordinals.vector()] };
  }
}

async function checkDeclaredWidenings(sql: SqlRunner, plan: SyncPlan): Promise<void> {
  for (const widening of plan.columns.flatMap((column) => wideningOf(column) ?? [])) {
    if (await keepsEveryValue(sql, plan.table, widening)) continue;
    throw cannotWiden(plan, widening, "it holds a value that this would change");
  }
}

export async function syncToWarehouse(
  { manifest, fabric, log }: RuntimeContext,
  target: SyncTarget,
  opened: RowSource,
  run: SyncRun,
): Promise<Verdict> {
  const warehouse = await fabric.warehouse(pick(manifest.warehouses, target.item, "warehouse")[1]);
  const { sql } = warehouse;
  const existing = await readTable(sql, parseTableName(target.table));
  if (!existing && opened.columns.length === 0 && EFFECTS[target.mode].inserts) {
    return countsOf(target.mode, { read: 0, keys: 0, ...NO_MATCHES });
  }
  if (existing) refuseRowFilter(await readRowFilters(sql), parseTableName(target.table));
  const current = await withoutRetired(sql, target, opened, existing, log);
  const declared = planSync(target, current, existing, KEY_TEXT);
  await checkDeclaredWidenings(sql, declared);
  const held = new HeldBatches();
  try {
    const { plan, source } = await planWidening(sql, declared, current, held);
    const rows = new SyncRows(plan, source, run.signal, run.replaced);
    const verdict = await warehouse.withStages(async (stages) => {
      const columns = [...plan.columns, ORDINAL_COLUMN];
      const stage = await stages.add({ columns, rows: { batches: numbered(rows.vectors()) } });
      await source.verify?.();
      return apply(
        sql,
        stages,
        { plan, stage: stage.table, rowCount: stage.rowCount, withNulls: rows.withNulls },
        existing,
        { ...run, source },
      );
    });
    hintTypes(plan, log);
    for (const { name, type } of plan.columns.filter(({ widenedFrom }) => widenedFrom)) {
      const table = displayTableName(plan.table);
      const change = `${run.dryRun ? "would be" : "was"} widened to ${formatColumnType(type)}`;
      log.warn({ table, column: name }, `The column ${excerpt(name)} of ${table} ${change}.`);
    }
    return verdict;
  } finally {
    held.close();
  }
}

/** Every row is staged by now, so the source was complete and each value fits. */
async function apply(
  sql: SqlDatabase,
  stages: Stages,
  staged: StagedSync,
  existing: TableColumn[] | undefined,
  run: SyncRun & { source: RowSource },
): Promise<Verdict> {
  const { plan } = staged;
  const { audience } = plan.target;
  const parameters = audience === undefined ? undefined : { audience };
  const comparisonBy = async (runner: SqlRunner, statement: string): Promise<Comparison> => {
    const [row = {}] = await runner.query<object>(statement, parameters);
    const numbers = Object.entries(row).map(([name, count]) => [name, Number(count)]);
    return { read: staged.rowCount, ...NO_MATCHES, ...Object.fromEntries(numbers) };
  };

  if (run.dryRun && !existing) return judge(plan, [], await comparisonBy(sql, countKeys(staged)), run);
  const current = existing ?? (await createTable(sql, plan));
  const missing = missingColumns(plan, current);
  const narrow = plan.columns.filter(({ widenedFrom }) => widenedFrom);
  if (run.dryRun || missing.length + narrow.length > 0 || hasNewRole(plan, current)) {
    // Columns change outside the transaction, so a sync that will be refused must learn that first.
    const verdict = judge(plan, current, await comparisonBy(sql, compare(staged, missing, narrow)), run);
    if (run.dryRun) return verdict;
  }
  await alterTable(sql, plan, current);
  const { step, result } = await ledgerPartOf(sql, plan.table, run.cursor);
  // The counts, the guard and the MERGE see one snapshot. After a lost reply, the ledger has the counts.
  const [committed] = await stages.commit([{ target: plan.table, advances: [step] }], async (session) => {
    await run.source.verify?.();
    // Had another sync widened a column since the plan was made, the MERGE could round or respell these values.
    if (plan.columns.some(({ isFixed }) => !isFixed))
      missingColumns(plan, (await readColumns(session, plan.table)) ?? []);
    const verdict = judge(plan, current, await comparisonBy(session, compare(staged)), run);
    if (changesRows(verdict)) await session.execute(merge(staged), parameters);
    return [{ ...verdict, ...result }];
  });
  const { cursor: _, ...verdict } = committed as NonNullable<typeof committed>;
  return verdict;
}
