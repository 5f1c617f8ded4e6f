/** The values of one page in Parquet's PLAIN encoding. */
import { ByteSink, copyBytes } from "../../core/batch/bytes.js";
import type { Vector } from "../../core/batch/vector.js";

export class PlainValues {
  private readonly sink = new ByteSink();
  private bitCount = 0;

  constructor(private readonly pageBytes: number) {}

  get length(): number {
    return this.sink.length;
  }

  /** Valid until the next value is put. */
  take(): Buffer {
    const taken = this.sink.bytes.subarray(0, this.sink.length);
    this.sink.clear(this.pageBytes * 4);
    this.bitCount = 0;
    return taken;
  }

  /** Takes rows, leaving out the NULLs, until the page is full. Gives the first row that it did not take. */
  put(vector: Vector, from: number): number {
    const { width, length } = vector;
    if (width === 0) return this.putRuns(vector, from);
    if (vector.layout === "boolean") return this.putBits(vector, from);
    const to = Math.min(length, from + Math.ceil((this.pageBytes - this.length) / width));
    if (vector.validity) this.putWithoutNulls(vector, vector.validity, from, to);
    else this.sink.append(vector.view, from * width, to * width);
    return to;
  }

  private putRuns({ view, starts, ends, validity, length }: Vector, from: number): number {
    const { sink, pageBytes } = this;
    let { view: into, length: at } = sink;
    let room = sink.bytes.length;
    let row = from;
    for (; row < length && at < pageBytes; row++) {
      if (validity !== undefined && validity[row] === 0) continue;
      const start = starts[row] as number;
      const end = ends[row] as number;
      if (at + 4 + end - start > room) {
        sink.length = at;
        sink.reserve(4 + end - start);
        into = sink.view;
        room = sink.bytes.length;
      }
      into.setInt32(at, end - start, true);
      copyBytes(view, start, end, into, at + 4);
      at += 4 + end - start;
    }
    sink.length = at;
    return row;
  }

  private putWithoutNulls({ view, width }: Vector, validity: Uint8Array, from: number, to: number): void {
    const { sink } = this;
    sink.reserve((to - from) * width);
    let { view: into, length: at } = sink;
    for (let row = from; row < to; row++) {
      for (let word = 0; word < width; word += 4)
        into.setInt32(at + word, view.getInt32(row * width + word, true), true);
      // The next value is written over that of a NULL.
      at += width & (-(validity[row] as number) >> 31);
    }
    sink.length = at;
  }

  private putBits(vector: Vector, from: number): number {
    const { sink } = this;
    sink.reserve(((vector.length - from) >> 3) + 1);
    const { bytes } = sink;
    for (let row = from; row < vector.length; row++) {
      if (vector.isNull(row)) continue;
      const bit = this.bitCount++ & 7;
      if (bit === 0) bytes[sink.length++] = 0;
      bytes[sink.length - 1] = (bytes[sink.length - 1] as number) | ((vector.bytes[row] as number) << bit);
    }
    return vector.length;
  }
}
