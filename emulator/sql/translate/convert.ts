/** T-SQL's conversions. DuckDB's own casts round where these truncate, and accept text that these refuse. */
import { shown } from "../access/masks.js";
import type { Column, Table } from "../catalog.js";
import { SqlError } from "../contract.js";
import { notEmulated } from "../errors.js";
import {
  commonType,
  duckType,
  type Family,
  familyOf,
  int,
  isText,
  lengthOf,
  type SizedType,
  scaleOf,
  type Type,
  typeName,
  wholeDigits,
} from "../types.js";
import { cast, literal, raise } from "../values.js";
import { cut, padded, sizeOf, spell, utf16Bytes, withValue } from "./text.js";
import { constantOf, derived, type Value } from "./value.js";

export interface ConversionOptions {
  /** CAST or CONVERT, rather than a conversion that T-SQL makes by itself. */
  explicit?: boolean;
  orNull?: boolean;
  style?: number;
}

/** SQL that gives NULL where the conversion fails, and the error to raise then. */
interface Attempt {
  sql: string;
  failure?: string;
}

const largestValueBytes = 16 * 1024 * 1024;
/** Of the year 9999, which rounding never passes. */
const lastMicrosecond = 253_402_300_799_999_999n;
const numeric: Family[] = ["bit", "integer", "decimal", "float"];

function tryCast(sql: string, type: Type): string {
  return `TRY_CAST(${sql} AS ${duckType(type)})`;
}

function overflow(from: Type, to: Type): string {
  return raise(8115, `Arithmetic overflow error converting ${typeName(from)} to data type ${typeName(to)}.`);
}

/** Drops the digits past `scale` from a TIMESTAMP, or with `round` rounds half up. */
export function scaledTimestamp(sql: string, scale: number, round: boolean): string {
  if (scale >= 6) return sql;
  const step = 10 ** (6 - scale);
  const micros = round ? `least(s + ${step / 2}, ${lastMicrosecond})` : "s";
  const scaled = `${micros} - (${micros} % ${step} + ${step}) % ${step}`;
  return `make_timestamp(${withValue(`epoch_us(${sql})`, `CASE WHEN s IS NOT NULL THEN ${scaled} END`)})`;
}

export function asTimestamp({ sql, type }: Pick<Value, "sql" | "type">): string {
  return type.name === "time" ? `(DATE '1900-01-01' + ${sql})` : `CAST(${sql} AS TIMESTAMP)`;
}

const clock = String.raw`([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,9})?)?`;
const zone = String.raw`(Z| ?[+-]\d\d:\d\d)`;

/** Rewrites each spelling that us_english accepts as ISO, and parses only that. An offset is dropped, not applied. */
function parseMoment(sql: string, to: Type): string {
  const rewrites = [
    [`(:[\\d.]+)${zone}$`, "\\1"],
    [String.raw`^(\d{4})(\d\d)(\d\d)( |$)`, "\\1-\\2-\\3\\4"],
    [String.raw`^(\d{4})[/.](\d\d?)[/.](\d\d?)`, "\\1-\\2-\\3"],
    [String.raw`^(\d\d?)[-/.](\d\d?)[-/.](\d{4})`, "\\3-\\1-\\2"],
    [String.raw`^(\d\d?:)`, "1900-01-01 \\1"],
    ["^$", "1900-01-01"],
  ];
  const iso = rewrites.reduce(
    (text, [from, into]) => `regexp_replace(${text}, '${from}', '${into}')`,
    `trim(${sql}, ' ')`,
  );
  const valid = `regexp_full_match(s, '\\d{4}-\\d\\d?-\\d\\d?([ T]${clock})?') AND s >= '0001'`;
  const roundsUp =
    to.name === "date" || scaleOf(to) < 6
      ? "false"
      : `regexp_matches(s, '\\.\\d{6}[5-9]') AND s NOT LIKE '9999-12-31_23:59:59.999999%'`;
  return withValue(
    iso,
    `CASE WHEN ${valid} THEN TRY_CAST(s AS TIMESTAMP) + to_microseconds(CAST(${roundsUp} AS INTEGER)) END`,
  );
}

function fromTimestamp(sql: string, to: Type): string {
  return cast(to.name === "date" ? sql : scaledTimestamp(sql, scaleOf(to), true), to);
}

function fromText({ sql, type }: Value, to: Type): Attempt {
  const matching = (pattern: string, result: string): string =>
    `CASE WHEN regexp_full_match(${sql}, ' *(${pattern}) *') THEN ${result} END`;
  const decimal = String.raw`[+-]?(\d+\.?\d*|\.\d+)`;
  const orZero = `CASE WHEN trim(${sql}, ' +-') = '' THEN '0' ELSE ${sql} END`;
  const badNumber = raise(
    8114,
    `Error converting data type ${type.name} to ${to.name === "decimal" ? "numeric" : to.name}.`,
  );
  const badValue = raise(
    245,
    `Conversion failed when converting the ${type.name} value '`,
    `${sql} || ''' to data type ${to.name}.'`,
  );
  switch (familyOf(to)) {
    case "bit":
      return { sql: matching("(?i)true|false|[+-]?\\d*", `regexp_matches(${sql}, '[1-9tT]')`), failure: badValue };
    case "integer":
      return { sql: matching("[+-]?\\d*", tryCast(orZero, to)), failure: to.name === "bigint" ? badNumber : badValue };
    case "decimal":
      return {
        sql: matching(decimal, tryCast(sql, to)),
        failure: `coalesce(${matching(decimal, overflow(type, to))}, ${badNumber})`,
      };
    case "float": {
      const number = tryCast(orZero, to);
      return {
        sql: matching(`(${decimal}([eE][+-]?\\d+)?)?`, `CASE WHEN isfinite(${number}) THEN ${number} END`),
        failure: badNumber,
      };
    }
    case "guid":
      return {
        sql: matching("(?i)[\\da-f]{8}(-[\\da-f]{4}){3}-[\\da-f]{12}", tryCast(`trim(${sql})`, to)),
        failure: raise(8169, "Conversion failed when converting from a character string to uniqueidentifier."),
      };
    default:
      return {
        sql: fromTimestamp(parseMoment(sql, to), to),
        failure: raise(241, "Conversion failed when converting date and/or time from character string."),
      };
  }
}

function toBinary({ sql, type }: Value, style = 0): Attempt {
  if (type.name === "varbinary") return { sql };
  if (!isText(type)) throw notEmulated(`Converting ${typeName(type)} to varbinary`);
  if (style === 0) return { sql: type.name === "nvarchar" ? utf16Bytes(sql) : `encode(${sql})` };
  const prefix = style === 1 ? "0x" : "";
  return {
    sql: `CASE WHEN regexp_full_match(${sql}, '(?i)${prefix}([\\da-f]{2})*') THEN unhex(substr(${sql}, ${prefix.length + 1})) END`,
    failure: raise(8114, `Error converting data type ${type.name} to varbinary.`),
  };
}

function toSized(value: Value, to: SizedType, { explicit, style }: ConversionOptions): Attempt {
  const from = familyOf(value.type);
  if (to.name === "varbinary") {
    if (from === "text" && !explicit) {
      throw new SqlError(257, `Implicit conversion from data type ${value.type.name} to varbinary is not allowed.`);
    }
    const attempt = toBinary(value, style);
    return explicit ? { ...attempt, sql: cut(attempt.sql, to) } : attempt;
  }
  if (from === "binary" && to.name === "nvarchar" && !style) throw notEmulated("Converting varbinary to nvarchar");
  const text = spell(value, style);
  if (!explicit) return { sql: text };
  if (to.length !== "max" && (numeric.includes(from) || from === "guid")) {
    return {
      sql: padded(`CASE WHEN strlen(${text}) <= ${to.length} THEN ${text} END`, to),
      failure: overflow(value.type, to),
    };
  }
  const unitBytes = value.type.name === "nvarchar" && to.name !== "nvarchar" ? 3 : 1;
  const fits = from === "text" && lengthOf(value.type) * unitBytes <= lengthOf(to);
  return { sql: padded(fits ? text : cut(text, to), to) };
}

function toNumber({ sql, type }: Value, to: Type): Attempt {
  const [from, into] = [familyOf(type), familyOf(to)];
  if (into === "bit") return { sql: `(${sql} <> 0)` };
  if (from === "bit") return { sql: cast(`CAST(${sql} AS INTEGER)`, to) };
  const widens = from !== "float" && (into === "float" || wholeDigits(to) > wholeDigits(type));
  const exact = into === "integer" && from !== "integer" ? `trunc(${sql})` : sql;
  return widens ? { sql: cast(exact, to) } : { sql: tryCast(exact, to), failure: overflow(type, to) };
}

function attempt(value: Value, to: Type, options: ConversionOptions): Attempt {
  if ("length" in to) return toSized(value, to, options);
  const [from, into] = [familyOf(value.type), familyOf(to)];
  if (duckType(value.type) === duckType(to) && scaleOf(value.type) <= scaleOf(to)) return { sql: value.sql };
  if (from === "text") {
    const dayFirst = [3, 4, 5, 103, 104, 105].includes(options.style ?? 0);
    if (dayFirst) throw notEmulated(`CONVERT style ${options.style} from text`);
    return fromText(value, to);
  }
  if (numeric.includes(from) && numeric.includes(into)) return toNumber(value, to);
  const moments = new Set([from, into, "datetime"]);
  if (moments.size === 1 || (moments.size === 2 && (moments.has("date") || moments.has("time")))) {
    return { sql: fromTimestamp(asTimestamp(value), to) };
  }
  const [source, target] = [typeName(value.type), typeName(to)];
  if (from === "binary") throw notEmulated(`Converting varbinary to ${target}`);
  throw options.explicit
    ? new SqlError(529, `Explicit conversion from data type ${source} to ${target} is not allowed.`)
    : new SqlError(206, `Operand type clash: ${source} is incompatible with ${target}`);
}

/** An implicit conversion never shortens text: its caller decides what an overlong value means. */
export function convert(value: Value, to: Type, options: ConversionOptions = {}): Value {
  if (value.untyped) return constantOf(null, to);
  const { sql, failure } = attempt(value, to, options);
  const checked =
    failure && !options.orNull ? `CASE WHEN ${value.sql} IS NOT NULL THEN coalesce(${sql}, ${failure}) END` : sql;
  const keepsConstant = sql === value.sql || (familyOf(value.type) === "integer" && to.name === "int");
  return {
    ...derived(checked, to, [value]),
    nullable: value.nullable || options.orNull === true,
    constant: keepsConstant ? value.constant : undefined,
  };
}

export function commonTypeOf(values: readonly Value[]): Type {
  const types = values.filter(({ untyped }) => !untyped).map(({ type }) => type);
  return types.length === 0 ? int : types.reduce(commonType);
}

/** Brings values to one type, as the branches of CASE or the rows of VALUES are. */
export function unify(values: readonly Value[]): { type: Type; values: Value[] } {
  const type = commonTypeOf(values);
  return { type, values: values.map((value) => convert(value, type)) };
}

function knownToFit({ constant, stored, type }: Value, to: SizedType): boolean {
  if (to.name === "char") return false;
  if (isText(type) && typeof constant === "string")
    return Buffer.byteLength(constant) <= Math.min(lengthOf(to), largestValueBytes);
  return constant === null || (stored === true && type.name === to.name && lengthOf(type) <= lengthOf(to));
}

function fitted(sql: string, type: SizedType, table: Table, column: Column): string {
  const limit = type.length === "max" ? largestValueBytes : type.length;
  const message = `String or binary data would be truncated in table '${table.schema}.${table.name}', column '${column.name}'.`;
  const tooLong = (text: string): string => `WHEN ${sizeOf(text, type)} > ${limit} THEN`;
  if (type.name === "varbinary") return `CASE ${tooLong(sql)} ${raise(2628, message)} ELSE ${sql} END`;
  // Blanks past the end are dropped without an error.
  const trimmed = `rtrim(${sql}, ' ')`;
  const shortened = `CASE ${tooLong(trimmed)} ${raise(2628, message)} ELSE ${trimmed} || repeat(' ', ${limit} - strlen(${trimmed})) END`;
  return padded(`CASE ${tooLong(sql)} ${shortened} ELSE ${sql} END`, type);
}

/** SQL for what a column stores when `value` is written to it, or the error that Fabric gives. */
export function storedValue(given: Value, table: Table, column: Column): string {
  const value = shown(given);
  const { type } = column;
  let sql = value.untyped ? literal(null, type) : convert(value, type).sql;
  if ("length" in type && !knownToFit(value, type)) sql = fitted(sql, type, table, column);
  if (column.nullable) return sql;
  const message = `Cannot insert the value NULL into column '${column.name}', table '${table.schema}.${table.name}'; column does not allow nulls.`;
  return `coalesce(${sql}, ${raise(515, message)})`;
}
