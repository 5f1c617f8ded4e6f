/** Rows that may be changes, as a format or a source hands them to a mirror. */
import type { Batch, SourceColumn } from "../../core/batch/batch.js";
import type { MirroredColumn } from "../../core/mirror/shape.js";
import type { Spelling } from "../../core/values/cell.js";

export interface ChangeColumn extends SourceColumn {
  /** It has held only NULL. A column's first type is final, so it is not added to the table until it has a value. */
  awaitsType?: boolean | undefined;
  /** In sparse rows: a schema gave its type, which was not merely found from values. */
  isStated?: boolean | undefined;
  /** For the table to remember: see `MirroredColumn`. */
  hasLargeArrays?: boolean | undefined;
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

/** The table that they are read for, by which messages without a schema are decoded. */
export interface TargetTable {
  /** The key as declared, else the table's. */
  key: string[];
  isKeyDeclared: boolean;
  /** The columns as declared, and the table's. */
  columns: MirroredColumn[];
  /** By the source's name: its values are never stored. */
  omits(column: string): boolean;
  /** The first set replaces the table, or fills one that was emptied, so it should hold all the rows. */
  rebuilding: boolean;
}
