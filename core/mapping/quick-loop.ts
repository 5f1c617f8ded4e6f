/**
 * A quick loop converts the rows of one vector for as long as they are plain, and leaves any other to the general
 * converter, which alone refuses or replaces a value. Each type has a loop of its own, so that V8 inlines its reader.
 */
import type { ByteSink } from "../batch/bytes.js";
import type { Vector } from "../batch/vector.js";
import type { ColumnType } from "../column-types.js";
import type { Spelling } from "../values/cell.js";
import type { Converter } from "../values/convert.js";
import type { NumberReader } from "../values/numbers.js";

/** For a column of fixed width. It passes over NULLs, writes each value at its row's place, and gives the row it stops at. */
export type FixedLoop = (from: Vector, firstRow: number, into: DataView, intoValidity: Uint8Array) => number;

/** For a column of text or bytes: appends one value that is not NULL, or gives false. */
export type TextCopier = (from: Vector, row: number, into: ByteSink) => boolean;

/** How one column is converted. */
export interface Conversion {
  /** What values must fit. */
  type: ColumnType;
  spelling: Spelling;
  /** Undefined unless SAP's spellings are read. */
  sap: { isKey: boolean } | undefined;
  numbers: NumberReader;
  general: Converter;
  /** Counts a fraction that a quick loop would cut. False where the general converter must see it. */
  countCut(): boolean;
}

export const scaleOf = (type: ColumnType): number => ("scale" in type ? type.scale : 0);
