import type { Batch, SourceColumn } from "../../core/batch/batch.js";

/** What the reader of one format makes of its input. */
export interface Rows {
  /** All of them, known before the first row. */
  columns: SourceColumn[];
  /** Can be read once. It throws if the input breaks off, so an end means that the source was complete. */
  batches: AsyncIterable<Batch>;
}
