/** JSON in which no number is altered. */
import { isNumber, LosslessNumber } from "lossless-json";
import { UnfitValue } from "./cell.js";
import { isExactAsNumber } from "./numbers.js";

export const MAX_JSON_DEPTH = 500;

/**
 * A number of up to 15 digits, with an exponent of up to two, always survives as a double. This finds the character
 * after any other. With its first six written out, the search can skip most of the text.
 */
const AFTER_LONG_NUMBER =
  /[\d.eE+-][\d.eE+-][\d.eE+-][\d.eE+-]\d[ \t\r\n,\]}](?<=(?:[\d.eE+-]{16}|[eE][+-]?\d{3,15}).)/gs;
const VALUE_BEFORE = /(?<=[:,[]\s*([\d.eE+-]+))(?=\s*[,\]}])/y;
/** Marks a string that stands in for another value. No input can know it. */
export const UNKNOWABLE: string = `${Math.random().toString(36).slice(2)}${Math.random().toString(36).slice(2)}`;
/** Starts a string that stands in for a number. */
const STAND_IN = `number-${UNKNOWABLE}:`;
const QUOTED_STAND_IN = new RegExp(`"${STAND_IN}([^"]+)"`, "g");

function occursMoreThan(limit: number, text: string, char: string): boolean {
  let count = 0;
  for (let at = text.indexOf(char); at >= 0 && count <= limit; at = text.indexOf(char, at + 1)) count++;
  return count > limit;
}

function textIsTooDeep(text: string): boolean {
  let depth = 0;
  for (let index = 0; index < text.length && depth <= MAX_JSON_DEPTH; ) {
    const char = text[index];
    if (char === "{" || char === "[") depth++;
    else if (char === "}" || char === "]") depth--;
    index = char === '"' ? endOfString(text, index) : index + 1;
  }
  return depth > MAX_JSON_DEPTH;
}

function nestsBeyond(levels: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  if (levels === 0) return true;
  if (!Array.isArray(value)) return propertyNestsBeyond(levels - 1, value as Record<string, unknown>);
  for (const member of value) if (nestsBeyond(levels - 1, member)) return true;
  return false;
}

function propertyNestsBeyond(levels: number, object: Record<string, unknown>): boolean {
  for (const key in object) {
    const member = object[key];
    if (typeof member === "object" && nestsBeyond(levels, member)) return true;
  }
  return false;
}

/** Walking the value is quicker than scanning the text, but parsing a long run of brackets takes much memory. */
const SCANNED_FROM_CHARS = 2 ** 20;

/** As `JSON.parse`, numbers and all, but nesting deeper than `MAX_JSON_DEPTH` is a `SyntaxError` too. */
export function parseShallowJson(text: string): unknown {
  const half = MAX_JSON_DEPTH / 2;
  const hasBrackets =
    text.length > MAX_JSON_DEPTH * 2 && (occursMoreThan(half, text, "{") || occursMoreThan(half, text, "["));
  if (!hasBrackets) return JSON.parse(text);
  const isScanned = text.length >= SCANNED_FROM_CHARS;
  if (!(isScanned && textIsTooDeep(text))) {
    const value: unknown = JSON.parse(text);
    if (isScanned || !nestsBeyond(MAX_JSON_DEPTH, value)) return value;
  }
  throw new SyntaxError(`Nested more than ${MAX_JSON_DEPTH} levels deep`);
}

/** The position after the string whose opening quote is at `start`. */
function endOfString(text: string, start: number): number {
  for (let quote = text.indexOf('"', start + 1); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(quote - backslashes - 1) === 92) backslashes++;
    if (backslashes % 2 === 0) return quote + 1;
  }
  return text.length;
}

/** The text with a stand-in for each number that a double would alter, or undefined where there is none. */
function withStandIns(text: string): string | undefined {
  let marked = "";
  let copied = 0;
  let nextQuote: number | undefined;
  AFTER_LONG_NUMBER.lastIndex = 0;
  while (AFTER_LONG_NUMBER.test(text)) {
    const end = AFTER_LONG_NUMBER.lastIndex - 1;
    VALUE_BEFORE.lastIndex = end;
    const token = VALUE_BEFORE.exec(text)?.[1];
    if (token === undefined || !isNumber(token) || isExactAsNumber(token)) continue;
    let afterString = 0;
    for (
      nextQuote ??= text.indexOf('"');
      nextQuote >= 0 && nextQuote < end;
      nextQuote = text.indexOf('"', afterString)
    ) {
      afterString = endOfString(text, nextQuote);
    }
    if (afterString > end) AFTER_LONG_NUMBER.lastIndex = afterString;
    else {
      marked += `${text.slice(copied, end - token.length)}"${STAND_IN}${token}"`;
      copied = end;
    }
  }
  return copied === 0 ? undefined : marked + text.slice(copied);
}

function withNumbers(value: unknown): unknown {
  if (typeof value === "string")
    return value.startsWith(STAND_IN) ? new LosslessNumber(value.slice(STAND_IN.length)) : value;
  if (typeof value !== "object" || value === null) return value;
  const holder = value as Record<string, unknown>;
  for (const key in holder) {
    const restored = withNumbers(holder[key]);
    if (restored instanceof LosslessNumber) holder[key] = restored;
  }
  return value;
}

/**
 * As `JSON.parse`, but a number that a double would alter, or an integer beyond 2^53, becomes a `LosslessNumber`.
 * Test for one with `instanceof`: the library's `isLosslessNumber` is fooled by data with a key of that name.
 * Throws a `SyntaxError`, also for nesting deeper than `MAX_JSON_DEPTH`.
 */
export function parseJson(text: string): unknown {
  // The library's own parser is slower, takes `__proto__` for the prototype and refuses repeated keys.
  const marked = withStandIns(text);
  if (marked === undefined) {
    const value = parseShallowJson(text);
    return typeof value !== "number" || isExactAsNumber(text.trim()) ? value : new LosslessNumber(text.trim());
  }
  try {
    return withNumbers(parseShallowJson(marked));
  } catch (error) {
    // The message must quote the text as it was given.
    parseShallowJson(text);
    throw error;
  }
}

function exactly(_: string, value: unknown): unknown {
  if (typeof value === "bigint" || value instanceof LosslessNumber) return `${STAND_IN}${value.toString()}`;
  if (value instanceof Map || value instanceof Set || (typeof value === "number" && !Number.isFinite(value))) {
    throw new UnfitValue("holds a Map, a Set or a number that JSON cannot write", "Pass plain objects and arrays.");
  }
  return value;
}

/** As `JSON.stringify`, but a `LosslessNumber` or a bigint keeps all its digits. What would be lost is refused. */
export function stringifyJson(value: unknown): string {
  return JSON.stringify(value, exactly).replace(QUOTED_STAND_IN, "$1");
}
