/** 64-bit hashes of rows. A table's state holds some, so they must stay the same from release to release. */
import { withRoom } from "../batch/bytes.js";
import type { Vector } from "../batch/vector.js";

export function mixHigh(hash: number, word: number): number {
  const product = Math.imul(hash ^ word, 0x85ebca6b);
  return product ^ (product >>> 13);
}

export function mixLow(hash: number, word: number): number {
  const product = Math.imul(hash + word, 0xc2b2ae35);
  return product ^ (product >>> 16);
}

const hex = (half: number): string => (half >>> 0).toString(16).padStart(8, "0");

export const hashText = (high: number, low: number): string => hex(high) + hex(low);

/** Values count byte for byte, as Fabric compares a mirrored table's keys. A new column of NULLs changes no hash. */
export class RowHashes {
  high: Int32Array = new Int32Array(0);
  low: Int32Array = new Int32Array(0);

  fill(vectors: Vector[], rowCount: number): void {
    this.high = withRoom(this.high, rowCount).fill(1, 0, rowCount);
    this.low = withRoom(this.low, rowCount).fill(1, 0, rowCount);
    for (const [column, vector] of vectors.entries()) this.add(vector, column, rowCount);
  }

  textAt(row: number): string {
    return hashText(this.high[row] as number, this.low[row] as number);
  }

  private add(vector: Vector, column: number, rowCount: number): void {
    const { view } = vector;
    for (let row = 0; row < rowCount; row++) {
      if (vector.isNull(row)) continue;
      let at = vector.startOf(row);
      const end = vector.endOf(row);
      const frame = ((end - at) << 10) ^ column;
      let high = mixHigh(this.high[row] as number, frame);
      let low = mixLow(this.low[row] as number, frame);
      for (; at + 4 <= end; at += 4) {
        const word = view.getInt32(at, true);
        high = mixHigh(high, word);
        low = mixLow(low, word);
      }
      let rest = 0;
      for (; at < end; at++) rest = (rest << 8) | view.getUint8(at);
      this.high[row] = mixHigh(mixHigh(high, rest), low);
      this.low[row] = mixLow(low, rest);
    }
  }
}
