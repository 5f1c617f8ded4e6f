import { LosslessNumber } from "lossless-json";
import { type ColumnType, INSTANT, TEXT } from "../column-types.js";
import { digitsOf, scaledDouble } from "./numbers.js";

const MAX_PRECISION = 38;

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
    this.kind = this.kind === undefined || this.kind === kind ? kind : "text";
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
    if (digits === "") return;
    this.scale = Math.max(this.scale, -exponent);
    this.wholeDigits = Math.max(this.wholeDigits, digits.length + exponent);
    this.bound = 10 ** this.wholeDigits;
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
