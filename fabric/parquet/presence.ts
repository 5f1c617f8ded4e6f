/** Which rows of one page have a value: its definition levels. Rows count from the page's start. */
import type { ByteWriter } from "hyparquet-writer/src/bytewriter.js";
import type { Cell } from "../../core/values/cell.js";

const NO_BITS = new Uint8Array(0);

export class Presence {
  /** The values before the first NULL. In most pages that is all, and no bit is ever set. */
  private leadingValues = 0;
  /** One bit for each later row: set where there is a value. */
  private bits: Uint8Array = NO_BITS;
  private hasBits = false;

  /** Marks the cells that are not null, of which there are `valueCount`. */
  mark(firstRow: number, cells: Cell[], valueCount: number): void {
    if (firstRow === this.leadingValues && valueCount === cells.length) this.leadingValues += valueCount;
    else if (valueCount > 0) {
      const bits = this.bitsFor(firstRow + cells.length);
      for (let index = 0, row = firstRow; index < cells.length; index++, row++) {
        bits[row >> 3] = (bits[row >> 3] as number) | (Number(cells[index] !== null) << (row & 7));
      }
      this.hasBits = true;
    }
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
