/** A page's values as they are stored: numbers, flags, or runs of bytes. None is NULL. */
import { viewOf } from "../../../core/batch/bytes.js";
import { Vector } from "../../../core/batch/vector.js";
import type { ColumnType } from "../../../core/column-types.js";
import type { SchemaElement } from "../../../fabric/parquet/hyparquet.js";
import { deltaIntegers, deltaLengthRuns, deltaRuns } from "./delta-encodings.js";
import { bitsAt, Runs } from "./runs.js";

const BYTES: ColumnType = { name: "varbinary", length: "max" };
const NUMBERS: Record<string, [type: ColumnType, width: number]> = {
  INT32: [{ name: "int" }, 4],
  INT64: [{ name: "bigint" }, 8],
  FLOAT: [{ name: "real" }, 4],
  DOUBLE: [{ name: "float" }, 8],
};

export function storedType({ type }: SchemaElement): ColumnType {
  return type === "BOOLEAN" ? { name: "bit" } : (NUMBERS[type ?? ""]?.[0] ?? BYTES);
}

function widthOf({ type, type_length: length }: SchemaElement): number {
  const width = type === "INT96" ? 12 : (NUMBERS[type ?? ""]?.[1] ?? length ?? 0);
  if (!(width > 0)) throw new Error("a column has values of no possible width");
  return width;
}

function fixedValues(bytes: Buffer, most: number, element: SchemaElement): Vector {
  const [type, width] = [storedType(element), widthOf(element)];
  const count = Math.min(most, Math.floor(bytes.length / width));
  if (type !== BYTES) return new Vector(type, count, { bytes });
  const starts = new Int32Array(count + 1);
  for (let index = 1; index <= count; index++) starts[index] = index * width;
  return new Vector(type, count, { bytes, starts, ends: starts.subarray(1) });
}

/** What lies between the runs is left as ASCII, so that one check of the page as UTF-8 covers each run. */
function plainRuns(page: Buffer, most: number): Vector {
  const view = viewOf(page);
  const room = Math.min(most, page.length >> 2);
  const [starts, ends] = [new Int32Array(room), new Int32Array(room)];
  let [count, at] = [0, 0];
  for (; count < room && at + 4 <= page.length; count++) {
    const length = view.getInt32(at, true);
    if (length < 0 || length > page.length - at - 4) throw new Error("a page lacks a value");
    if (length >= 128) view.setInt32(at, 0);
    starts[count] = at + 4;
    at += 4 + length;
    ends[count] = at;
  }
  return new Vector(BYTES, count, { bytes: page.subarray(0, at), starts, ends });
}

function plainFlags(page: Buffer, most: number): Vector {
  const bytes = Buffer.allocUnsafe(Math.min(most, page.length * 8));
  for (let index = 0; index < bytes.length; index++) bytes[index] = bitsAt(page, index, 1);
  return new Vector({ name: "bit" }, bytes.length, { bytes });
}

function flagRuns(page: Buffer, most: number): Vector {
  const bytes = Buffer.allocUnsafe(most);
  return new Vector({ name: "bit" }, new Runs(page.subarray(4), 1).readAll(bytes), { bytes });
}

/** The page has all first bytes, then all second bytes, and so on. */
function joinedStreams(page: Buffer, width: number): Buffer {
  const count = Math.floor(page.length / width);
  const joined = Buffer.allocUnsafe(count * width);
  for (let stream = 0; stream < width; stream++) {
    for (let index = 0; index < count; index++) joined[index * width + stream] = page[stream * count + index] as number;
  }
  return joined;
}

/** It has fewer than `most` values where some of the page's entries are NULL. It may keep and change the page. */
export function storedValues(page: Buffer, encoding: string, most: number, element: SchemaElement): Vector {
  const { type } = element;
  const isRuns = type === "BYTE_ARRAY" || type === "FIXED_LEN_BYTE_ARRAY";
  if (encoding === "PLAIN" || page.length === 0) {
    if (type === "BOOLEAN") return plainFlags(page, most);
    return type === "BYTE_ARRAY" ? plainRuns(page, most) : fixedValues(page, most, element);
  }
  if (encoding === "RLE" && type === "BOOLEAN") return flagRuns(page, most);
  if (encoding === "BYTE_STREAM_SPLIT") return fixedValues(joinedStreams(page, widthOf(element)), most, element);
  if (encoding === "DELTA_BINARY_PACKED" && (type === "INT32" || type === "INT64")) {
    return fixedValues(deltaIntegers(page, most, widthOf(element)), most, element);
  }
  if (isRuns && (encoding === "DELTA_LENGTH_BYTE_ARRAY" || encoding === "DELTA_BYTE_ARRAY")) {
    const { bytes, starts } = (encoding === "DELTA_BYTE_ARRAY" ? deltaRuns : deltaLengthRuns)(page, most);
    return new Vector(BYTES, starts.length - 1, { bytes, starts, ends: starts.subarray(1) });
  }
  throw new Error(`the encoding ${encoding} is not supported for ${type}`);
}
