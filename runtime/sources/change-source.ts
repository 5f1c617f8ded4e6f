/** The one interface through which a mirror reads: files, SAP, Debezium topics, databases and a program's changes. */
import type { Batch, SourceColumn } from "../../core/batch/batch.js";
import type { Column } from "../../core/column-types.js";
import type { SourceFile } from "../../core/mirror/published-files.js";
import type { Spelling } from "../../core/values/cell.js";

/** How far each source, or each partition of one, has been published. The values are small and JSON. */
export type Positions = Record<string, unknown>;

export interface ChangeColumn extends SourceColumn {
  /** It has held only NULL. A column's first type is final, so it is not added to the table until it has a value. */
  awaitsType?: boolean | undefined;
  /** In sparse rows: a schema gave its type, which was not merely found from values. */
  isStated?: boolean | undefined;
}

/** Without `operations`, a column such as `TS_OPERATION` may tell them: see core/mirror/change-columns.ts. */
export interface ChangeBatch extends Batch<ChangeColumn> {
  /** With `operations`: when each change was made, in microseconds since 1970, or NaN. */
  times?: Float64Array | undefined;
}

export interface ChangeRows {
  /** Those that are known before the first row. With them, a table without rows can be made. */
  columns: SourceColumn[];
  /** Read once, in order. It throws if the input breaks off. */
  batches: AsyncIterable<ChangeBatch> | Iterable<ChangeBatch>;
  spelling?: Spelling | undefined;
  /** The source's own key, for a new table whose key the user has not named. Asked for with each new array of columns. */
  key?(): string[] | undefined;
  /** The key is a database's own, so it is unique, and may be blank. */
  hasOwnKey?: boolean | undefined;
  /** Its rows leave out what is NULL, as in JSON, so a declared column may be absent and types come from values. */
  sparse?: boolean | undefined;
  /** They are a log's messages. Each is a whole row and says when it was made, and a snapshot may be taken twice. */
  isMessages?: boolean | undefined;
  /** How many records were no changes of rows. Asked for once the rows have been read. */
  skipped?(): number;
  close?(): Promise<void>;
}

/** Rows that are published all together or not at all, along with the positions that they reach. */
export interface ChangeSet {
  /** For messages. Never holds a secret. */
  label: string;
  /** Only the rows of `files` are ever opened twice. */
  open(): Promise<ChangeRows> | ChangeRows;
  /** One, or the parts of an extract. */
  files?: SourceFile[] | undefined;
  /** It is known to be no mere part of an extract. */
  hasAllParts?: boolean | undefined;
  /** Whether these are all the rows of the source. Default: they are if no row is marked as a change. */
  isExtract?: boolean | undefined;
  /** These changes go back to the source's very start, so a table can be built from them. */
  isComplete?: boolean | undefined;
  /** Replaces the table. A table that keeps history gets a `truncate` row instead. */
  rebuild?: boolean | undefined;
  /** The positions that it moves, where undefined forgets one. Asked for once its rows have been read. */
  positions?(): Positions;
  /** Throws if the input is no longer what was read. */
  verify?(): Promise<void>;
}

export interface ReadRequest {
  /** As last published. Empty for a new table, and while `rebuilding`. */
  positions: Positions;
  /** The key as declared, else the table's. */
  key: string[];
  isKeyDeclared: boolean;
  /** The columns as declared, and the table's. */
  columns: Column[];
  /** The first set replaces the table, or fills one that was emptied, so it should hold all the rows. */
  rebuilding: boolean;
  signal: AbortSignal | undefined;
}

/**
 * Gives what comes after the positions. When the next set is asked for, the one before is safely in the landing zone,
 * so the source may then acknowledge it. If another writer gets ahead of a set, that set is dropped, the iteration is
 * ended, and the source is called again with the newer positions.
 */
export type ChangeSource = (request: ReadRequest) => AsyncIterable<ChangeSet>;
