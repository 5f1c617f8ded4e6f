import { intVector } from "../../core/batch/builder.js";
import { ByteSink } from "../../core/batch/bytes.js";
import { takeVector } from "../../core/batch/select.js";
import type { Vector } from "../../core/batch/vector.js";
import type { ColumnType } from "../../core/column-types.js";
import { INT, intsOf, RowsBuilder, rowsByGroup } from "./columns.js";
import { type Extent, PackedStore } from "./packed-store.js";

/** Rows are gathered up to this size and then sorted, so that a bucket's pieces are not too small. */
const GATHERED_BYTES = 2 ** 22;

/** Sorts any number of rows into numbered buckets, in bounded memory. */
export class Buckets {
  private readonly store: PackedStore;
  /** The first column is the bucket. */
  private readonly gathered: RowsBuilder;
  private readonly rooms: ByteSink[];
  private readonly pieces = new Map<number, Extent[]>();

  constructor(types: ColumnType[]) {
    this.store = new PackedStore(types);
    this.rooms = types.map(() => new ByteSink());
    this.gathered = new RowsBuilder([INT, ...types]);
  }

  /** `buckets` has that of each row. A row with a negative one is left out. */
  add(buckets: Int32Array, vectors: Vector[]): void {
    this.gathered.add([intVector(buckets), ...vectors]);
    if (this.gathered.bufferedBytes >= GATHERED_BYTES) this.sort();
  }

  /** A bucket's rows, in the order in which they were added. Each piece is valid until the next is asked for. */
  *read(bucket: number): Generator<Vector[]> {
    this.sort();
    for (const extent of this.pieces.get(bucket) ?? []) yield this.store.read(extent);
  }

  /** The buckets that have rows. */
  filled(): number[] {
    this.sort();
    return [...this.pieces.keys()];
  }

  close(): void {
    this.store.close();
  }

  private sort(): void {
    if (this.gathered.length === 0) return;
    const [buckets, ...vectors] = this.gathered.vectors();
    for (const [bucket, rows] of rowsByGroup(intsOf(buckets))) {
      const isAll = rows.length === buckets?.length;
      const extent = this.store.add(
        isAll ? vectors : vectors.map((vector, at) => takeVector(vector, rows, this.rooms[at])),
      );
      if (!this.pieces.get(bucket)?.push(extent)) this.pieces.set(bucket, [extent]);
    }
    this.gathered.clear();
  }
}
