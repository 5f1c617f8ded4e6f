/** The values of one column, in typed arrays only. */
import type { Buffer } from "node:buffer";
import type { ColumnType } from "../column-types.js";
import { indexOfByte, viewOf } from "./bytes.js";

/**
 * How values lie in memory. But for `boolean`, which takes a byte here, a fixed-width value is as in a Parquet page:
 * `int128` is big-endian and the others little-endian. What each number means is said at `Cell`.
 */
export type Layout = "boolean" | "int32" | "int64" | "int128" | "float32" | "float64" | "text" | "bytes";

const WIDTHS = { boolean: 1, int32: 4, int64: 8, int128: 16, float32: 4, float64: 8, text: 0, bytes: 0 };

export function layoutOf(type: ColumnType): Layout {
  switch (type.name) {
    case "bit":
      return "boolean";
    case "smallint":
    case "int":
    case "date":
      return "int32";
    case "bigint":
    case "datetime2":
      return "int64";
    case "decimal":
      return type.precision <= 9 ? "int32" : type.precision <= 18 ? "int64" : "int128";
    case "real":
      return "float32";
    case "float":
      return "float64";
    case "varbinary":
      return "bytes";
    default:
      return "text";
  }
}

/** In bytes, or 0 where values vary in length. */
export function widthOf(layout: Layout): number {
  return WIDTHS[layout];
}

/** What `validity` says of a row. Only a source's text has `NUMBER`: it was a JSON number, so its mark is the dot. */
export const NULL = 0;
export const VALUE = 1;
export const NUMBER = 2;

const NO_OFFSETS = new Int32Array(0);

export interface VectorParts {
  bytes: Buffer;
  /** Of `bytes`, where one is at hand. */
  view?: DataView | undefined;
  starts?: Int32Array | undefined;
  ends?: Int32Array | undefined;
  validity?: Uint8Array | undefined;
}

/** It is never changed once made. Its arrays may be longer than it is, and shared with other vectors. */
export class Vector {
  readonly layout: Layout;
  /** A value of fixed width starts at `row * width`. It is 0 for text and bytes. */
  readonly width: number;
  readonly bytes: Buffer;
  readonly view: DataView;
  /** Where each text, which is valid UTF-8, or run of bytes lies. They may have gaps, overlap and be in any order. */
  readonly starts: Int32Array;
  readonly ends: Int32Array;
  /** A byte for each row, 0 for NULL, whose value is then arbitrary. Without it every row is a `VALUE`. */
  readonly validity: Uint8Array | undefined;

  constructor(
    readonly type: ColumnType,
    readonly length: number,
    parts: VectorParts,
  ) {
    this.layout = layoutOf(type);
    this.width = WIDTHS[this.layout];
    this.bytes = parts.bytes;
    this.view = parts.view ?? viewOf(parts.bytes);
    this.starts = parts.starts ?? NO_OFFSETS;
    this.ends = parts.ends ?? NO_OFFSETS;
    this.validity = parts.validity;
  }

  isNull(row: number): boolean {
    return this.validity !== undefined && this.validity[row] === NULL;
  }

  /** Where the row's value lies in `bytes`, whatever the layout. */
  startOf(row: number): number {
    return this.width === 0 ? (this.starts[row] as number) : row * this.width;
  }

  endOf(row: number): number {
    return this.width === 0 ? (this.ends[row] as number) : (row + 1) * this.width;
  }

  /** The first row that is NULL, or -1. */
  firstNull(): number {
    return this.validity ? indexOfByte(this.validity, this.length, NULL) : -1;
  }

  /** The same memory with some parts replaced, or as another type of the same layout. */
  with(parts: Partial<VectorParts>, type: ColumnType = this.type): Vector {
    const { bytes, view, starts, ends, validity } = this;
    return new Vector(type, this.length, {
      bytes,
      view: parts.bytes ? undefined : view,
      starts,
      ends,
      validity,
      ...parts,
    });
  }
}

/** A column in which few rows have a value. All the others are NULL. */
export interface SparseVector {
  /** The row of each of `values`, rising. */
  rows: Int32Array;
  /** None is NULL. */
  values: Vector;
}
