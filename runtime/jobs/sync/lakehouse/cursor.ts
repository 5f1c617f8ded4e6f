/** In a lakehouse, a sync's cursor is a property of the table. It commits with the rows, and a RESTORE takes it back with them. */
import type { SyncTarget } from "../../../../core/manifest/sync.js";
import type { Metadata } from "../../../../fabric/delta/actions.js";
import { withProperty } from "../../../../fabric/delta/schema.js";
import type { RuntimeContext } from "../../../context.js";
import type { CursorMove } from "../verdict.js";
import { openTable } from "./open-table.js";

const propertyOf = (name: string): string => `fabdest.cursor.${name}`;

/** A table that was emptied has none, so that it is filled again. */
export async function readLakehouseCursor(
  context: RuntimeContext,
  target: SyncTarget,
  name: string,
): Promise<string | undefined> {
  const latest = await (await openTable(context, target)).read();
  return latest?.files.length ? latest.metadata.configuration?.[propertyOf(name)] : undefined;
}

export function withCursor(metadata: Metadata, { name, next }: CursorMove): Metadata {
  return withProperty(metadata, propertyOf(name), next);
}
