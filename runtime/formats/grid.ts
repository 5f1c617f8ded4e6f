import { indexOfByte } from "../../core/batch/bytes.js";
import { NULL, NUMBER, Vector } from "../../core/batch/vector.js";
import { MAX_COLUMNS, TEXT } from "../../core/column-types.js";

const BATCH_FIELDS = 2 ** 17;
/** With fewer, making each column's vector would cost more than filling it. */
const MIN_BATCH_ROWS = 255;

/** Where the fields of some rows lie in a text, column after column. */
export class Grid {
  readonly starts: Int32Array;
  readonly ends: Int32Array;
  readonly validity: Uint8Array;

  static forBatches(width: number): Grid {
    // With an odd height, the columns do not compete for the same places in the processor's cache.
    const height = Math.floor(BATCH_FIELDS / Math.max(width, 16)) | 1;
    return new Grid(width, width <= MAX_COLUMNS ? Math.max(height, MIN_BATCH_ROWS) : height);
  }

  constructor(
    readonly width: number,
    /** In rows. A field's index is its column times this, plus its row. */
    readonly height: number,
  ) {
    this.starts = new Int32Array(width * height);
    this.ends = new Int32Array(width * height);
    this.validity = new Uint8Array(width * height);
  }

  /** It shares the grid's memory, and the text's. */
  vector(column: number, rowCount: number, { bytes, view }: { bytes: Buffer; view: DataView }): Vector {
    const [from, to] = [column * this.height, column * this.height + rowCount];
    const validity = this.validity.subarray(from, to);
    const isPlain = indexOfByte(validity, rowCount, NULL) < 0 && indexOfByte(validity, rowCount, NUMBER) < 0;
    const [starts, ends] = [this.starts.subarray(from, to), this.ends.subarray(from, to)];
    return new Vector(TEXT, rowCount, { bytes, view, starts, ends, validity: isPlain ? undefined : validity });
  }
}
