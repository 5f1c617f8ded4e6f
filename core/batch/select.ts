/** Some rows of a vector or a batch. The result shares memory with what it came from, and is valid for as long. */
import { Buffer } from "node:buffer";
import { type Batch, originOf } from "./batch.js";
import { ByteSink } from "./bytes.js";
import { Vector } from "./vector.js";

function takenBytes(from: Uint8Array, rows: Int32Array): Uint8Array {
  const into = new Uint8Array(rows.length);
  for (let at = 0; at < rows.length; at++) into[at] = from[rows[at] as number] as number;
  return into;
}

function takeWords(from: DataView, width: number, rows: Int32Array, into: DataView): void {
  for (let word = 0; word < width; word += 4) {
    for (let at = 0; at < rows.length; at++) {
      into.setInt32(at * width + word, from.getInt32((rows[at] as number) * width + word, true), true);
    }
  }
}

function takePlaces({ starts, ends }: Vector, rows: Int32Array, into: Int32Array): void {
  const { length } = rows;
  for (let at = 0; at < length; at++) {
    const row = rows[at] as number;
    into[at] = starts[row] as number;
    into[length + at] = ends[row] as number;
  }
}

/** The rows may repeat, and be in any order. With a `room`, the result lies there, until the room is used again. */
export function takeVector(vector: Vector, given: ArrayLike<number>, room: ByteSink = new ByteSink()): Vector {
  const { type, width, view, bytes } = vector;
  const rows = given instanceof Int32Array ? given : Int32Array.from(given);
  const { length } = rows;
  const validity = vector.validity && takenBytes(vector.validity, rows);
  if (width === 1) return new Vector(type, length, { bytes: Buffer.from(takenBytes(bytes, rows).buffer), validity });
  room.reserve(length * (width || 8));
  if (width > 0) {
    takeWords(view, width, rows, room.view);
    return new Vector(type, length, { bytes: room.bytes, view: room.view, validity });
  }
  const places = new Int32Array(room.bytes.buffer, room.bytes.byteOffset, length * 2);
  takePlaces(vector, rows, places);
  return new Vector(type, length, { bytes, view, starts: places, ends: places.subarray(length), validity });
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
    operations: operations && takenBytes(operations, Int32Array.from(rows)),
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
