import type { Vector } from "../../../core/batch/vector.js";
import { type ColumnType, TEXT } from "../../../core/column-types.js";

const MAX_PRECISION = 38;
/** What PostgreSQL gives a quotient below 1. Room for it now spares a later run from widening the column. */
const USUAL_SCALE = 20;

/** Finds the type for a `numeric` without precision: a decimal of 38 digits that keeps every value, or else text. */
export class DecimalFinder {
  private wholeDigits = 0;
  private scale = 0;

  /** The values are PostgreSQL's text, which has no exponent. NaN and Infinity are left to be refused. */
  see(vector: Vector): void {
    for (let row = 0; row < vector.length; row++) {
      if (vector.isNull(row)) continue;
      const text = vector.bytes.toString("latin1", vector.startOf(row), vector.endOf(row));
      const [, whole = "", fraction = ""] = /^-?0?(\d*)(?:\.(\d*[1-9])?)?/.exec(text) ?? [];
      this.wholeDigits = Math.max(this.wholeDigits, whole.length);
      this.scale = Math.max(this.scale, fraction.length);
    }
  }

  get type(): ColumnType {
    const room = MAX_PRECISION - this.wholeDigits;
    if (this.scale > room) return TEXT;
    return { name: "decimal", precision: MAX_PRECISION, scale: Math.min(Math.max(this.scale, USUAL_SCALE), room) };
  }
}
