/** Which rows of one page have a value: its definition levels. Rows count from the page's start. */
import type { ByteWriter } from "./hyparquet.js";

const NO_BITS = new Uint8Array(0);

export class Presence {
  /** The values before the first NULL. In most pages that is all, and no bit is ever set. */
  private leadingValues = 0;
  /** One bit for each later row: set where there is a value. */
  private bits: Uint8Array = NO_BITS;
  private hasBits = false;

  /** Marks those of a vector's rows, from `from` up to `to`, that are not NULL. Its row 0 is the page's `offset`. */
  markRun(offset: number, validity: Uint8Array | undefined, from: number, to: number): void {
    if (!validity && offset + from === this.leadingValues) {
      this.leadingValues += to - from;
      return;
    }
    const bits = this.bitsFor(offset + to);
    for (let index = from, row = offset + from; index < to; index++, row++) {
      // Without a branch, which NULLs at random would defeat.
      const bit = validity === undefined ? 1 : -(validity[index] as number) >>> 31;
      bits[row >> 3] = (bits[row >> 3] as number) | (bit << (row & 7));
    }
    this.hasBits = true;
  }

  /** As `markRun`, for the rows of a sparse vector. */
  markRows(offset: number, rows: Int32Array, from: number, to: number): void {
    const [first, last] = [rows[from] as number, rows[to - 1] as number];
    if (last - first === to - 1 - from) {
      this.markRun(offset, undefined, first, last + 1);
      return;
    }
    const bits = this.bitsFor(offset + last + 1);
    for (let index = from; index < to; index++) {
      const row = offset + (rows[index] as number);
      bits[row >> 3] = (bits[row >> 3] as number) | (1 << (row & 7));
    }
    this.hasBits = true;
  }

  /** Ends the page: the levels after their length, as one repeated run where all rows agree, else one bit-packed run. */
  write(body: ByteWriter, rowCount: number): void {
    const { leadingValues } = this;
    const start = body.offset;
    body.appendUint32(0);
    if (!this.hasBits && (leadingValues === 0 || leadingValues === rowCount)) {
      body.appendVarInt(rowCount << 1);
      body.appendUint8(leadingValues === 0 ? 0 : 1);
    } else {
      const bytes = (rowCount + 7) >> 3;
      const bits = this.bitsFor(rowCount);
      const whole = leadingValues >> 3;
      bits.fill(0xff, 0, whole);
      bits[whole] = (bits[whole] as number) | ((1 << (leadingValues & 7)) - 1);
      body.appendVarInt((bytes << 1) | 1);
      body.appendBytes(bits.subarray(0, bytes));
      bits.fill(0);
    }
    body.view.setUint32(start, body.offset - start - 4, true);
    this.leadingValues = 0;
    this.hasBits = false;
  }

  private bitsFor(rowCount: number): Uint8Array {
    if (rowCount >> 3 < this.bits.length) return this.bits;
    const grown = new Uint8Array(Math.max((rowCount >> 2) + 1, 64));
    grown.set(this.bits);
    this.bits = grown;
    return grown;
  }
}
