/** The one JSON scanner. It takes exactly what JSON.parse takes, to a limited depth, and makes no value. */
import type { Buffer } from "node:buffer";
import { sameBytes, viewOf } from "../batch/bytes.js";
import { EXACT_DIGITS } from "../values/plain-number.js";
import { type KeyPath, KeyPaths } from "./key-paths.js";
import { escapeLength, plainTextEnd } from "./strings.js";
import {
  JSON_ARRAY,
  JSON_ESCAPED,
  JSON_FALSE,
  JSON_FRACTION,
  JSON_INTEGER,
  JSON_LONG_NUMBER,
  JSON_NULL,
  JSON_OBJECT,
  JSON_STRING,
  JSON_TRUE,
  Tape,
} from "./tape.js";

export const MAX_JSON_DEPTH = 500;

const TAB = 9;
const LINE_FEED = 10;
const RETURN = 13;
const BLANK = 32;
const QUOTE = 34;
const PLUS = 43;
const COMMA = 44;
const MINUS = 45;
const DOT = 46;
const ZERO = 48;
const NINE = 57;
const COLON = 58;
const OPEN_ARRAY = 91;
const BACKSLASH = 92;
const CLOSE_ARRAY = 93;
const SMALL_E = 101;
const OPEN_OBJECT = 123;
const CLOSE_OBJECT = 125;
const END = -1;

export class JsonFault extends SyntaxError {
  constructor(
    message: string,
    /** The position in the bytes. At their end, more of them could have made it valid. */
    readonly at: number,
  ) {
    super(message);
  }
}

/** After `scan`, it is the tape. Keep one for all the records of a source, so that it learns their keys. */
export class JsonScanner<Memo = unknown> extends Tape<Memo> {
  readonly keys: KeyPaths<Memo>;
  /** In the last scan, within opaque values too. */
  hasLongNumber = false;
  private start = 0;
  private end = 0;
  /** Counts what JSON.stringify would write in another way. */
  private looseCount = 0;
  /** Of the value that was just passed. */
  private kind = JSON_NULL;

  /** Values at this depth and below are only checked: 0 checks the whole, and 1 gives the members of a record. */
  constructor(opaqueDepth: number = MAX_JSON_DEPTH + 1) {
    super();
    this.keys = new KeyPaths(opaqueDepth);
  }

  /** The bytes are valid UTF-8, and must be one value, with any blanks around it. It throws `JsonFault`. */
  scan(bytes: Buffer, start = 0, end: number = bytes.length, root: KeyPath<Memo> = this.keys.root): void {
    const after = this.skipBlanks(this.scanFirst(bytes, start, end, root));
    if (after < end) this.refuse(after);
  }

  /** As `scan`, but anything may follow the value. Gives the position after it. */
  scanFirst(bytes: Buffer, start: number, end: number, root: KeyPath<Memo> = this.keys.root): number {
    if (bytes !== this.bytes) [this.bytes, this.view] = [bytes, viewOf(bytes)];
    this.start = start;
    this.end = end;
    this.count = 0;
    this.hasLongNumber = false;
    return this.value(start, root, 0);
  }

  private byteAt(at: number): number {
    return at < this.end ? (this.bytes[at] as number) : END;
  }

  private refuse(at: number): never {
    if (at >= this.end) throw new JsonFault("Unexpected end of JSON input", this.end);
    const [char] = this.bytes.toString("utf8", at, Math.min(at + 4, this.end));
    throw new JsonFault(`Unexpected ${JSON.stringify(char)} at position ${at - this.start}`, at);
  }

  private skipBlanks(from: number): number {
    let at = from;
    for (let byte = this.byteAt(at); byte <= BLANK; byte = this.byteAt(++at)) {
      if (byte !== BLANK && byte !== LINE_FEED && byte !== RETURN && byte !== TAB) break;
      this.looseCount++;
    }
    return at;
  }

  /** Each of these gives the position after what it passed. Without a path, it makes no token. */
  private value(from: number, path: KeyPath<Memo> | undefined, depth: number): number {
    const at = this.skipBlanks(from);
    const byte = this.byteAt(at);
    if (byte === QUOTE) {
      const after = this.string(at);
      if (path) this.add(this.kind, at + 1, after - 1, path);
      return after;
    }
    if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) return this.container(at, byte === OPEN_OBJECT, path, depth + 1);
    const after = byte <= NINE ? this.number(at) : this.word(at);
    if (path) this.add(this.kind, at, after, path);
    return after;
  }

  private container(at: number, isObject: boolean, path: KeyPath<Memo> | undefined, depth: number): number {
    if (depth > MAX_JSON_DEPTH) throw new JsonFault(`Nested more than ${MAX_JSON_DEPTH} levels deep`, at);
    const { looseCount } = this;
    const token = path ? this.add(isObject ? JSON_OBJECT : JSON_ARRAY, at, at, path) : -1;
    const open = path?.isOpaque ? undefined : path;
    const first = this.skipBlanks(at + 1);
    let after = first + 1;
    if (this.byteAt(first) !== (isObject ? CLOSE_OBJECT : CLOSE_ARRAY)) {
      after = isObject ? this.members(first, open, depth) : this.elements(first, open, depth);
    }
    if (token < 0) return after;
    this.ends[token] = after;
    this.nexts[token] = this.count;
    this.compact[token] = looseCount === this.looseCount ? 1 : 0;
    return after;
  }

  /** The busiest loop. It takes a guessed key, and a string without escapes, with no call. */
  private members(first: number, parent: KeyPath<Memo> | undefined, depth: number): number {
    const { bytes, view, end } = this;
    let guess = parent?.first;
    let path: KeyPath<Memo> | undefined;
    for (let at = first; ; at++) {
      if (at < end && bytes[at] !== QUOTE) at = this.skipBlanks(at);
      if (at + 1 >= end || bytes[at] !== QUOTE) this.refuse(bytes[at] === QUOTE ? end : at);
      // JavaScript puts keys that are integers first.
      if (((bytes[at + 1] as number) - ZERO) >>> 0 <= 9) this.looseCount++;
      if (
        guess !== undefined &&
        at + guess.spelledLength <= end &&
        sameBytes(view, at, this.keys.spellings.view, guess.spelledAt, guess.spelledLength)
      ) {
        path = guess;
        at += guess.spelledLength;
      } else {
        const start = at;
        at = this.string(at);
        if (parent !== undefined) path = this.learn(parent, path, start, at);
      }
      guess = path?.next;
      at = at < end && bytes[at] === COLON ? at + 1 : this.afterBlanksAnd(COLON, at);
      if (at < end && bytes[at] === BLANK) {
        at++;
        this.looseCount++;
      }
      const textEnd = at < end && bytes[at] === QUOTE ? plainTextEnd(view, at + 1, end) : end;
      if (textEnd < end && bytes[textEnd] === QUOTE) {
        if (path !== undefined) this.add(JSON_STRING, at + 1, textEnd, path);
        at = textEnd + 1;
      } else at = this.value(at, path, depth);
      if (at < end && bytes[at] === COMMA) continue;
      at = this.skipBlanks(at);
      if (this.byteAt(at) !== COMMA) return this.afterBlanksAnd(CLOSE_OBJECT, at);
    }
  }

  private afterBlanksAnd(byte: number, from: number): number {
    const at = this.skipBlanks(from);
    return this.byteAt(at) === byte ? at + 1 : this.refuse(at);
  }

  private learn(parent: KeyPath<Memo>, before: KeyPath<Memo> | undefined, start: number, end: number): KeyPath<Memo> {
    const path = this.keys.find(parent, this.bytes, this.view, start, end);
    if (path.spelledLength === 0 || this.kind === JSON_ESCAPED) return path;
    if (before) before.next = path;
    else parent.first = path;
    return path;
  }

  private elements(first: number, parent: KeyPath<Memo> | undefined, depth: number): number {
    const path = parent && this.keys.elementsOf(parent);
    for (let at = first; ; at++) {
      at = this.skipBlanks(this.value(at, path, depth));
      const byte = this.byteAt(at);
      if (byte !== COMMA) return byte === CLOSE_ARRAY ? at + 1 : this.refuse(at);
    }
  }

  private string(start: number): number {
    const at = plainTextEnd(this.view, start + 1, this.end);
    this.kind = JSON_STRING;
    return this.byteAt(at) === QUOTE ? at + 1 : this.restOfString(at);
  }

  private restOfString(from: number): number {
    this.kind = JSON_ESCAPED;
    this.looseCount++;
    for (let at = from; ; ) {
      const byte = this.byteAt(at);
      if (byte === QUOTE) return at + 1;
      const length = byte === BACKSLASH ? escapeLength(this.bytes, at, this.end) : 0;
      if (length <= 0) this.refuse(at - length);
      at = plainTextEnd(this.view, at + length, this.end);
    }
  }

  /** One or more. */
  private digits(from: number): number {
    let at = from;
    const { bytes, end } = this;
    while (at < end && ((bytes[at] as number) - ZERO) >>> 0 <= 9) at++;
    return at > from ? at : this.refuse(at);
  }

  private number(start: number): number {
    const first = this.byteAt(start) === MINUS ? start + 1 : start;
    const isBelowOne = this.byteAt(first) === ZERO;
    let at = isBelowOne ? first + 1 : this.digits(first);
    let kind = at - first > EXACT_DIGITS ? JSON_LONG_NUMBER : JSON_INTEGER;
    if (this.byteAt(at) === DOT) {
      at = this.digits(at + 1);
      kind = at - first - 1 > EXACT_DIGITS ? JSON_LONG_NUMBER : JSON_FRACTION;
      if (this.bytes[at - 1] === ZERO || (isBelowOne && this.bytes[first + 2] === ZERO)) this.looseCount++;
    } else if (isBelowOne && first > start) this.looseCount++;
    if ((this.byteAt(at) | 32) === SMALL_E) {
      const sign = this.byteAt(at + 1);
      at = this.digits(sign === PLUS || sign === MINUS ? at + 2 : at + 1);
      kind = JSON_LONG_NUMBER;
    }
    if (kind === JSON_LONG_NUMBER) {
      this.hasLongNumber = true;
      this.looseCount++;
    }
    this.kind = kind;
    return at;
  }

  private word(start: number): number {
    const byte = this.byteAt(start);
    this.kind = byte === 116 ? JSON_TRUE : byte === 102 ? JSON_FALSE : JSON_NULL;
    const word = WORDS[this.kind] as string;
    for (let at = 0; at < word.length; at++)
      if (this.byteAt(start + at) !== word.charCodeAt(at)) this.refuse(start + at);
    return start + word.length;
  }
}

/** By kind. */
const WORDS = ["null", "false", "true"];
