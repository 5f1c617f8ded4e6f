/** Quick ways to columns that are stored as text or bytes. */
import { type ByteSink, indexOfByte } from "../batch/bytes.js";
import { keyEndOf } from "../batch/keys.js";
import { NUMBER, type Vector } from "../batch/vector.js";
import { maxBytesOf } from "../column-types.js";
import { PlainMoment } from "../values/plain-dates.js";
import { EXACT_DIGITS, PlainNumber } from "../values/plain-number.js";
import { type Conversion, scaleOf, type TextCopier } from "./quick-loop.js";

const BLANK = 32;
const ZERO = 48;
const TIME = Buffer.from("00:00:00.000000");
const GUID_BYTES = 36;
/** By byte: that of a hex digit in lower case, or 0. */
const HEX = new Uint8Array(256);
for (const digit of "0123456789abcdefABCDEF") HEX[digit.charCodeAt(0)] = digit.toLowerCase().charCodeAt(0);

function allWithin({ bytes, starts, ends, validity, length }: Vector, maxBytes: number): boolean {
  if (validity && indexOfByte(validity, length, NUMBER) >= 0) return false;
  if (bytes.length <= maxBytes) return true;
  for (let row = 0; row < length; row++) {
    if ((ends[row] as number) - (starts[row] as number) > maxBytes && validity?.[row] !== 0) return false;
  }
  return true;
}

function isPadded({ bytes, starts, ends, length }: Vector): boolean {
  for (let row = 0; row < length; row++) {
    const end = ends[row] as number;
    if (end > (starts[row] as number) && bytes[end - 1] === BLANK) return true;
  }
  return false;
}

/** Whether the vector's values are the column's already. */
export function holdsTexts({ type, sap }: Conversion, vector: Vector): boolean {
  if ("length" in type) {
    const isAlike = vector.layout === (type.name === "varbinary" ? "bytes" : "text");
    return isAlike && !(sap?.isKey && isPadded(vector)) && allWithin(vector, maxBytesOf(type));
  }
  return vector.type.name === type.name && scaleOf(vector.type) <= scaleOf(type);
}

function textCopier(maxBytes: number, trims: boolean): TextCopier {
  const plain = new PlainNumber();
  return (from, row, into) => {
    const start = from.starts[row] as number;
    const end = trims ? keyEndOf(from, row) : (from.ends[row] as number);
    if (end - start > maxBytes) return false;
    if (from.validity?.[row] === NUMBER) {
      // JavaScript writes these as they are.
      if (!plain.read(from.bytes, start, end) || plain.count === 0 || plain.count > EXACT_DIGITS) return false;
      if (plain.places > 6 || (plain.places > 0 && from.bytes[end - 1] === ZERO)) return false;
    }
    into.append(from.view, start, end);
    return true;
  };
}

function writeDigits({ bytes, length }: ByteSink, offset: number, count: number, value: number): void {
  for (let at = length + offset + count - 1, rest = value; rest > 0; at--, rest = (rest / 10) | 0)
    bytes[at] = ZERO + (rest % 10);
}

function timeCopier(scale: number, { sap, countCut }: Conversion): TextCopier {
  const moment = new PlainMoment(scale);
  return ({ bytes, starts, ends, validity }, row, into) => {
    const start = starts[row] as number;
    const end = ends[row] as number;
    const isRead =
      moment.readTime(bytes, start, end) ||
      (sap && validity?.[row] !== NUMBER && moment.readCompactTime(bytes, start, end));
    if (!isRead || (moment.isCut && !countCut())) return false;
    const seconds = moment.seconds | 0;
    into.reserve(TIME.length);
    for (let at = 0; at < TIME.length; at++) into.bytes[into.length + at] = TIME[at] as number;
    writeDigits(into, 0, 2, (seconds / 3600) | 0);
    writeDigits(into, 3, 2, ((seconds / 60) | 0) % 60);
    writeDigits(into, 6, 2, seconds % 60);
    writeDigits(into, 9, 6, moment.micros);
    into.length += TIME.length;
    return true;
  };
}

const copyGuid: TextCopier = ({ bytes, starts, ends }, row, into) => {
  const start = starts[row] as number;
  if ((ends[row] as number) - start !== GUID_BYTES) return false;
  into.reserve(GUID_BYTES);
  for (let at = 0; at < GUID_BYTES; at++) {
    const byte = bytes[start + at] as number;
    const isDash = at === 8 || at === 13 || at === 18 || at === 23;
    if (isDash ? byte !== 45 : HEX[byte] === 0) return false;
    into.bytes[into.length + at] = isDash ? byte : (HEX[byte] as number);
  }
  into.length += GUID_BYTES;
  return true;
};

/** From a vector of text. */
export function copierFor(conversion: Conversion): TextCopier | undefined {
  const { type, sap } = conversion;
  if (type.name === "varchar" || type.name === "char") return textCopier(maxBytesOf(type), sap?.isKey === true);
  if (type.name === "time") return timeCopier(type.scale, conversion);
  return type.name === "uniqueidentifier" ? copyGuid : undefined;
}
