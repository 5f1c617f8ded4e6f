/** Single values from bytes, where they are plainly spelled. Anything else gives NaN, and is for the general readers. */
import type { Buffer } from "node:buffer";
import { PlainMoment } from "./plain-dates.js";
import { EXACT_DIGITS, PlainNumber } from "./plain-number.js";

const moments = Array.from({ length: 7 }, (_, scale) => new PlainMoment(scale));
const number = new PlainNumber();

/** Microseconds since 1970 of an ISO 8601 instant that the scale holds, and that is within 285 years of then. */
export function plainMicrosAt(bytes: Buffer, start: number, end: number, scale: number): number {
  const moment = moments[scale] as PlainMoment;
  const isPlain = bytes[start + 4] === 45 && moment.readInstant(bytes, start, end) && !moment.isCut;
  return isPlain && Math.abs(moment.seconds) < 9e9 ? moment.seconds * 1e6 + moment.micros : Number.NaN;
}

/** Of a JSON number that has no exponent and at most 15 digits. */
export function plainDoubleAt(bytes: Buffer, start: number, end: number): number {
  const isPlain = number.read(bytes, start, end) && number.count <= EXACT_DIGITS && number.places <= EXACT_DIGITS;
  return isPlain ? number.double() : Number.NaN;
}
