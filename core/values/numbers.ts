import { LosslessNumber } from "lossless-json";
import { integerCell, type Spelling, UnfitValue } from "./cell.js";
import { EXACT_DIGITS, type PlainNumber, POWERS_OF_TEN } from "./plain-number.js";

const CANONICAL = /^(-?)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,4}))?$/i;
/** The shortest spelling of a double has at most 17 digits. */
const LONGER_THAN_A_DOUBLE = /^-?[1-9][\d.]{17,}[1-9]0*$/;
const MARK_REMEDY = "Say which mark starts the fraction, with --decimal-mark . or --decimal-mark , (decimalMark).";

export interface Digits {
  negative: boolean;
  /** Without zeros at either end; empty for zero. */
  digits: string;
  /** The value is `digits` times ten to this power. */
  exponent: number;
}

export function digitsOf(canonical: string): Digits {
  const [, sign, whole = "", fraction = "", exponent = "0"] = CANONICAL.exec(canonical) ?? [];
  const all = whole + fraction;
  if (all === "") throw new UnfitValue("is not a number");
  let end = all.length;
  while (all.charCodeAt(end - 1) === 48) end--;
  const digits = all.slice(0, end).replace(/^0+/, "");
  return { negative: sign === "-", digits, exponent: Number(exponent) - fraction.length + all.length - end };
}

/** Whether a JavaScript number stands for this JSON number without doubt. */
export function isExactAsNumber(token: string): boolean {
  const value = Number(token);
  if (!Number.isFinite(value) || (!Number.isSafeInteger(value) && /^-?\d+$/.test(token))) return false;
  if (String(value) === token) return true;
  if (LONGER_THAN_A_DOUBLE.test(token)) return false;
  return CANONICAL.test(token) && digitsOf(String(value)).digits === digitsOf(token).digits;
}

/** A JSON number as a JavaScript one, or as a `LosslessNumber` where that would alter it. */
export function numberOf(token: string): number | LosslessNumber {
  return isExactAsNumber(token) ? Number(token) : new LosslessNumber(token);
}

/** The unscaled value of a number written as JavaScript writes them. It is never rounded. */
export function scaledInteger(canonical: string, precision: number, scale: number): number | bigint {
  const { negative, digits, exponent } = digitsOf(canonical);
  if (digits === "") return 0;
  const zeros = exponent + scale;
  if (zeros < 0) throw new UnfitValue(scale === 0 ? "is not a whole number" : `has more than ${scale} decimal places`);
  if (digits.length + zeros > precision) throw new UnfitValue("is too large");
  return integerCell(BigInt(`${negative ? "-" : ""}${digits}${"0".repeat(zeros)}`));
}

/** The unscaled value of a JavaScript number that has at most 15 digits at this scale, or NaN. */
export function scaledDouble(value: number, scale: number): number {
  const unit = scale <= EXACT_DIGITS ? (POWERS_OF_TEN[scale] as number) : Number.NaN;
  const unscaled = Math.round(value * unit);
  return Math.abs(unscaled) < 1e15 && unscaled / unit === value ? unscaled + 0 : Number.NaN;
}

/** The nearest float, provided that it keeps every digit that was written. */
export function exactFloat(canonical: string, width: "real" | "float"): number {
  const { digits } = digitsOf(canonical);
  const wide = Number(canonical);
  const value = width === "real" ? Math.fround(wide) : wide;
  if (!Number.isFinite(value)) throw new UnfitValue("is too large");
  if (digits === "" || digitsOf(String(value)).digits === digits) return value;
  if (digits.length <= 100 && digitsOf(value.toPrecision(digits.length)).digits === digits) return value;
  throw new UnfitValue(`has more digits than a ${width} keeps`, "Make the column a decimal(p,s) or text.");
}

/**
 * Reads the numbers of one column as people write them: `1234.5`, `1.234,5`, `1 234,5`, `12.50-`, `(12.50)`.
 * It remembers a decimal comma, because `1.234` in such a column is no longer plainly a fraction.
 */
export class NumberReader {
  private sawDecimalComma = false;
  private sawDotBeforeThreeDigits = false;

  /** `scale` is the number of decimal places that the column keeps. */
  constructor(
    private readonly mark: Spelling["decimalMark"],
    private readonly scale: number,
  ) {}

  /** Whether the number's mark is a decimal one beyond doubt. It takes note of it. */
  admits({ mark, mayBeThousands }: PlainNumber): boolean {
    if (mark === undefined) return true;
    return this.mark ? mark === this.mark : this.settle(mark, mayBeThousands) === undefined;
  }

  /** Takes note of the mark, or gives the doubt that the column's other values leave. */
  private settle(mark: "." | ",", mayBeThousands: boolean): string | undefined {
    if (mayBeThousands && (mark === "," || this.scale < 3 || this.sawDecimalComma)) {
      return "could be a fraction or a number of thousands";
    }
    if (mark === "," && this.sawDotBeforeThreeDigits) {
      return "has a decimal comma, so the dot in an earlier value could mark thousands";
    }
    this.sawDotBeforeThreeDigits ||= mayBeThousands;
    this.sawDecimalComma ||= mark === ",";
    return undefined;
  }

  /** The same number as JavaScript writes it. */
  canonical(text: string): string {
    const trimmed = text.length > 400 ? "" : text.trim();
    const [, before = "", body, exponent = "", after = ""] =
      /^([-+\u2212(]?)\s*([\d.,][\d.,'’\s]*?)(e[+-]?\d{1,4})?\s*([-+)]?)$/i.exec(trimmed) ?? [];
    const signs = before + after;
    if (body === undefined || (signs !== "()" && /[()]|../.test(signs))) throw new UnfitValue("is not a number");
    const [whole = "", fraction = "", ...rest] = body.split(this.markOf(body, exponent !== ""));
    const grouped = /^(\d*|[1-9]\d{0,2}(\D)(?:\d{2,3}\2)*\d{3})$/.test(whole);
    if (!grouped || rest.length > 0 || /\D/.test(fraction)) {
      throw this.mark
        ? new UnfitValue(`is not a number with the decimal mark "${this.mark}"`)
        : new UnfitValue("is not a number");
    }
    return `${signs === "" || signs === "+" ? "" : "-"}${whole.replace(/\D/g, "")}.${fraction}${exponent}`;
  }

  private markOf(body: string, hasExponent: boolean): "." | "," {
    if (this.mark) return this.mark;
    const marks = body.replace(/[^.,]/g, "");
    const last = marks.at(-1);
    if (last === undefined) return ".";
    const groupsThousands = marks.length > 1 && marks[0] === last;
    const mark = (last === ",") !== groupsThousands ? "," : ".";
    const doubt = this.settle(mark, !hasExponent && /^[1-9]\d{0,2}[.,]\d{3}$/.test(body));
    if (doubt) throw new UnfitValue(doubt, MARK_REMEDY);
    return mark;
  }
}

export function formatDecimal(unscaled: number | bigint, scale: number): string {
  const digits = String(unscaled < 0 ? -unscaled : unscaled).padStart(scale + 1, "0");
  const text = scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
  return unscaled < 0 ? `-${text}` : text;
}
