/**
 * Finds the source's last row for each key of a table, in bounded memory and whatever their orders. The keys of both are
 * divided by their hashes into parts, and one part of the source at a time is held in memory.
 */
import { setImmediate as nextTurn } from "node:timers/promises";
import { intVector } from "../../../../core/batch/builder.js";
import { hashKeys } from "../../../../core/batch/keys.js";
import type { Vector } from "../../../../core/batch/vector.js";
import type { ColumnType } from "../../../../core/column-types.js";
import { Buckets } from "../../../spill/buckets.js";
import { INT, intsOf, numbersFrom, pickInts, rowsWhere, takeAll } from "../../../spill/columns.js";
import { Follower } from "./follower.js";
import { KeyTable } from "./key-table.js";
import type { SourceRows } from "./source-rows.js";

/** What a key takes in a `KeyTable` besides its values. */
const ENTRY_BYTES = 24;
/** In place of a number: the row waits for its part of the source. */
const PUT_OFF = -2;

/** Some rows of a table. */
export interface TableKeys {
  keys: Vector[];
  /** Where each row is: see `Spans`. */
  spans: Int32Array;
  rows: Int32Array;
}

export interface JoinListener {
  /** A row of the source that gives way to a later one. */
  onRepeat(number: number): void;
  isRepeat(number: number): boolean;
  /** For each of these rows of the table the source's row with its key, or -1. */
  onRows(spans: Int32Array, rows: Int32Array, numbers: Int32Array): void;
}

interface Hashed {
  hashes: Int32Array;
  parts: Int32Array;
}

function hashed(keys: Vector[], rowCount: number, partCount: number): Hashed {
  const hashes = new Int32Array(rowCount);
  hashKeys(keys, rowCount, hashes);
  const parts = new Int32Array(rowCount);
  // By the high bits, as a `KeyTable` goes by the low ones.
  for (let row = 0; row < rowCount; row++) parts[row] = (((hashes[row] as number) >>> 16) * partCount) >>> 16;
  return { hashes, parts };
}

export class KeyJoin {
  private readonly partCount: number;
  private readonly sourceParts: Buckets;
  private readonly tableParts: Buckets;
  private readonly held: KeyTable;
  private readonly follower: Follower;

  constructor(
    private readonly source: SourceRows,
    types: ColumnType[],
    partBytes: number,
    private readonly listener: JoinListener,
  ) {
    this.partCount = Math.min(Math.ceil((source.keyBytes + source.rowCount * ENTRY_BYTES + 1) / partBytes), 2 ** 15);
    this.sourceParts = new Buckets([INT, INT, ...types]);
    this.tableParts = new Buckets([INT, INT, INT, ...types]);
    this.held = new KeyTable(types);
    this.follower = new Follower(source);
  }

  /** It can run once. */
  async run(table: AsyncIterable<TableKeys>): Promise<void> {
    try {
      await this.divideSource();
      // This finds every repeat, and leaves part 0 in memory, which is all of a small source.
      for (let part = this.partCount - 1; part >= 0; part--) await this.hold(part, this.listener.onRepeat);
      for await (const given of table) this.matchOrPutOff(given);
      for (const part of this.tableParts.filled()) {
        await this.hold(part, () => {});
        for (const piece of this.tableParts.read(part)) this.matchWaiting(piece);
      }
    } finally {
      this.sourceParts.close();
      this.tableParts.close();
    }
  }

  private async divideSource(): Promise<void> {
    for (const block of this.source.blocks) {
      const keys = this.source.readKeys(block);
      const { hashes, parts } = hashed(keys, block.rowCount, this.partCount);
      this.sourceParts.add(parts, [
        intVector(hashes),
        intVector(numbersFrom(block.firstNumber, block.rowCount)),
        ...keys,
      ]);
      await nextTurn();
    }
  }

  private async hold(part: number, onRepeat: JoinListener["onRepeat"]): Promise<void> {
    this.held.clear();
    for (const [hashes, numbers, ...keys] of this.sourceParts.read(part))
      this.held.add(keys, intsOf(hashes), intsOf(numbers), onRepeat);
    await nextTurn();
  }

  private matchOrPutOff(given: TableKeys): void {
    const { keys, spans, rows } = given;
    const { follower, listener } = this;
    const numbers = new Int32Array(rows.length);
    let search: Hashed | undefined;
    for (let row = 0; row < rows.length; row++) {
      let number = follower.follow(keys, row);
      if (number < 0 || listener.isRepeat(number)) {
        search ??= hashed(keys, rows.length, this.partCount);
        number = search.parts[row] === 0 ? this.held.find(keys, row, search.hashes[row] as number) : PUT_OFF;
        if (number >= 0) follower.found(number);
      }
      numbers[row] = number;
    }
    if (search && numbers.includes(PUT_OFF)) this.putOff(given, numbers, search);
    else listener.onRows(spans, rows, numbers);
  }

  /** Reports the rows that have their answer, and stores the others. */
  private putOff({ keys, spans, rows }: TableKeys, numbers: Int32Array, search: Hashed): void {
    const known = rowsWhere(rows.length, (row) => numbers[row] !== PUT_OFF);
    this.listener.onRows(pickInts(spans, known), pickInts(rows, known), pickInts(numbers, known));
    const late = rowsWhere(rows.length, (row) => numbers[row] === PUT_OFF);
    this.tableParts.add(
      pickInts(search.parts, late),
      takeAll([...[search.hashes, spans, rows].map(intVector), ...keys], late),
    );
  }

  private matchWaiting([hashVector, spans, rows, ...keys]: Vector[]): void {
    const hashes = intsOf(hashVector);
    const numbers = new Int32Array(hashes.length);
    for (let row = 0; row < hashes.length; row++) numbers[row] = this.held.find(keys, row, hashes[row] as number);
    this.listener.onRows(intsOf(spans), intsOf(rows), numbers);
  }
}
