/** A table often has long stretches of keys in the source's order. Following that order matches them without a search. */
import { sameKey } from "../../../../core/batch/keys.js";
import type { Vector } from "../../../../core/batch/vector.js";
import type { Block, SourceRows } from "./source-rows.js";

export class Follower {
  /** The source's row that the table's next one is expected to match. */
  private next = 0;
  private rowsSeen = 0;
  /** From a row of the table to its match, for the last one that a search found. */
  private lastDistance = Number.NaN;
  /** The source's keys from the number `first` up to `end`. */
  private keys: Vector[] = [];
  private first = 0;
  private end = 0;

  constructor(private readonly source: SourceRows) {}

  /** Takes each row of the table in turn. Gives the number of a source's row with its key, or -1 if it does not know one. */
  follow(keys: Vector[], row: number): number {
    this.rowsSeen++;
    if (this.next >= this.source.rowCount) return -1;
    if (this.next < this.first || this.next >= this.end) this.load();
    return sameKey(keys, row, this.keys, this.next - this.first) ? this.next++ : -1;
  }

  /** A search has matched the last row. That puts it back on track, but costs a read only once two searches agree. */
  found(number: number): void {
    const distance = number - this.rowsSeen;
    if (distance === this.lastDistance || (number >= this.first && number + 1 < this.end)) this.next = number + 1;
    this.lastDistance = distance;
  }

  private load(): void {
    const [index = 0] = this.source.blocksOf(Int32Array.of(this.next));
    const block = this.source.blocks[index] as Block;
    this.keys = this.source.readKeys(block);
    [this.first, this.end] = [block.firstNumber, block.firstNumber + block.rowCount];
  }
}
