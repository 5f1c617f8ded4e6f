/** Rows in a scratch file, each with a hash, numbered from 0 in the order they were added. */
import { randomUUID } from "node:crypto";
import { closeSync, mkdirSync, openSync, readSync, unlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Cell } from "../../../core/values/cell.js";
import { HEAD_BYTES, PackedRows } from "./packed-rows.js";

/** A source of this size never reaches the disk. */
const TAIL_BYTES = 2 ** 20;
/** Memory holds the start of one row in this many. The others are found from there. */
const BLOCK_ROWS = 16;
const SMALLEST_READ_BYTES = 8192;
const LARGEST_READ_BYTES = 2 ** 18;

/** A place in the file. Going on to the next row is quick, so each run of reads keeps its own. */
export interface RowCursor {
  number: number;
  position: number;
  window: PackedRows;
}

export class RowFile {
  rowCount = 0;
  private readonly blockStarts: number[] = [];
  private readonly tail: PackedRows;
  private descriptor: number | undefined;

  constructor(
    private readonly width: number,
    private readonly scratchDir: string,
  ) {
    this.tail = new PackedRows(width);
  }

  add(row: Cell[], hash: number): void {
    const { tail } = this;
    if (tail.length >= TAIL_BYTES) {
      this.descriptor ??= this.openScratch();
      writeFileSync(this.descriptor, tail.bytes.subarray(0, tail.length));
      tail.start += tail.length;
      tail.length = 0;
    }
    if (this.rowCount++ % BLOCK_ROWS === 0) this.blockStarts.push(tail.start + tail.length);
    tail.add(row, hash);
  }

  newCursor(): RowCursor {
    return { number: 0, position: 0, window: new PackedRows(this.width) };
  }

  hash(cursor: RowCursor, number: number): number {
    return this.seek(cursor, number).hashAt(cursor.position);
  }

  row(cursor: RowCursor, number: number): Cell[] {
    const bytes = this.seek(cursor, number).bytesAt(cursor.position);
    return this.holding(cursor, bytes).rowAt(cursor.position);
  }

  close(): void {
    if (this.descriptor !== undefined) closeSync(this.descriptor);
  }

  /** Gives what holds the row's head. */
  private seek(cursor: RowCursor, number: number): PackedRows {
    const first = number - (number % BLOCK_ROWS);
    if (cursor.number < first || cursor.number > number) {
      cursor.number = first;
      cursor.position = this.blockStarts[first / BLOCK_ROWS] as number;
    }
    for (; cursor.number < number; cursor.number++) {
      cursor.position += this.holding(cursor, HEAD_BYTES).bytesAt(cursor.position);
    }
    return this.holding(cursor, HEAD_BYTES);
  }

  private holding({ position, window }: RowCursor, bytes: number): PackedRows {
    if (position >= this.tail.start) return this.tail;
    const ahead = position - window.start;
    if (ahead >= 0 && ahead + bytes <= window.length) return window;
    // Reads grow for as long as they follow each other.
    const follows = ahead >= 0 && ahead < window.length + SMALLEST_READ_BYTES;
    const wanted = Math.max(bytes, SMALLEST_READ_BYTES, follows ? Math.min(window.length * 2, LARGEST_READ_BYTES) : 0);
    window.reserve(wanted);
    window.start = position;
    window.length = readSync(this.descriptor as number, window.bytes, 0, wanted, position);
    return window;
  }

  /** The file has no name while it is open, so a crash leaves nothing behind. */
  private openScratch(): number {
    mkdirSync(this.scratchDir, { recursive: true });
    const path = join(this.scratchDir, randomUUID());
    const descriptor = openSync(path, "wx+", 0o600);
    unlinkSync(path);
    return descriptor;
  }
}
