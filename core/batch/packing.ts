/**
 * Vectors as bytes, for the scratch store. They never outlive a run, so this is no stored format.
 * Each vector is: its length, whether it has validity, its validity, its offsets if it has any, and its values.
 */
import { Buffer } from "node:buffer";
import type { ColumnType } from "../column-types.js";
import { type ByteSink, copyBytes, viewOf } from "./bytes.js";
import { layoutOf, Vector, widthOf } from "./vector.js";

const HEAD_BYTES = 8;

/** Offsets are read in place, which an `Int32Array` can do only at a multiple of four. */
const aligned = (bytes: number): number => (bytes + 3) & ~3;

function packTexts(vector: Vector, sink: ByteSink): void {
  const { length, starts, ends, view } = vector;
  let total = 0;
  for (let row = 0; row < length; row++)
    if (!vector.isNull(row)) total += (ends[row] as number) - (starts[row] as number);
  sink.reserve((length + 1) * 4 + aligned(total));
  const { view: into, length: offsetsAt } = sink;
  const valuesAt = offsetsAt + (length + 1) * 4;
  let offset = 0;
  for (let row = 0; row < length; row++) {
    into.setInt32(offsetsAt + row * 4, offset, true);
    if (vector.isNull(row)) continue;
    copyBytes(view, starts[row] as number, ends[row] as number, into, valuesAt + offset);
    offset += (ends[row] as number) - (starts[row] as number);
  }
  into.setInt32(valuesAt - 4, offset, true);
  sink.length = valuesAt + aligned(total);
}

/** Appends a multiple of four bytes to the sink. The vectors may differ in length. */
export function packVectors(vectors: Vector[], sink: ByteSink): void {
  for (const vector of vectors) {
    const { length, validity, width } = vector;
    sink.reserve(HEAD_BYTES + aligned(length) + aligned(length * width));
    sink.view.setInt32(sink.length, length, true);
    sink.view.setInt32(sink.length + 4, validity ? 1 : 0, true);
    sink.length += HEAD_BYTES;
    if (validity) {
      sink.bytes.set(validity.subarray(0, length), sink.length);
      sink.length += aligned(length);
    }
    if (width === 0) packTexts(vector, sink);
    else {
      copyBytes(vector.view, 0, length * width, sink.view, sink.length);
      sink.length += aligned(length * width);
    }
  }
}

/** The vectors lie in `packed` itself, provided that it starts at a multiple of four. */
export function unpackVectors(packed: Buffer, types: ColumnType[]): Vector[] {
  const all = packed.byteOffset % 4 === 0 ? packed : Buffer.from(new Uint8Array(packed).buffer);
  const view = viewOf(all);
  let at = 0;
  const next = (bytes: number): Buffer => {
    const start = at;
    at += aligned(bytes);
    return all.subarray(start, start + bytes);
  };
  return types.map((type) => {
    const length = view.getInt32(at, true);
    const hasValidity = view.getInt32(at + 4, true) === 1;
    at += HEAD_BYTES;
    const validity = hasValidity ? new Uint8Array(all.buffer, next(length).byteOffset, length) : undefined;
    const width = widthOf(layoutOf(type));
    if (width > 0) return new Vector(type, length, { bytes: next(length * width), validity });
    const starts = new Int32Array(all.buffer, next((length + 1) * 4).byteOffset, length + 1);
    return new Vector(type, length, {
      bytes: next(starts[length] as number),
      starts,
      ends: starts.subarray(1),
      validity,
    });
  });
}
