import { Buffer } from "node:buffer";
import { LosslessNumber } from "lossless-json";
import { type ColumnType, maxBytesOf } from "../column-types.js";
import { formatDate, formatInstant, formatTime } from "./calendar.js";
import { type Cell, halfSurrogate, type Spelling, TypedCell, UnfitValue } from "./cell.js";
import { readDate, readInstant, readTime } from "./dates.js";
import { stringifyJson } from "./json.js";
import { exactFloat, formatDecimal, NumberReader, scaledInteger } from "./numbers.js";

/** Turns a source's value into a cell without changing it, or throws `UnfitValue`. */
export type Converter = (value: unknown) => Cell;

const INTEGER_LIMITS = { smallint: 2 ** 15, int: 2 ** 31, bigint: 2 ** 63 };
/** Reads the text of a value that was not a string. */
const TYPED = new NumberReader(".", Number.POSITIVE_INFINITY);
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

/** Reads any value by way of its text. Blank text has no meaning but NULL in a column that does not hold text. */
function parsing(fromText: (text: string) => Cell): Converter {
  return (value) => {
    if (typeof value === "string") return isBlankText(value) ? null : fromText(value);
    return value === null || value === undefined ? null : fromText(textOf(value));
  };
}

/** `fromCanonical` gets the number as JavaScript writes them. */
function parsingNumbers(written: NumberReader, fromCanonical: (canonical: string) => Cell): Converter {
  const [fromString, fromOther] = [written, TYPED].map((reader) =>
    parsing((text) => fromCanonical(reader.canonical(text))),
  );
  return (value) => (typeof value === "string" ? (fromString as Converter) : (fromOther as Converter))(value);
}

function checkBytes(bytes: number, limit: number): void {
  if (bytes > limit) throw new UnfitValue(`takes ${bytes} bytes, and the column holds ${limit}`);
}

function textConverter(limit: number): Converter {
  return (value) => {
    if (value === null || value === undefined) return null;
    const text = typeof value === "string" ? value : textOf(value);
    if (text.length * 3 > limit) checkBytes(Buffer.byteLength(text), limit);
    if (!text.isWellFormed()) throw halfSurrogate();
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

function integerConverter(limit: number, numbers: NumberReader): Converter {
  const parse = parsingNumbers(numbers, (canonical) => scaledInteger(canonical, 19, 0));
  return (value) => {
    if (Number.isInteger(value) && !Number.isSafeInteger(value)) {
      throw new UnfitValue("is too large for a JavaScript number to be exact", "Pass it as a bigint or a string.");
    }
    const cell = (Number.isInteger(value) ? (value as number) + 0 : parse(value)) as number | bigint | null;
    if (cell !== null && (cell >= limit || cell < -limit)) throw new UnfitValue("is too large");
    return cell;
  };
}

function floatConverter(width: "real" | "float", numbers: NumberReader): Converter {
  const parse = parsingNumbers(numbers, (canonical) => exactFloat(canonical, width));
  return (value) =>
    Number.isFinite(value) && (width === "float" || Math.fround(value as number) === value)
      ? (value as number)
      : parse(value);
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

export function numberReaderFor(type: ColumnType, { decimalMark }: Spelling): NumberReader {
  const isFloat = type.name === "float" || type.name === "real";
  return new NumberReader(decimalMark, type.name === "decimal" ? type.scale : isFloat ? Number.POSITIVE_INFINITY : 0);
}

/** Make one for each column of each source: `numbers` remembers how the column's numbers were spelled. */
export function converterFor(
  type: ColumnType,
  spelling: Spelling = {},
  numbers: NumberReader = numberReaderFor(type, spelling),
): Converter {
  switch (type.name) {
    case "char":
    case "varchar":
      return textConverter(maxBytesOf(type));
    case "varbinary":
      return binaryConverter(maxBytesOf(type));
    case "smallint":
    case "int":
    case "bigint":
      return integerConverter(INTEGER_LIMITS[type.name], numbers);
    case "decimal":
      return parsingNumbers(numbers, (canonical) => scaledInteger(canonical, type.precision, type.scale));
    case "real":
    case "float":
      return floatConverter(type.name, numbers);
    case "bit":
      return parsing(readBit);
    case "date":
      return parsing((text) => readDate(text, spelling));
    case "datetime2":
      return parsing((text) => readInstant(text, type.scale, spelling));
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
