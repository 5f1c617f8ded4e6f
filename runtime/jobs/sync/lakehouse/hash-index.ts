/**
 * Finds rows by the hashes of their keys, in bounded memory.
 *
 * The hashes are divided into ranges, each with an open-addressing table. One table is built at a time, and all but the
 * last go to a scratch file. A slot is 0, or has one more than a row's number in its low bits. Its other bits are a
 * part of the hash, by which most other keys are passed over without reading their rows.
 */
import { setImmediate as nextTurn } from "node:timers/promises";
import { ScratchFile } from "./scratch-file.js";

const ROWS_PER_TABLE = 2_000_000;
const SLOTS_PER_ROW = 1.25;
const HASHES_PER_RUN = 16_384;
const SLOTS_PER_READ = 64;

interface Table {
  size: number;
  /** In the scratch file, unless it is the one in memory. */
  position?: number;
}

export class HashIndex {
  private rowCount = 0;
  private readonly file: ScratchFile;
  /** The hashes that are not yet in the file. */
  private readonly run = new Int32Array(HASHES_PER_RUN);
  private tables: Table[] = [];
  private slots = new Int32Array(0);
  private numberBits = 1;
  private readonly window = new Int32Array(SLOTS_PER_READ);
  private windowPosition = Number.NEGATIVE_INFINITY;

  constructor(
    scratchDir: string,
    private readonly rowsPerTable = ROWS_PER_TABLE,
  ) {
    this.file = new ScratchFile(scratchDir);
  }

  /** Rows are numbered from 0 in the order they were added. */
  add(hash: number): void {
    this.run[this.rowCount++ % HASHES_PER_RUN] = hash;
    if (this.rowCount % HASHES_PER_RUN === 0) this.file.append(this.run);
  }

  /** Call it after the last `add`. A row takes the place of an earlier one if `replaces` says that it has its key. */
  async build(replaces: (number: number, earlier: number) => boolean): Promise<void> {
    const counts = new Array<number>(Math.ceil((this.rowCount + 1) / this.rowsPerTable)).fill(0);
    this.tables = counts.map(() => ({ size: 0 }));
    this.numberBits = 32 - Math.clz32(this.rowCount | 1);
    await this.forEachHash((hash) => {
      const range = Math.floor(this.placeOf(hash));
      counts[range] = (counts[range] as number) + 1;
    });
    for (const [range, table] of this.tables.entries()) {
      table.size = Math.ceil((counts[range] as number) * SLOTS_PER_ROW) + 1;
    }
    this.slots = new Int32Array(Math.max(...this.tables.map(({ size }) => size)));
    for (const [range, table] of this.tables.entries()) {
      await this.forEachHash((hash, number) => {
        if (Math.floor(this.placeOf(hash)) === range) this.put(table, hash, number, replaces);
      });
      if (table === this.tables.at(-1)) return;
      table.position = this.file.append(this.slots.subarray(0, table.size));
      this.slots.fill(0);
    }
  }

  /** The number of the row with this hash that `matches` takes, or -1. */
  find(hash: number, matches: (number: number) => boolean): number {
    const table = this.tables[Math.floor(this.placeOf(hash))] as Table;
    return this.numberIn(this.entry(table, this.slotOf(table, hash, matches)));
  }

  close(): void {
    this.file.close();
  }

  private put(
    table: Table,
    hash: number,
    number: number,
    replaces: (number: number, earlier: number) => boolean,
  ): void {
    const slot = this.slotOf(table, hash, (earlier) => replaces(number, earlier));
    this.slots[slot] = (hash << this.numberBits) | (number + 1);
  }

  /** Its whole part is the range, and its fraction the place in that range's table. */
  private placeOf(hash: number): number {
    return ((hash >>> 0) / 2 ** 32) * this.tables.length;
  }

  private slotOf(table: Table, hash: number, matches: (number: number) => boolean): number {
    const { numberBits } = this;
    const place = this.placeOf(hash);
    for (let slot = Math.floor((place - Math.floor(place)) * table.size); ; slot = (slot + 1) % table.size) {
      const entry = this.entry(table, slot);
      if (entry === 0) return slot;
      if ((entry ^ (hash << numberBits)) >>> numberBits === 0 && matches(this.numberIn(entry))) return slot;
    }
  }

  private numberIn(entry: number): number {
    return (entry & ((1 << this.numberBits) - 1)) - 1;
  }

  private entry(table: Table, slot: number): number {
    if (table.position === undefined) return this.slots[slot] as number;
    const position = table.position + slot * 4;
    if (position < this.windowPosition || position >= this.windowPosition + this.window.byteLength) {
      this.file.read(this.window, position);
      this.windowPosition = position;
    }
    return this.window[(position - this.windowPosition) / 4] as number;
  }

  private async forEachHash(use: (hash: number, number: number) => void): Promise<void> {
    const stored = new Int32Array(HASHES_PER_RUN);
    for (let first = 0; first < this.rowCount; first += HASHES_PER_RUN) {
      const count = Math.min(this.rowCount - first, HASHES_PER_RUN);
      if (count === HASHES_PER_RUN) this.file.read(stored, first * 4);
      const hashes = count === HASHES_PER_RUN ? stored : this.run;
      for (let at = 0; at < count; at++) use(hashes[at] as number, first + at);
      await nextTurn();
    }
  }
}
