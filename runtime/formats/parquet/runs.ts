import { viewOf } from "../../../core/batch/bytes.js";

/** The `width` bits from this bit on, of which there are at most 32. Past the end they are zeros. */
export function bitsAt(bytes: Uint8Array, bit: number, width: number): number {
  const at = bit >>> 3;
  const shift = bit & 7;
  let value = (bytes[at] ?? 0) >>> shift;
  for (let got = 8 - shift, next = at + 1; got < width; got += 8) value |= (bytes[next++] ?? 0) << got;
  return width === 32 ? value : value & ~(-1 << width);
}

/** The widest value that one unaligned word is sure to hold. */
const WORD_BITS = 25;

function unpackWords(
  view: DataView,
  firstBit: number,
  width: number,
  into: Uint8Array | Int32Array,
  from: number,
  to: number,
): void {
  const mask = ~(-1 << width);
  for (let at = from, bit = firstBit; at < to; at++, bit += width)
    into[at] = (view.getInt32(bit >>> 3, true) >> (bit & 7)) & mask;
}

/** Small numbers in Parquet's mixture of repeated and bit-packed runs, decoded a few at a time. */
export class Runs {
  private readonly view: DataView;
  /** Where the next run starts. */
  private offset = 0;
  /** Of the open run. */
  private left = 0;
  private repeated: number | undefined;
  private bit = 0;

  constructor(
    private readonly bytes: Buffer,
    private readonly width: number,
  ) {
    if (width > 32) throw new Error("a page has values of no possible width");
    this.view = viewOf(bytes);
    // Such values take no room, and some writers leave their runs out.
    if (width === 0) [this.left, this.repeated] = [2 ** 30, 0];
  }

  /** Fills the array's first `count` places. */
  read(into: Uint8Array | Int32Array, count: number): void {
    for (let done = 0; done < count; ) {
      while (this.left === 0) this.openRun();
      const end = Math.min(done + this.left, count);
      if (this.repeated === undefined) this.unpack(into, done, end);
      else into.fill(this.repeated, done, end);
      this.left -= end - done;
      done = end;
    }
  }

  /** Fills as much of the array as there are values for, with any that pad the last run. Gives their number. */
  readAll(into: Uint8Array): number {
    let done = 0;
    while (done < into.length && this.offset < this.bytes.length) {
      this.openRun();
      const count = Math.min(this.left, into.length - done);
      this.read(into.subarray(done), count);
      done += count;
    }
    return done;
  }

  private unpack(into: Uint8Array | Int32Array, from: number, to: number): void {
    const { bytes, view, width, bit } = this;
    this.bit += (to - from) * width;
    if (this.bit > bytes.length * 8) throw new Error("a page lacks a value");
    // Whole words are read for as long as they lie within the page.
    const inWords =
      width > WORD_BITS ? 0 : Math.max(Math.min(to - from, ((bytes.length * 8 - 32 - bit) / width) | 0), 0);
    unpackWords(view, bit, width, into, from, from + inWords);
    for (let at = from + inWords; at < to; at++) into[at] = bitsAt(bytes, bit + (at - from) * width, width);
  }

  private openRun(): void {
    const { bytes, width } = this;
    let header = 0;
    for (let shift = 0, byte = 128; byte >= 128; shift += 7) {
      if (this.offset >= bytes.length) throw new Error("a page lacks a value");
      byte = bytes[this.offset++] as number;
      header |= (byte & 127) << shift;
    }
    const length = header >>> 1;
    this.bit = this.offset * 8;
    if (header & 1) {
      this.left = length * 8;
      this.repeated = undefined;
      this.offset += length * width;
    } else {
      this.left = length;
      this.repeated = bitsAt(bytes, this.bit, width);
      this.offset += (width + 7) >> 3;
      if (this.offset > bytes.length) throw new Error("a page lacks a value");
    }
  }
}
