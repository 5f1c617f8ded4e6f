import { withRoom } from "../../../../core/batch/bytes.js";
import { sameKey } from "../../../../core/batch/keys.js";
import type { Vector } from "../../../../core/batch/vector.js";
import type { ColumnType } from "../../../../core/column-types.js";
import { RowsBuilder, takeAll } from "../../../spill/columns.js";

/** A slot is a key's hash, and one more than its entry, or 0. */
const SLOT_WORDS = 2;

/** Distinct keys in memory, each with the number of the last row that had it. */
export class KeyTable {
  private readonly builder: RowsBuilder;
  private keys: Vector[] = [];
  private numbers = new Int32Array(0);
  private slots = new Int32Array(16 * SLOT_WORDS);

  constructor(types: ColumnType[]) {
    this.builder = new RowsBuilder(types);
  }

  /** Rows must come in rising order. `onRepeat` gets each row whose key a later one has taken. */
  add(keys: Vector[], hashes: Int32Array, numbers: Int32Array, onRepeat: (number: number) => void): void {
    const held = this.builder.length;
    this.reserve(held + hashes.length);
    const { slots } = this;
    const mask = slots.length - 1;
    // The rows that become the entries from `held` on.
    const fresh = new Int32Array(hashes.length);
    let freshCount = 0;
    for (let row = 0; row < hashes.length; row++) {
      const hash = hashes[row] as number;
      let slot = (hash << 1) & mask;
      let entry = (slots[slot + 1] as number) - 1;
      for (; entry >= 0; slot = (slot + SLOT_WORDS) & mask, entry = (slots[slot + 1] as number) - 1) {
        if (slots[slot] !== hash) continue;
        if (
          entry < held ? sameKey(keys, row, this.keys, entry) : sameKey(keys, row, keys, fresh[entry - held] as number)
        )
          break;
      }
      if (entry >= 0) onRepeat(this.numbers[entry] as number);
      else {
        entry = held + freshCount;
        fresh[freshCount++] = row;
        slots[slot] = hash;
        slots[slot + 1] = entry + 1;
      }
      this.numbers[entry] = numbers[row] as number;
    }
    this.builder.add(freshCount === hashes.length ? keys : takeAll(keys, fresh.subarray(0, freshCount)));
    this.keys = this.builder.vectors();
  }

  /** The number of the last row with this key, or -1. */
  find(keys: Vector[], row: number, hash: number): number {
    const { slots } = this;
    const mask = slots.length - 1;
    for (let slot = (hash << 1) & mask; slots[slot + 1] !== 0; slot = (slot + SLOT_WORDS) & mask) {
      const entry = (slots[slot + 1] as number) - 1;
      if (slots[slot] === hash && sameKey(keys, row, this.keys, entry)) return this.numbers[entry] as number;
    }
    return -1;
  }

  clear(): void {
    this.builder.clear();
    this.slots.fill(0);
  }

  private reserve(keyCount: number): void {
    this.numbers = withRoom(this.numbers, keyCount);
    const old = this.slots;
    if (keyCount * 1.5 * SLOT_WORDS <= old.length) return;
    const slots = new Int32Array(2 ** Math.ceil(Math.log2(keyCount * 1.5 * SLOT_WORDS)));
    const mask = slots.length - 1;
    for (let from = 0; from < old.length; from += SLOT_WORDS) {
      if (old[from + 1] === 0) continue;
      let slot = ((old[from] as number) << 1) & mask;
      while (slots[slot + 1] !== 0) slot = (slot + SLOT_WORDS) & mask;
      slots[slot] = old[from] as number;
      slots[slot + 1] = old[from + 1] as number;
    }
    this.slots = slots;
  }
}
