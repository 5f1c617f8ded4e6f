import { REJECTED_TABLE } from "../../../../core/events/names.js";
import { displayTableName } from "../../../../core/names.js";
import { MAX_VALUES_ROWS } from "../../../../fabric/sql/render.js";
import type { RuntimeContext } from "../../../context.js";
import type { ErasedRows, Erasure } from "../../../privacy/erasure.js";
import { deleteRejected, listRejected } from "../rejected.js";
import type { Stream } from "../settings.js";
import { type Erased, isTheirPayload } from "./owners.js";

export async function eraseRejected(
  context: RuntimeContext,
  { name: stream, namespace: schema }: Stream,
  erased: Erased,
  { dryRun, signal }: Pick<Erasure, "dryRun" | "signal">,
): Promise<ErasedRows> {
  const ids: string[] = [];
  for await (const { id, payload } of listRejected(context, { stream })) {
    signal?.throwIfAborted();
    if (isTheirPayload(payload ?? "", erased)) ids.push(id);
  }
  for (let start = 0; start < ids.length && !dryRun; start += MAX_VALUES_ROWS)
    await deleteRejected(context, { stream, ids: ids.slice(start, start + MAX_VALUES_ROWS) });
  return { on: "warehouse", table: displayTableName({ schema, table: REJECTED_TABLE }), rows: ids.length };
}
