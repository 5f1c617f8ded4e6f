/**
 * Hashes and compares rows on their bytes. Vectors that are compared have the same layout.
 * Keys compare as in SQL: case counts, while trailing blanks and the sign of zero do not. NULL equals NULL.
 */
import { isBlankText } from "../values/convert.js";
import { hashBytes, mixHash, sameBytes } from "./bytes.js";
import type { Vector } from "./vector.js";

const BLANK = 32;

/** Where the value ends once all that does not tell keys apart is left off. */
export function keyEndOf(vector: Vector, row: number): number {
  const { layout, bytes, view } = vector;
  const start = vector.startOf(row);
  let end = vector.endOf(row);
  if (layout === "text") while (end > start && bytes[end - 1] === BLANK) end--;
  else if (layout === "float64" && view.getFloat64(start, true) === 0) return start;
  else if (layout === "float32" && view.getFloat32(start, true) === 0) return start;
  return end;
}

/** Puts each row's hash of these columns in `hashes`. Another seed gives unrelated hashes. */
export function hashKeys(key: Vector[], rowCount: number, hashes: Int32Array, seed = 1): void {
  hashes.fill(seed, 0, rowCount);
  for (const vector of key) {
    for (let row = 0; row < rowCount; row++) {
      const hash = hashes[row] as number;
      hashes[row] = vector.isNull(row)
        ? mixHash(hash, -1)
        : hashBytes(vector.view, vector.startOf(row), keyEndOf(vector, row), hash);
    }
  }
}

function sameKeyPart(a: Vector, rowA: number, b: Vector, rowB: number): boolean {
  if (a.isNull(rowA) || b.isNull(rowB)) return a.isNull(rowA) && b.isNull(rowB);
  const startA = a.startOf(rowA);
  const startB = b.startOf(rowB);
  const length = keyEndOf(a, rowA) - startA;
  return length === keyEndOf(b, rowB) - startB && sameBytes(a.view, startA, b.view, startB, length);
}

export function sameKey(a: Vector[], rowA: number, b: Vector[], rowB: number): boolean {
  for (let at = 0; at < a.length; at++) if (!sameKeyPart(a[at] as Vector, rowA, b[at] as Vector, rowB)) return false;
  return true;
}

/** Byte for byte. */
export function sameValue(a: Vector, rowA: number, b: Vector, rowB: number): boolean {
  if (a.isNull(rowA) || b.isNull(rowB)) return a.isNull(rowA) && b.isNull(rowB);
  const startA = a.startOf(rowA);
  const startB = b.startOf(rowB);
  const length = a.endOf(rowA) - startA;
  return length === b.endOf(rowB) - startB && sameBytes(a.view, startA, b.view, startB, length);
}

export function isBlankBytes(bytes: Buffer, start: number, end: number): boolean {
  if (start === end) return true;
  const first = bytes[start] as number;
  // Beyond ASCII, only these bytes start a kind of blank.
  const mayBeBlank = first <= BLANK || first === 0xc2 || (first >= 0xe1 && first <= 0xe3) || first === 0xef;
  return mayBeBlank && isBlankText(bytes.toString("utf8", start, end));
}

function isBlank(vector: Vector, row: number): boolean {
  return !vector.isNull(row) && isBlankBytes(vector.bytes, vector.starts[row] as number, vector.ends[row] as number);
}

/**
 * The first row whose key is blank throughout, or -1. Such a key names no row: it is how a file that quotes every
 * field spells a missing one. One part of a key may be blank, as SAP's often are.
 */
export function findBlankKey(key: Vector[]): number {
  const [first] = key;
  if (!first || key.some(({ layout }) => layout !== "text")) return -1;
  for (let row = 0; row < first.length; row++) {
    if (isBlank(first, row) && isBlankThroughout(key, row)) return row;
  }
  return -1;
}

function isBlankThroughout(key: Vector[], row: number): boolean {
  return key.every((vector) => isBlank(vector, row));
}
