/** Rows that wait for their turn to be encoded, as JSON in buffers. As strings they would swell the old heap. */
import type { Cell } from "../../../../core/values/cell.js";

/** A cell for each column, by its number. Any that is missing is NULL. */
export type SparseRow = (Cell | undefined)[];

/** JSON has neither bigints nor bytes. */
type Noted = string | number | boolean | { integer: string } | { bytes: number[] };

const BLOCK_BYTES = 16 * 1024;
const COMMA = 44;

function noted(cell: Exclude<Cell, null>): Noted {
  if (typeof cell === "bigint") return { integer: String(cell) };
  return typeof cell === "object" ? { bytes: [...cell] } : cell;
}

function cellOf(value: Noted): Cell {
  if (typeof value !== "object") return value;
  return "integer" in value ? BigInt(value.integer) : Uint8Array.from(value.bytes);
}

/** One block for each run of rows. A row is a list of column numbers, each followed by its cell. */
export class Notes {
  bytes = 0;
  private blocks: Buffer[] = [];
  private lastBlockBytes = 0;

  add(row: SparseRow): void {
    const note: Noted[] = [];
    for (let column = 0; column < row.length; column++) {
      const cell = row[column];
      if (cell !== undefined && cell !== null) note.push(column, noted(cell));
    }
    const text = JSON.stringify(note);
    const length = Buffer.byteLength(text) + 1;
    let block = this.blocks.at(-1);
    if (!block || this.lastBlockBytes + length > block.length) {
      this.trimLastBlock();
      block = Buffer.allocUnsafeSlow(Math.max(length, BLOCK_BYTES));
      this.blocks.push(block);
      this.bytes += block.length;
    }
    block.write(text, this.lastBlockBytes);
    this.lastBlockBytes += length;
    block[this.lastBlockBytes - 1] = COMMA;
  }

  take(): Buffer[] {
    this.trimLastBlock();
    const { blocks } = this;
    [this.blocks, this.bytes] = [[], 0];
    return blocks;
  }

  private trimLastBlock(): void {
    const block = this.blocks.pop();
    if (block) this.blocks.push(block.subarray(0, this.lastBlockBytes));
    this.lastBlockBytes = 0;
  }
}

export function notedRows(block: Buffer, width: number): SparseRow[] {
  return (JSON.parse(`[${block.toString("utf8", 0, block.length - 1)}]`) as Noted[][]).map((note) => {
    const row: SparseRow = new Array(width);
    for (let at = 0; at < note.length; at += 2) row[note[at] as number] = cellOf(note[at + 1] as Noted);
    return row;
  });
}
