/** Writes JSON in which no number is altered. */
import { LosslessNumber } from "lossless-json";
import { UnfitValue } from "./cell.js";

/** Starts a string that stands in for a number. No input can know it. */
const STAND_IN = `number-${Math.random().toString(36).slice(2)}${Math.random().toString(36).slice(2)}:`;
const QUOTED_STAND_IN = new RegExp(`"${STAND_IN}([^"]+)"`, "g");

function exactly(_: string, value: unknown): unknown {
  if (typeof value === "bigint" || value instanceof LosslessNumber) return `${STAND_IN}${value.toString()}`;
  if (value instanceof Map || value instanceof Set || (typeof value === "number" && !Number.isFinite(value))) {
    throw new UnfitValue("holds a Map, a Set or a number that JSON cannot write", "Pass plain objects and arrays.");
  }
  return value;
}

/** As `JSON.stringify`, but a `LosslessNumber` or a bigint keeps all its digits. What would be lost is refused. */
export function stringifyJson(value: unknown): string {
  return JSON.stringify(value, exactly).replace(QUOTED_STAND_IN, "$1");
}
