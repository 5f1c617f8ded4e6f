/** JavaScript values from JSON, in which no number is altered. For what is too rare or too varied to keep as bytes. */
import { Buffer } from "node:buffer";
import { stringifyJson } from "../values/json.js";
import { numberOf } from "../values/numbers.js";
import { JsonScanner } from "./scanner.js";
import { isNumberKind, isStringKind, JSON_ARRAY, JSON_NULL, JSON_OBJECT, JSON_TRUE, type Tape } from "./tape.js";

const KEPT_TAPE_BYTES = 2 ** 18;
const checker = new JsonScanner(0);
const scanner = new JsonScanner();

/** The tape has a token for all that is in this one. */
function built(tape: Tape, token: number): unknown {
  const { kinds, nexts, paths } = tape;
  const kind = kinds[token] as number;
  if (isStringKind(kind)) return tape.stringAt(token);
  if (isNumberKind(kind)) return numberOf(tape.rawAt(token));
  if (kind < JSON_OBJECT) return kind === JSON_NULL ? null : kind === JSON_TRUE;
  const members: [string, unknown][] = [];
  for (let member = token + 1; member < (nexts[token] as number); member = nexts[member] as number) {
    members.push([paths[member]?.name ?? "", built(tape, member)]);
  }
  return kind === JSON_ARRAY ? members.map(([, value]) => value) : Object.fromEntries(members);
}

/**
 * As `JSON.parse`, but a number that a double would alter, or an integer beyond 2^53, becomes a `LosslessNumber`.
 * Test for one with `instanceof`: the library's `isLosslessNumber` is fooled by data with a key of that name.
 * Throws a `SyntaxError`, also for nesting deeper than `MAX_JSON_DEPTH`.
 */
export function parseJsonBytes(bytes: Buffer, start = 0, end: number = bytes.length): unknown {
  checker.scan(bytes, start, end);
  if (!checker.hasLongNumber) return JSON.parse(bytes.toString("utf8", start, end));
  // The tape of a long text is not worth keeping.
  const tape = end - start > KEPT_TAPE_BYTES ? new JsonScanner() : scanner;
  tape.scan(bytes, start, end);
  return built(tape, 0);
}

export function parseJson(text: string): unknown {
  return parseJsonBytes(Buffer.from(text));
}

/** One token's value, as `parseJson` gives it. */
export function jsonValueAt(tape: Tape, token: number): unknown {
  if ((tape.kinds[token] as number) < JSON_OBJECT) return built(tape, token);
  return parseJsonBytes(tape.bytes, tape.starts[token], tape.ends[token]);
}

/** An object or array as `stringifyJson` writes it. Where `tape.compact` says so, its own bytes will do. */
export function compactJsonAt(tape: JsonScanner, token: number): string {
  return tape.hasLongNumber ? stringifyJson(jsonValueAt(tape, token)) : JSON.stringify(JSON.parse(tape.rawAt(token)));
}
