/**
 * Parses a request's body, a batch one event at a time. As one string, a batch of a hundred events is large enough for
 * V8 to map new memory for it, and one accent in it slows the parsing of all.
 */
import type { Buffer } from "node:buffer";
import { parseShallowJson, UNKNOWABLE } from "../values/json.js";
import { EXACT_DIGITS } from "../values/plain-number.js";
import type { JsonObject } from "./values.js";

const QUOTE = 34;
const COMMA = 44;
const ZERO = 48;
const NINE = 57;
const CAPITAL_E = 69;
const SMALL_E = 101;
const BACKSLASH = 92;
const OPEN_ARRAY = 91;
const CLOSE_ARRAY = 93;
const OPEN_OBJECT = 123;
const CLOSE_OBJECT = 125;
/** On average. Smaller ones are quicker to parse together. */
const SMALLEST_MEMBER_BYTES = 64;
const BATCH_KEY = /^"batch"\s*:\s*$/;
/** Holds the batch's place while the rest is parsed. */
const STAND_IN = `batch-${UNKNOWABLE}`;

/** What one look at a body's bytes shows of its batch. */
export interface Outline {
  /** The positions of its brackets, and of the commas between its members. */
  marks: number[];
  /** None has an exponent, or more digits than a double keeps. */
  hasPlainNumbers: boolean;
}

/** Undefined where the body is best parsed at once. It follows only strings and brackets: the parser judges the rest. */
export function outlineOf(bytes: Buffer): Outline | undefined {
  const { length } = bytes;
  const marks: number[] = [];
  let hasPlainNumbers = true;
  let depth = 0;
  let digits = 0;
  let key = -1;
  for (let at = 0; at < length; at++) {
    const byte = bytes[at] as number;
    if (byte === QUOTE) {
      key = depth === 1 ? at : -1;
      for (at++; at < length && bytes[at] !== QUOTE; at++) if (bytes[at] === BACKSLASH) at++;
    } else if (byte === COMMA) {
      if (depth === 2 && marks.length > 0) marks.push(at);
      digits = 0;
    } else if (byte >= ZERO && byte <= NINE) {
      if (++digits > EXACT_DIGITS || bytes[at + 1] === SMALL_E || bytes[at + 1] === CAPITAL_E) hasPlainNumbers = false;
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
      if (byte === OPEN_ARRAY && key >= 0 && BATCH_KEY.test(bytes.toString("utf8", key, at))) marks.push(at);
      key = -1;
      depth++;
    } else if ((byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) && --depth === 1 && marks.length > 0) {
      const isWorthIt = marks.length > 1 && marks.length * SMALLEST_MEMBER_BYTES < length;
      return byte === CLOSE_ARRAY && isWorthIt ? { marks: [...marks, at], hasPlainNumbers } : undefined;
    }
  }
  return undefined;
}

/** Gives what `parse` gives for the whole text, or throws what it throws. `parse` is `parseJson` or `parseShallowJson`. */
export function parseBody(bytes: Buffer, parse: (text: string) => unknown, outline: Outline | undefined): unknown {
  if (!outline) return parse(bytes.toString());
  const { marks, hasPlainNumbers } = outline;
  const parseMember = hasPlainNumbers ? parseShallowJson : parse;
  const part = (start: number, end?: number): string => bytes.toString("utf8", start, end);
  try {
    const members = marks.slice(1).map((end, index) => parseMember(part((marks[index] as number) + 1, end)));
    const body = parse(`${part(0, marks[0])}"${STAND_IN}"${part((marks.at(-1) as number) + 1)}`) as JsonObject;
    if (body.batch === STAND_IN) body.batch = members;
    return body;
  } catch {
    // The error must quote the text as it was sent.
    return parse(bytes.toString());
  }
}
