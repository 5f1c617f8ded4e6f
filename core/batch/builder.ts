/** Makes vectors a value at a time. */
import { Buffer } from "node:buffer";
import type { ColumnType } from "../column-types.js";
import type { Cell } from "../values/cell.js";
import { ByteSink, viewOf, withRoom } from "./bytes.js";
import { writeFixed } from "./cells.js";
import { appendRuns, bytesOfRuns } from "./packing.js";
import { type Layout, layoutOf, NULL, VALUE, Vector, widthOf } from "./vector.js";

const KEPT_BYTES = 2 ** 22;
const NO_ROWS = new Int32Array(0);
const NO_VALIDITY = new Uint8Array(0);

/** It copies what it is given, and checks nothing: each value must already fit the type. */
export class VectorBuilder {
  length = 0;
  readonly layout: Layout;
  /** The values. A writer of text may append to it directly, and then call `endValue`. */
  readonly sink: ByteSink = new ByteSink();
  private readonly width: number;
  /** Where each text starts, and after them where the last one ends. */
  private offsets = NO_ROWS;
  private validity = NO_VALIDITY;
  private hasOnlyValues = true;

  constructor(readonly type: ColumnType) {
    this.layout = layoutOf(type);
    this.width = widthOf(this.layout);
  }

  /** About the memory that its rows take. */
  get bufferedBytes(): number {
    return this.sink.length + this.length * (this.width === 0 ? 5 : 1);
  }

  addNull(): void {
    this.sink.reserve(this.width);
    this.sink.length += this.width;
    this.endValue(NULL);
  }

  /** Adds NULLs until it has this many rows. */
  padTo(length: number): void {
    while (this.length < length) this.addNull();
  }

  /** A value as it lies in a vector of this layout. */
  addBytes(from: DataView, start: number, end: number, validity: number = VALUE): void {
    this.sink.append(from, start, end);
    this.endValue(validity);
  }

  addText(text: string, validity: number = VALUE): void {
    this.sink.appendText(text);
    this.endValue(validity);
  }

  /** For any layout of fixed width. */
  addFixed(cell: number | bigint | boolean): void {
    const { sink, width } = this;
    sink.reserve(width);
    writeFixed(this.layout, sink.view, sink.length, cell);
    sink.length += width;
    this.endValue(VALUE);
  }

  addCell(cell: Cell): void {
    if (cell === null) this.addNull();
    else if (typeof cell === "string") this.addText(cell);
    else if (typeof cell === "object") this.addBytes(viewOf(cell), 0, cell.length);
    else this.addFixed(cell);
  }

  /** One row of a vector of the same layout. */
  addRow(vector: Vector, row: number): void {
    const validity = vector.validity === undefined ? VALUE : (vector.validity[row] as number);
    if (validity === NULL) this.addNull();
    else this.addBytes(vector.view, vector.startOf(row), vector.endOf(row), validity);
  }

  /** The rows from `from` up to `to` of a vector of the same layout. */
  addRows(vector: Vector, from = 0, to: number = vector.length): void {
    const { width } = this;
    const length = this.length + to - from;
    this.reserveRows(length);
    if (width > 0) this.sink.append(vector.view, from * width, to * width);
    else {
      this.sink.reserve(bytesOfRuns(vector, from, to));
      appendRuns(vector, from, to, this.sink, this.offsets.subarray(this.length + 1));
    }
    if (vector.validity) this.validity.set(vector.validity.subarray(from, to), this.length);
    else this.validity.fill(VALUE, this.length, length);
    this.hasOnlyValues &&= !vector.validity;
    this.length = length;
  }

  /** Makes a row of what the sink has got since the last one. */
  endValue(validity: number = VALUE): void {
    const row = this.length++;
    if (row >= this.validity.length) this.reserveRows(row + 1);
    this.validity[row] = validity;
    if (validity !== VALUE) this.hasOnlyValues = false;
    if (this.width === 0) this.offsets[row + 1] = this.sink.length;
  }

  /** The rows so far. They share the builder's memory, so they are valid until it is cleared. */
  vector(): Vector {
    const { sink, offsets } = this;
    const validity = this.hasOnlyValues ? undefined : this.validity;
    const parts = { bytes: sink.bytes, view: sink.view, starts: offsets, ends: offsets.subarray(1), validity };
    return new Vector(this.type, this.length, parts);
  }

  /** Starts again in the same memory. */
  clear(): void {
    this.length = 0;
    this.hasOnlyValues = true;
    this.sink.clear(KEPT_BYTES);
  }

  private reserveRows(length: number): void {
    this.validity = withRoom(this.validity, length);
    if (this.width === 0) this.offsets = withRoom(this.offsets, this.validity.length + 1);
  }
}

export function vectorOf(type: ColumnType, cells: Iterable<Cell>): Vector {
  const builder = new VectorBuilder(type);
  for (const cell of cells) builder.addCell(cell);
  return builder.vector();
}

/** One cell, which may be NULL, in every row. */
export function constantVector(type: ColumnType, cell: Cell, length: number): Vector {
  const one = vectorOf(type, [cell]);
  const validity = cell === null ? new Uint8Array(length) : undefined;
  if (one.width > 0) {
    const bytes = Buffer.alloc(length * one.width, one.bytes.subarray(0, one.width));
    return new Vector(type, length, { bytes, validity });
  }
  const ends = new Int32Array(length).fill(one.endOf(0));
  return new Vector(type, length, { bytes: one.bytes, starts: new Int32Array(length), ends, validity });
}

/** An `int` vector on the array's own memory. */
export function intVector(values: Int32Array): Vector {
  const bytes = Buffer.from(values.buffer, values.byteOffset, values.byteLength);
  return new Vector({ name: "int" }, values.length, { bytes });
}
