/** A source's rows, found by key. The rows go to a scratch file, and memory holds about six bytes for each. */
import { setImmediate as nextTurn } from "node:timers/promises";
import { FabdestError } from "../../../core/errors.js";
import type { Cell } from "../../../core/values/cell.js";
import { textOf } from "../../../core/values/convert.js";
import { type RowCursor, RowFile } from "./row-file.js";

const MAX_ROWS = 50_000_000;
const SLOTS_PER_ROW = 1.25;
const ROWS_BETWEEN_PAUSES = 16_384;

/** As the SQL endpoint compares keys: case counts, and trailing blanks do not. */
export function comparable(cell: Cell): Cell {
  if (typeof cell !== "string") return cell === 0 ? 0 : cell;
  let end = cell.length;
  while (end > 0 && cell.charCodeAt(end - 1) === 32) end--;
  return cell.slice(0, end);
}

export function sameCell(a: Cell, b: Cell): boolean {
  return Object.is(a, b) || (a instanceof Uint8Array && b instanceof Uint8Array && Buffer.compare(a, b) === 0);
}

function mixed(hash: number, value: number): number {
  const product = Math.imul(hash ^ value, 0x9e3779b1);
  return product ^ (product >>> 15);
}

/** Rows are numbered from 0 in the order they were added. Call `index` after the last, and before any is read. */
export class KeyedRows {
  keyCount = 0;
  private readonly file: RowFile;
  private readonly cursor: RowCursor;
  /**
   * Open addressing, or 0. The low bits are one more than the number of a key's last row. The others are a part of its
   * hash, by which most other keys are passed over without reading their rows.
   */
  private slots = new Int32Array(1);
  private numberBits = 1;
  /** A bit for each row. */
  private superseded = new Uint8Array(0);
  /** A row that was just found is usually read next. */
  private last = { number: -1, row: [] as Cell[] };

  /** Each row has `width` cells, and `key` says which of them identify it. */
  constructor(
    width: number,
    private readonly key: number[],
    scratchDir: string,
  ) {
    this.file = new RowFile(width, scratchDir);
    this.cursor = this.file.newCursor();
  }

  get rowCount(): number {
    return this.file.rowCount;
  }

  add(row: Cell[]): void {
    if (this.rowCount === MAX_ROWS) {
      const problem = `A sync to a lakehouse takes at most ${MAX_ROWS.toLocaleString("en")} rows.`;
      throw new FabdestError("LIMIT_EXCEEDED", problem, "Split the source, or sync it to a warehouse.");
    }
    this.file.add(row, this.hashOf(row));
  }

  /** Waiting for the number of rows saves keeping their hashes in order to grow. */
  async index(): Promise<void> {
    const { file, rowCount } = this;
    this.slots = new Int32Array(Math.ceil(rowCount * SLOTS_PER_ROW) + 1);
    this.numberBits = 32 - Math.clz32(rowCount | 1);
    this.superseded = new Uint8Array((rowCount >> 3) + 1);
    const scan = file.newCursor();
    for (let first = 0; first < rowCount; first += ROWS_BETWEEN_PAUSES) {
      this.indexRows(scan, first, Math.min(first + ROWS_BETWEEN_PAUSES, rowCount));
      await nextTurn();
    }
  }

  /** The number of the last row with this row's key, or -1. */
  find(row: Cell[]): number {
    return this.numberIn(this.slotOf(this.hashOf(row), () => row));
  }

  isLatest(number: number): boolean {
    return ((this.superseded[number >> 3] as number) & (1 << (number & 7))) === 0;
  }

  row(number: number): Cell[] {
    if (number !== this.last.number) this.last = { number, row: this.file.row(this.cursor, number) };
    return this.last.row;
  }

  close(): void {
    this.file.close();
  }

  private indexRows(scan: RowCursor, first: number, end: number): void {
    const { file, slots, superseded } = this;
    let number = first;
    const row = (): Cell[] => file.row(scan, number);
    for (; number < end; number++) {
      const hash = file.hash(scan, number);
      const slot = this.slotOf(hash, row);
      const earlier = this.numberIn(slot);
      if (earlier < 0) this.keyCount++;
      else superseded[earlier >> 3] = (superseded[earlier >> 3] as number) | (1 << (earlier & 7));
      slots[slot] = (hash << this.numberBits) | (number + 1);
    }
  }

  private numberIn(slot: number): number {
    return ((this.slots[slot] as number) & ((1 << this.numberBits) - 1)) - 1;
  }

  private hashOf(row: Cell[]): number {
    let hash = 1;
    for (const position of this.key) {
      const text = textOf(comparable(row[position] as Cell));
      for (let index = 0; index < text.length; index++) hash = mixed(hash, text.charCodeAt(index));
      hash = mixed(hash, -1);
    }
    return hash;
  }

  private slotOf(hash: number, row: () => Cell[]): number {
    const { slots, numberBits } = this;
    for (let slot = Math.floor(((hash >>> 0) / 2 ** 32) * slots.length); ; slot = slot + 1 < slots.length ? slot + 1 : 0) {
      const entry = slots[slot] as number;
      if (entry === 0) return slot;
      const mayMatch = (entry ^ (hash << numberBits)) >>> numberBits === 0;
      if (mayMatch && this.sameKey(row(), this.row(this.numberIn(slot)))) return slot;
    }
  }

  private sameKey(a: Cell[], b: Cell[]): boolean {
    return this.key.every((at) => sameCell(comparable(a[at] as Cell), comparable(b[at] as Cell)));
  }
}
