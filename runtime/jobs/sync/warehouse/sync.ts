/** A sync into a warehouse. Rows stream into a private stage, and the warehouse does all the comparing. */
import type { ColumnType } from "../../../../core/column-types.js";
import { pick } from "../../../../core/manifest/index.js";
import type { SyncTarget } from "../../../../core/manifest/sync.js";
import { parseTableName } from "../../../../core/names.js";
import type { CellBatch } from "../../../../core/values/cell.js";
import type { SqlRunner } from "../../../../fabric/sql/session.js";
import { oneOffAdvance } from "../../../../fabric/warehouse/ledger.js";
import type { Stage } from "../../../../fabric/warehouse/stages.js";
import type { RuntimeContext } from "../../../context.js";
import type { RowSource } from "../../../sources/source.js";
import { type Comparison, changesRows, countsOf, NO_MATCHES } from "../modes.js";
import { missingColumns, type PlannedColumn, planSync, type TableColumn } from "../plan.js";
import { SyncRows } from "../rows.js";
import { judge, type RunOptions, type Verdict } from "../verdict.js";
import { compare, countKeys, merge, ORDINAL, type Staged } from "./statements.js";
import { addMissingColumns, createTable, readTable } from "./table.js";

/** The longest text that a primary key can cover. */
const KEY_TEXT: ColumnType = { name: "varchar", length: 8000 };

async function* numbered(batches: AsyncIterable<CellBatch>): AsyncGenerator<CellBatch> {
  let next = 0;
  for await (const { rowCount, columns } of batches) {
    const ordinals = new Array<number>(rowCount);
    for (let row = 0; row < rowCount; row++) ordinals[row] = next++;
    yield { rowCount, columns: [...columns, ordinals] };
  }
}

export async function syncToWarehouse(
  { manifest, fabric }: RuntimeContext,
  target: SyncTarget,
  source: RowSource,
  options: RunOptions,
): Promise<Verdict> {
  const warehouse = await fabric.warehouse(pick(manifest.warehouses, target.item, "warehouse")[1]);
  const existing = await readTable(warehouse.sql, parseTableName(target.table));
  if (!existing && source.columns.length === 0) return countsOf(target.mode, { read: 0, keys: 0, ...NO_MATCHES });
  const plan = planSync(target, source, existing, KEY_TEXT);
  const rows = new SyncRows(plan, source, options.signal);
  const columns = [...plan.columns, { name: ORDINAL, type: { name: "bigint" } as const }];
  return warehouse.withStages(async (stages) => {
    const stage = await stages.add({ columns, rows: { cells: numbered(rows.batches()) } });
    return apply(warehouse.sql, stage, { plan, stage: stage.table, withNulls: rows.withNulls }, existing, options);
  });
}

/** Every row is staged by now, so the source was complete and each value fits. */
async function apply(
  sql: SqlRunner,
  stage: Stage,
  staged: Staged,
  existing: TableColumn[] | undefined,
  options: RunOptions,
): Promise<Verdict> {
  const { plan } = staged;
  const { audience } = plan.target;
  const parameters = audience === undefined ? undefined : { audience };
  const comparisonBy = async (runner: SqlRunner, statement: string): Promise<Comparison> => {
    const [row = {}] = await runner.query<object>(statement, parameters);
    const numbers = Object.entries(row).map(([name, count]) => [name, Number(count)]);
    return { read: stage.rowCount, ...NO_MATCHES, ...Object.fromEntries(numbers) };
  };
  const judgeWith = async (runner: SqlRunner, current: TableColumn[], missing: PlannedColumn[]): Promise<Verdict> =>
    judge(plan, current, await comparisonBy(runner, compare(staged, missing)), options);

  if (options.dryRun && !existing) return judge(plan, [], await comparisonBy(sql, countKeys(staged)), options);
  const current = existing ?? (await createTable(sql, plan));
  const missing = missingColumns(plan, current);
  if (options.dryRun || missing.length > 0) {
    // Columns are added outside the transaction, so a sync that will be refused must learn that first.
    const verdict = await judgeWith(sql, current, missing);
    if (options.dryRun) return verdict;
    await addMissingColumns(sql, plan, current);
  }
  // The counts, the guard and the MERGE see one snapshot. After a lost reply, the ledger has the counts.
  return stage.commit(plan.table, [oneOffAdvance()], async (session) => {
    const verdict = await judgeWith(session, current, []);
    if (changesRows(verdict)) await session.execute(merge(staged), parameters);
    return verdict;
  });
}
