/** A cell holds a date or a time as a number. Only the format that shows it tells the two apart. */
import { type ColumnType, INSTANT } from "../../../core/column-types.js";
import { formatTime, instantCell, LAST_DAY } from "../../../core/values/calendar.js";
import { TypedCell, UnfitValue } from "../../../core/values/cell.js";

/** A number is the count of digits to which zeros pad a code, such as a postal one. */
export type Format = "number" | "date" | "instant" | "time" | "duration" | number;

/** A time of day, as `HH:MM:SS.ffffff`. */
export class TimeOfDay {
  constructor(readonly text: string) {}
}

export type CellValue = string | number | boolean | TypedCell | TimeOfDay;

export const DATE: ColumnType = { name: "date" };
const MS_PER_DAY = 86_400_000;
/** The serial number of 1970-01-01, by the workbook's date system. */
const SERIAL_1970 = { 1900: 25_569, 1904: 24_107 };
/** The 1900 system counts a 29 February 1900. */
const DAY_THAT_NEVER_WAS = 60;

export function builtInFormat(id: number): Format {
  const isIn = (from: number, to: number): boolean => id >= from && id <= to;
  if (id === 22) return "instant";
  if (id === 46) return "duration";
  if (isIn(18, 21) || isIn(45, 47) || isIn(32, 33)) return "time";
  // From 27 on, these are East Asian and Thai dates.
  return isIn(14, 17) || isIn(27, 36) || isIn(50, 58) || isIn(71, 81) ? "date" : "number";
}

export function customFormat(code: string): Format {
  if (/^00+$/.test(code)) return code.length;
  const unquoted = code.replace(/"[^"]*"|[\\_*]./g, "");
  if (/\[(h+|m+|s+)\]/i.test(unquoted)) return "duration";
  const letters = unquoted.replace(/\[[^\]]*\]|general|am\/pm/gi, "");
  const hasTime = /[hs]/i.test(letters);
  // Beside hours or seconds, `m` is minutes.
  const hasDate = /[dy]/i.test(letters) || (/m/i.test(letters) && !hasTime);
  return hasDate ? (hasTime ? "instant" : "date") : hasTime ? "time" : "number";
}

function durationOf(ms: number): string {
  const size = Math.abs(ms);
  const belowAnHour = formatTime((size % 3_600_000) * 1000)
    .slice(2)
    .replace(/\.0+$/, "");
  return `${ms < 0 ? "-" : ""}${Math.floor(size / 3_600_000)}${belowAnHour}`;
}

/** A part of the number that its format hides, such as the time under a date, is kept. */
export function valueOfNumber(serial: number, format: Format, dateSystem: 1900 | 1904): CellValue {
  if (format === "number") return serial;
  if (typeof format === "number")
    return Number.isSafeInteger(serial) && serial >= 0 ? String(serial).padStart(format, "0") : serial;
  // Excel keeps milliseconds, and the digits beyond are those of the binary fraction.
  const ms = Math.round(serial * MS_PER_DAY);
  const day = Math.floor(ms / MS_PER_DAY);
  const micros = (ms - day * MS_PER_DAY) * 1000;
  if (format === "time" && day === 0) return new TimeOfDay(formatTime(micros));
  if (format === "duration" || (format === "time" && day <= DAY_THAT_NEVER_WAS)) return durationOf(ms);
  const isEarly = dateSystem === 1900 && day < DAY_THAT_NEVER_WAS;
  const days = day - SERIAL_1970[dateSystem] + (isEarly ? 1 : 0);
  if (day < (dateSystem === 1900 ? 1 : 0) || days > LAST_DAY || (dateSystem === 1900 && day === DAY_THAT_NEVER_WAS))
    throw new UnfitValue("is shown as a date, and is no day of the calendar", "Correct the cell or its format.");
  return format === "date" && micros === 0
    ? new TypedCell(DATE, days)
    : new TypedCell(INSTANT, instantCell(days, micros));
}
