/** Values in Parquet's PLAIN encoding. */
import { Buffer } from "node:buffer";
import type { Cell } from "../../core/values/cell.js";
import type { Layout } from "./schema.js";

/** Up to this length, copying characters is quicker than a call into Node. */
const SHORT_TEXT = 24;
const TWO_TO_32 = 4_294_967_296;
/** Holds the place of a text's length. */
const GAP = "\0\0\0\0";
const NO_BYTES = Buffer.alloc(0);
const NO_VIEW = new DataView(new ArrayBuffer(0));

export class PlainValues {
  length = 0;
  private bytes: Buffer = NO_BYTES;
  private view: DataView = NO_VIEW;
  private bitCount = 0;
  private isAscii = true;

  /** The buffer grows in large steps up to `usualBytes`. */
  constructor(
    private readonly layout: Layout,
    private readonly usualBytes: number,
  ) {}

  /** Valid until the next value is put. */
  take(): Buffer {
    const taken = this.bytes.subarray(0, this.length);
    // A long value must not leave the buffer at its size.
    if (this.bytes.length > this.usualBytes * 4) [this.bytes, this.view] = [NO_BYTES, NO_VIEW];
    this.length = 0;
    this.bitCount = 0;
    this.isAscii = true;
    return taken;
  }

  /** The text that was put last, given the length before it. */
  lastText(start: number): string {
    return this.bytes.toString("utf8", start + 4, this.length);
  }

  /** None of them may be null. */
  put(cells: Cell[]): void {
    if (this.layout !== "text") for (let index = 0; index < cells.length; index++) this.putOther(cells[index] as Cell);
    else if (!(this.isAscii && this.putAscii(cells as string[]))) {
      this.isAscii = false;
      for (let index = 0; index < cells.length; index++) this.putText(cells[index] as string);
    }
  }

  /** One call into Node for all of them. False where one is not ASCII, as their lengths in bytes are then unknown. */
  private putAscii(texts: string[]): boolean {
    const joined = texts.join(GAP);
    // With room for one character more, other text cannot be cut to the same length.
    this.reserve(4 + joined.length + 4);
    if (this.bytes.write(joined, this.length + 4, joined.length + 4) !== joined.length) return false;
    const { view } = this;
    let at = this.length;
    for (let index = 0; index < texts.length; index++) {
      const { length } = texts[index] as string;
      view.setInt32(at, length, true);
      at += 4 + length;
    }
    this.length = at;
    return true;
  }

  putText(text: string): void {
    let { length } = text;
    this.reserve(4 + length * 3);
    const { bytes } = this;
    const start = this.length + 4;
    let allBits = 128;
    if (length <= SHORT_TEXT) {
      allBits = 0;
      for (let index = 0; index < length; index++) {
        const code = text.charCodeAt(index);
        allBits |= code;
        bytes[start + index] = code;
      }
    }
    if (allBits >= 128) length = bytes.write(text, start);
    this.view.setInt32(start - 4, length, true);
    this.length = start + length;
  }

  private putBytes(value: Uint8Array): void {
    this.reserve(4 + value.length);
    this.view.setInt32(this.length, value.length, true);
    this.bytes.set(value, this.length + 4);
    this.length += 4 + value.length;
  }

  private putOther(cell: Cell): void {
    this.reserve(16);
    const { view, length } = this;
    switch (this.layout) {
      case "int64":
        if (typeof cell === "number") {
          view.setInt32(length, cell, true);
          view.setInt32(length + 4, Math.floor(cell / TWO_TO_32), true);
        } else view.setBigInt64(length, cell as bigint, true);
        this.length += 8;
        break;
      case "int32":
        view.setInt32(length, cell as number, true);
        this.length += 4;
        break;
      case "float64":
        view.setFloat64(length, cell as number, true);
        this.length += 8;
        break;
      case "int128":
        if (typeof cell === "number") {
          const sign = cell < 0 ? -1 : 0;
          view.setInt32(length, sign);
          view.setInt32(length + 4, sign);
          view.setInt32(length + 8, Math.floor(cell / TWO_TO_32));
          view.setInt32(length + 12, cell);
        } else {
          view.setBigInt64(length, (cell as bigint) >> 64n);
          view.setBigInt64(length + 8, cell as bigint);
        }
        this.length += 16;
        break;
      case "float32":
        view.setFloat32(length, cell as number, true);
        this.length += 4;
        break;
      case "bytes":
        this.putBytes(cell as Uint8Array);
        break;
      default: {
        const bit = this.bitCount++ & 7;
        if (bit === 0) this.bytes[this.length++] = 0;
        if (cell) this.bytes[this.length - 1] = (this.bytes[this.length - 1] as number) | (1 << bit);
      }
    }
  }

  private reserve(bytes: number): void {
    if (this.length + bytes > this.bytes.length) this.grow(bytes);
  }

  private grow(bytes: number): void {
    const step = Math.min(Math.max(this.bytes.length * 4, 256), this.usualBytes * 1.25);
    const grown = Buffer.allocUnsafe(Math.ceil(Math.max((this.length + bytes) * 1.125, step)));
    this.bytes.copy(grown, 0, 0, this.length);
    this.bytes = grown;
    this.view = new DataView(grown.buffer, grown.byteOffset, grown.length);
  }
}
