/** A model on a warehouse, lakehouse or mirrored database of the manifest. */
import type { Column } from "../../../core/column-types.js";
import { excerpt, FabdestError } from "../../../core/errors.js";
import type { FabricModel } from "../../../core/manifest/models.js";
import type { ExactValue } from "../../../fabric/sql/exact-values.js";
import { addressOf } from "../../query.js";
import type { SourceOptions } from "../source.js";
import type { Model } from "./model.js";
import { tdsModel } from "./tds.js";

const ENDPOINT_TEXT_BYTES = 8000;
/** A cut falls between characters, and one takes up to four bytes. */
const SHORTEST_CUT_BYTES = ENDPOINT_TEXT_BYTES - 3;

/** A lakehouse's SQL endpoint shows only the start of a longer text, and gives no sign of it. */
function refuseCutText(values: ExactValue[], columns: Column[], row: number): void {
  for (const [index, { name, type }] of columns.entries()) {
    const isCapped = type.name === "varchar" && type.length === ENDPOINT_TEXT_BYTES;
    if (!isCapped || Buffer.byteLength(String(values[index])) < SHORTEST_CUT_BYTES) continue;
    throw new FabdestError(
      "VALUE_INVALID",
      `Row ${row}, column ${excerpt(name)}: the lakehouse's SQL endpoint may have cut this text at 8,000 bytes.`,
      "Leave the column out of the query, or CAST it to varchar(max) to take it as it is shown.",
    );
  }
}

export async function connectFabricModel(settings: FabricModel, options: SourceOptions): Promise<Model> {
  const { on = "warehouse", query } = settings;
  const { context } = options;
  if (!context) throw new FabdestError("SETTINGS_INVALID", "A query on Fabric needs a manifest.", "Use it in a sync.");
  const session = await (await context.fabric.sql(addressOf(context, settings))).openSession();
  const checkRow = on === "lakehouse" ? refuseCutText : undefined;
  return tdsModel(session, { ...options, label: `the ${on} query`, query, checkRow });
}
