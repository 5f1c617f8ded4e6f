/** Compares pairs of rows of two vectors of one layout, byte for byte. */
import { sameBytes } from "../../../../core/batch/bytes.js";
import type { Vector } from "../../../../core/batch/vector.js";

/** Gives the first pair from `from` on whose bytes differ, or the number of pairs. It does not look at NULLs. */
type Search = (a: Vector, rowsA: Int32Array, b: Vector, rowsB: Int32Array, from: number) => number;

const nextUnequalWords: Search = ({ view: a, width }, rowsA, { view: b }, rowsB, from) => {
  for (let at = from; at < rowsA.length; at++) {
    const startA = (rowsA[at] as number) * width;
    const startB = (rowsB[at] as number) * width;
    for (let word = 0; word < width; word += 4) {
      if (a.getInt32(startA + word, true) !== b.getInt32(startB + word, true)) return at;
    }
  }
  return rowsA.length;
};

const nextUnequalFlag: Search = ({ bytes: a }, rowsA, { bytes: b }, rowsB, from) => {
  let at = from;
  while (at < rowsA.length && a[rowsA[at] as number] === b[rowsB[at] as number]) at++;
  return at;
};

const nextUnequalRun: Search = (a, rowsA, b, rowsB, from) => {
  const { view: viewA, starts: startsA, ends: endsA } = a;
  const { view: viewB, starts: startsB, ends: endsB } = b;
  for (let at = from; at < rowsA.length; at++) {
    const rowA = rowsA[at] as number;
    const rowB = rowsB[at] as number;
    const startA = startsA[rowA] as number;
    const startB = startsB[rowB] as number;
    const length = (endsA[rowA] as number) - startA;
    if (length !== (endsB[rowB] as number) - startB || !sameBytes(viewA, startA, viewB, startB, length)) return at;
  }
  return rowsA.length;
};

/** Marks each pair that differs, and gives whether any does. */
export function markDifferences(
  a: Vector,
  rowsA: Int32Array,
  b: Vector,
  rowsB: Int32Array,
  marks: Uint8Array,
): boolean {
  const next = a.width === 0 ? nextUnequalRun : a.width === 1 ? nextUnequalFlag : nextUnequalWords;
  let differs = false;
  for (let at = next(a, rowsA, b, rowsB, 0); at < marks.length; at = next(a, rowsA, b, rowsB, at + 1)) {
    if (a.isNull(rowsA[at] as number)) continue;
    marks[at] = 1;
    differs = true;
  }
  for (let at = 0; (a.validity || b.validity) && at < marks.length; at++) {
    if (a.isNull(rowsA[at] as number) === b.isNull(rowsB[at] as number)) continue;
    marks[at] = 1;
    differs = true;
  }
  return differs;
}
