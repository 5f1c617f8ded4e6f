/** Turns rows into staged Parquet files. */
import { OPERATIONS, type Vectors } from "../../core/batch/batch.js";
import { intVector } from "../../core/batch/builder.js";
import { withRoom } from "../../core/batch/bytes.js";
import type { Column } from "../../core/column-types.js";
import { ROW_MARKER } from "../../core/mirror/shape.js";
import { encodeRowGroups, parquetFile, parquetParts } from "../parquet/writer.js";
import type { TableStore } from "./store.js";

const MARKERS = { insert: 0, delete: 2, upsert: 4 } as const;

const withMarker = (columns: Column[]): Column[] => [...columns, { name: ROW_MARKER, type: { name: "int" } }];

export interface TableBatch extends Vectors {
  /** The table's. It is the same array for as long as they stay the same. */
  columns: Column[];
  operations?: Uint8Array | undefined;
  /** An insert of a key that is there makes a duplicate, so a table with a key gets only upserts and deletes. */
  isKeyed: boolean;
}

/** Adds the name of each staged file to `names`, so that the caller can remove them if a later one fails. */
export async function stageRows(
  store: TableStore,
  batches: AsyncIterable<TableBatch>,
  names: string[],
  fileBytes?: number,
): Promise<void> {
  const iterator = batches[Symbol.asyncIterator]();
  let next = await iterator.next();
  let markers = new Int32Array(0);
  function marked({ vectors, rowCount, operations, isKeyed }: TableBatch): Vectors {
    markers = withRoom(markers, rowCount).fill(isKeyed ? MARKERS.upsert : MARKERS.insert, 0, rowCount);
    for (let row = 0; operations && row < rowCount; row++) {
      if (operations[row] === OPERATIONS.delete) markers[row] = MARKERS.delete;
    }
    return { vectors: [...vectors, intVector(markers.subarray(0, rowCount))], rowCount };
  }
  async function* whileShaped(shape: Column[]): AsyncGenerator<Vectors> {
    for (; !next.done && next.value.columns === shape; next = await iterator.next()) yield marked(next.value);
  }
  try {
    while (!next.done) {
      const columns = withMarker(next.value.columns);
      const groups = encodeRowGroups(columns, whileShaped(next.value.columns));
      for await (const part of parquetParts(columns, groups, fileBytes)) names.push(await store.stage(part.bytes));
    }
  } finally {
    await iterator.return?.();
  }
}

/** A table that never gets a file fails after some days, so one that starts empty gets a file of no rows. */
export function stageEmptyFile(store: TableStore, columns: Column[]): Promise<string> {
  return store.stage(parquetFile(withMarker(columns), []));
}
