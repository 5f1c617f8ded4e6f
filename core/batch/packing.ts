/**
 * Vectors as bytes, for the scratch store. They never outlive a run, so this is no stored format.
 * Each vector is: its length, whether it has validity, its validity, its offsets if it has any, and its values.
 */
import { Buffer } from "node:buffer";
import type { ColumnType } from "../column-types.js";
import { type ByteSink, copyBytes, viewOf } from "./bytes.js";
import { layoutOf, NULL, Vector, widthOf } from "./vector.js";

const HEAD_BYTES = 8;

/** Offsets are read in place, which an `Int32Array` can do only at a multiple of four. */
const aligned = (bytes: number): number => (bytes + 3) & ~3;

/** What the texts or bytes of the rows from `from` up to `to` take. */
export function bytesOfRuns({ starts, ends, validity }: Vector, from: number, to: number): number {
  let total = 0;
  for (let row = from; row < to; row++) {
    if (validity === undefined || validity[row] !== NULL) total += (ends[row] as number) - (starts[row] as number);
  }
  return total;
}

/**
 * Appends the texts or bytes of these rows to a sink that has room for them. `offsets` gets where each ends, counted from
 * `base` in the sink. Values that already follow each other are copied at once.
 */
export function appendRuns(
  vector: Vector,
  from: number,
  to: number,
  sink: ByteSink,
  offsets: Int32Array,
  base = 0,
): void {
  const { view, starts, ends, validity } = vector;
  const { view: into } = sink;
  let at = sink.length;
  let runStart = 0;
  let runEnd = 0;
  for (let row = from; row < to; row++) {
    if (validity === undefined || validity[row] !== NULL) {
      if (runStart === runEnd) runStart = starts[row] as number;
      runEnd = ends[row] as number;
    }
    offsets[row - from] = at + runEnd - runStart - base;
    if (row + 1 < to && starts[row + 1] === runEnd) continue;
    copyBytes(view, runStart, runEnd, into, at);
    at += runEnd - runStart;
    sink.length = at;
    runStart = runEnd;
  }
}

function packTexts(vector: Vector, sink: ByteSink): void {
  const { length } = vector;
  const [offsetBytes, valueBytes] = [(length + 1) * 4, aligned(bytesOfRuns(vector, 0, length))];
  sink.reserve(offsetBytes + valueBytes);
  const offsets = new Int32Array(sink.bytes.buffer, sink.bytes.byteOffset + sink.length, length + 1);
  offsets[0] = 0;
  const valuesAt = sink.length + offsetBytes;
  sink.length = valuesAt;
  appendRuns(vector, 0, length, sink, offsets.subarray(1), valuesAt);
  sink.length = valuesAt + valueBytes;
}

/** Appends a multiple of four bytes to a sink that holds a multiple of four. The vectors may differ in length. */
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
