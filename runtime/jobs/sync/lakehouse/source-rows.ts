/** A whole source in scratch files. Its rows are numbered from 0, and have the plan's columns. */
import type { Vectors } from "../../../../core/batch/batch.js";
import type { Vector } from "../../../../core/batch/vector.js";
import { FabdestError } from "../../../../core/errors.js";
import { type Extent, PackedStore } from "../../../spill/packed-store.js";
import type { PlannedColumn } from "../plan.js";

const MAX_ROWS = 50_000_000;

/** One batch of the source. Its keys can be read alone. */
export interface Block {
  firstNumber: number;
  rowCount: number;
  keys: Extent;
  others: Extent;
}

export class SourceRows {
  rowCount = 0;
  readonly blocks: Block[] = [];
  private readonly keys: PackedStore;
  private readonly others: PackedStore;
  private last: { block: Block; vectors: Vector[] } | undefined;

  constructor(private readonly columns: Pick<PlannedColumn, "type" | "isKey">[]) {
    this.keys = new PackedStore(columns.filter(({ isKey }) => isKey).map(({ type }) => type));
    this.others = new PackedStore(columns.filter(({ isKey }) => !isKey).map(({ type }) => type));
  }

  get keyBytes(): number {
    return this.keys.bytes;
  }

  get bytes(): number {
    return this.keys.bytes + this.others.bytes;
  }

  add({ vectors, rowCount }: Vectors): void {
    if (rowCount === 0) return;
    if (this.rowCount + rowCount > MAX_ROWS) {
      const problem = `A sync to a lakehouse takes at most ${MAX_ROWS.toLocaleString("en")} rows.`;
      throw new FabdestError("LIMIT_EXCEEDED", problem, "Split the source, or sync it to a warehouse.");
    }
    const keys = this.keys.add(vectors.filter((_, at) => this.columns[at]?.isKey));
    const others = this.others.add(vectors.filter((_, at) => !this.columns[at]?.isKey));
    this.blocks.push({ firstNumber: this.rowCount, rowCount, keys, others });
    this.rowCount += rowCount;
  }

  /** This and `read` give vectors that are valid until either is called for another block. */
  readKeys(block: Block): Vector[] {
    this.last = undefined;
    return this.keys.read(block.keys);
  }

  read(block: Block): Vector[] {
    if (this.last?.block === block) return this.last.vectors;
    const [keys, others] = [this.keys.read(block.keys).values(), this.others.read(block.others).values()];
    this.last = { block, vectors: this.columns.map(({ isKey }) => (isKey ? keys : others).next().value as Vector) };
    return this.last.vectors;
  }

  /** For each row number the index of its block, or -1 for a negative one. */
  blocksOf(numbers: Int32Array): Int32Array {
    const { blocks } = this;
    const indexes = new Int32Array(numbers.length).fill(-1);
    let [index, first, end] = [0, 0, 0];
    for (let at = 0; at < numbers.length; at++) {
      const number = numbers[at] as number;
      if (number < 0) continue;
      if (number < first || number >= end) {
        index = 0;
        for (let step = 1 << (31 - Math.clz32(blocks.length)); step > 0; step >>= 1) {
          if (index + step < blocks.length && (blocks[index + step] as Block).firstNumber <= number) index += step;
        }
        first = (blocks[index] as Block).firstNumber;
        end = first + (blocks[index] as Block).rowCount;
      }
      indexes[at] = index;
    }
    return indexes;
  }

  close(): void {
    this.keys.close();
    this.others.close();
  }
}
