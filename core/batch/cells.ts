/** Single values in and out of vectors. A loop over many rows should read the vector's arrays instead. */
import { type Cell, integerCell } from "../values/cell.js";
import type { Layout, Vector } from "./vector.js";

const TWO_TO_32 = 4_294_967_296;
/** With a high word within this, a 64-bit integer is a safe one. */
const SAFE_HIGH_WORD = 2 ** 21 - 1;

/** Of a 64-bit integer. It is NaN where a number might not hold it exactly. */
export function safeInt64At(view: DataView, at: number): number {
  const high = view.getInt32(at + 4, true);
  return high < SAFE_HIGH_WORD && high > -SAFE_HIGH_WORD ? high * TWO_TO_32 + view.getUint32(at, true) : Number.NaN;
}

/** `value` is a safe integer. */
export function writeInt64(view: DataView, at: number, value: number): void {
  view.setInt32(at, value, true);
  view.setInt32(at + 4, Math.floor(value / TWO_TO_32), true);
}

/** `value` is a safe integer. */
export function writeInt128(view: DataView, at: number, value: number): void {
  const sign = value < 0 ? -1 : 0;
  view.setInt32(at, sign);
  view.setInt32(at + 4, sign);
  view.setInt32(at + 8, Math.floor(value / TWO_TO_32));
  view.setInt32(at + 12, value);
}

/** Exact in any year: 2^26 seconds are 15,625 times 2^32 microseconds. */
export function writeInstant(view: DataView, at: number, seconds: number, micros: number): void {
  const eras = Math.floor(seconds / 2 ** 26);
  const rest = (seconds - eras * 2 ** 26) * 1e6 + micros;
  view.setInt32(at, rest, true);
  view.setInt32(at + 4, eras * 15_625 + Math.floor(rest / TWO_TO_32), true);
}

/** Writes a cell of fixed width at a byte offset. */
export function writeFixed(layout: Layout, view: DataView, at: number, cell: number | bigint | boolean): void {
  if (layout === "int32") view.setInt32(at, cell as number, true);
  else if (layout === "float64") view.setFloat64(at, cell as number, true);
  else if (layout === "float32") view.setFloat32(at, cell as number, true);
  else if (layout === "boolean") view.setUint8(at, cell ? 1 : 0);
  else if (typeof cell === "number") (layout === "int64" ? writeInt64 : writeInt128)(view, at, cell);
  else if (layout === "int64") view.setBigInt64(at, cell as bigint, true);
  else {
    view.setBigInt64(at, (cell as bigint) >> 64n);
    view.setBigInt64(at + 8, cell as bigint);
  }
}

/** The cell shares no memory with the vector. */
export function cellAt(vector: Vector, row: number): Cell {
  if (vector.isNull(row)) return null;
  const { bytes, view } = vector;
  const at = vector.startOf(row);
  switch (vector.layout) {
    case "text":
      return bytes.toString("utf8", at, vector.endOf(row));
    case "bytes":
      return new Uint8Array(bytes.subarray(at, vector.endOf(row)));
    case "boolean":
      return bytes[at] !== 0;
    case "int32":
      return view.getInt32(at, true);
    case "float32":
      return view.getFloat32(at, true);
    case "float64":
      return view.getFloat64(at, true);
    case "int64": {
      const safe = safeInt64At(view, at);
      return Number.isNaN(safe) ? integerCell(view.getBigInt64(at, true)) : safe;
    }
    case "int128":
      return integerCell((view.getBigInt64(at) << 64n) | view.getBigUint64(at + 8));
  }
}

export function cellsOf(vector: Vector): Cell[] {
  return Array.from({ length: vector.length }, (_, row) => cellAt(vector, row));
}
