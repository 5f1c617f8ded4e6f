/** The wanted columns of a file, row group by row group. */
import type { Vectors } from "../../../core/batch/batch.js";
import { bytesOfRuns } from "../../../core/batch/packing.js";
import { sliceVector } from "../../../core/batch/select.js";
import { excerpt } from "../../../core/errors.js";
import type { ColumnMetaData, RowGroupMetadata } from "../../../fabric/parquet/hyparquet.js";
import type { ByteRanges } from "../../io/input.js";
import { type Chunk, dataPages, rangeOf } from "./chunk.js";
import { ColumnReader } from "./column.js";
import { encrypted } from "./metadata.js";
import { nestedRows } from "./nested.js";
import { flatLeafOf, type Leaf, leavesOf, type Nesting } from "./schema.js";
import { FileWindow } from "./window.js";

/** Up to this size a row group is fetched at once, as a request to OneLake costs more than a megabyte does. */
const WHOLE_GROUP_BYTES = 8 * 2 ** 20;
/** For a larger one, its leaves share this much. */
const WINDOWS_BYTES = 8 * 2 ** 20;
const BATCH_CELLS = 2 ** 16;
const MIN_BATCH_ROWS = 256;
const MAX_BATCH_ROWS = 8192;
const MAX_BATCH_TEXT_BYTES = 4 * 2 ** 20;

/** Text that lies in so few bytes, as in a small dictionary, is not worth counting. */
const FEW_BYTES = 1024;

function textBytesOf({ vectors, rowCount }: Vectors): number {
  const counted = vectors.filter(({ width, bytes }) => width === 0 && bytes.length > FEW_BYTES);
  return counted.reduce((sum, vector) => sum + bytesOfRuns(vector, 0, rowCount), 0);
}

/** A long text in a dictionary costs us nothing, however many rows have it, but whoever takes the batch may copy them. */
function* bounded(batch: Vectors): Generator<Vectors> {
  const { vectors, rowCount } = batch;
  if (rowCount === 1 || textBytesOf(batch) <= MAX_BATCH_TEXT_BYTES) return yield batch;
  for (const [from, to] of [
    [0, rowCount >> 1],
    [rowCount >> 1, rowCount],
  ] as const) {
    yield* bounded({ rowCount: to - from, vectors: vectors.map((vector) => sliceVector(vector, from, to)) });
  }
}

export class RowGroups {
  private readonly leaves: Leaf[];
  private readonly ownWindows: FileWindow[];

  /** `window` is for groups that are fetched at once. */
  constructor(
    file: ByteRanges,
    private readonly window: FileWindow,
    private readonly shapes: Nesting[],
    private readonly label: string,
  ) {
    this.leaves = shapes.flatMap(leavesOf);
    this.ownWindows = this.leaves.map(() => new FileWindow(file));
  }

  async *read(group: RowGroupMetadata): AsyncGenerator<Vectors> {
    let left = Number(group.num_rows);
    const chunks = await this.chunksOf(group);
    const columns = this.shapes.map((shape) => {
      const own = chunks.splice(0, leavesOf(shape).length);
      return new ColumnReader(
        flatLeafOf(shape) ? dataPages(own[0] as Chunk) : nestedRows(shape, own, left, this.label),
      );
    });
    const usualRows = Math.min(Math.max(Math.floor(BATCH_CELLS / columns.length), MIN_BATCH_ROWS), MAX_BATCH_ROWS);
    while (left > 0) {
      const wanted = Math.min(usualRows, left);
      await Promise.all(columns.filter((column) => column.isShortOf(wanted)).map((column) => column.fetch(wanted)));
      const rowCount = columns.reduce((least, { offered }) => Math.min(least, offered), wanted);
      yield* bounded({ rowCount, vectors: columns.map((column) => column.take(rowCount)) });
      left -= rowCount;
    }
  }

  private async chunksOf(group: RowGroupMetadata): Promise<Chunk[]> {
    const byPath = new Map(group.columns.map((column) => [JSON.stringify(column.meta_data?.path_in_schema), column]));
    const stored = this.leaves.map(({ path }): ColumnMetaData => {
      const column = byPath.get(JSON.stringify(path));
      if (column?.crypto_metadata) throw encrypted(`The column ${excerpt(path[0] ?? "")} of ${this.label}`);
      if (!column?.meta_data) throw new Error("a row group lacks a column");
      return column.meta_data;
    });
    const ranges = stored.map(rangeOf);
    const start = ranges.reduce((least, [from]) => Math.min(least, from), Number.POSITIVE_INFINITY);
    const end = ranges.reduce((most, [, to]) => Math.max(most, to), 0);
    const wantedBytes = ranges.reduce((sum, [from, to]) => sum + to - from, 0);
    const isWhole = start < end && end - start <= Math.min(WHOLE_GROUP_BYTES, wantedBytes * 4);
    if (isWhole) await this.window.bytes(start, end);
    return this.leaves.map((leaf, at) => ({
      leaf,
      metadata: stored[at] as ColumnMetaData,
      window: isWhole ? this.window : (this.ownWindows[at] as FileWindow),
      readBytes: Math.ceil(WINDOWS_BYTES / this.leaves.length),
    }));
  }
}
