import { excerpt, FabdestError } from "../../../../core/errors.js";
import { pick } from "../../../../core/manifest/index.js";
import type { LakehouseSettings } from "../../../../core/manifest/items.js";
import type { SyncTarget } from "../../../../core/manifest/sync.js";
import { DEFAULT_SCHEMA, parseTableName, type TableName } from "../../../../core/names.js";
import { DeltaTable } from "../../../../fabric/delta/table.js";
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
