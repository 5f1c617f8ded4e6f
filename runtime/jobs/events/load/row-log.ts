/**
 * A batch of rows as they come: their bytes, and a log of where each value lies in them. A row is thus written in one
 * place, where a buffer for each column would miss the processor's cache at every value.
 */
import { ByteSink, copyBytes, withRoom } from "../../../../core/batch/bytes.js";
import { writeFixed, writeInt64 } from "../../../../core/batch/cells.js";
import { type Layout, layoutOf, type SparseVector, Vector, widthOf } from "../../../../core/batch/vector.js";
import { type Column, MAX_COLUMNS } from "../../../../core/column-types.js";
import type { Cell } from "../../../../core/values/cell.js";

/** An entry is a value's column, its row, and where its bytes start and end. */
const ENTRY = 4;
const KEPT_BYTES = 2 ** 20;

/** Batches are sorted one at a time, so they can share these. */
const sorted = { rows: new Int32Array(0), starts: new Int32Array(0), ends: new Int32Array(0) };
const nextPlaces = new Int32Array(MAX_COLUMNS);
const fixedValues = new ByteSink();

function fixedVector({ type }: Column, width: number, from: DataView, starts: Int32Array): Vector {
  fixedValues.clear();
  fixedValues.reserve(starts.length * width);
  const { bytes, view } = fixedValues;
  for (let index = 0; index < starts.length; index++) {
    const start = starts[index] as number;
    copyBytes(from, start, start + width, view, index * width);
  }
  return new Vector(type, starts.length, { bytes, view });
}

/** Each `add` gives the open row its one value for a column. */
export class RowLog {
  /** The index of the row that is being written. */
  row = -1;
  private readonly sink = new ByteSink();
  /** From where a value of the open row was scanned to where it lies in the sink. */
  private shift = 0;
  private entries = new Int32Array(0);
  private length = 0;
  private readonly counts = new Int32Array(MAX_COLUMNS);

  get bufferedBytes(): number {
    return this.sink.length + this.length * 4;
  }

  /** Keeps the bytes that `addScanned` can refer to. */
  startRow(view?: DataView, from = 0, to = 0): void {
    this.row++;
    this.shift = this.sink.length - from;
    if (view) this.sink.append(view, from, to);
  }

  addScanned(column: number, start: number, end: number): void {
    this.add(column, start + this.shift, end + this.shift);
  }

  addText(column: number, text: string): void {
    const { length: start } = this.sink;
    this.sink.appendText(text);
    this.add(column, start, this.sink.length);
  }

  /** For a safe integer in a column of 64 bits. */
  addInteger(column: number, value: number): void {
    const start = this.take(column, 8);
    writeInt64(this.sink.view, start, value);
  }

  addCell(column: number, layout: Layout, cell: NonNullable<Cell>): void {
    if (typeof cell === "string") this.addText(column, cell);
    else {
      const start = this.take(column, typeof cell === "object" ? cell.length : widthOf(layout));
      if (typeof cell === "object") this.sink.bytes.set(cell, start);
      else writeFixed(layout, this.sink.view, start, cell);
    }
  }

  /** Gives each column that has values its vector, which is valid during the call, and starts the next batch. */
  drain<C extends Column>(columns: C[], use: (column: C, vector: SparseVector) => void): void {
    const { bytes, view } = this.sink;
    this.sortByColumn(columns.length);
    let end = 0;
    for (const [index, column] of columns.entries()) {
      const start = end;
      end += this.counts[index] as number;
      if (end === start) continue;
      const [starts, width] = [sorted.starts.subarray(start, end), widthOf(layoutOf(column.type))];
      const values =
        width > 0
          ? fixedVector(column, width, view, starts)
          : new Vector(column.type, end - start, { bytes, view, starts, ends: sorted.ends.subarray(start, end) });
      use(column, { rows: sorted.rows.subarray(start, end), values });
    }
    this.counts.fill(0);
    this.sink.clear(KEPT_BYTES);
    this.length = 0;
    this.row = -1;
  }

  private take(column: number, bytes: number): number {
    const { sink } = this;
    sink.reserve(bytes);
    sink.length += bytes;
    this.add(column, sink.length - bytes, sink.length);
    return sink.length - bytes;
  }

  private add(column: number, start: number, end: number): void {
    const at = this.length;
    if (at + ENTRY > this.entries.length) this.entries = withRoom(this.entries, at + ENTRY);
    const { entries } = this;
    entries[at] = column;
    entries[at + 1] = this.row;
    entries[at + 2] = start;
    entries[at + 3] = end;
    this.length = at + ENTRY;
    (this.counts[column] as number)++;
  }

  private sortByColumn(columnCount: number): void {
    const { entries, length, counts } = this;
    for (let column = 0, place = 0; column < columnCount; place += counts[column++] as number)
      nextPlaces[column] = place;
    for (const key of ["rows", "starts", "ends"] as const) sorted[key] = withRoom(sorted[key], length / ENTRY);
    const { rows, starts, ends } = sorted;
    for (let at = 0; at < length; at += ENTRY) {
      const place = (nextPlaces[entries[at] as number] as number)++;
      rows[place] = entries[at + 1] as number;
      starts[place] = entries[at + 2] as number;
      ends[place] = entries[at + 3] as number;
    }
  }
}
