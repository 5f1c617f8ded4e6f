/** The values of an event's row, and the column type that each asks for. */
import { LosslessNumber } from "lossless-json";
import { type ColumnType, INSTANT, TEXT } from "../column-types.js";
import { formatInstant } from "../values/calendar.js";
import { UnfitValue } from "../values/cell.js";
import { converterFor } from "../values/convert.js";
import { readInstant } from "../values/dates.js";
import { numberOf } from "../values/numbers.js";

export class Instant {
  constructor(
    readonly micros: number | bigint,
    /** How it was written, which is what a text column keeps. */
    readonly sent?: string,
  ) {}

  toString(): string {
    return this.sent ?? formatInstant(this.micros);
  }
}

/** A `LosslessNumber` is a number that a double would alter. */
export type Value = string | number | boolean | Instant | LosslessNumber;

export const BIT: ColumnType = { name: "bit" };
export const BIGINT: ColumnType = { name: "bigint" };
export const FLOAT: ColumnType = { name: "float" };
export const WHOLE_DECIMAL: ColumnType = { name: "decimal", precision: 38, scale: 0 };
/** Holds every bigint as well as fractions. */
export const MIXED_DECIMAL: ColumnType = { name: "decimal", precision: 38, scale: 18 };

export function isNumber(value: unknown): value is number | LosslessNumber {
  return typeof value === "number" || value instanceof LosslessNumber;
}

const PLAIN_NUMBER = /^(?!-0(?:\.0+)?$)-?(?:0|[1-9]\d*)(?:\.\d+)?$/;

/** The number that a text spells in plain digits. Text such as `007`, `1e3` or `1,000` could mean something else. */
export function spelledNumber(text: string): number | LosslessNumber | undefined {
  return PLAIN_NUMBER.test(text) ? numberOf(text) : undefined;
}

/** Gives undefined in place of throwing `UnfitValue`. */
export function ifFit<T>(convert: () => T): T | undefined {
  try {
    return convert();
  } catch (error) {
    if (error instanceof UnfitValue) return undefined;
    throw error;
  }
}

const DATE = /^\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?$/;
const BELOW_MICROS = /(?<=\.\d{6})\d+/;
const NO_SPELLING = {};

/** Reads the ISO 8601 forms that RudderStack takes for dates, to the microsecond. */
export function isoInstant(text: string): Instant | undefined {
  if (text.length < 10 || text.charCodeAt(4) !== 45) return undefined;
  if (!DATE.test(text)) return undefined;
  const micros = ifFit(() => readInstant(text.length > 26 ? text.replace(BELOW_MICROS, "") : text, 6, NO_SPELLING));
  return micros === undefined ? undefined : new Instant(micros, text);
}

export function hasDigitsBelowMicros({ sent = "" }: Instant): boolean {
  return sent.length > 26 && /[1-9]/.test(BELOW_MICROS.exec(sent)?.[0] ?? "");
}

/** Such as the part number 4410-11-07. Dates that stand for "never" fall on the first or last day of a year. */
function isLikelyCode(text: string): boolean {
  return text.length === 10 && text >= "2200" && !text.endsWith("12-31") && !text.endsWith("01-01");
}

export function textOrInstant(text: string): string | Instant {
  const instant = isoInstant(text);
  return instant && !isLikelyCode(text) ? instant : text;
}

const isLongInteger = (value: Value): boolean => value instanceof LosslessNumber && /^-?\d+$/.test(value.value);

/** A float is never given an integer beyond 2^53: even one that it holds would be shown with other digits. */
export function holds(type: ColumnType, value: number | LosslessNumber): boolean {
  if (type.name === "float" && isLongInteger(value)) return false;
  return ifFit(() => converterFor(type)(value)) !== undefined;
}

/** The type of a new column whose first value this is. It always holds the value exactly. */
export function naturalType(value: Value): ColumnType {
  if (typeof value === "string") return TEXT;
  if (typeof value === "boolean") return BIT;
  if (typeof value === "number") return Number.isSafeInteger(value) ? BIGINT : FLOAT;
  if (value instanceof Instant) return INSTANT;
  return [BIGINT, FLOAT, WHOLE_DECIMAL, MIXED_DECIMAL].find((type) => holds(type, value)) ?? TEXT;
}

const KINDS: Partial<Record<ColumnType["name"], string>> = {
  bit: "boolean",
  bigint: "int",
  varchar: "string",
  datetime2: "datetime",
};

/** RudderStack's word for a type. */
export function kindOf(type: ColumnType): string {
  return KINDS[type.name] ?? type.name;
}
