/**
 * Rows of cells as bytes, for a scratch file. A row starts with its size. Each cell is a tag and a number,
 * and the text of all of them follows, because one call into Node for each row costs far less than one for each string.
 */
import type { Cell } from "../../../../core/values/cell.js";

const NULL = 0;
const FLAG = 1;
const NUMBER = 2;
/** For these three, the number is the length of the cell's text. */
const TEXT = 3;
const LONG_INTEGER = 4;
const BYTES = 5;
const CELL_BYTES = 9;
export const HEAD_BYTES = 4;

function tagOf(cell: Cell): number {
  if (typeof cell === "string") return TEXT;
  if (typeof cell === "number") return NUMBER;
  if (typeof cell === "object") return cell === null ? NULL : BYTES;
  return typeof cell === "boolean" ? FLAG : LONG_INTEGER;
}

export class PackedRows {
  /** Where in the file these bytes belong. */
  start = 0;
  length = 0;
  bytes: Buffer = Buffer.alloc(0);
  private view: DataView = new DataView(this.bytes.buffer);

  constructor(private readonly width: number) {}

  /** Keeps what it holds. */
  reserve(bytes: number): void {
    if (bytes <= this.bytes.length) return;
    const grown = Buffer.allocUnsafeSlow(bytes * 2);
    this.bytes.copy(grown, 0, 0, this.length);
    this.bytes = grown;
    this.view = new DataView(grown.buffer);
  }

  /** Its text must be well-formed. */
  add(row: Cell[]): void {
    const start = this.length;
    const textStart = start + HEAD_BYTES + this.width * CELL_BYTES;
    this.reserve(textStart);
    const { view } = this;
    let texts = "";
    for (let index = 0, at = start + HEAD_BYTES; at < textStart; index++, at += CELL_BYTES) {
      const cell = row[index] as Cell;
      const tag = tagOf(cell);
      view.setUint8(at, tag);
      if (tag < TEXT) {
        view.setFloat64(at + 1, tag === NUMBER ? (cell as number) : cell ? 1 : 0, true);
        continue;
      }
      const text =
        tag === BYTES
          ? Buffer.from(cell as Uint8Array).toString("base64")
          : tag === TEXT
            ? (cell as string)
            : `${cell}`;
      view.setFloat64(at + 1, text.length, true);
      texts += text;
    }
    this.length = textStart;
    this.reserve(textStart + texts.length * 3);
    this.length += this.bytes.write(texts, textStart);
    this.view.setUint32(start, this.length - start, true);
  }

  /** These two take the position in the file at which a row starts. */
  bytesAt(position: number): number {
    return this.view.getUint32(position - this.start, true);
  }

  rowAt(position: number): Cell[] {
    const { view } = this;
    const start = position - this.start;
    const textStart = start + HEAD_BYTES + this.width * CELL_BYTES;
    const texts = this.bytes.toString("utf8", textStart, start + this.bytesAt(position));
    const row = new Array<Cell>(this.width);
    let used = 0;
    for (let index = 0, at = start + HEAD_BYTES; at < textStart; index++, at += CELL_BYTES) {
      const tag = view.getUint8(at);
      const number = view.getFloat64(at + 1, true);
      if (tag < TEXT) {
        row[index] = tag === NUMBER ? number : tag === FLAG ? number === 1 : null;
        continue;
      }
      const text = texts.slice(used, used + (number | 0));
      used += text.length;
      row[index] = tag === TEXT ? text : tag === BYTES ? Buffer.from(text, "base64") : BigInt(text);
    }
    return row;
  }
}
