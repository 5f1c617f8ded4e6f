/** The one interface through which a mirror reads: files, SAP, Debezium topics and a program's own changes. */
import type { Column } from "../../core/column-types.js";
import type { Spelling } from "../../core/values/cell.js";
import type { RowBatch, SourceColumn } from "./source.js";

/** How far each source, or each partition of one, has been published. The values are small and JSON. */
export type Positions = Record<string, unknown>;

export interface ChangeColumn extends SourceColumn {
  /** It has held only NULL. A column's first type is final, so it is not added to the table until it has a value. */
  awaitsType?: boolean | undefined;
}

/** A column such as `TS_OPERATION` or `__rowMarker__` makes the rows changes: see operations.ts. */
export interface ChangeBatch extends RowBatch {
  /** Best the same array for as long as the columns stay the same. */
  columns: ChangeColumn[];
}

export interface ChangeRows {
  /** Those that are known before the first row. With them, a table without rows can be made. */
  columns: SourceColumn[];
  /** Read once, in order. It throws if the input breaks off. */
  batches: AsyncIterable<ChangeBatch> | Iterable<ChangeBatch>;
  spelling?: Spelling | undefined;
  /** The source's own key, for a new table whose key the user has not named. Asked for with each new array of columns. */
  key?(): string[] | undefined;
  /** Its rows leave out what is NULL, as in JSON, so a declared column may be absent and types come from values. */
  sparse?: boolean | undefined;
  /** Each change says when it was made, so equal content can only be a copy. Default: if a column does. */
  isDated?: boolean | undefined;
  close?(): Promise<void>;
}

/** Rows that are published all together or not at all, along with the positions that they reach. */
export interface ChangeSet {
  /** For messages. Never holds a secret. */
  label: string;
  /** Not called for content that has been published already. */
  open(): Promise<ChangeRows> | ChangeRows;
  /** A hash that identifies a file. */
  content?: string | undefined;
  /** The source knows that it came after all that is published, so equal content may be a change made anew. */
  isLatest?: boolean | undefined;
  /** Whether these are all the rows of the source. Default: they are if no column tells the kind of change. */
  isExtract?: boolean | undefined;
  /** Replaces the table. */
  rebuild?: boolean | undefined;
  /** The positions that it moves. Asked for once its rows have been read. */
  positions?(): Positions;
}

export interface ReadRequest {
  /** As last published. Empty for a new table and for a rebuild. */
  positions: Positions;
  /** The key as declared, else the table's. */
  key: string[];
  /** The columns as declared, and the table's. */
  columns: Column[];
  /** The first set replaces the table, so it should hold all the rows. */
  rebuilding: boolean;
  signal: AbortSignal | undefined;
}

/**
 * Gives what comes after the positions. When the next set is asked for, the one before is safely in the landing zone,
 * so the source may then acknowledge it. If another writer moves one of a set's positions first, that set is dropped,
 * the iteration is ended, and the source is called again with the newer positions.
 */
export type ChangeSource = (request: ReadRequest) => AsyncIterable<ChangeSet>;
