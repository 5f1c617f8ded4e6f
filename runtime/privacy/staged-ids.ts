/** Fabric keeps the text of each statement for 30 days, so an erasure sends its ids in a stage. */
import { vectorOf } from "../../core/batch/builder.js";
import { TEXT } from "../../core/column-types.js";
import type { TableName } from "../../core/names.js";
import type { Stages } from "../../fabric/warehouse/stages.js";

/** The stage has one column, `id`. */
export async function stageIds(stages: Stages, ids: string[]): Promise<TableName> {
  const batches = [{ vectors: [vectorOf(TEXT, ids)], rowCount: ids.length }];
  return (await stages.add({ columns: [{ name: "id", type: TEXT }], rows: { batches } })).table;
}
