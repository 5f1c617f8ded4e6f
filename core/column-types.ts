import { excerpt, FabdestError } from "./errors.js";

/** The types that a Fabric warehouse can store. Text lengths count UTF-8 bytes. */
export type ColumnType =
  | { name: "bit" | "smallint" | "int" | "bigint" | "real" | "float" | "date" | "uniqueidentifier" }
  | { name: "decimal"; precision: number; scale: number }
  | { name: "datetime2" | "time"; scale: number }
  | { name: "char" | "varchar" | "varbinary"; length: number | "max" };

export interface Column {
  name: string;
  type: ColumnType;
}

export const TEXT: ColumnType = { name: "varchar", length: "max" };
export const INSTANT: ColumnType = { name: "datetime2", scale: 6 };

/** Fabric documents "16 MB" for `(max)` values; this is the smaller reading. */
export const MAX_VALUE_BYTES = 16_000_000;
export const MAX_COLUMNS = 1024;

export function maxBytesOf({ length }: { length: number | "max" }): number {
  return length === "max" ? MAX_VALUE_BYTES : length;
}

const SUBSTITUTES = new Map(
  Object.entries({
    "varchar(n) or varchar(max), which hold UTF-8": ["nvarchar", "nchar", "text", "ntext", "string", "sysname"],
    "varchar(max)": ["xml", "json", "sql_variant"],
    "datetime2(6), holding UTC": ["datetime", "smalldatetime", "datetimeoffset", "timestamp"],
    smallint: ["tinyint"],
    "decimal(19,4)": ["money", "smallmoney"],
    "varbinary(n) or varbinary(max)": ["binary", "image", "geography", "geometry"],
    bit: ["bool", "boolean"],
    float: ["double"],
    int: ["integer"],
    uniqueidentifier: ["uuid", "guid"],
  }).flatMap(([substitute, names]) => names.map((name) => [name, substitute] as const)),
);

const ALL_TYPES =
  "one of bit, smallint, int, bigint, decimal(p,s), real, float, date, time(n), datetime2(n), char(n), varchar(n), " +
  "varbinary(n) and uniqueidentifier";

/** Reads a T-SQL type such as `decimal(18, 2)`. */
export function parseColumnType(text: string): ColumnType {
  const refuse = (advice: string): never => {
    throw new FabdestError("SETTINGS_INVALID", `Fabric has no column type ${excerpt(text)}.`, `Use ${advice}.`);
  };
  const [, name = "", first, second] =
    /^([a-z_]\w*)\s*(?:\(\s*(\d+|max)\s*(?:,\s*(\d+)\s*)?\))?$/.exec(text.trim().toLowerCase()) ?? [];
  const size = second === undefined ? Number(first) : Number.NaN;
  switch (name) {
    case "bit":
    case "smallint":
    case "int":
    case "bigint":
    case "real":
    case "float":
    case "date":
    case "uniqueidentifier":
      return first === undefined ? { name } : refuse(`${name}, without a size`);
    case "decimal":
    case "numeric": {
      const [precision, scale] = [Number(first ?? 18), Number(second ?? 0)];
      const fits = precision >= 1 && precision <= 38 && scale <= precision;
      return fits ? { name: "decimal", precision, scale } : refuse("decimal(p,s) with p from 1 to 38 and s up to p");
    }
    case "datetime2":
    case "time":
      return size <= 6 ? { name, scale: size } : refuse(`${name}(6), or fewer fractional digits`);
    case "char":
    case "varchar":
    case "varbinary":
      if (first === "max" && second === undefined && name !== "char") return { name, length: "max" };
      if (size >= 1 && size <= 8000) return { name, length: size };
      return refuse(`${name}(n) with n from 1 to 8000 bytes, or ${name === "char" ? "varchar" : name}(max)`);
    default:
      return refuse(SUBSTITUTES.get(name) ?? ALL_TYPES);
  }
}

export function formatColumnType(type: ColumnType): string {
  if (type.name === "decimal") return `decimal(${type.precision},${type.scale})`;
  if ("scale" in type) return `${type.name}(${type.scale})`;
  if ("length" in type) return `${type.name}(${type.length})`;
  return type.name;
}

export function sameColumnType(a: ColumnType, b: ColumnType): boolean {
  return formatColumnType(a) === formatColumnType(b);
}

/** The type that a column has in our Parquet files. Fabric is not known to read TIME or UUID, so they go as text. */
export function parquetColumnType(type: ColumnType): ColumnType {
  return type.name === "time" || type.name === "uniqueidentifier" ? { name: "varchar", length: 36 } : type;
}
