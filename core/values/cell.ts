import type { ColumnType } from "../column-types.js";
import { FabdestError } from "../errors.js";

/**
 * A value in the form that its column stores.
 *
 * | Column | Cell |
 * |---|---|
 * | bit | boolean |
 * | smallint, int, real, float | number |
 * | bigint; decimal (unscaled); datetime2 (microseconds since 1970, UTC) | number if safe, else bigint |
 * | date | number of days since 1970 |
 * | time (`HH:MM:SS.ffffff`), uniqueidentifier, char, varchar | string |
 * | varbinary | Uint8Array |
 */
export type Cell = null | boolean | number | bigint | string | Uint8Array;

/** A date, instant or decimal from a source that stores it as we do, which saves writing and parsing its text. */
export class TypedCell {
  constructor(
    readonly type: ColumnType,
    readonly cell: number | bigint,
  ) {}
}

/** Settles text that could be read in two ways. Without a setting, such text is refused. */
export interface Spelling {
  /** For 03/04/2026. */
  dateOrder?: "dmy" | "mdy" | undefined;
  /** For 1,234. */
  decimalMark?: "." | "," | undefined;
  /** Digits of a second that a column has no room for are cut off, and counted. */
  cutFractions?: boolean | undefined;
}

/** Values of one column that were stored as something else, as the settings ask. */
export interface Replaced {
  column: string;
  reason: "invalid date" | "date in 9999" | "time 24:00:00" | "fraction cut";
  count: number;
  /** Up to three different ones. */
  examples: string[];
}

/** A value that its column cannot hold exactly. The caller knows the line and column, and adds them. */
export class UnfitValue extends Error {
  constructor(
    /** Completes "The value ...". */
    readonly reason: string,
    readonly remedy: string = "Correct the value, or give the column a type that holds it.",
  ) {
    super(reason);
  }
}

/** For a reader. It leaves the value out, as no column rule has been applied yet. `where` names the line and column. */
export function valueUnreadable(where: string, { reason, remedy }: UnfitValue): FabdestError {
  return new FabdestError("VALUE_INVALID", `${where}: the value ${reason}.`, remedy);
}

export const halfSurrogate = (): UnfitValue =>
  new UnfitValue("holds half of a surrogate pair, which UTF-8 cannot store");

/** Keeps one form for each integer, so that equal cells compare equal. */
export function integerCell(value: bigint): number | bigint {
  const small = Number(value);
  return Number.isSafeInteger(small) ? small : value;
}
