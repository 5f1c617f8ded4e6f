/** The quick way from a row's value to its staged column, for values of the column's own kind, as nearly all are. */
import { MAX_VALUE_BYTES } from "../../../../core/column-types.js";
import { MADE, type Row } from "../../../../core/events/row.js";
import { hasDigitsBelowMicros, Instant, type Value } from "../../../../core/events/values.js";
import {
  JSON_FALSE,
  JSON_FRACTION,
  JSON_INTEGER,
  JSON_OBJECT,
  JSON_STRING,
  JSON_TRUE,
} from "../../../../core/json/tape.js";
import { plainDoubleAt, plainMicrosAt } from "../../../../core/values/plain-bytes.js";
import type { RowLog } from "./row-log.js";
import type { StagedColumn } from "./stage-rows.js";

/** In characters, which take up to three bytes. */
export const SURELY_FITS: number = Math.floor(MAX_VALUE_BYTES / 3);

function addMade(log: RowLog, { index, lane }: StagedColumn, value: Value): boolean {
  if (lane === "instant") {
    if (!(value instanceof Instant) || typeof value.micros !== "number" || hasDigitsBelowMicros(value)) return false;
    log.addInteger(index, value.micros);
    return true;
  }
  const text = typeof value === "string" ? value : String(value);
  if (lane !== "text" || text.length > SURELY_FITS || !text.isWellFormed()) return false;
  log.addText(index, text);
  return true;
}

function addFixed(log: RowLog, { index, lane }: StagedColumn, { json }: Row, token: number): boolean {
  const kind = json.kinds[token] as number;
  const start = json.starts[token] as number;
  const end = json.ends[token] as number;
  if (lane === "whole" && kind === JSON_INTEGER) log.addInteger(index, plainDoubleAt(json.bytes, start, end));
  else if (lane === "number" && (kind === JSON_INTEGER || kind === JSON_FRACTION)) {
    log.addCell(index, "float64", plainDoubleAt(json.bytes, start, end));
  } else if (lane === "boolean" && (kind === JSON_TRUE || kind === JSON_FALSE)) {
    log.addCell(index, "boolean", kind === JSON_TRUE);
  } else {
    const micros = lane === "instant" && kind === JSON_STRING ? plainMicrosAt(json.bytes, start, end, 6) : Number.NaN;
    if (Number.isNaN(micros)) return false;
    log.addInteger(index, micros);
  }
  return true;
}

/** False, with nothing added, where the column's plan must place the value. True means that the plan would not change. */
export function addPlain(log: RowLog, column: StagedColumn, row: Row, index: number): boolean {
  const token = row.tokens[index] as number;
  if (token === MADE) return addMade(log, column, row.made[index] as Value);
  if (column.lane !== "text") return addFixed(log, column, row, token);
  const { json } = row;
  const kind = json.kinds[token] as number;
  const start = json.starts[token] as number;
  const end = json.ends[token] as number;
  const isVerbatim = kind === JSON_STRING || (kind >= JSON_OBJECT && json.compact[token] === 1);
  // A batch's own context lies outside the event.
  if (!isVerbatim || start < row.from || end > row.to) return addMade(log, column, json.valueAt(token));
  log.addScanned(column.index, start, end);
  return true;
}
