/** The quick way from a row's value to its column's vector, for values of the column's own kind, as nearly all are. */
import type { VectorBuilder } from "../batch/builder.js";
import { JSON_FALSE, JSON_FRACTION, JSON_INTEGER, JSON_OBJECT, JSON_STRING, JSON_TRUE } from "../json/tape.js";
import { plainDoubleAt, plainMicrosAt } from "../values/plain-bytes.js";
import type { Lane } from "./column.js";
import { MADE, type Row } from "./row.js";
import { hasDigitsBelowMicros, Instant, type Value } from "./values.js";

function addMade(lane: Lane, value: Value, builder: VectorBuilder): boolean {
  if (lane === "instant") {
    const isPlain = value instanceof Instant && !hasDigitsBelowMicros(value);
    if (isPlain) builder.addFixed(value.micros);
    return isPlain;
  }
  const text = lane === "text" ? String(value) : undefined;
  if (!text?.isWellFormed()) return false;
  builder.addText(text);
  return true;
}

/** False, with nothing added, where the column's plan must place the value. True means that the plan would not change. */
export function addPlain(lane: Lane, row: Row, index: number, builder: VectorBuilder): boolean {
  const token = row.tokens[index] as number;
  if (token === MADE) return addMade(lane, row.made[index] as Value, builder);
  const { json } = row;
  const kind = json.kinds[token] as number;
  const start = json.starts[token] as number;
  const end = json.ends[token] as number;
  switch (lane) {
    case "text":
      if (kind !== JSON_STRING && !(kind >= JSON_OBJECT && json.compact[token] === 1)) {
        return addMade(lane, json.valueAt(token), builder);
      }
      builder.addBytes(json.view, start, end);
      return true;
    case "boolean":
      if (kind !== JSON_TRUE && kind !== JSON_FALSE) return false;
      builder.addFixed(kind === JSON_TRUE);
      return true;
    case "instant":
      return kind === JSON_STRING && addNumber(plainMicrosAt(json.bytes, start, end, 6), builder);
    case "whole":
      return kind === JSON_INTEGER && addNumber(plainDoubleAt(json.bytes, start, end), builder);
    case "number":
      return (
        (kind === JSON_INTEGER || kind === JSON_FRACTION) && addNumber(plainDoubleAt(json.bytes, start, end), builder)
      );
    default:
      return false;
  }
}

function addNumber(number: number, builder: VectorBuilder): boolean {
  if (Number.isNaN(number)) return false;
  builder.addFixed(number);
  return true;
}
