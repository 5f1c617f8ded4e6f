/** Lets code that takes rows and code that takes vectors read the same batch. */
import { type Batch, locate, type SourceColumn } from "../../core/batch/batch.js";
import { valueAt } from "../../core/batch/values.js";
import { batchOfRows } from "../../core/mapping/rows.js";
import type { RowBatch } from "./source.js";

export function bothWays(label: string, columns: SourceColumn[], given: Batch | RowBatch): Batch & RowBatch {
  if ("vectors" in given) {
    let rows: unknown[][] | undefined;
    const get = (): unknown[][] => {
      rows ??= Array.from({ length: given.rowCount }, (_, row) => given.vectors.map((vector) => valueAt(vector, row)));
      return rows;
    };
    return Object.defineProperty({ ...given, locate: (row: number) => locate(given, row) }, "rows", { get }) as Batch &
      RowBatch;
  }
  const places = given.rows.map((_, row) => given.locate(row).split(/ (?=\S+$)/));
  const origins = { unit: places[0]?.[0] ?? "row", at: places.map(([, at]) => Number(at)) };
  return { ...given, ...batchOfRows(label, columns, given.rows, origins) };
}
