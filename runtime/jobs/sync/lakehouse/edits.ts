import { intVector, VectorBuilder } from "../../../../core/batch/builder.js";
import type { Vector } from "../../../../core/batch/vector.js";
import type { ColumnType } from "../../../../core/column-types.js";
import { Buckets } from "../../../spill/buckets.js";
import { INT, intsOf, RowsBuilder, rowsWhere } from "../../../spill/columns.js";
import type { SpanRows } from "./spans.js";

/** The source's values for each row of the table that differs from them. */
export class Edits {
  private readonly bySpan: Buckets;
  /** Of one span: its edits, and for each of its rows the index of one, or -1. */
  private readonly held: RowsBuilder;
  private heldSpan = -1;
  private indexes = new Int32Array(0);
  private readonly builders: VectorBuilder[];

  /** `types` are those of the plan's columns. */
  constructor(
    types: ColumnType[],
    private readonly rowsPerSpan: number,
  ) {
    this.bySpan = new Buckets([INT, ...types]);
    this.held = new RowsBuilder(types);
    this.builders = types.map((type) => new VectorBuilder(type));
  }

  add(spans: Int32Array, rows: Int32Array, values: Vector[]): void {
    this.bySpan.add(spans, [intVector(rows), ...values]);
  }

  /** The batch's vectors with their edits, valid until the next call. `planned` gives the plan's column for each, or -1. */
  applyTo(batch: SpanRows, planned: number[]): Vector[] {
    const { span, firstRow, rowCount, vectors } = batch;
    if (span !== this.heldSpan) this.hold(span);
    const indexes = this.indexes.subarray(firstRow, firstRow + rowCount);
    const edited = rowsWhere(rowCount, (row) => (indexes[row] as number) >= 0);
    if (edited.length === 0) return vectors;
    const values = this.held.vectors();
    return vectors.map((vector, at) => {
      const column = planned[at] as number;
      if (column < 0) return vector;
      const builder = this.builders[column] as VectorBuilder;
      builder.clear();
      for (const row of edited) {
        if (row > builder.length) builder.addRows(vector, builder.length, row);
        builder.addRow(values[column] as Vector, indexes[row] as number);
      }
      builder.addRows(vector, builder.length, rowCount);
      return builder.vector();
    });
  }

  close(): void {
    this.bySpan.close();
  }

  private hold(span: number): void {
    if (this.heldSpan < 0) this.indexes = new Int32Array(this.rowsPerSpan);
    const { held, indexes } = this;
    this.heldSpan = span;
    held.clear();
    indexes.fill(-1);
    for (const [places, ...values] of this.bySpan.read(span)) {
      const [rows, first] = [intsOf(places), held.length];
      for (let at = 0; at < rows.length; at++) indexes[rows[at] as number] = first + at;
      held.add(values);
    }
  }
}
