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
import { INT, intsOf, numbersFrom } from "../../../spill/columns.js";
import { KeyTable } from "./key-table.js";
import type { SourceRows } from "./source-rows.js";

/** What a key takes in a `KeyTable` besides its values. */
const ENTRY_BYTES = 24;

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
  /** For each of these rows of the table the source's row with its key, or -1. */
  onRows(spans: Int32Array, rows: Int32Array, numbers: Int32Array): void;
}

function hashed(keys: Vector[], rowCount: number, partCount: number): { hashes: Int32Array; parts: Int32Array } {
  const hashes = new Int32Array(rowCount);
  hashKeys(keys, rowCount, hashes);
  const parts = new Int32Array(rowCount);
  // By the high bits, as a `KeyTable` goes by the low ones.
  for (let row = 0; row < rowCount; row++) parts[row] = (((hashes[row] as number) >>> 16) * partCount) >>> 16;
  return { hashes, parts };
}

export async function joinKeys(
  source: SourceRows,
  table: AsyncIterable<TableKeys>,
  types: ColumnType[],
  partBytes: number,
  { onRepeat, onRows }: JoinListener,
): Promise<void> {
  const partCount = Math.min(Math.ceil((source.keyBytes + source.rowCount * ENTRY_BYTES + 1) / partBytes), 2 ** 15);
  const sourceParts = new Buckets([INT, INT, ...types]);
  const tableParts = new Buckets([INT, INT, INT, ...types]);
  const held = new KeyTable(types);
  const hold = (part: number): void => {
    held.clear();
    for (const [hashes, numbers, ...keys] of sourceParts.read(part))
      held.add(keys, intsOf(hashes), intsOf(numbers), onRepeat);
  };
  const look = ({ keys, spans, rows }: TableKeys, hashes: Int32Array): void => {
    const numbers = new Int32Array(rows.length);
    for (let row = 0; row < rows.length; row++) numbers[row] = held.find(keys, row, hashes[row] as number);
    onRows(spans, rows, numbers);
  };
  try {
    for (const block of source.blocks) {
      const keys = source.readKeys(block);
      const { hashes, parts } = hashed(keys, block.rowCount, partCount);
      sourceParts.add(parts, [intVector(hashes), intVector(numbersFrom(block.firstNumber, block.rowCount)), ...keys]);
      await nextTurn();
    }
    // A small source has one part, and then no key of the table needs to wait on disk.
    if (partCount === 1) hold(0);
    for await (const given of table) {
      const { hashes, parts } = hashed(given.keys, given.rows.length, partCount);
      if (partCount === 1) look(given, hashes);
      else tableParts.add(parts, [...[hashes, given.spans, given.rows].map(intVector), ...given.keys]);
    }
    for (let part = 0; part < partCount && partCount > 1; part++) {
      hold(part);
      for (const [hashes, spans, rows, ...keys] of tableParts.read(part))
        look({ keys, spans: intsOf(spans), rows: intsOf(rows) }, intsOf(hashes));
      await nextTurn();
    }
  } finally {
    sourceParts.close();
    tableParts.close();
  }
}
