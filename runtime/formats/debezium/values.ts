/** Debezium's encodings of dates, times, decimals and bytes. */
import { LosslessNumber } from "lossless-json";
import { type ColumnType, INSTANT, TEXT } from "../../../core/column-types.js";
import type { DebeziumSettings } from "../../../core/manifest/debezium.js";
import {
  FIRST_DAY,
  formatInstant,
  formatTime,
  instantCell,
  LAST_DAY,
  MICROS_PER_DAY,
} from "../../../core/values/calendar.js";
import { integerCell, TypedCell, UnfitValue } from "../../../core/values/cell.js";
import { textOf } from "../../../core/values/convert.js";
import { formatDecimal } from "../../../core/values/numbers.js";

/** One field of a Kafka Connect schema. */
export interface FieldSchema {
  field?: string;
  type?: string;
  name?: string;
  parameters?: Record<string, string>;
  fields?: FieldSchema[];
  items?: FieldSchema;
}

/** Turns a value that is not null into one that the standard converters take. It throws `UnfitValue`. */
export type Decode = (value: unknown) => unknown;

export interface Encoding {
  type: ColumnType;
  decode?: Decode;
}

const DATE: ColumnType = { name: "date" };
/** MySQL's times reach 838 hours either way, and PostgreSQL's 24:00:00. Fabric gets every time as text anyway. */
const TIME: ColumnType = { name: "varchar", length: 32 };
const BYTES: ColumnType = { name: "varbinary", length: "max" };
const NANOS = { milli: 1_000_000n, micro: 1000n, nano: 1n };
const NANOS_PER_HOUR = 3_600_000_000_000n;
type Unit = keyof typeof NANOS;
const BASE64 = /^(?:[A-Za-z\d+/]{4})*(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?$/;

/** PostgreSQL's `infinity` and `-infinity` become the last and the first instant that Fabric has. */
const INFINITIES = new Map<string, number | bigint>([
  ...["infinity", "9223372036825200000", "9223372036854775807"].map(
    (text) => [text, instantCell(LAST_DAY, MICROS_PER_DAY - 1)] as const,
  ),
  ...["-infinity", "-9223372036832400000", "-9223372036854775808"].map(
    (text) => [text, instantCell(FIRST_DAY, 0)] as const,
  ),
]);
/** PostgreSQL's own first and last days. Its infinite dates arrive as numbers beyond them. */
const [FIRST_FINITE_DAY, LAST_FINITE_DAY] = [-2_440_588, 2_145_042_905];

const isNumber = (value: unknown): boolean => typeof value === "number" || value instanceof LosslessNumber;

function whole(value: unknown): bigint {
  if (!/^-?\d{1,20}$/.test(String(value))) throw new UnfitValue("is not a whole number");
  return BigInt(String(value));
}

function bytes(value: unknown): Buffer {
  const decoded = Buffer.from(String(value), "base64");
  if (typeof value !== "string" || decoded.toString("base64") !== value) throw new UnfitValue("is not base64");
  return decoded;
}

/** Big-endian two's complement. */
export function unscaled(value: unknown): number | bigint {
  const data = bytes(value);
  if (data.length === 0 || data.length > 200) throw new UnfitValue("is not a decimal");
  if (data.length <= 6) return data.readIntBE(0, data.length);
  return integerCell(BigInt.asIntN(data.length * 8, BigInt(`0x${data.toString("hex")}`)));
}

const days: Decode = (value) => {
  if (!isNumber(value)) return isoText(value);
  const day = Number(whole(value));
  return new TypedCell(DATE, day > LAST_FINITE_DAY ? LAST_DAY : day < FIRST_FINITE_DAY ? FIRST_DAY : day);
};

/** Debezium's ISO text ends in `Z` even where there is no time or no date. */
const isoText: Decode = (value) =>
  typeof value === "string" && value.endsWith("Z") ? value.replace(/^([\d-]+|[\d:.]+)Z$/, "$1") : value;

function instant(unit: Unit): Decode {
  return (value) => {
    if (unit !== "nano" && typeof value === "number" && Number.isSafeInteger(value * (unit === "milli" ? 1000 : 1))) {
      return new TypedCell(INSTANT, value * (unit === "milli" ? 1000 : 1));
    }
    const infinity = INFINITIES.get(String(value));
    if (infinity !== undefined) return new TypedCell(INSTANT, infinity);
    if (!isNumber(value)) return value;
    const nanos = whole(value) * NANOS[unit];
    const rest = ((nanos % 1000n) + 1000n) % 1000n;
    const micros = integerCell((nanos - rest) / 1000n);
    if (micros < instantCell(FIRST_DAY, 0) || micros >= instantCell(LAST_DAY + 1, 0)) {
      throw new UnfitValue(`is outside the years 1 to 9999, read as ${unit}seconds`, UNIT_REMEDY);
    }
    // Nanoseconds stay in the text, for the column to keep or to refuse.
    if (rest === 0n) return new TypedCell(INSTANT, micros);
    return `${formatInstant(micros).slice(0, -1).padEnd(26, "0")}${String(rest).padStart(3, "0")}Z`;
  };
}

function timeOfDay(unit: Unit): Decode {
  return (value) => {
    if (!isNumber(value)) return isoText(value);
    const signed = whole(value) * NANOS[unit];
    const nanos = signed < 0n ? -signed : signed;
    const hours = `${signed < 0n ? "-" : ""}${String(nanos / NANOS_PER_HOUR).padStart(2, "0")}`;
    const rest = formatTime(Number((nanos % NANOS_PER_HOUR) / 1000n)).slice(2);
    return `${hours}${rest}${nanos % 1000n === 0n ? "" : String(nanos % 1000n).padStart(3, "0")}`;
  };
}

const variableScale: Decode = (given) => {
  const { scale, value } = given as { scale?: unknown; value?: unknown };
  if (typeof scale !== "number" || Math.abs(scale) > 1000) return given;
  const digits = unscaled(value);
  return new LosslessNumber(scale < 0 ? String(BigInt(digits) * 10n ** BigInt(-scale)) : formatDecimal(digits, scale));
};

/** By the last part of the schema's name. */
const NAMED = new Map<string, Encoding>(
  Object.entries({
    Date: { type: DATE, decode: days },
    IsoDate: { type: DATE, decode: isoText },
    Time: { type: TIME, decode: timeOfDay("milli") },
    MicroTime: { type: TIME, decode: timeOfDay("micro") },
    NanoTime: { type: TIME, decode: timeOfDay("nano") },
    IsoTime: { type: { name: "time", scale: 6 }, decode: isoText },
    Timestamp: { type: INSTANT, decode: instant("milli") },
    MicroTimestamp: { type: INSTANT, decode: instant("micro") },
    NanoTimestamp: { type: INSTANT, decode: instant("nano") },
    IsoTimestamp: { type: INSTANT, decode: instant("micro") },
    ZonedTimestamp: { type: INSTANT, decode: instant("micro") },
    VariableScaleDecimal: { type: TEXT, decode: variableScale },
  }),
);

const PRIMITIVE = new Map<string, Encoding>(
  Object.entries({
    boolean: { type: { name: "bit" } },
    int8: { type: { name: "smallint" } },
    int16: { type: { name: "smallint" } },
    int32: { type: { name: "int" } },
    int64: { type: { name: "bigint" } },
    float: { type: { name: "real" } },
    float32: { type: { name: "real" } },
    double: { type: { name: "float" } },
    float64: { type: { name: "float" } },
    bytes: { type: BYTES, decode: bytes },
  }),
);

/** An array is stored as JSON, whose dates, times and decimals should read as they do in a column. */
function arrayOf(items: FieldSchema): Encoding {
  const { type, decode } = encodingFromSchema(items);
  if (!decode || type.name === "varbinary") return { type: TEXT };
  const readable = (item: unknown): unknown => (item instanceof TypedCell ? textOf(item) : item);
  return {
    type: TEXT,
    decode: (value) =>
      Array.isArray(value) ? value.map((item) => (item === null ? null : readable(decode(item)))) : value,
  };
}

/** Whether PostgreSQL's connector marks an array of this type that an update left unchanged. */
export function hasPlaceholder({ items }: FieldSchema): boolean {
  if (/\.(Date|Uuid|Json)$/.test(items?.name ?? "")) return true;
  return !items?.name && ["int32", "int64", "string", "bytes"].includes(items?.type ?? "");
}

export function encodingFromSchema({ type = "", name = "", parameters, items }: FieldSchema): Encoding {
  if (items) return arrayOf(items);
  const logical = /^(?:io\.debezium|org\.apache\.kafka\.connect)\..*\.(\w+)$/.exec(name)?.[1] ?? "";
  if (logical !== "Decimal") return NAMED.get(logical) ?? PRIMITIVE.get(type) ?? { type: TEXT };
  const scale = Number(parameters?.scale ?? 0);
  const precision = Number(parameters?.["connect.decimal.precision"] ?? 38);
  const decode: Decode = (value) => (isNumber(value) ? value : variableScale({ scale, value }));
  const fits = scale >= 0 && scale <= precision && precision <= 38;
  return { type: fits ? { name: "decimal", precision, scale } : TEXT, decode };
}

const UNIT_REMEDY =
  "Declare the column with the source's own fractional digits: up to 3 means milliseconds, and more microseconds.";

/** Without a schema, the column's type must say how its values are encoded. */
export function decodeFromType(type: ColumnType, { decimals }: DebeziumSettings): Decode | undefined {
  switch (type.name) {
    case "date":
      return days;
    case "time":
      return timeOfDay(type.scale <= 3 ? "milli" : "micro");
    case "datetime2": {
      const decode = instant(type.scale <= 3 ? "milli" : "micro");
      return (value) => {
        // Milliseconds of any recent year, read as microseconds, fall in the first weeks of 1970.
        if (type.scale <= 3 || typeof value !== "number" || value < 1e11 || value > 1e13) return decode(value);
        throw new UnfitValue("looks like milliseconds, and the column's type says microseconds", UNIT_REMEDY);
      };
    }
    case "varbinary":
      return bytes;
    case "decimal":
      return (value) => {
        if (typeof value !== "string") return variableScale(value);
        if (decimals === "string" || !BASE64.test(value) || value === "") return value;
        if (decimals === "precise" || !/^\+?\d+$/.test(value)) return new TypedCell(type, unscaled(value));
        const remedy = "Say how the connector writes decimals, with --debezium-decimals precise or string (decimals).";
        throw new UnfitValue("could be a number or base64", remedy);
      };
    default:
      return undefined;
  }
}
