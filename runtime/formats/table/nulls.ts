/** The texts that a user has named as spellings of NULL. */
import type { Batch } from "../../../core/batch/batch.js";
import { sameBytes, viewOf } from "../../../core/batch/bytes.js";
import { NULL, VALUE, type Vector } from "../../../core/batch/vector.js";
import type { Rows } from "../rows.js";

export class NullSpellings {
  private readonly spellings: DataView[];

  constructor(readonly texts: string[]) {
    this.spellings = texts.map((text) => viewOf(Buffer.from(text)));
  }

  /** The whole value must be one, in the same case. */
  has(view: DataView, start: number, end: number): boolean {
    for (const spelling of this.spellings) {
      if (spelling.byteLength === end - start && sameBytes(view, start, spelling, 0, end - start)) return true;
    }
    return false;
  }

  /** `NaN` also names that value of a float. */
  applyTo(vector: Vector): Vector {
    const { layout, view, starts, ends, length } = vector;
    if (layout !== "text" && !(layout.startsWith("float") && this.texts.includes("NaN"))) return vector;
    let validity: Uint8Array | undefined;
    for (let row = 0; row < length; row++) {
      if (vector.isNull(row)) continue;
      const isNull =
        layout === "text"
          ? this.has(view, starts[row] as number, ends[row] as number)
          : Number.isNaN(layout === "float64" ? view.getFloat64(row * 8, true) : view.getFloat32(row * 4, true));
      if (!isNull) continue;
      validity ??= vector.validity
        ? new Uint8Array(vector.validity.subarray(0, length))
        : new Uint8Array(length).fill(VALUE);
      validity[row] = NULL;
    }
    return validity ? vector.with({ validity }) : vector;
  }
}

export function withNullsAs(rows: Rows, texts: string[] = []): Rows {
  const spellings = new NullSpellings(texts);
  async function* batches(): AsyncGenerator<Batch> {
    for await (const batch of rows.batches)
      yield { ...batch, vectors: batch.vectors.map((vector) => spellings.applyTo(vector)) };
  }
  return texts.length === 0 ? rows : { ...rows, batches: batches() };
}
