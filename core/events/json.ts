/** A scanned record, and what its tokens mean for events. No object is made of it. */
import { JsonScanner } from "../json/scanner.js";
import {
  isNumberKind,
  isStringKind,
  JSON_ARRAY,
  JSON_ESCAPED,
  JSON_NULL,
  JSON_OBJECT,
  JSON_STRING,
  JSON_TRUE,
} from "../json/tape.js";
import { numberOf } from "../values/numbers.js";
import type { Path } from "./paths.js";
import type { Value } from "./values.js";

/** In place of a token. It reads as `null`. */
export const ABSENT = -1;

/** From here on a number is written with its exponent, as 1e20 in full would take four times its bytes. */
const LONGEST_PLAIN_NUMBER = 1e16;

const RUN_ELEMENTS = 1024;

/** The JSON of an object, from the JSON of each of its values that has any. */
export function objectJson(members: Iterable<[name: string, json: string | undefined]>): string {
  return `{${[...members].flatMap(([name, json]) => (json === undefined ? [] : `${JSON.stringify(name)}:${json}`)).join()}}`;
}

export class EventJson extends JsonScanner<Path> {
  kindAt(token: number): number {
    return token === ABSENT ? JSON_NULL : (this.kinds[token] as number);
  }

  nameAt(token: number): string {
    return this.paths[token]?.name ?? "";
  }

  isObject(token: number): boolean {
    return this.kindAt(token) === JSON_OBJECT;
  }

  /** Blank values make no column: `null`, `""`, `[]`, and an array of one element that is `""` or such an array. */
  isBlank(token: number): boolean {
    const kind = this.kindAt(token);
    if (kind !== JSON_ARRAY) return kind === JSON_NULL || this.starts[token] === this.ends[token];
    const [first, end] = [token + 1, this.nexts[token]];
    return first === end || (this.nexts[first] === end && this.kinds[first] !== JSON_NULL && this.isBlank(first));
  }

  /** A number, or text that is more than white space. */
  isId(token: number): boolean {
    const kind = this.kindAt(token);
    if (!isStringKind(kind)) return isNumberKind(kind);
    const first = this.bytes[this.starts[token] as number] as number;
    const startsVisibly = kind === JSON_STRING && first > 32 && first < 127 && !this.isBlank(token);
    return startsVisibly || this.stringAt(token).trim() !== "";
  }

  /** An object's or array's own members. A loop over `nexts` is quicker. */
  inside(token: number): number[] {
    const members: number[] = [];
    if (this.kindAt(token) < JSON_OBJECT) return members;
    for (let at = token + 1; at < (this.nexts[token] as number); at = this.nexts[at] as number) members.push(at);
    return members;
  }

  /** An object's members by name. Where a name is repeated, the last counts. */
  named(token: number): Map<string, number> {
    return new Map(this.isObject(token) ? this.inside(token).map((member) => [this.nameAt(member), member]) : []);
  }

  /** The value that these keys lead to. */
  follow(token: number, keys: readonly string[]): number {
    let at = token;
    for (let index = 0; index < keys.length && at !== ABSENT; index++) {
      at = this.isObject(at) ? this.member(at, keys[index] as string) : ABSENT;
    }
    return at;
  }

  byteLengthAt(token: number): number {
    return token === ABSENT ? 0 : (this.ends[token] as number) - (this.starts[token] as number);
  }

  /** An object or an array gives its JSON. */
  valueAt(token: number): Value {
    const kind = this.kindAt(token);
    if (isStringKind(kind)) return this.stringAt(token);
    if (isNumberKind(kind)) return numberOf(this.rawAt(token));
    return kind === JSON_NULL || kind >= JSON_OBJECT ? this.jsonAt(token) : kind === JSON_TRUE;
  }

  /** As `textAt`, for a string that comes again and again. It is known by its bytes, as keys are, and made only once. */
  repeatedTextAt(token: number): string {
    const { keys, bytes, view } = this;
    if (!isStringKind(this.kindAt(token))) return this.jsonAt(token);
    const [start, end] = [(this.starts[token] as number) - 1, (this.ends[token] as number) + 1];
    return keys.find(keys.elementsOf(keys.root), bytes, view, start, end).name as string;
  }

  /** A string's own text, and the JSON of anything else. */
  textAt(token: number): string {
    return isStringKind(this.kindAt(token)) ? this.stringAt(token) : this.jsonAt(token);
  }

  /** The same text however the value was spaced or escaped, with every digit of its numbers. */
  jsonAt(token: number): string {
    const kind = this.kindAt(token);
    if (kind === JSON_NULL) return "null";
    if (kind === JSON_STRING) return `"${this.rawAt(token)}"`;
    if (kind === JSON_ESCAPED) return JSON.stringify(this.stringAt(token));
    if (kind >= JSON_OBJECT) return this.compact[token] === 1 ? this.rawAt(token) : this.containerJson(token);
    const value = this.valueAt(token);
    return typeof value === "number" && Math.abs(value) >= LONGEST_PLAIN_NUMBER ? value.toExponential() : String(value);
  }

  private containerJson(token: number): string {
    const members = this.inside(token);
    if (this.isObject(token)) return objectJson(members.map((member) => [this.nameAt(member), this.jsonAt(member)]));
    // In runs, so that the texts of a million elements are not all held at once.
    const runs: string[] = [];
    for (let at = 0; at < members.length; at += RUN_ELEMENTS) {
      runs.push(
        members
          .slice(at, at + RUN_ELEMENTS)
          .map((member) => this.jsonAt(member))
          .join(),
      );
    }
    return `[${runs.join()}]`;
  }
}
