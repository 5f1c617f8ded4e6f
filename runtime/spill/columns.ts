/** Small helpers for several vectors at once. */
import { VectorBuilder } from "../../core/batch/builder.js";
import { takeVector } from "../../core/batch/select.js";
import type { Vector } from "../../core/batch/vector.js";
import type { ColumnType } from "../../core/column-types.js";

export const INT: ColumnType = { name: "int" };

/** The values of an `int` vector without NULLs, on its own memory. */
export function intsOf(vector: Vector | undefined): Int32Array {
  const { bytes, length } = vector as Vector;
  return new Int32Array(bytes.buffer, bytes.byteOffset, length);
}

export function takeAll(vectors: Vector[], rows: ArrayLike<number>): Vector[] {
  return vectors.map((vector) => takeVector(vector, rows));
}

export function numbersFrom(first: number, count: number): Int32Array {
  const numbers = new Int32Array(count);
  for (let at = 0; at < count; at++) numbers[at] = first + at;
  return numbers;
}

export function pickInts(values: Int32Array, rows: Int32Array): Int32Array {
  const picked = new Int32Array(rows.length);
  for (let at = 0; at < rows.length; at++) picked[at] = values[rows[at] as number] as number;
  return picked;
}

/** The rows below `count` that pass, in order. */
export function rowsWhere(count: number, passes: (row: number) => boolean): Int32Array {
  const rows = new Int32Array(count);
  let length = 0;
  for (let row = 0; row < count; row++) if (passes(row)) rows[length++] = row;
  return rows.subarray(0, length);
}

/** Each group with its rows, both rising. A row of a negative group is left out. */
export function rowsByGroup(groups: Int32Array): [group: number, rows: Int32Array][] {
  let [low, high] = [2 ** 30, -1];
  for (let row = 0; row < groups.length; row++) {
    const group = groups[row] as number;
    if (group > high) high = group;
    if (group < low && group >= 0) low = group;
  }
  if (high < 0) return [];
  const ends = new Int32Array(high - low + 2);
  for (let row = 0; row < groups.length; row++) {
    const next = (groups[row] as number) - low + 1;
    if (next > 0) ends[next] = (ends[next] as number) + 1;
  }
  for (let at = 1; at < ends.length; at++) ends[at] = (ends[at] as number) + (ends[at - 1] as number);
  // Each place starts as its group's start, and has become its end once the group's rows are placed.
  const rows = new Int32Array(groups.length);
  for (let row = 0; row < groups.length; row++) {
    const at = (groups[row] as number) - low;
    if (at < 0) continue;
    rows[ends[at] as number] = row;
    ends[at] = (ends[at] as number) + 1;
  }
  const found: [number, Int32Array][] = [];
  for (let at = 0, start = 0; at <= high - low; start = ends[at++] as number) {
    if (ends[at] !== start) found.push([low + at, rows.subarray(start, ends[at])]);
  }
  return found;
}

/** Rows gathered in memory, which is used again after `clear`. */
export class RowsBuilder {
  private readonly builders: VectorBuilder[];

  constructor(types: ColumnType[]) {
    this.builders = types.map((type) => new VectorBuilder(type));
  }

  get length(): number {
    return this.builders[0]?.length ?? 0;
  }

  get bufferedBytes(): number {
    return this.builders.reduce((sum, { bufferedBytes }) => sum + bufferedBytes, 0);
  }

  add(vectors: Vector[]): void {
    for (const [at, builder] of this.builders.entries()) builder.addRows(vectors[at] as Vector);
  }

  vectors(): Vector[] {
    return this.builders.map((builder) => builder.vector());
  }

  clear(): void {
    for (const builder of this.builders) builder.clear();
  }
}
