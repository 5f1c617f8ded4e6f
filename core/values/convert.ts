import { Buffer } from "node:buffer";
import { LosslessNumber } from "lossless-json";
import { type ColumnType, maxBytesOf } from "../column-types.js";
import { FIRST_DAY, formatDate, formatInstant, formatTime, LAST_DAY, MICROS_PER_DAY } from "./calendar.js";
import { type Cell, integerCell, type Spelling, TypedCell, UnfitValue } from "./cell.js";
import { readDate, readInstant, readTime } from "./dates.js";
import { stringifyJson } from "./json.js";
import { formatDecimal, NumberReader, scaledDouble, scaledInteger } from "./numbers.js";

/** Turns a source's value into a cell without changing it, or throws `UnfitValue`. */
export type Converter = (value: unknown) => Cell;

const INTEGER_LIMITS = { smallint: 2 ** 15, int: 2 ** 31, bigint: 2 ** 63 };
const DAY_BOUNDS: [bigint, bigint] = [BigInt(FIRST_DAY - 1), BigInt(LAST_DAY + 1)];
const INSTANT_BOUNDS: [bigint, bigint] = [
  BigInt(FIRST_DAY) * BigInt(MICROS_PER_DAY) - 1n,
  BigInt(LAST_DAY + 1) * BigInt(MICROS_PER_DAY),
];
/** How the text of a value that was not a string is spelled. */
const TYPED: Spelling = { decimalMark: "." };
const BITS = new Map([
  ...["1", "true", "t", "yes", "y"].map((text) => [text, true] as const),
  ...["0", "false", "f", "no", "n"].map((text) => [text, false] as const),
]);

/** Any value as text. Objects and arrays become JSON, and bytes become `0x` and hex digits. */
export function textOf(value: unknown): string {
  if (typeof value !== "object" || value === null) return String(value);
  if (value instanceof LosslessNumber) return value.value;
  if (value instanceof TypedCell) return formatCell(value.type, value.cell);
  if (value instanceof Uint8Array) return `0x${Buffer.from(value).toString("hex")}`;
  if (value instanceof Date) {
    if (Number.isNaN(value.getTime())) throw new UnfitValue("is not a date");
    return value.toISOString();
  }
  const json = stringifyJson(value);
  // A URL or a library's decimal writes itself as a string.
  return json.startsWith('"') ? (JSON.parse(json) as string) : json;
}

export function isBlankText(text: string): boolean {
  if (text.length === 0) return true;
  const first = text.charCodeAt(0);
  return !(first > 32 && first < 127) && text.trim() === "";
}

/** Blank text has no meaning but NULL in a column that does not hold text. */
function isFilled(value: unknown): value is string {
  return typeof value === "string" && !isBlankText(value);
}

/**
 * Reads any value by way of its text. The busiest types test `isFilled` in a function of their own first, because a
 * call from this shared one cannot be inlined.
 */
function parsing(fromText: (text: string) => Cell): Converter {
  return (value) => {
    if (typeof value === "string") return isFilled(value) ? fromText(value) : null;
    return value === null || value === undefined ? null : fromText(textOf(value));
  };
}

/** Takes a `TypedCell` as it is where it has the column's scale and lies strictly between the bounds. */
function takingCells(type: ColumnType, [low, high]: [bigint, bigint], convert: Converter): Converter {
  const scaleOf = (each: ColumnType): number => ("scale" in each ? each.scale : 0);
  const [scale, lowNumber, highNumber] = [scaleOf(type), Number(low), Number(high)];
  let taken = type;
  return (value) => {
    if (!(value instanceof TypedCell)) return convert(value);
    if (value.type !== taken) {
      if (value.type.name !== type.name || scaleOf(value.type) !== scale) return convert(value);
      taken = value.type;
    }
    const { cell } = value;
    const fits = typeof cell === "number" ? cell > lowNumber && cell < highNumber : cell > low && cell < high;
    return fits ? cell : convert(value);
  };
}

function decimalConverter(type: ColumnType & { name: "decimal" }, spelling: Spelling): Converter {
  const { precision, scale } = type;
  const [written, typed] = [new NumberReader(spelling, scale), new NumberReader(TYPED, scale)];
  const bound = 10n ** BigInt(precision);
  const other = takingCells(
    type,
    [-bound, bound],
    parsing((text) => typed.scaled(text, precision)),
  );
  const limit = Number(bound);
  return (value) => {
    if (isFilled(value)) return written.scaled(value, precision);
    const unscaled = typeof value === "number" ? scaledDouble(value, scale) : Number.NaN;
    return Math.abs(unscaled) < limit ? unscaled : other(value);
  };
}

function checkBytes(bytes: number, limit: number): void {
  if (bytes > limit) throw new UnfitValue(`takes ${bytes} bytes, and the column holds ${limit}`);
}

/** Up to this length, a loop is quicker than a call into Node. */
const SHORT_TEXT = 24;

function isShortAscii(text: string): boolean {
  if (text.length > SHORT_TEXT) return false;
  let allBits = 0;
  for (let index = 0; index < text.length; index++) allBits |= text.charCodeAt(index);
  return allBits < 128;
}

function textConverter(limit: number): Converter {
  return (value) => {
    if (value === null || value === undefined) return null;
    const text = typeof value === "string" ? value : textOf(value);
    if (text.length <= limit && isShortAscii(text)) return text;
    if (text.length * 3 > limit) checkBytes(Buffer.byteLength(text), limit);
    if (!text.isWellFormed()) throw new UnfitValue("holds half of a surrogate pair, which UTF-8 cannot store");
    return text;
  };
}

function binaryConverter(limit: number): Converter {
  const fromHex = parsing((text) => {
    const digits = text.replace(/^[0\\]x/i, "");
    const bytes = Buffer.from(digits, "hex");
    if (bytes.length * 2 !== digits.length || /[^\da-f]/i.test(digits))
      throw new UnfitValue("is not hexadecimal bytes");
    return bytes;
  });
  return (value) => {
    const bytes = value instanceof Uint8Array ? value : (fromHex(value) as Uint8Array | null);
    if (bytes) checkBytes(bytes.length, limit);
    return bytes;
  };
}

function integerConverter(limit: number, spelling: Spelling): Converter {
  const reader = new NumberReader(spelling, 0);
  const parse = parsing((text) => scaledInteger(text, 19, 0));
  const other = (value: unknown): Cell => {
    if (typeof value === "bigint") return integerCell(value);
    if (Number.isSafeInteger(value)) return (value as number) + 0;
    if (!Number.isInteger(value)) return parse(value);
    throw new UnfitValue("is too large for a JavaScript number to be exact", "Pass it as a bigint or a string.");
  };
  return (value) => {
    const cell = isFilled(value) ? reader.scaled(value, 19) : (other(value) as number | bigint | null);
    if (cell !== null && (cell >= limit || cell < -limit)) throw new UnfitValue("is too large");
    return cell;
  };
}

function floatConverter(width: "real" | "float", spelling: Spelling): Converter {
  const reader = new NumberReader(spelling, Number.POSITIVE_INFINITY);
  const typed = new NumberReader(TYPED, Number.POSITIVE_INFINITY);
  const other = parsing((text) => typed.float(text, width));
  return (value) => {
    if (isFilled(value)) return reader.float(value, width);
    return Number.isFinite(value) && (width === "float" || Math.fround(value as number) === value)
      ? (value as number)
      : other(value);
  };
}

/** Of an instant within 285 years of 1970, or else NaN. */
function microsOf(value: unknown): number {
  if (value instanceof TypedCell) {
    return value.type.name === "datetime2" && typeof value.cell === "number" ? value.cell : Number.NaN;
  }
  const micros = value instanceof Date ? value.getTime() * 1000 : Number.NaN;
  return Number.isSafeInteger(micros) ? micros : Number.NaN;
}

function dateConverter(type: ColumnType, spelling: Spelling): Converter {
  const other = takingCells(
    type,
    DAY_BOUNDS,
    parsing((text) => readDate(text, spelling)),
  );
  return (value) => {
    if (isFilled(value)) return readDate(value, spelling);
    const micros = microsOf(value);
    const days = Math.floor(micros / MICROS_PER_DAY);
    return days * MICROS_PER_DAY === micros ? days | 0 : other(value);
  };
}

function instantConverter(type: ColumnType, scale: number, spelling: Spelling): Converter {
  const other = takingCells(
    type,
    INSTANT_BOUNDS,
    parsing((text) => readInstant(text, scale, spelling)),
  );
  const step = 10 ** (6 - scale);
  return (value) => {
    if (isFilled(value)) return readInstant(value, scale, spelling);
    const micros = microsOf(value);
    return Math.floor(micros / step) * step === micros ? micros : other(value);
  };
}

function readBit(text: string): boolean {
  const bit = BITS.get(text.trim().toLowerCase());
  if (bit === undefined) throw new UnfitValue("is neither true nor false");
  return bit;
}

function readGuid(text: string): string {
  const guid = /^\{?([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})\}?$/i.exec(text.trim())?.[1];
  if (guid === undefined) throw new UnfitValue("is not a GUID");
  return guid.toLowerCase();
}

/** Make one for each column of each source: it remembers how the column's numbers were spelled. */
export function converterFor(type: ColumnType, spelling: Spelling = {}): Converter {
  switch (type.name) {
    case "char":
    case "varchar":
      return textConverter(maxBytesOf(type));
    case "varbinary":
      return binaryConverter(maxBytesOf(type));
    case "smallint":
    case "int":
    case "bigint":
      return integerConverter(INTEGER_LIMITS[type.name], spelling);
    case "decimal":
      return decimalConverter(type, spelling);
    case "real":
    case "float":
      return floatConverter(type.name, spelling);
    case "bit": {
      const other = parsing(readBit);
      return (value) => (typeof value === "boolean" ? value : other(value));
    }
    case "date":
      return dateConverter(type, spelling);
    case "datetime2":
      return instantConverter(type, type.scale, spelling);
    case "time":
      return parsing((text) => formatTime(readTime(text, type.scale)));
    case "uniqueidentifier":
      return parsing(readGuid);
  }
}

/** The cell as text that converts back to the same cell, given the decimal mark `.`. */
export function formatCell(type: ColumnType, cell: Exclude<Cell, null>): string {
  if (typeof cell !== "number" && typeof cell !== "bigint") return textOf(cell);
  if (type.name === "decimal") return formatDecimal(cell, type.scale);
  if (type.name === "date") return formatDate(Number(cell));
  return type.name === "datetime2" ? formatInstant(cell) : String(cell);
}
