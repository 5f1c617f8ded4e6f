/** Some rows of a vector or a batch. The result shares memory with what it came from, and is valid for as long. */
import { Buffer } from "node:buffer";
import { type Batch, originOf } from "./batch.js";
import { copyBytes, viewOf } from "./bytes.js";
import { Vector } from "./vector.js";

function taken<T extends Int32Array | Uint8Array>(from: T, rows: ArrayLike<number>, into: T): T {
  for (let at = 0; at < rows.length; at++) into[at] = from[rows[at] as number] as number;
  return into;
}

/** The rows may repeat, and be in any order. */
export function takeVector(vector: Vector, rows: ArrayLike<number>): Vector {
  const { type, width, view } = vector;
  const { length } = rows;
  const validity = vector.validity && taken(vector.validity, rows, new Uint8Array(length));
  if (width === 0) {
    const starts = taken(vector.starts, rows, new Int32Array(length));
    const ends = taken(vector.ends, rows, new Int32Array(length));
    return new Vector(type, length, { bytes: vector.bytes, view, starts, ends, validity });
  }
  const bytes = Buffer.allocUnsafe(length * width);
  const into = viewOf(bytes);
  for (let at = 0; at < length; at++) {
    const start = (rows[at] as number) * width;
    copyBytes(view, start, start + width, into, at * width);
  }
  return new Vector(type, length, { bytes, view: into, validity });
}

export function sliceVector(vector: Vector, from: number, to: number): Vector {
  const { type, width, bytes, view } = vector;
  const validity = vector.validity?.subarray(from, to);
  if (width > 0) return new Vector(type, to - from, { bytes: bytes.subarray(from * width, to * width), validity });
  const [starts, ends] = [vector.starts.subarray(from, to), vector.ends.subarray(from, to)];
  return new Vector(type, to - from, { bytes, view, starts, ends, validity });
}

export function takeRows<B extends Batch>(batch: B, rows: ArrayLike<number>): B {
  const { vectors, operations, origins } = batch;
  const at = new Float64Array(rows.length);
  for (let index = 0; index < rows.length; index++) at[index] = originOf(origins, rows[index] as number);
  return {
    ...batch,
    rowCount: rows.length,
    vectors: vectors.map((vector) => takeVector(vector, rows)),
    operations: operations && taken(operations, rows, new Uint8Array(rows.length)),
    origins: { unit: origins.unit, at },
  };
}

export function sliceRows<B extends Batch>(batch: B, from: number, to: number): B {
  const { unit, at } = batch.origins;
  return {
    ...batch,
    rowCount: to - from,
    vectors: batch.vectors.map((vector) => sliceVector(vector, from, to)),
    operations: batch.operations?.subarray(from, to),
    origins: { unit, at: typeof at === "number" ? at + from : Array.prototype.slice.call(at, from, to) },
  };
}
