import type { SourceColumn } from "../../../core/batch/batch.js";
import type { Column } from "../../../core/column-types.js";
import type { RowSource } from "../source.js";

/** The rows whose cursor is NULL or at least `from`, which is in the server's own spelling. Without `from`, all. */
export interface Range {
  cursor: Column;
  from: string | undefined;
}

/** A query on an open connection. */
export interface Model {
  label: string;
  /** The query's columns, without its rows. */
  describe(): Promise<(SourceColumn & Column)[]>;
  /**
   * The cursor's greatest value in the range, if there is one. A time is no later than the server's clock less
   * `lookbackSeconds`, so that a row dated in the future hides no others. Where the server shows no open transactions,
   * it is also that much before the greatest value, whose clock may be another.
   */
  top(range: Range, lookbackSeconds: number): Promise<string | undefined>;
  /** The ids of other sessions' transactions, or undefined where the server does not show them. */
  openTransactions(): Promise<string[] | undefined>;
  /** The last call. */
  read(range?: Range): Promise<Pick<RowSource, "columns" | "batches">>;
  close(): Promise<void>;
}

export const isTime = ({ type }: Column): boolean => type.name === "datetime2" || type.name === "date";
