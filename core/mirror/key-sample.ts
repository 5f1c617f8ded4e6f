/** The keys of a full extract: all of them up to 65,536, and beyond that those with the lowest hashes. */
import { type Batch, OPERATIONS } from "../batch/batch.js";
import { hashBytes, mixHash } from "../batch/bytes.js";
import type { Vector } from "../batch/vector.js";
import { RowHashes } from "./row-hashes.js";

const MAX_KEYS = 2 ** 16;
const SLOTS = MAX_KEYS * 2;
/** A slot holds the two halves of a key's hash, and a hash of its row. A free one has no low half. */
const SLOT_WORDS = 3;
const SKETCH_KEYS = 256;
/** Exports by page may repeat a few rows in the next part. */
const LEAST_SHARED = 0.1;

/** Enough of an extract to tell whether another is of the same rows. */
export interface KeySketch {
  rows: number;
  /** The lowest hashes of its keys. */
  hashes: number[];
}

/** Half as long as a `RowHashes` one and twice as quick, as it only tells apart the rows of one key. */
function hashOfRow(vectors: Vector[], row: number): number {
  let hash = 1;
  for (const vector of vectors) {
    hash = vector.isNull(row)
      ? mixHash(hash, -1)
      : hashBytes(vector.view, vector.startOf(row), vector.endOf(row), hash);
  }
  return hash;
}

export class KeySample {
  rows = 0;
  private slots = new Int32Array(SLOTS * SLOT_WORDS);
  private size = 0;
  /** A key is sampled if its hash is below this. A key's rows are then all sampled, or none. */
  private limit = 2 ** 32;
  private readonly keys = new RowHashes();

  /**
   * Takes the rows that are not changes. Gives the first that has an earlier row's key but other values, or -1.
   * Such rows are often neighbours, so those are always compared.
   */
  add({ vectors, rowCount, operations }: Batch, key: Vector[]): number {
    this.keys.fill(key, rowCount);
    const { high, low } = this.keys;
    let repeat = -1;
    let previous = -1;
    for (let row = 0; row < rowCount; row++) {
      if (operations && operations[row] !== OPERATIONS.load) continue;
      this.rows++;
      const hash = high[row] as number;
      let differs = false;
      if (hash >>> 0 < this.limit) differs = !this.put(hash, (low[row] as number) || 1, hashOfRow(vectors, row));
      else if (previous >= 0 && hash === high[previous] && low[row] === low[previous]) {
        differs = hashOfRow(vectors, row) !== hashOfRow(vectors, previous);
      }
      if (differs && repeat < 0) repeat = row;
      if (this.size === MAX_KEYS) this.halve();
      previous = row;
    }
    return repeat;
  }

  sketch(): KeySketch {
    return { rows: this.rows, hashes: [...this.hashes().sort().subarray(0, SKETCH_KEYS)] };
  }

  /** Whether a fair share of the smaller extract's keys is in the other, as it is not with two parts of one. */
  overlaps(earlier: KeySketch): boolean {
    if (this.rows === 0 || earlier.rows === 0) return true;
    const own = new Set(this.hashes());
    const tested = earlier.hashes.filter((hash) => hash < this.limit);
    const sharedRows = (tested.filter((hash) => own.has(hash)).length / tested.length) * earlier.rows;
    return sharedRows >= LEAST_SHARED * Math.min(this.rows, earlier.rows);
  }

  private hashes(): Uint32Array {
    const hashes = new Uint32Array(this.size);
    for (let at = 0, count = 0; at < this.slots.length; at += SLOT_WORDS) {
      if (this.slots[at + 1] !== 0) hashes[count++] = this.slots[at] as number;
    }
    return hashes;
  }

  /** False where the key is there with another row. */
  private put(high: number, low: number, rowHash: number): boolean {
    const { slots } = this;
    for (let slot = low & (SLOTS - 1); ; slot = (slot + 1) & (SLOTS - 1)) {
      const at = slot * SLOT_WORDS;
      if (slots[at + 1] === low && slots[at] === high) return slots[at + 2] === rowHash;
      if (slots[at + 1] !== 0) continue;
      slots[at] = high;
      slots[at + 1] = low;
      slots[at + 2] = rowHash;
      this.size++;
      return true;
    }
  }

  private halve(): void {
    const old = this.slots;
    [this.slots, this.size, this.limit] = [new Int32Array(old.length), 0, this.limit / 2];
    for (let at = 0; at < old.length; at += SLOT_WORDS) {
      const high = old[at] as number;
      if (old[at + 1] !== 0 && high >>> 0 < this.limit) this.put(high, old[at + 1] as number, old[at + 2] as number);
    }
  }
}
