import { layoutOf } from "../../../../core/batch/vector.js";
import type { DeltaVersion } from "../../../../fabric/delta/actions.js";
import {
  columnsOf,
  type DeltaColumn,
  newTable,
  withAudienceColumn,
  withColumns,
  withHashedColumn,
} from "../../../../fabric/delta/schema.js";
import type { DeltaCommit } from "../../../../fabric/delta/table.js";
import { changedMeanwhile, missingColumns, type SyncPlan } from "../plan.js";
import type { CursorMove } from "../verdict.js";
import { withCursor } from "./cursor.js";

type SchemaChange = Pick<DeltaCommit, "protocol" | "metadata">;

/** The plan was made, and the source read, against an earlier version of the table. */
function hasOutdated(
  plan: SyncPlan,
  withNulls: Set<string>,
  { name, type, nullable, isAudience }: DeltaColumn,
): boolean {
  const planned = plan.columns.find((column) => column.name === name);
  if (!planned) return isAudience && plan.effects.deletesOthers;
  return layoutOf(planned.type) !== layoutOf(type) || (!nullable && withNulls.has(name));
}

function columnChange(base: DeltaVersion | undefined, plan: SyncPlan, withNulls: Set<string>): SchemaChange {
  if (!base) return newTable(plan.columns);
  const current = columnsOf(base.metadata);
  const missing = missingColumns(plan, current);
  const changed = current.find((column) => hasOutdated(plan, withNulls, column));
  if (changed) throw changedMeanwhile(plan, changed.name);
  return missing.length > 0 ? { metadata: withColumns(base.metadata, missing) } : {};
}

/** What the commit must say of the table besides its files. `withNulls` names the source's columns that hold a NULL. */
export function schemaChange(
  base: DeltaVersion | undefined,
  plan: SyncPlan,
  withNulls: Set<string>,
  cursor: CursorMove | undefined,
): SchemaChange {
  const change = columnChange(base, plan, withNulls);
  let metadata = change.metadata ?? (base as DeltaVersion).metadata;
  if (plan.audience) metadata = withAudienceColumn(metadata, plan.audience.name);
  for (const { name, isHashed } of plan.columns) if (isHashed) metadata = withHashedColumn(metadata, name);
  if (cursor) metadata = withCursor(metadata, cursor);
  return metadata === base?.metadata ? {} : { ...change, metadata };
}
