import { excerpt, FabdestError, messageOf } from "../../../../core/errors.js";
import { pick } from "../../../../core/manifest/index.js";
import type { LakehouseSettings } from "../../../../core/manifest/items.js";
import type { SyncTarget } from "../../../../core/manifest/sync.js";
import { DEFAULT_SCHEMA, displayTableName, parseTableName, type TableName } from "../../../../core/names.js";
import type { DeltaVersion } from "../../../../fabric/delta/actions.js";
import { checkWritable } from "../../../../fabric/delta/features.js";
import type { DeltaColumn } from "../../../../fabric/delta/schema.js";
import { DeltaTable } from "../../../../fabric/delta/table.js";
import type { OneLakeItem } from "../../../../fabric/onelake.js";
import { isAbandonedStage, newStageName, STAGING_FOLDER } from "../../../../fabric/warehouse/stage-names.js";
import type { RuntimeContext } from "../../../context.js";

function folderOf({ hasSchemas }: LakehouseSettings, { schema, table }: TableName): string {
  if (hasSchemas) return `Tables/${schema}/${table}`;
  if (schema === DEFAULT_SCHEMA) return `Tables/${table}`;
  const problem = `The lakehouse was made without schemas, so it cannot have ${excerpt(schema)}.`;
  throw new FabdestError("SETTINGS_INVALID", problem, "Name the table without a schema.");
}

export async function openTable({ manifest, fabric, log }: RuntimeContext, target: SyncTarget): Promise<DeltaTable> {
  const [, lakehouse] = pick(manifest.lakehouses, target.item, "lakehouse");
  return new DeltaTable(await fabric.oneLake(lakehouse.item), folderOf(lakehouse, parseTableName(target.table)), log);
}

/** The newest version, or undefined where there is no table yet. Throws for a table that we cannot write. */
export async function readWritable(table: DeltaTable, target: SyncTarget): Promise<DeltaVersion | undefined> {
  const latest = await table.read();
  if (latest) checkWritable(displayTableName(parseTableName(target.table)), latest);
  return latest;
}

/** The log keeps a file's smallest and largest keys for longer than the file, so a table of users has none of theirs. */
export function columnsWithStatistics(target: SyncTarget, key: DeltaColumn[]): string[] {
  return key.filter(({ isAudience }) => isAudience || target.userColumn === undefined).map(({ name }) => name);
}

/** New files wait outside the table, where a later run can tell that a crashed one left them. */
export async function withScratchFolder<T>(
  context: RuntimeContext,
  table: DeltaTable,
  use: (folder: string) => Promise<T>,
): Promise<T> {
  const own = newStageName();
  try {
    return await use(`${STAGING_FOLDER}/${own}`);
  } finally {
    await sweep(table.files, own).catch((error: unknown) => {
      context.log.warn({ stage: own }, `A later run will remove this stage: ${messageOf(error)}`);
    });
  }
}

async function sweep(files: OneLakeItem, own: string): Promise<void> {
  for (const { name } of (await files.list(STAGING_FOLDER)) ?? []) {
    if (name === own || isAbandonedStage(name)) await files.remove(`${STAGING_FOLDER}/${name}`, { recursive: true });
  }
}
