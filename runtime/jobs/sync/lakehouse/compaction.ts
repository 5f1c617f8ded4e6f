import type { DeltaVersion } from "../../../../fabric/delta/actions.js";
import type { DataFileWriter } from "../../../../fabric/delta/data-files.js";
import { columnsOf } from "../../../../fabric/delta/schema.js";
import { filesToCompact } from "../../../../fabric/delta/small-files.js";
import type { DeltaTable } from "../../../../fabric/delta/table.js";
import { fileRows } from "./file-rows.js";

/**
 * Joins small files in a commit of its own, which streams and change feeds pass over because it changes no row. If
 * another writer commits first, it is left to a later sync.
 */
export async function compact(
  table: DeltaTable,
  base: DeltaVersion,
  writer: DataFileWriter,
  scratch: string,
): Promise<void> {
  const removed = filesToCompact(base);
  if (removed.length === 0) return;
  const columns = columnsOf(base.metadata);
  for (const file of removed) {
    for await (const batch of fileRows(table, file, columns)) await writer.write(batch);
  }
  const added = await writer.finish();
  await table.commit(base, { operation: "OPTIMIZE", parameters: { auto: "true" }, added, removed }, scratch);
}
