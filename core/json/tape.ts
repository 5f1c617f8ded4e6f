/** What a scan found: one token for each value, in the order of the text. Token 0 is the whole. */
import type { Buffer } from "node:buffer";
import { NO_BYTES, viewOf, withRoom } from "../batch/bytes.js";
import type { KeyPath } from "./key-paths.js";

/** The kinds of token. */
export const JSON_NULL = 0;
export const JSON_FALSE = 1;
export const JSON_TRUE = 2;
/** These two have no exponent and at most 15 digits, so a double holds them. Any other number is long. */
export const JSON_INTEGER = 3;
export const JSON_FRACTION = 4;
export const JSON_LONG_NUMBER = 5;
/** Its bytes are its value. */
export const JSON_STRING = 6;
/** A string with a backslash in it. */
export const JSON_ESCAPED = 7;
export const JSON_OBJECT = 8;
export const JSON_ARRAY = 9;

export const isNumberKind = (kind: number): boolean => kind >= JSON_INTEGER && kind <= JSON_LONG_NUMBER;
export const isStringKind = (kind: number): boolean => kind === JSON_STRING || kind === JSON_ESCAPED;

/** Valid until the next scan. Loop over members with `for (let m = t + 1; m < nexts[t]; m = nexts[m])`. */
export class Tape<Memo = unknown> {
  count = 0;
  /** What was scanned. */
  bytes: Buffer = NO_BYTES;
  view: DataView = viewOf(NO_BYTES);
  kinds: Uint8Array = new Uint8Array(64);
  /** Where each value lies in `bytes`: a string without its quotes, an object or array with its brackets. */
  starts: Int32Array = new Int32Array(64);
  ends: Int32Array = new Int32Array(64);
  /** The token after this one and all that is in it. */
  nexts: Int32Array = new Int32Array(64);
  /** For an object or array: 1 where it is written as JSON.stringify would write it, but for a repeated key. */
  compact: Uint8Array = new Uint8Array(64);
  readonly paths: KeyPath<Memo>[] = [];

  add(kind: number, start: number, end: number, path: KeyPath<Memo>): number {
    const token = this.count++;
    if (token === this.kinds.length) this.grow();
    this.kinds[token] = kind;
    this.starts[token] = start;
    this.ends[token] = end;
    this.nexts[token] = token + 1;
    // Storing a pointer costs more than reading one, and records are mostly alike.
    if (token >= this.paths.length || this.paths[token] !== path) this.paths[token] = path;
    return token;
  }

  /** The member of an object that has this name, or -1. Where it is repeated the last one counts. */
  member(token: number, name: string): number {
    let found = -1;
    const { nexts, paths } = this;
    for (let member = token + 1; member < (nexts[token] as number); member = nexts[member] as number) {
      if (paths[member]?.name === name) found = member;
    }
    return found;
  }

  /** The token's bytes as they are. */
  rawAt(token: number): string {
    return this.bytes.toString("utf8", this.starts[token], this.ends[token]);
  }

  /** The value of a string. */
  stringAt(token: number): string {
    const raw = this.rawAt(token);
    return this.kinds[token] === JSON_STRING ? raw : (JSON.parse(`"${raw}"`) as string);
  }

  private grow(): void {
    this.kinds = withRoom(this.kinds, this.count);
    this.starts = withRoom(this.starts, this.count);
    this.ends = withRoom(this.ends, this.count);
    this.nexts = withRoom(this.nexts, this.count);
    this.compact = withRoom(this.compact, this.count);
  }
}
