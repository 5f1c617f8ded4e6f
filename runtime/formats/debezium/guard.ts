/** Rows that a tool has flattened into a plain file may still hold Debezium's placeholder, with nothing to fill it from. */
import { type Batch, locate } from "../../../core/batch/batch.js";
import { sameBytes, viewOf } from "../../../core/batch/bytes.js";
import type { Vector } from "../../../core/batch/vector.js";
import { excerpt, FabdestError } from "../../../core/errors.js";
import { debeziumSchema } from "../../../core/manifest/debezium.js";
import { Placeholder, SEND_WHOLE_ROWS } from "./placeholder.js";

/** The spellings as bytes, by their length. Few values have any of these lengths. */
type Spellings = (DataView[] | undefined)[];

function findPlaceholder(vector: Vector, spellings: Spellings): number {
  const { starts, ends, view } = vector;
  for (let row = 0; row < vector.length; row++) {
    const start = starts[row] as number;
    const length = (ends[row] as number) - start;
    const candidates = length >>> 0 < spellings.length ? spellings[length] : undefined;
    if (candidates === undefined || vector.isNull(row)) continue;
    for (const each of candidates) if (sameBytes(view, start, each, 0, length)) return row;
  }
  return -1;
}

export async function* refusingPlaceholders<B extends Batch>(
  label: string,
  batches: AsyncIterable<B>,
  table?: { omits(column: string): boolean },
): AsyncGenerator<B> {
  const texts = [...new Placeholder(debeziumSchema.parse({}).placeholder).texts].map((text) =>
    viewOf(Buffer.from(text)),
  );
  const spellings: Spellings = Array.from({ length: Math.max(...texts.map(({ byteLength }) => byteLength)) + 1 });
  for (const text of texts) spellings[text.byteLength] = [...(spellings[text.byteLength] ?? []), text];
  for await (const batch of batches) {
    for (const [index, vector] of batch.vectors.entries()) {
      const row = vector.width === 0 ? findPlaceholder(vector, spellings) : -1;
      const { name = "" } = batch.columns[index] ?? {};
      if (row < 0 || table?.omits(name)) continue;
      const where = `${label}, ${locate(batch, row)}, column ${excerpt(name)}`;
      const problem = `${where}: the value is Debezium's placeholder for an unchanged value, and would erase it.`;
      throw new FabdestError("CHANGE_REFUSED", problem, SEND_WHOLE_ROWS);
    }
    yield batch;
  }
}
