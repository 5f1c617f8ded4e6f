/** The common spellings of a number, read on bytes without allocating. */
import type { Buffer } from "node:buffer";

/** A double holds any number of this many digits. */
export const EXACT_DIGITS = 15;
export const POWERS_OF_TEN: Float64Array = Float64Array.from({ length: 39 }, (_, power) => Number(`1e${power}`));

const BLANK = 32;
const COMMA = 44;
const MINUS = 45;
const DOT = 46;
const ZERO = 48;

/**
 * Takes apart up to 30 digits, a decimal mark with or without marks for thousands, a minus at either end and blanks
 * around. One instance serves for all the values of a column.
 */
export class PlainNumber {
  sign = 1;
  /** The first 15 digits, not counting zeros that lead before the mark, and any others. */
  head = 0;
  tail = 0;
  count = 0;
  mark: "." | "," | undefined = undefined;
  /** The digits after the mark. */
  places = 0;
  /** It reads as a whole number too, with its mark between thousands. */
  mayBeThousands = false;

  /** False for any other text. */
  read(bytes: Buffer, from: number, to: number): boolean {
    let start = from;
    let end = to;
    while (end > start && bytes[end - 1] === BLANK) end--;
    if (end === start) return false;
    while (bytes[start] === BLANK) start++;
    this.sign = -1;
    if (bytes[start] === MINUS) start++;
    else if (bytes[end - 1] === MINUS) end--;
    else this.sign = 1;
    let first = start;
    while (first < end && bytes[first] === ZERO) first++;
    let value = 0;
    let point = -1;
    let marks = 0;
    for (let at = first; at < end; at++) {
      const digit = (bytes[at] as number) - ZERO;
      if (digit >>> 0 <= 9) value = value * 10 + digit;
      else if (digit !== DOT - ZERO && digit !== COMMA - ZERO) return false;
      else {
        marks++;
        point = at;
      }
    }
    const count = end - first - marks;
    this.count = count;
    this.head = value;
    if (count > EXACT_DIGITS) this.split(bytes, first, end);
    this.mark = point < 0 ? undefined : bytes[point] === DOT ? "." : ",";
    this.places = point < 0 ? 0 : end - point - 1;
    this.mayBeThousands = this.places === 3 && point - start <= 3 && bytes[start] !== ZERO;
    if (marks > 1 && !(this.places > 0 && isGrouped(bytes, start, point, marks - 1))) return false;
    return end > start && point !== start && count <= EXACT_DIGITS * 2;
  }

  private split(bytes: Buffer, start: number, end: number): void {
    let head = 0;
    let tail = 0;
    for (let at = start, count = 0; at < end; at++) {
      const digit = (bytes[at] as number) - ZERO;
      if (digit < 0) continue;
      if (count++ < EXACT_DIGITS) head = head * 10 + digit;
      else tail = tail * 10 + digit;
    }
    this.head = head;
    this.tail = tail;
  }

  /** The nearest double, given at most 15 digits and places. Both sides are exact, so the quotient is the nearest. */
  double(): number {
    return (this.sign * this.head) / (POWERS_OF_TEN[this.places] as number);
  }
}

/** Whether the marks before the decimal one are of the other kind, and stand before each three digits. */
function isGrouped(bytes: Buffer, start: number, point: number, groups: number): boolean {
  const other = DOT + COMMA - (bytes[point] as number);
  const leading = point - groups * 4 - start;
  for (let at = point - 4; at > start; at -= 4) if (bytes[at] !== other) return false;
  return leading >= 1 && leading <= 3 && bytes[start] !== ZERO;
}
