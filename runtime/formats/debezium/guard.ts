/** Rows that a tool has flattened into a plain file may still hold Debezium's placeholder, with nothing to fill it from. */
import { type Batch, locate, type SourceColumn } from "../../../core/batch/batch.js";
import { sameBytes, viewOf } from "../../../core/batch/bytes.js";
import type { Vector } from "../../../core/batch/vector.js";
import { excerpt, FabdestError } from "../../../core/errors.js";
import { debeziumSchema } from "../../../core/manifest/debezium.js";
import type { TargetTable } from "../change-rows.js";
import { Placeholder, SEND_WHOLE_ROWS } from "./placeholder.js";

/** No spelling is shorter than this one. */
const PLACEHOLDER = debeziumSchema.parse({}).placeholder;

/** `spellings` are by their length. Few values have any of those lengths. */
function findPlaceholder(vector: Vector, spellings: Map<number, DataView[]>, shortest: number): number {
  const { starts, ends, view, length: rowCount } = vector;
  for (let row = 0; row < rowCount; row++) {
    const start = starts[row] as number;
    const length = (ends[row] as number) - start;
    if (length < shortest) continue;
    const candidates = spellings.get(length);
    if (candidates === undefined || vector.isNull(row)) continue;
    for (const each of candidates) if (sameBytes(view, start, each, 0, length)) return row;
  }
  return -1;
}

/** Any other column refuses the placeholder by its type. */
function couldStore({ name }: SourceColumn, table: TargetTable): boolean {
  const type = table.rebuilding ? undefined : table.columns.find((column) => column.name === name)?.type;
  return (
    !table.omits(name) && (!type || ("length" in type && (type.length === "max" || type.length >= PLACEHOLDER.length)))
  );
}

export async function* refusingPlaceholders<B extends Batch>(
  label: string,
  batches: AsyncIterable<B>,
  table: TargetTable,
): AsyncGenerator<B> {
  const spellings = new Map<number, DataView[]>();
  for (const text of new Placeholder(PLACEHOLDER).texts) {
    spellings.set(text.length, [...(spellings.get(text.length) ?? []), viewOf(Buffer.from(text))]);
  }
  let watched: number[] | undefined;
  for await (const batch of batches) {
    const { columns, vectors } = batch;
    watched ??= columns.flatMap((column, index) => (couldStore(column, table) ? index : []));
    for (const index of watched) {
      const vector = vectors[index] as Vector;
      const row = vector.width === 0 ? findPlaceholder(vector, spellings, PLACEHOLDER.length) : -1;
      if (row < 0) continue;
      const where = `${label}, ${locate(batch, row)}, column ${excerpt(columns[index]?.name ?? "")}`;
      const problem = `${where}: the value is Debezium's placeholder for an unchanged value, and would erase it.`;
      throw new FabdestError("CHANGE_REFUSED", problem, SEND_WHOLE_ROWS);
    }
    yield batch;
  }
}
