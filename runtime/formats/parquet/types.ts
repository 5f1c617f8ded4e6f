/** What each Parquet type is in Fabric, and how its stored values are read without loss. */
import type { SchemaElement } from "hyparquet";
import { DEFAULT_PARSERS, parseFloat16 } from "hyparquet/src/convert.js";
import { type ColumnType, INSTANT, TEXT } from "../../../core/column-types.js";
import { formatInstant, formatTime } from "../../../core/values/calendar.js";
import { integerCell, TypedCell } from "../../../core/values/cell.js";

export type Stored = boolean | number | bigint | Uint8Array;

export interface Reading {
  /** Undefined for a column that can only be null. */
  type: ColumnType | undefined;
  /** Makes a plain value of stored bytes. */
  unpack?: (bytes: Uint8Array, start: number, end: number) => Stored | string | undefined;
  /** Runs after `unpack`. Absent where there is nothing left to do. */
  read?: (stored: Stored) => unknown;
}

const DATE: ColumnType = { name: "date" };
const NANOS_PER_UNIT = { MILLIS: 1_000_000n, MICROS: 1000n, NANOS: 1n };
const JULIAN_DAY_OF_1970 = 2_440_588n;
const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

export function decodeUtf8(bytes: Uint8Array, start?: number, end?: number): string {
  return utf8.decode(bytes.subarray(start, end));
}

/** Big-endian two's complement. */
function signedInteger(bytes: Uint8Array, start: number, end: number): number | bigint {
  let head = start < end && (bytes[start] as number) >= 128 ? -1 : 0;
  let index = start;
  for (; index < end && Math.abs(head) < 2 ** 44; index++) head = head * 256 + (bytes[index] as number);
  if (index === end) return head;
  let value = BigInt(head);
  while (index < end) {
    const first = index;
    let next = 0;
    for (; index < end && index < first + 6; index++) next = next * 256 + (bytes[index] as number);
    value = (value << BigInt((index - first) * 8)) + BigInt(next);
  }
  return integerCell(value);
}

function decimalReading(precision: number, scale: number, isBytes: boolean): Reading {
  const type: ColumnType = { name: "decimal", precision, scale };
  const read = (stored: Stored): TypedCell =>
    new TypedCell(type, typeof stored === "bigint" && !isBytes ? integerCell(stored) : (stored as number | bigint));
  return { type: precision <= 38 ? type : TEXT, read, ...(isBytes ? { unpack: signedInteger } : {}) };
}

/** Nanoseconds stay in the text, for a column to keep or to refuse. */
function instantOf(nanos: bigint): unknown {
  const rest = ((nanos % 1000n) + 1000n) % 1000n;
  const micros = integerCell((nanos - rest) / 1000n);
  if (rest === 0n) return new TypedCell(INSTANT, micros);
  return `${formatInstant(micros).slice(0, -1).padEnd(26, "0")}${String(rest).padStart(3, "0")}Z`;
}

function timeOf(nanos: bigint): string {
  const text = `${formatTime(Number(nanos / 1000n))}${nanos % 1000n === 0n ? "" : String(nanos % 1000n).padStart(3, "0")}`;
  return nanos >= 0n && nanos < 86_400_000_000_000n ? text : `${nanos} nanoseconds`;
}

function integerReading(bits: number, isSigned: boolean): Reading {
  if (isSigned || bits < 32)
    return { type: { name: bits + (isSigned ? 0 : 1) <= 16 ? "smallint" : bits <= 32 ? "int" : "bigint" } };
  if (bits === 32) return { type: { name: "bigint" }, read: (stored) => (stored as number) >>> 0 };
  return { type: { name: "decimal", precision: 20, scale: 0 }, read: (stored) => BigInt.asUintN(64, stored as bigint) };
}

const PHYSICAL: Record<string, Reading> = {
  BOOLEAN: { type: { name: "bit" } },
  INT32: { type: { name: "int" } },
  INT64: { type: { name: "bigint" } },
  FLOAT: { type: { name: "real" } },
  DOUBLE: { type: { name: "float" } },
  // Spark's timestamp: a Julian day above the nanoseconds of that day.
  INT96: {
    type: INSTANT,
    read: (stored) =>
      instantOf(
        (((stored as bigint) >> 64n) - JULIAN_DAY_OF_1970) * 86_400_000_000_000n + BigInt.asUintN(64, stored as bigint),
      ),
  },
};

/** Older files have only the converted type, which spells the logical type as `KIND_DETAIL`. */
export function readingOf(element: SchemaElement): Reading {
  const logical = element.logical_type;
  const [converted, detail] = element.converted_type?.split("_") ?? [];
  const unit = (logical && "unit" in logical ? logical.unit : detail) as keyof typeof NANOS_PER_UNIT;
  switch (logical?.type ?? converted) {
    case "STRING":
    case "UTF8":
    case "ENUM":
    case "JSON":
      return { type: TEXT, unpack: decodeUtf8 };
    case "DECIMAL": {
      const { precision = 38, scale = 0 } = logical?.type === "DECIMAL" ? logical : element;
      return decimalReading(precision, scale, element.type?.endsWith("BYTE_ARRAY") === true);
    }
    case "DATE":
      return { type: DATE, read: (stored) => new TypedCell(DATE, stored as number) };
    case "TIMESTAMP":
      if (unit === "MICROS")
        return { type: INSTANT, read: (stored) => new TypedCell(INSTANT, integerCell(stored as bigint)) };
      return { type: INSTANT, read: (stored) => instantOf((stored as bigint) * NANOS_PER_UNIT[unit]) };
    case "TIME":
      return {
        type: { name: "time", scale: 6 },
        read: (stored) => timeOf(BigInt(stored as number) * NANOS_PER_UNIT[unit]),
      };
    case "INTEGER":
    case "INT":
    case "UINT":
      return logical?.type === "INTEGER"
        ? integerReading(logical.bitWidth, logical.isSigned)
        : integerReading(Number(detail), converted === "INT");
    case "UUID":
      return {
        type: { name: "uniqueidentifier" },
        unpack: (bytes, start, end) => DEFAULT_PARSERS.uuidFromBytes(bytes.subarray(start, end)),
      };
    case "FLOAT16":
      return { type: { name: "real" }, unpack: (bytes, start, end) => parseFloat16(bytes.subarray(start, end)) };
    case "NULL":
      return { type: undefined };
    default:
      return PHYSICAL[element.type ?? ""] ?? { type: { name: "varbinary", length: "max" } };
  }
}

export function storedValue(stored: Stored, { unpack, read }: Reading): unknown {
  const plain = unpack ? (unpack(stored as Uint8Array, 0, (stored as Uint8Array).length) as Stored) : stored;
  return read ? read(plain) : plain;
}
