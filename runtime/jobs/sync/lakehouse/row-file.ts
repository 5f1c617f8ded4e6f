/** Rows in a scratch file, numbered from 0 in the order they were added. */
import type { Cell } from "../../../../core/values/cell.js";
import { HEAD_BYTES, PackedRows } from "./packed-rows.js";
import { ScratchFile } from "./scratch-file.js";

/** A source of this size never reaches the disk. */
const TAIL_BYTES = 2 ** 20;
/** Memory holds the start of one row in this many. The others are found from there. */
const BLOCK_ROWS = 16;
const SMALLEST_READ_BYTES = 8192;
const LARGEST_READ_BYTES = 2 ** 18;

export class RowFile {
  rowCount = 0;
  private readonly file: ScratchFile;
  private readonly blockStarts: number[] = [];
  private readonly tail: PackedRows;
  private readonly window: PackedRows;
  /** The row that was read last, and where it starts. */
  private number = 0;
  private position = 0;

  constructor(width: number, scratchDir: string) {
    this.file = new ScratchFile(scratchDir);
    this.tail = new PackedRows(width);
    this.window = new PackedRows(width);
  }

  add(row: Cell[]): void {
    const { tail } = this;
    if (tail.length >= TAIL_BYTES) {
      this.file.append(tail.bytes.subarray(0, tail.length));
      tail.start += tail.length;
      tail.length = 0;
    }
    if (this.rowCount++ % BLOCK_ROWS === 0) this.blockStarts.push(tail.start + tail.length);
    tail.add(row);
  }

  row(number: number): Cell[] {
    const first = number - (number % BLOCK_ROWS);
    if (this.number < first || this.number > number) {
      this.number = first;
      this.position = this.blockStarts[first / BLOCK_ROWS] as number;
    }
    for (; this.number < number; this.number++) this.position += this.rowBytes();
    return this.holding(this.rowBytes()).rowAt(this.position);
  }

  close(): void {
    this.file.close();
  }

  private rowBytes(): number {
    return this.holding(HEAD_BYTES).bytesAt(this.position);
  }

  /** What has this many bytes from the position on. */
  private holding(bytes: number): PackedRows {
    const { position, window } = this;
    if (position >= this.tail.start) return this.tail;
    const ahead = position - window.start;
    if (ahead >= 0 && ahead + bytes <= window.length) return window;
    // Reads grow for as long as they follow each other.
    const follows = ahead >= 0 && ahead < window.length + SMALLEST_READ_BYTES;
    const wanted = Math.max(bytes, SMALLEST_READ_BYTES, follows ? Math.min(window.length * 2, LARGEST_READ_BYTES) : 0);
    window.reserve(wanted);
    window.start = position;
    window.length = this.file.read(window.bytes, position, wanted);
    return window;
  }
}
