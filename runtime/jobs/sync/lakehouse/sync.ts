/** A sync into a lakehouse. Its SQL endpoint is read-only, so the sync is one commit to the Delta table in OneLake. */
import { TEXT } from "../../../../core/column-types.js";
import { messageOf } from "../../../../core/errors.js";
import type { SyncTarget } from "../../../../core/manifest/sync.js";
import { displayTableName } from "../../../../core/names.js";
import type { DeltaVersion } from "../../../../fabric/delta/actions.js";
import { DataFileWriter } from "../../../../fabric/delta/data-files.js";
import { checkRewritable } from "../../../../fabric/delta/features.js";
import { columnsOf } from "../../../../fabric/delta/schema.js";
import type { DeltaCommit } from "../../../../fabric/delta/table.js";
import { conflict, retryConflicts } from "../../../../fabric/retry.js";
import type { RuntimeContext } from "../../../context.js";
import type { RowSource } from "../../../sources/source.js";
import { changesRows, countsOf, EFFECTS, NO_MATCHES } from "../modes.js";
import { hintTypes, planSync } from "../plan.js";
import { SyncRows } from "../rows.js";
import { judge, type SyncRun, type Verdict } from "../verdict.js";
import { compact } from "./compaction.js";
import { Merge, type MergeInput } from "./merge.js";
import { columnsWithStatistics, openTable, readWritable, withScratchFolder } from "./open-table.js";
import { schemaChange } from "./schema-change.js";
import { FileFilter } from "./scope.js";
import { SourceRows } from "./source-rows.js";

export async function syncToLakehouse(
  context: RuntimeContext,
  target: SyncTarget,
  source: RowSource,
  options: SyncRun,
): Promise<Verdict> {
  const table = await openTable(context, target);
  const first = await readWritable(table, target);
  const hasNothingToMake = !first && source.columns.length === 0 && EFFECTS[target.mode].inserts;
  if (hasNothingToMake) return countsOf(target.mode, { read: 0, keys: 0, ...NO_MATCHES });
  const plan = planSync(target, source, first && columnsOf(first.metadata), TEXT);
  const rows = new SyncRows(plan, source, options.signal, options.replaced);
  const held = new SourceRows(plan.columns);
  const scope = new FileFilter(plan, Boolean(first?.files.length));
  try {
    for await (const batch of rows.vectors()) {
      held.add(batch);
      scope.add(batch);
    }
    const verify = async (): Promise<void> => source.verify?.();
    const job = { context, table, plan, source: held, scope, withNulls: rows.withNulls, verify, options };
    // Reading the source may have taken long, so each attempt starts from the newest version.
    return await retryConflicts(context.fabric.retryContext, async () => {
      const base = await readWritable(table, target);
      const needsCreating = !base && target.userColumn !== undefined && !options.dryRun;
      return applyTo(needsCreating ? await createEmpty(job) : base, job);
    });
  } finally {
    held.close();
  }
}

interface LakehouseSync extends MergeInput {
  context: RuntimeContext;
  withNulls: Set<string>;
  /** Throws if the source is no longer what was read. */
  verify(): Promise<void>;
  options: SyncRun;
}

/** An erasure stops a running sync by taking the table's next version, so the table must exist before users' rows are checked. */
async function createEmpty({ context, table, plan, withNulls }: LakehouseSync): Promise<DeltaVersion> {
  const change: DeltaCommit = {
    ...schemaChange(undefined, plan, withNulls, undefined),
    added: [],
    removed: [],
    operation: "CREATE TABLE",
    parameters: {},
  };
  const created = await withScratchFolder(context, table, (scratch) => table.commit(undefined, change, scratch));
  if (!created) throw conflict(`the table ${displayTableName(plan.table)}`);
  return created;
}

/** The counts, the guard and the commit all rest on `base`. It is a conflict if that is no longer the newest version. */
async function applyTo(base: DeltaVersion | undefined, job: LakehouseSync): Promise<Verdict> {
  const { context, table, plan, options } = job;
  const name = displayTableName(plan.table);
  const schema = schemaChange(base, plan, job.withNulls, options.cursor);
  const columns = columnsOf(schema.metadata ?? (base as DeltaVersion).metadata);
  const merge = new Merge(job, columns);
  try {
    const verdict = judge(plan, columns, await merge.compare(base?.files ?? []), options);
    const removed = merge.touched.map(({ file }) => file);
    if (base && removed.length > 0) checkRewritable(name, base);
    if (options.dryRun) return verdict;
    await withScratchFolder(context, table, async (scratch) => {
      // The rerun of a sync that crashed after its commit changes nothing, and must still clear up.
      if (!(changesRows(verdict) || schema.metadata)) return;
      const keys = plan.columns.filter(({ isKey }) => isKey).map((column) => column.name);
      const bounded = columnsWithStatistics(
        plan.target,
        columns.filter((column) => keys.includes(column.name)),
      );
      const writer = new DataFileWriter(table.files, scratch, columns, bounded);
      await merge.write(writer);
      const parameters = { mode: plan.target.mode, key: JSON.stringify(keys) };
      const change: DeltaCommit = { ...schema, added: await writer.finish(), removed, operation: "MERGE", parameters };
      await job.verify();
      const committed = await table.commit(base, change, scratch);
      if (!committed) throw conflict(`the table ${name}`);
      hintTypes(plan, context.log);
      await compact(table, committed, writer, scratch).catch((error: unknown) => {
        context.log.warn({ table: name }, `A later run will join the table's small files: ${messageOf(error)}`);
      });
    });
    return verdict;
  } finally {
    merge.close();
  }
}
