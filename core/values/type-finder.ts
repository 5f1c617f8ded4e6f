import { LosslessNumber } from "lossless-json";
import { type ColumnType, INSTANT, TEXT } from "../column-types.js";
import { digitsOf, isExactAsNumber, numberOf, scaledDouble } from "./numbers.js";
import { EXACT_DIGITS } from "./plain-number.js";

export const MAX_PRECISION = 38;
/** A `bigint` holds any number of this many digits. */
export const BIGINT_DIGITS = 18;
const [MINUS, DOT, ZERO, NINE] = [45, 46, 48, 57];

type Kind = "number" | "bit" | "instant" | "bytes" | "text";

/** The narrowest type that holds every value seen, with no loss. */
export class TypeFinder {
  kind: Kind | undefined;
  scale = 0;
  wholeDigits = 0;
  /** Ten to the power of `wholeDigits`. */
  private bound = 1;
  private fitsBigint = true;
  private fitsFloat = true;

  see(value: unknown): void {
    if (this.kind === "text" || value === null || value === undefined) return;
    let kind: Kind = "text";
    if (typeof value === "number" || typeof value === "bigint" || value instanceof LosslessNumber) {
      kind = "number";
      this.seeNumber(value);
    } else if (typeof value === "boolean") kind = "bit";
    else if (value instanceof Date) kind = "instant";
    else if (value instanceof Uint8Array) kind = "bytes";
    this.seeKind(kind);
  }

  seeKind(kind: Kind): void {
    this.kind = this.kind === undefined || this.kind === kind ? kind : "text";
  }

  /** As `see(numberOf(text))`, but most numbers show what they need by their count of digits. */
  seeJsonNumber(bytes: Buffer, start: number, end: number): void {
    const first = bytes[start] === MINUS ? start + 1 : start;
    let point = end;
    let hasExponent = false;
    for (let at = first; at < end; at++) {
      if (bytes[at] === DOT) point = at;
      else if ((bytes[at] as number) > NINE) hasExponent = true;
    }
    let last = end;
    while (last > point && bytes[last - 1] === ZERO) last--;
    const places = Math.max(last - point - 1, 0);
    const wholeDigits = bytes[first] === ZERO ? 0 : point - first;
    if (hasExponent || wholeDigits > (point === end ? BIGINT_DIGITS : EXACT_DIGITS)) {
      this.see(numberOf(bytes.toString("latin1", start, end)));
      return;
    }
    this.seeKind("number");
    if (places > 0) this.fitsBigint = false;
    if (wholeDigits + places > EXACT_DIGITS) this.fitsFloat &&= isExactAsNumber(bytes.toString("latin1", start, end));
    if (places > this.scale || wholeDigits > this.wholeDigits) this.widen(wholeDigits, places);
  }

  private widen(wholeDigits: number, scale: number): void {
    this.scale = Math.max(this.scale, scale);
    this.wholeDigits = Math.max(this.wholeDigits, wholeDigits);
    this.bound = 10 ** this.wholeDigits;
  }

  private seeNumber(value: number | bigint | LosslessNumber): void {
    if (typeof value === "number") {
      this.fitsBigint &&= Number.isSafeInteger(value);
      const isCovered = Math.abs(value) < this.bound && !Number.isNaN(scaledDouble(value, this.scale));
      if (isCovered || !Number.isFinite(value)) return;
    }
    const text = value.toString();
    if (typeof value !== "number") {
      this.fitsFloat &&= typeof value === "bigint" && Number.isSafeInteger(Number(value));
      this.fitsBigint &&= /^-?\d{1,19}$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text);
    }
    const { digits, exponent } = /e[+-]?\d{5}/i.test(text)
      ? { digits: "1", exponent: Number.POSITIVE_INFINITY }
      : digitsOf(text);
    if (digits !== "") this.widen(digits.length + exponent, -exponent);
  }

  /** Undefined where every value was null. */
  get type(): ColumnType | undefined {
    if (this.kind !== "number") {
      const types: Record<string, ColumnType> = {
        bit: { name: "bit" },
        instant: INSTANT,
        bytes: { name: "varbinary", length: "max" },
        text: TEXT,
      };
      return this.kind && types[this.kind];
    }
    if (this.fitsBigint) return { name: "bigint" };
    if (this.fitsFloat) return { name: "float" };
    return this.wholeDigits + this.scale <= MAX_PRECISION
      ? { name: "decimal", precision: MAX_PRECISION, scale: this.scale }
      : TEXT;
  }
}
