import { constantVector } from "../../../../core/batch/builder.js";
import type { Vector } from "../../../../core/batch/vector.js";
import type { ColumnType } from "../../../../core/column-types.js";
import { type Extent, PackedStore } from "../../../spill/packed-store.js";

/** Rows in scratch files. Later ones may have more columns, after the others. */
export class HeldRows {
  rowCount = 0;
  private readonly runs: { store: PackedStore; width: number; extents: Extent[] }[] = [];

  get bytes(): number {
    return this.runs.reduce((sum, { store }) => sum + store.bytes, 0);
  }

  add(vectors: Vector[]): void {
    let run = this.runs.at(-1);
    if (run?.width !== vectors.length) {
      run = { store: new PackedStore(vectors.map(({ type }) => type)), width: vectors.length, extents: [] };
      this.runs.push(run);
    }
    run.extents.push(run.store.add(vectors));
    this.rowCount += vectors[0]?.length ?? 0;
  }

  /** In the order in which they were added, with NULL in the columns that they lack. Each piece is lent. */
  *read(types: ColumnType[]): Generator<Vector[]> {
    for (const { store, extents } of this.runs) {
      for (const extent of extents) {
        const vectors = store.read(extent);
        yield types.map((type, index) => vectors[index] ?? constantVector(type, null, vectors[0]?.length ?? 0));
      }
    }
  }

  /** It is then empty, and can be used again. */
  close(): void {
    for (const { store } of this.runs.splice(0)) store.close();
    this.rowCount = 0;
  }
}
