import { intVector } from "../../../../core/batch/builder.js";
import { Buckets } from "../../../spill/buckets.js";
import { INT, intsOf } from "../../../spill/columns.js";
import type { SpanRows } from "./spans.js";

export const KEEP = -1;
export const DELETE = -2;

/** What becomes of each row of a table: KEEP, DELETE, or the number of the source's row whose values it is to have. */
export class Fates {
  private readonly bySpan = new Buckets([INT, INT]);
  private held = { span: -1, fates: new Int32Array(0) };

  constructor(private readonly rowsPerSpan: number) {}

  /** A row that is never given is kept, and so is one with a negative span. */
  add(spans: Int32Array, rows: Int32Array, fates: Int32Array): void {
    this.bySpan.add(spans, [intVector(rows), intVector(fates)]);
  }

  /** Valid until it is asked about another span. */
  of({ span, firstRow, rowCount }: SpanRows): Int32Array {
    if (span !== this.held.span) {
      const all = this.held.span < 0 ? new Int32Array(this.rowsPerSpan) : this.held.fates;
      all.fill(KEEP);
      for (const piece of this.bySpan.read(span)) {
        const [rows, fates] = [intsOf(piece[0]), intsOf(piece[1])];
        for (let at = 0; at < rows.length; at++) all[rows[at] as number] = fates[at] as number;
      }
      this.held = { span, fates: all };
    }
    return this.held.fates.subarray(firstRow, firstRow + rowCount);
  }

  close(): void {
    this.bySpan.close();
  }
}
