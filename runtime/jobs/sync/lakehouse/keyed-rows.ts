/** A source's rows, found by key. The rows and their index go to scratch files. */
import { FabdestError } from "../../../../core/errors.js";
import type { Cell } from "../../../../core/values/cell.js";
import { textOf } from "../../../../core/values/convert.js";
import { HashIndex } from "./hash-index.js";
import { RowFile } from "./row-file.js";

const MAX_ROWS = 50_000_000;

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
  private readonly hashes: HashIndex;
  /** A bit for each row. */
  private superseded = new Uint8Array(0);
  /** A row that was just found is usually read next. */
  private last = { number: -1, row: [] as Cell[] };
  private lastFound = -1;
  /** A table often has its rows in the source's order, and then the index is not needed. */
  private isInOrder = false;

  /** Each row has `width` cells, and `key` says which of them identify it. */
  constructor(
    width: number,
    private readonly key: number[],
    scratchDir: string,
  ) {
    this.file = new RowFile(width, scratchDir);
    this.hashes = new HashIndex(scratchDir);
  }

  get rowCount(): number {
    return this.file.rowCount;
  }

  add(row: Cell[]): void {
    if (this.rowCount === MAX_ROWS) {
      const problem = `A sync to a lakehouse takes at most ${MAX_ROWS.toLocaleString("en")} rows.`;
      throw new FabdestError("LIMIT_EXCEEDED", problem, "Split the source, or sync it to a warehouse.");
    }
    this.file.add(row);
    this.hashes.add(this.hashOf(row));
  }

  async index(): Promise<void> {
    const superseded = new Uint8Array((this.rowCount >> 3) + 1);
    this.superseded = superseded;
    this.keyCount = this.rowCount;
    await this.hashes.build((number, earlier) => {
      if (!this.sameKey(this.row(earlier), this.row(number))) return false;
      superseded[earlier >> 3] = (superseded[earlier >> 3] as number) | (1 << (earlier & 7));
      this.keyCount--;
      return true;
    });
  }

  /** The number of the last row with this row's key, or -1. */
  find(row: Cell[]): number {
    const next = this.lastFound + 1;
    const matches = (number: number): boolean => this.sameKey(row, this.row(number));
    const isNext = this.isInOrder && next < this.rowCount && this.isLatest(next) && matches(next);
    const found = isNext ? next : this.hashes.find(this.hashOf(row), matches);
    this.isInOrder = found === next;
    if (found >= 0) this.lastFound = found;
    return found;
  }

  isLatest(number: number): boolean {
    return ((this.superseded[number >> 3] as number) & (1 << (number & 7))) === 0;
  }

  row(number: number): Cell[] {
    if (number !== this.last.number) this.last = { number, row: this.file.row(number) };
    return this.last.row;
  }

  close(): void {
    this.file.close();
    this.hashes.close();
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

  private sameKey(a: Cell[], b: Cell[]): boolean {
    return this.key.every((at) => sameCell(comparable(a[at] as Cell), comparable(b[at] as Cell)));
  }
}
