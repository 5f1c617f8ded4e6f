/** Hands out a column's rows in the sizes of batches, whatever the size of its pages. */
import { VectorBuilder } from "../../../core/batch/builder.js";
import { sliceVector } from "../../../core/batch/select.js";
import type { Vector } from "../../../core/batch/vector.js";

/** Rows that are at hand, such as a page. */
export interface RowsAtHand {
  left: number;
  read(count: number): Vector;
}

/** A batch ends where a page does, so that nothing is copied. Only fewer rows than this are joined with the next page's. */
const FEW_ROWS = 128;
const JOINED_BYTES = 2 ** 20;

export function rowsIn(vector: Vector): RowsAtHand {
  return {
    left: vector.length,
    read(count) {
      this.left -= count;
      return sliceVector(vector, vector.length - this.left - count, vector.length - this.left);
    },
  };
}

export class ColumnReader {
  /** In order. None is used up. */
  private readonly ready: RowsAtHand[] = [];

  constructor(private readonly pages: AsyncIterator<RowsAtHand, undefined>) {}

  /** How many rows `take` can give now. */
  get offered(): number {
    return this.ready[0]?.left ?? 0;
  }

  /** Whether to call `fetch` before a batch of this many rows. */
  isShortOf(wanted: number): boolean {
    return this.offered < Math.min(wanted, FEW_ROWS);
  }

  /** The column must still have `wanted` rows. Afterwards it offers at least one. */
  async fetch(wanted: number): Promise<void> {
    await this.fill();
    if (!this.isShortOf(wanted)) return;
    let joined: VectorBuilder | undefined;
    while (!joined || (joined.length < Math.min(wanted, FEW_ROWS * 2) && joined.bufferedBytes < JOINED_BYTES)) {
      await this.fill();
      const vector = this.take(Math.min(this.offered, Math.min(wanted, FEW_ROWS * 2) - (joined?.length ?? 0)));
      joined ??= new VectorBuilder(vector.type);
      let row = 0;
      // A page whose values need text is not joined with one whose values do not.
      while (vector.layout === joined.layout && row < vector.length && joined.bufferedBytes < JOINED_BYTES)
        joined.addRow(vector, row++);
      if (row === vector.length) continue;
      this.ready.unshift(rowsIn(sliceVector(vector, row, vector.length)));
      break;
    }
    this.ready.unshift(rowsIn(joined.vector()));
  }

  take(count: number): Vector {
    const rows = this.ready[0] as RowsAtHand;
    const vector = rows.read(count);
    if (rows.left === 0) this.ready.shift();
    return vector;
  }

  private async fill(): Promise<void> {
    while (this.ready.length === 0) {
      const { value: page } = await this.pages.next();
      if (!page) throw new Error("a column has fewer values than the file has rows");
      if (page.left > 0) this.ready.push(page);
    }
  }
}
