/** What each Parquet type is in Fabric, and how its stored values are read without loss. */
import { isUtf8 } from "node:buffer";
import { VectorBuilder } from "../../../core/batch/builder.js";
import { cellAt } from "../../../core/batch/cells.js";
import type { Vector } from "../../../core/batch/vector.js";
import { type ColumnType, INSTANT, TEXT } from "../../../core/column-types.js";
import type { Cell } from "../../../core/values/cell.js";
import { DEFAULT_PARSERS, parseFloat16, type SchemaElement } from "../../../fabric/parquet/hyparquet.js";
import { type DecimalType, readDecimals } from "./decimals.js";
import { storedType } from "./encodings.js";
import type { Calendar } from "./legacy-calendar.js";
import { DATE, instantReader, readLegacyDates, readTimes, type Unit } from "./times.js";

export interface LeafType {
  /** Undefined for a column that can only be null. */
  type: ColumnType | undefined;
  /** Takes a page of values as `storedValues` gives them. */
  read(stored: Vector): Vector;
}

const asStored = (type: ColumnType): LeafType => ({ type, read: (stored) => stored.with({}, type) });

/** For types that are rare. */
function byCell<Stored>(type: ColumnType, cellOf: (stored: Stored) => Cell): LeafType {
  const read = (stored: Vector): Vector => {
    const builder = new VectorBuilder(type);
    for (let row = 0; row < stored.length; row++) builder.addCell(cellOf(cellAt(stored, row) as Stored));
    return builder.vector();
  };
  return { type, read };
}

function readTexts(stored: Vector): Vector {
  const { bytes, starts, length } = stored;
  // Where values adjoin, two halves of one character would pass as a whole.
  let startsInCharacter = false;
  for (let row = 0; row < length; row++) startsInCharacter ||= ((bytes[starts[row] as number] ?? 0) & 0xc0) === 0x80;
  if (startsInCharacter || !isUtf8(bytes)) throw new Error("a text is not UTF-8");
  return stored.with({}, TEXT);
}

function integerReading(bits: number, isSigned: boolean, element: SchemaElement): LeafType {
  if (element.type === "INT64") {
    if (isSigned || bits < 64) return asStored({ name: "bigint" });
    return byCell({ name: "decimal", precision: 20, scale: 0 }, (value: number) => BigInt.asUintN(64, BigInt(value)));
  }
  if (!isSigned && bits >= 32) return byCell({ name: "bigint" }, (value: number) => value >>> 0);
  // As an int, so that a value beyond its stated width is noticed.
  return { type: { name: bits + (isSigned ? 0 : 1) <= 16 ? "smallint" : "int" }, read: (stored) => stored };
}

/** The physical types that each logical type may be stored as. */
const STORED_AS: [logical: RegExp, physical: RegExp][] = [
  [/^(STRING|UTF8|ENUM|JSON|UUID|FLOAT16)$/, /BYTE_ARRAY$/],
  [/^DECIMAL$/, /^INT(32|64)$|BYTE_ARRAY$/],
  [/^DATE$/, /^INT32$/],
  [/^TIMESTAMP$/, /^INT64$/],
  [/^(TIME|INTEGER|U?INT)$/, /^INT(32|64)$/],
];

/** Older files have only the converted type, which spells the logical type as `KIND_DETAIL`. */
export function readingOf(element: SchemaElement, calendar: Calendar): LeafType {
  const logical = element.logical_type;
  const [converted = "", detail] = element.converted_type?.split("_") ?? [];
  const kind = logical?.type ?? converted;
  const unit = (logical && "unit" in logical ? logical.unit : detail) as Unit;
  if (element.type === "INT96") {
    return { type: INSTANT, read: instantReader("INT96", calendar.isLegacyInt96 ? calendar.zone : undefined) };
  }
  if (STORED_AS.some(([name, physical]) => name.test(kind) && !physical.test(element.type ?? ""))) {
    throw new Error(`a column of ${kind} is stored as ${element.type}`);
  }
  switch (kind) {
    case "STRING":
    case "UTF8":
    case "ENUM":
    case "JSON":
      return { type: TEXT, read: readTexts };
    case "DECIMAL": {
      const { precision = 38, scale = 0 } = logical?.type === "DECIMAL" ? logical : element;
      const type: DecimalType = { name: "decimal", precision, scale };
      return { type: precision <= 38 ? type : TEXT, read: (stored) => readDecimals(stored, type) };
    }
    case "DATE":
      return calendar.isLegacy ? { type: DATE, read: readLegacyDates } : asStored(DATE);
    case "TIMESTAMP": {
      // Spark's timestamps without a zone came after the legacy calendar, and never use it.
      const isLegacy = calendar.isLegacy && !(logical?.type === "TIMESTAMP" && !logical.isAdjustedToUTC);
      return { type: INSTANT, read: instantReader(unit, isLegacy ? calendar.zone : undefined) };
    }
    case "TIME":
      return { type: { name: "time", scale: 6 }, read: (stored) => readTimes(stored, unit) };
    case "INTEGER":
    case "INT":
    case "UINT":
      return logical?.type === "INTEGER"
        ? integerReading(logical.bitWidth, logical.isSigned, element)
        : integerReading(Number(detail), converted === "INT", element);
    case "UUID":
      return byCell(
        { name: "uniqueidentifier" },
        (bytes: Uint8Array) => DEFAULT_PARSERS.uuidFromBytes(bytes) as string,
      );
    case "FLOAT16":
      return byCell({ name: "real" }, (bytes: Uint8Array) => parseFloat16(bytes) as number);
    case "NULL":
      return { type: undefined, read: (stored) => stored };
    default:
      return asStored(storedType(element));
  }
}
