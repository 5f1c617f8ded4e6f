/** Rows that come as arrays of JavaScript values, as from a database's client. */
import { type Batch, locate, type Origins, type SourceColumn } from "../batch/batch.js";
import { ValuesBuilder } from "../batch/values.js";
import { excerpt } from "../errors.js";
import { UnfitValue, valueUnreadable } from "../values/cell.js";

/** Each row has a value for each column. Null and undefined are NULL. `label` is the source's, for messages. */
export function batchOfRows<C extends SourceColumn>(
  label: string,
  columns: C[],
  rows: unknown[][],
  origins: Origins,
): Batch<C> {
  const vectors = columns.map(({ name }, index) => {
    const builder = new ValuesBuilder();
    try {
      for (const row of rows) builder.add(row[index]);
    } catch (error) {
      if (!(error instanceof UnfitValue)) throw error;
      const where = `${label}, ${locate({ origins }, builder.length)}, column ${excerpt(name)}`;
      throw valueUnreadable(where, error);
    }
    return builder.vector();
  });
  return { columns, vectors, rowCount: rows.length, origins };
}
