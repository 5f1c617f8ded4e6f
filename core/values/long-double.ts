/** Programs write a double with up to 17 digits. Reading and checking one by way of a string costs ten times as much. */
import { EXACT_DIGITS, type PlainNumber, POWERS_OF_TEN } from "./plain-number.js";

/** Up to here, no number of 17 digits is close enough to the midpoint of two doubles for the sums below to err. */
const MAX_PLACES = 19;
/** Splits a double into two halves whose products are exact. */
const SPLITTER = 2 ** 27 + 1;

/** What rounding takes from `a * b` (Dekker, 1971). */
function productError(a: number, b: number): number {
  const highA = a * SPLITTER - (a * SPLITTER - a);
  const highB = b * SPLITTER - (b * SPLITTER - b);
  return highA * highB - a * b + highA * (b - highB) + (a - highA) * highB + (a - highA) * (b - highB);
}

/** The nearest double to a number of more than 15 digits, if rounding that gives those digits again. NaN where in doubt. */
export function longDouble({ sign, head, tail, count, places }: PlainNumber): number {
  const shift = POWERS_OF_TEN[count - EXACT_DIGITS] as number;
  const unit = POWERS_OF_TEN[places] as number;
  const digits = head * shift;
  if (count <= EXACT_DIGITS || count > MAX_PLACES || places === 0 || digits >= 1e17) return Number.NaN;
  const rough = digits / unit;
  // In units of the last digit: how far the number lies above `rough`.
  const rest = digits - rough * unit - productError(rough, unit) + (productError(head, shift) + tail);
  const nearest = rough + rest / unit;
  return Math.abs(rest - (nearest - rough) * unit) < 0.499 ? sign * nearest : Number.NaN;
}
