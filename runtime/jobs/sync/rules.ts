import type { Batch } from "../../../core/batch/batch.js";
import { FabdestError } from "../../../core/errors.js";
import type { RowRules } from "../../privacy/row-rules.js";
import type { RowSource } from "../../sources/source.js";

/** The source as the rules leave it. Nothing after this sees an omitted column, a hashed value or an erased user. */
export function underRules(source: RowSource, rules: RowRules): RowSource {
  rules.check(source);
  const columns = rules.columnsOf(source.columns);
  if (columns.length === 0 && source.columns.length > 0) {
    throw new FabdestError("SETTINGS_INVALID", `Every column of ${source.label} is omitted.`, "Omit fewer.");
  }
  async function* batches(): AsyncGenerator<Batch> {
    for await (const batch of source.batches) {
      const ruled = rules.apply(batch);
      if (ruled.rowCount > 0) yield ruled;
    }
  }
  const verify = async (): Promise<void> => {
    await source.verify?.();
    await rules.verify();
  };
  return { ...source, columns, batches: batches(), verify };
}
