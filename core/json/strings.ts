/** The insides of JSON strings. */
import type { Buffer } from "node:buffer";
import type { ByteSink } from "../batch/bytes.js";

const QUOTE = 34;
const BACKSLASH = 92;
const SMALL_U = 117;
const ONES = 0x01010101;
const HIGH_BITS = 0x80808080 | 0;

/** What each letter after a backslash stands for, or 0. */
const ESCAPED = new Uint8Array(256);
for (const letter of '"\\/bfnrt') ESCAPED[letter.charCodeAt(0)] = (JSON.parse(`"\\${letter}"`) as string).charCodeAt(0);
const HEX_DIGITS = Int8Array.from({ length: 256 }, (_, byte) =>
  "0123456789abcdef".indexOf(String.fromCharCode(byte).toLowerCase()),
);

/** The position of the next quote, backslash or control character, or `end`. */
export function plainTextEnd(view: DataView, from: number, end: number): number {
  let at = from;
  for (; at + 4 <= end; at += 4) {
    // Taking from a byte that is too small sets its high bit. Only the lowest such bit is sure, and it is the one wanted.
    const word = view.getInt32(at, true);
    const quotes = ((word ^ (QUOTE * ONES)) - ONES) | 0;
    const backslashes = ((word ^ (BACKSLASH * ONES)) - ONES) | 0;
    const found = (quotes | backslashes | (word - 32 * ONES)) & ~word & HIGH_BITS;
    if (found !== 0) return at + ((31 - Math.clz32(found & -found)) >> 3);
  }
  for (; at < end; at++) {
    const byte = view.getUint8(at);
    if (byte === QUOTE || byte === BACKSLASH || byte < 32) break;
  }
  return at;
}

/** The length of the escape that starts here. For one that is not valid, minus the distance to its fault. */
export function escapeLength(bytes: Buffer, at: number, end: number): number {
  if (at + 1 >= end) return -1;
  const letter = bytes[at + 1] as number;
  if (letter !== SMALL_U) return ESCAPED[letter] ? 2 : -1;
  for (let digit = 2; digit < 6; digit++) {
    if (at + digit >= end || HEX_DIGITS[bytes[at + digit] as number] === -1) return -digit;
  }
  return 6;
}

function codeUnitAt(bytes: Buffer, at: number): number {
  let unit = 0;
  for (let digit = 2; digit < 6; digit++) unit = (unit << 4) | (HEX_DIGITS[bytes[at + digit] as number] as number);
  return unit;
}

function writeCodePoint(into: Buffer, at: number, point: number): number {
  const extra = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  into[at] = extra === 0 ? point : (0xff80 >> extra) | (point >> (6 * extra));
  for (let byte = 1; byte <= extra; byte++) into[at + byte] = 0x80 | ((point >> (6 * (extra - byte))) & 0x3f);
  return at + extra + 1;
}

/**
 * Appends the value of a scanned string, given without its quotes. It is never longer than the string as written.
 * False, with nothing appended, where it holds half of a surrogate pair, which UTF-8 cannot store.
 */
export function appendUnescaped(bytes: Buffer, start: number, end: number, sink: ByteSink): boolean {
  sink.reserve(end - start);
  let { bytes: into, length } = sink;
  for (let at = start; at < end; ) {
    const byte = bytes[at] as number;
    if (byte !== BACKSLASH) {
      into[length++] = byte;
      at++;
    } else if (bytes[at + 1] !== SMALL_U) {
      into[length++] = ESCAPED[bytes[at + 1] as number] as number;
      at += 2;
    } else {
      let point = codeUnitAt(bytes, at);
      at += 6;
      if (point >= 0xd800 && point < 0xe000) {
        const low = at < end && bytes[at] === BACKSLASH && bytes[at + 1] === SMALL_U ? codeUnitAt(bytes, at) : 0;
        if (point >= 0xdc00 || low < 0xdc00 || low >= 0xe000) return false;
        point = 0x10000 + ((point - 0xd800) << 10) + (low - 0xdc00);
        at += 6;
      }
      length = writeCodePoint(into, length, point);
    }
  }
  sink.length = length;
  return true;
}
