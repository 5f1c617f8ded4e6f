/** Result values without loss. */
import metadataParser from "tedious/lib/metadata-parser.js";
import valueParser from "tedious/lib/value-parser.js";
import { formatDate, formatInstant, formatTime, instantCell } from "../../core/values/calendar.js";
import { textOf } from "../../core/values/convert.js";
import { formatDecimal } from "../../core/values/numbers.js";

export type ExactValue = null | boolean | number | string;

export interface DriverType {
  type: { name: string };
  dataLength?: number;
  precision?: number;
  scale: number;
  collation?: { codepage?: string };
}
export interface DriverColumn extends DriverType {
  colName: string;
}
export interface DriverCell {
  value: unknown;
  metadata: DriverType;
}
type Options = { appName?: string };
type ReadMetadata = (bytes: Buffer, offset: number, options: Options) => { value: DriverType };
type ReadValue = (
  bytes: Buffer,
  offset: number,
  metadata: DriverType,
  options: Options,
) => { value: unknown; offset: number };

// The driver turns decimals and money into doubles and has no setting against that, so its reader is wrapped. Connections that
// are not ours, in a program that also uses the driver, keep its own behaviour.
const parser = valueParser as unknown as { readValue: ReadValue };
const readValue = parser.readValue;
parser.readValue = (bytes, offset, metadata, options) => {
  const result = readValue(bytes, offset, metadata, options);
  if (result.value === null || options.appName !== APP_NAME) return result;
  const { name } = metadata.type;
  // Where the type is nullable, the first byte is the length.
  const value = bytes.subarray(name.endsWith("N") ? offset + 1 : offset, result.offset);
  if (name === "DecimalN" || name === "NumericN") result.value = formatDecimal(decimalOf(value), metadata.scale);
  else if (name.includes("Money")) result.value = formatDecimal(moneyOf(value), 4);
  return result;
};

/** A sign, and a little-endian magnitude. */
function decimalOf(bytes: Buffer): bigint {
  const magnitude = BigInt(`0x${Buffer.from(bytes.subarray(1)).reverse().toString("hex")}`);
  return bytes[0] === 1 ? magnitude : -magnitude;
}

/** Of eight bytes, the high half comes first. */
function moneyOf(bytes: Buffer): bigint {
  const first = BigInt(bytes.readInt32LE(0));
  return bytes.length === 4 ? first : (first << 32n) + BigInt(bytes.readUInt32LE(4));
}

// Its UTF-8 decoder drops a leading U+FEFF, so it is asked for the bytes of such a column, one to a character.
const UNDECODED = "binary";
const describer = metadataParser as unknown as { readMetadata: ReadMetadata };
const readMetadata = describer.readMetadata;
describer.readMetadata = (bytes, offset, options) => {
  const result = readMetadata(bytes, offset, options);
  const { type, collation } = result.value;
  if (options.appName === APP_NAME && /^(Var)?Char$/.test(type.name) && collation?.codepage === "utf-8") {
    collation.codepage = UNDECODED;
  }
  return result;
};

export const isUtf8Text = ({ collation }: DriverType): boolean => collation?.codepage === UNDECODED;

export const APP_NAME = "fabric-destination";

/** `bigint` and `decimal` are strings, dates `YYYY-MM-DD`, instants ISO 8601 in UTC, and bytes `0x` and hex digits. */
export function exactValue({ value, metadata }: DriverCell): ExactValue {
  const type = metadata.type.name;
  if (typeof value === "string" && isUtf8Text(metadata)) {
    return Buffer.from(value, UNDECODED).toString();
  }
  if (value instanceof Uint8Array) return textOf(value);
  if (type === "UniqueIdentifier" && typeof value === "string") return value.toLowerCase();
  if (!(value instanceof Date)) return value as ExactValue;
  const days = Math.floor(value.getTime() / 86_400_000);
  if (type === "Date") return formatDate(days);
  // The driver keeps the part below a millisecond here, in seconds.
  const { nanosecondsDelta = 0 } = value as { nanosecondsDelta?: number };
  const ticks = Math.round(nanosecondsDelta * 1e7);
  const micros = (value.getTime() - days * 86_400_000) * 1000 + Math.floor(ticks / 10);
  // SQL Server has a seventh decimal, which Fabric does not.
  const time = formatTime(micros) + (ticks % 10 || "");
  if (type === "Time") return time;
  return ticks % 10 ? `${formatDate(days)}T${time}Z` : formatInstant(instantCell(days, micros));
}
