/** Quick loops from text to numbers and flags. */
import { writeInt64, writeInt128 } from "../batch/cells.js";
import { layoutOf, NUMBER, type Vector, widthOf } from "../batch/vector.js";
import type { ColumnType } from "../column-types.js";
import { longDouble } from "../values/long-double.js";
import { EXACT_DIGITS, PlainNumber, POWERS_OF_TEN } from "../values/plain-number.js";
import type { Conversion, FixedLoop } from "./quick-loop.js";

const MINUS = 45;
const DOT = 46;
const ZERO = 48;
const TWO_TO_32 = 4_294_967_296;
/** A word times ten to this power, plus 15 digits, is still exact as a double. */
const STEP_DIGITS = 6;
const WHOLE_DIGITS = { smallint: 5, int: 10, bigint: 19 };

/** Of an integer or decimal type: how many digits it has, and the size that its unscaled values stay below. */
export function capacityOf(type: ColumnType): { precision: number; scale: number; limit: number } {
  if (type.name === "decimal") return { ...type, limit: POWERS_OF_TEN[type.precision] as number };
  const name = type.name as keyof typeof WHOLE_DIGITS;
  return { precision: WHOLE_DIGITS[name], scale: 0, limit: 2 ** (name === "smallint" ? 15 : name === "int" ? 31 : 63) };
}

/** `value` is a safe integer. */
export function writeInteger(into: DataView, row: number, width: number, value: number): void {
  if (width === 8) writeInt64(into, row * 8, value);
  else if (width === 4) into.setInt32(row * 4, value, true);
  else writeInt128(into, row * 16, value);
}

/** A number of 128 bits, with its lowest word first. A bigint for each value would cost more than all the rest. */
const words = new Uint32Array(4);

function multiplyAndAdd(factor: number, addend: number): void {
  let carry = addend;
  for (let at = 0; at < 4; at++) {
    const product = (words[at] as number) * factor + carry;
    words[at] = product;
    carry = Math.floor(product / TWO_TO_32);
  }
}

function shiftAndAdd(digits: number, addend: number): void {
  let left = digits;
  for (; left > STEP_DIGITS; left -= STEP_DIGITS) multiplyAndAdd(1e6, 0);
  multiplyAndAdd(POWERS_OF_TEN[left] as number, addend);
}

/** For 8 or 16 bytes. False where the first are too few. */
function writeLong(
  { sign, head, tail, count }: PlainNumber,
  zeros: number,
  into: DataView,
  row: number,
  width: number,
): boolean {
  words[0] = head;
  words[1] = Math.floor(head / TWO_TO_32);
  words[2] = 0;
  words[3] = 0;
  if (count > EXACT_DIGITS) shiftAndAdd(count - EXACT_DIGITS, tail);
  if (zeros > 0) shiftAndAdd(zeros, 0);
  if (width === 8 && (words[1] as number) >= 2 ** 31) return false;
  if (sign < 0) {
    for (let at = 0; at < 4; at++) words[at] = ~(words[at] as number);
    multiplyAndAdd(1, 1);
  }
  if (width === 8) for (let at = 0; at < 2; at++) into.setUint32(row * 8 + at * 4, words[at] as number, true);
  else for (let at = 0; at < 4; at++) into.setUint32(row * 16 + 12 - at * 4, words[at] as number);
  return true;
}

/**
 * Programs mostly write a number as its column keeps it: a minus or none, and `scale` digits after a dot. Its digits
 * are then its unscaled value. Gives the first row that is written in another way, or has more than `maxDigits`.
 */
function exactPlacesRun(
  from: Vector,
  firstRow: number,
  into: DataView,
  width: number,
  scale: number,
  maxDigits: number,
): number {
  const { bytes, starts, ends, validity, length } = from;
  const fractionBytes = scale > 0 ? scale + 1 : 0;
  for (let row = firstRow; row < length; row++) {
    if (validity !== undefined && validity[row] === 0) continue;
    const end = ends[row] as number;
    const point = end - fractionBytes;
    let at = starts[row] as number;
    if (at >= point || (scale > 0 && bytes[point] !== DOT)) return row;
    const isNegative = bytes[at] === MINUS;
    if (isNegative) at++;
    if (at === point || point - at + scale > maxDigits) return row;
    let value = 0;
    for (; at < end; at++) {
      const digit = (bytes[at] as number) - ZERO;
      if (digit >>> 0 <= 9) value = value * 10 + digit;
      else if (at !== point) return row;
    }
    writeInteger(into, row, width, isNegative ? -value : value);
  }
  return length;
}

/** To an integer or a decimal. */
export function scaledLoop({ type, numbers, spelling }: Conversion): FixedLoop {
  const { precision, scale, limit } = capacityOf(type);
  const width = widthOf(layoutOf(type));
  const plain = new PlainNumber();
  // A dot before three digits must be noted, as it could mark thousands.
  const isDotPlain = scale === 0 || (spelling.decimalMark ?? (scale === 3 ? "," : ".")) === ".";
  const maxDigits = Math.min(type.name === "decimal" ? precision : precision - 1, EXACT_DIGITS);
  return (from, firstRow, into) => {
    const { bytes, starts, ends, validity, length } = from;
    const rest = isDotPlain ? exactPlacesRun(from, firstRow, into, width, scale, maxDigits) : firstRow;
    for (let row = rest; row < length; row++) {
      const kind = validity === undefined ? 1 : validity[row];
      if (kind === 0) continue;
      if (!plain.read(bytes, starts[row] as number, ends[row] as number)) return row;
      if (kind !== NUMBER && !numbers.admits(plain)) return row;
      const { count } = plain;
      const zeros = scale - plain.places;
      if (count + zeros > precision || zeros < -EXACT_DIGITS) return row;
      if (count <= EXACT_DIGITS && count + zeros <= EXACT_DIGITS) {
        const size =
          zeros < 0 ? plain.head / (POWERS_OF_TEN[-zeros] as number) : plain.head * (POWERS_OF_TEN[zeros] as number);
        if (size >= limit || size !== Math.floor(size)) return row;
        writeInteger(into, row, width, plain.sign * size);
      } else if (zeros < 0 || !writeLong(plain, zeros, into, row, width)) return row;
    }
    return length;
  };
}

export function floatLoop({ type, numbers }: Conversion): FixedLoop {
  const isReal = type.name === "real";
  const keptDigits = isReal ? 6 : EXACT_DIGITS;
  const plain = new PlainNumber();
  return ({ bytes, starts, ends, validity, length }, firstRow, into) => {
    for (let row = firstRow; row < length; row++) {
      const kind = validity === undefined ? 1 : validity[row];
      if (kind === 0) continue;
      if (!plain.read(bytes, starts[row] as number, ends[row] as number)) return row;
      if (kind !== NUMBER && !numbers.admits(plain)) return row;
      if (plain.count <= keptDigits && plain.places <= EXACT_DIGITS) {
        if (isReal) into.setFloat32(row * 4, plain.double(), true);
        else into.setFloat64(row * 8, plain.double(), true);
        continue;
      }
      const value = isReal ? Number.NaN : longDouble(plain);
      if (Number.isNaN(value)) return row;
      into.setFloat64(row * 8, value, true);
    }
    return length;
  };
}

const UNKNOWN = -1;
const LOWER_CASE = 0x20202020;
const [TRUE, ALSE] = ["true", "alse"].map((text) => Buffer.from(text).readInt32LE());

/** What a flag of one character means is learnt from the general converter. */
export function bitLoop({ general }: Conversion): FixedLoop {
  const meanings = new Int8Array(128).fill(UNKNOWN);
  const learn = (byte: number): number => {
    try {
      const cell = general(String.fromCharCode(byte));
      meanings[byte] = cell === null ? UNKNOWN : Number(cell);
    } catch {
      // The general converter refuses it again, with its row.
    }
    return meanings[byte] as number;
  };
  return ({ bytes, view, starts, ends, validity, length }, firstRow, into) => {
    for (let row = firstRow; row < length; row++) {
      if (validity !== undefined && validity[row] === 0) continue;
      const start = starts[row] as number;
      const size = (ends[row] as number) - start;
      let bit = UNKNOWN;
      if (size === 1) {
        const byte = bytes[start] as number;
        bit = meanings[byte] === UNKNOWN ? learn(byte) : (meanings[byte] as number);
      } else if (size === 4 && (view.getInt32(start, true) | LOWER_CASE) === TRUE) bit = 1;
      else if (
        size === 5 &&
        ((bytes[start] as number) | 32) === 102 &&
        (view.getInt32(start + 1, true) | LOWER_CASE) === ALSE
      )
        bit = 0;
      if (bit === UNKNOWN) return row;
      into.setUint8(row, bit);
    }
    return length;
  };
}
