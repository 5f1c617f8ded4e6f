/** A sync into a lakehouse. Its SQL endpoint is read-only, so the sync is one commit to the Delta table in OneLake. */
import { join } from "node:path";
import { TEXT } from "../../../../core/column-types.js";
import { excerpt, FabdestError, messageOf } from "../../../../core/errors.js";
import { pick } from "../../../../core/manifest/index.js";
import type { LakehouseSettings } from "../../../../core/manifest/items.js";
import type { SyncTarget } from "../../../../core/manifest/sync.js";
import { DEFAULT_SCHEMA, displayTableName, parseTableName, type TableName } from "../../../../core/names.js";
import type { Snapshot } from "../../../../fabric/delta/actions.js";
import { DataFileWriter } from "../../../../fabric/delta/data-files.js";
import { checkRewritable, checkWritable } from "../../../../fabric/delta/features.js";
import { columnsOf, newTable, withColumns } from "../../../../fabric/delta/schema.js";
import { type Change, DeltaTable } from "../../../../fabric/delta/table.js";
import type { OneLakeItem } from "../../../../fabric/onelake.js";
import { retry } from "../../../../fabric/retry.js";
import { isAbandonedStage, newStageName, STAGING_FOLDER } from "../../../../fabric/warehouse/stage-names.js";
import type { RuntimeContext } from "../../../context.js";
import type { RowSource } from "../../../sources/source.js";
import { changesRows, countsOf, NO_MATCHES } from "../modes.js";
import { missingColumns, type Plan, planSync } from "../plan.js";
import { SyncRows } from "../rows.js";
import { judge, type RunOptions, type Verdict } from "../verdict.js";
import { compact } from "./compaction.js";
import { Merge } from "./merge.js";
import { SourceIndex } from "./source-index.js";

const scratchDirOf = ({ stateDir }: RuntimeContext): string => join(stateDir, "scratch");

function folderOf({ hasSchemas }: LakehouseSettings, { schema, table }: TableName): string {
  if (hasSchemas) return `Tables/${schema}/${table}`;
  if (schema === DEFAULT_SCHEMA) return `Tables/${table}`;
  const problem = `The lakehouse was made without schemas, so it cannot have ${excerpt(schema)}.`;
  throw new FabdestError("SETTINGS_INVALID", problem, "Name the table without a schema.");
}

export async function syncToLakehouse(
  context: RuntimeContext,
  target: SyncTarget,
  source: RowSource,
  options: RunOptions,
): Promise<Verdict> {
  const [, lakehouse] = pick(context.manifest.lakehouses, target.item, "lakehouse");
  const name = parseTableName(target.table);
  const files = await context.fabric.oneLake(lakehouse.item);
  const table = new DeltaTable(files, folderOf(lakehouse, name), context.log);
  const read = async (): Promise<Snapshot | undefined> => {
    const snapshot = await table.read();
    if (snapshot) checkWritable(displayTableName(name), snapshot);
    return snapshot;
  };
  const first = await read();
  if (!first && source.columns.length === 0) return countsOf(target.mode, { read: 0, keys: 0, ...NO_MATCHES });
  const plan = planSync(target, source, first && columnsOf(first.metadata), TEXT);
  const rows = new SyncRows(plan, source, options.signal);
  const index = new SourceIndex(plan, scratchDirOf(context), Boolean(first?.files.length));
  try {
    for await (const batch of rows.batches()) index.add(batch);
    await index.rows.index();
    const job = { context, files, table, plan, index, withNulls: rows.withNulls, options };
    // Reading the source may have taken long, so each attempt starts from the newest version.
    return await untilNoConflict(context, name, async () => applyTo(await read(), job));
  } finally {
    index.rows.close();
  }
}

/** `work` gives undefined where it lost to another writer. Its own failures have had their retries. */
async function untilNoConflict(
  { fabric }: RuntimeContext,
  table: TableName,
  work: () => Promise<Verdict | undefined>,
): Promise<Verdict> {
  const outcome = await retry(fabric.retryContext, async () => {
    const [settled] = await Promise.allSettled([work()]);
    if (settled.status === "rejected" || settled.value) return settled;
    const problem = `Another writer committed to ${displayTableName(table)} first.`;
    throw new FabdestError("WRITE_CONFLICT", problem, "Nothing was changed; run again later.", { transient: true });
  });
  if (outcome.status === "rejected") throw outcome.reason;
  return outcome.value as Verdict;
}

interface LakehouseSync {
  context: RuntimeContext;
  files: OneLakeItem;
  table: DeltaTable;
  plan: Plan;
  index: SourceIndex;
  withNulls: Set<string>;
  options: RunOptions;
}

function schemaChange(
  base: Snapshot | undefined,
  { plan, withNulls }: LakehouseSync,
): Pick<Change, "protocol" | "metadata"> {
  if (!base) return newTable(plan.columns);
  const current = columnsOf(base.metadata);
  const missing = missingColumns(plan, current);
  const required = current.find(({ name, nullable }) => !nullable && withNulls.has(name));
  if (required) {
    const problem = `Another writer made the column ${excerpt(required.name)} NOT NULL while this sync ran.`;
    throw new FabdestError("CHANGE_REFUSED", problem, "No row was changed; run again.");
  }
  return missing.length > 0 ? { metadata: withColumns(base.metadata, missing) } : {};
}

/** The counts, the guard and the commit all rest on `base`. Gives undefined where that is no longer the newest version. */
async function applyTo(base: Snapshot | undefined, job: LakehouseSync): Promise<Verdict | undefined> {
  const { context, files, table, plan, index, options } = job;
  const schema = schemaChange(base, job);
  const columns = columnsOf(schema.metadata ?? (base as Snapshot).metadata);
  const merge = new Merge(table, columns, plan, index, scratchDirOf(context));
  try {
    const verdict = judge(plan, columns, await merge.compare(base?.files ?? []), options);
    if (base && merge.touched.length > 0) checkRewritable(displayTableName(plan.table), base);
    if (options.dryRun) return verdict;
    return await withScratchFolder(job, async (scratch) => {
      // The rerun of a sync that crashed after its commit changes nothing, and must still clear up.
      if (!(changesRows(verdict) || schema.metadata)) return verdict;
      const keys = plan.columns.filter(({ isKey }) => isKey).map(({ name }) => name);
      const writer = new DataFileWriter(files, scratch, columns, keys);
      await merge.write(writer);
      const parameters = { mode: plan.target.mode, key: JSON.stringify(keys) };
      const change = { ...schema, added: await writer.finish(), removed: merge.touched, parameters };
      const committed = await table.commit(base, { ...change, operation: "MERGE" }, scratch);
      if (!committed) return undefined;
      await compact(table, committed, new DataFileWriter(files, scratch, columns, keys), scratch).catch(
        (error: unknown) => {
          context.log.warn(
            { table: displayTableName(plan.table) },
            `A later run will join the table's small files: ${messageOf(error)}`,
          );
        },
      );
      return verdict;
    });
  } finally {
    merge.close();
  }
}

/** New files wait outside the table, where a later run can tell that a crashed one left them. */
async function withScratchFolder<T>(
  { files, context }: LakehouseSync,
  use: (folder: string) => Promise<T>,
): Promise<T> {
  const own = newStageName();
  try {
    return await use(`${STAGING_FOLDER}/${own}`);
  } finally {
    await sweep(files, own).catch((error: unknown) => {
      context.log.warn({ stage: own }, `A later run will remove this stage: ${messageOf(error)}`);
    });
  }
}

async function sweep(files: OneLakeItem, own: string): Promise<void> {
  for (const { name } of (await files.list(STAGING_FOLDER)) ?? []) {
    if (name === own || isAbandonedStage(name)) await files.remove(`${STAGING_FOLDER}/${name}`, { recursive: true });
  }
}
