/** The one interface through which a mirror reads: files, SAP, Debezium topics, databases and a program's changes. */
import type { SourceFile } from "../../core/mirror/published-files.js";
import type { ChangeRows, TargetTable } from "../formats/change-rows.js";

export type { ChangeBatch, ChangeColumn, ChangeRows } from "../formats/change-rows.js";

/** How far each source, or each partition of one, has been published. The values are small and JSON. */
export type Positions = Record<string, unknown>;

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

export interface ReadRequest extends TargetTable {
  /** As last published. Empty for a new table, and while `rebuilding`. */
  positions: Positions;
  /** The table has no file that one could repeat, so a file's `content` is not needed until its set is verified. */
  takesAnyFile?: boolean | undefined;
  signal: AbortSignal | undefined;
}

/**
 * Gives what comes after the positions. When the next set is asked for, the one before is safely in the landing zone,
 * so the source may then acknowledge it. If another writer gets ahead of a set, that set is dropped, the iteration is
 * ended, and the source is called again with the newer positions.
 */
export type ChangeSource = (request: ReadRequest) => AsyncIterable<ChangeSet>;
