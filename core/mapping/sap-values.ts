/** SAP's spellings of dates, times and flags. The standard converters already read its amounts. */
import type { ColumnType } from "../column-types.js";
import type { SapSettings } from "../manifest/mirror.js";
import { daysSince1970, digitsAt, formatTime, instantCell, LAST_DAY } from "../values/calendar.js";
import { type Cell, type Replaced, UnfitValue } from "../values/cell.js";
import { type Converter, textOf } from "../values/convert.js";
import { readDate } from "../values/dates.js";

type Note = (reason: Replaced["reason"], text: string) => void;
type DateRule = "blank" | "year0" | "year9999" | "invalidDate";

const KEY_REMEDY = "Declare the column as text, such as --column 'NAME:varchar(10)', which keeps SAP's values apart.";
export const FIRST_DAY_OF_9999: number = daysSince1970(9999, 1, 1);
const TIMESTAMP = /^(\d{8})(\d{6})(?:[.,](\d*))?$/;
/** A day number, as 46085 or 2958465 for 9999-12-31, or a number with an exponent. */
const FROM_SPREADSHEET = /^(?:\d{5}|\d{7})(?:[.,]\d+)?$|\de\+\d/i;

/** The day that the first eight characters spell as `YYYYMMDD`, or NaN. */
function compactDay(text: string): number {
  return daysSince1970(digitsAt(text, 0, 4), digitsAt(text, 4, 2), digitsAt(text, 6, 2));
}

/** Seconds since midnight for `HHMMSS` up to `240000`, or NaN. */
function compactSeconds(text: string, start: number): number {
  const minutes = digitsAt(text, start + 2, 2);
  const seconds = digitsAt(text, start + 4, 2);
  const total = digitsAt(text, start, 2) * 3600 + minutes * 60 + seconds;
  return minutes < 60 && seconds < 60 && total <= 86_400 ? total : Number.NaN;
}

function specialDate(text: string): DateRule | undefined {
  if (/^[\s./-]*$/.test(text)) return "blank";
  if (/^[0\s./:T-]+Z?$/.test(text)) return "year0";
  return /^(9999(.{4}|([-./])..\3..)|..([-./])..\4(9999))$/s.test(text) ? "year9999" : undefined;
}

/**
 * Whether text that could not be read holds no date at all. Any other may be a good date in a spelling that we do not
 * read, such as a spreadsheet's day number, and a replacement would lose it.
 */
function holdsNoDate(text: string): boolean {
  const parts = /^([+-]?\w{1,6})[-./](\w\w?)[-./](\w{1,4})(?:$|[T\s])/.exec(text);
  if (!parts) return !/\d/.test(text) || (text.length <= 8 && !FROM_SPREADSHEET.test(text));
  const [a, b, c] = parts.slice(1).map(Number) as [number, number, number];
  return [daysSince1970(a, b, c), daysSince1970(c, b, a), daysSince1970(c, a, b)].every(Number.isNaN);
}

/** Undefined for an invalid date. A date that is ambiguous, or too exact for its column, is still refused. */
function unlessInvalid(read: Converter, text: string, isSapTimestamp = false): Cell | undefined {
  try {
    return read(text);
  } catch (error) {
    const isUnread = error instanceof UnfitValue && /^is (not a|outside)/.test(error.reason);
    if (isUnread && (isSapTimestamp || holdsNoDate(text.trim()))) return undefined;
    throw error;
  }
}

interface DateRules {
  /** For a day that was written as itself. */
  real(day: number): number;
  replace(rule: DateRule, text: string): number | null;
}

function dateRules(sap: SapSettings, isKey: boolean, note: Note): DateRules {
  const day = (date: string | null): number | null => (date === null ? null : readDate(date, {}));
  const days = { blank: null, year0: day(sap.year0), year9999: day(sap.year9999), invalidDate: day(sap.invalidDate) };
  if (!isKey) {
    return {
      real: (value) => value,
      replace(rule, text) {
        if (rule === "invalidDate") note("invalid date", text);
        if (rule === "year9999" && !/12.?31|31.12/.test(text)) note("date in 9999", text);
        return days[rule];
      },
    };
  }
  // In a key each replacement stands for one value only, 00000000 or 99991231, and no real date may equal it.
  const forNone = days.year0;
  const forEnd = days.year9999 ?? LAST_DAY;
  return {
    real(value) {
      const cell = value === LAST_DAY ? forEnd : value;
      if (cell !== forNone && (cell !== forEnd || value === LAST_DAY)) return cell;
      throw new UnfitValue("is also the replacement for another date, so two keys would become one", KEY_REMEDY);
    },
    replace(rule) {
      if (rule === "year0" && forNone !== null) return forNone;
      throw new UnfitValue("is not a date, and replacing it could make two keys one", KEY_REMEDY);
    },
  };
}

function dateConverter(standard: Converter, rules: DateRules, isKey: boolean): Converter {
  return (value) => {
    if (value === null || value === undefined) return rules.replace("blank", "");
    const text = typeof value === "string" ? value : textOf(value);
    const rule =
      /[1-8]/.test(text) && !text.includes("9999") ? undefined : (specialDate(text) ?? specialDate(text.trim()));
    if (rule && !(isKey && rule === "year9999")) return rules.replace(rule, text);
    // The standard reader is slow to refuse, and eight digits that failed above are no date.
    const day = /^\d{8}$/.test(text) ? compactDay(text) : (unlessInvalid(standard, text) as number | undefined);
    if (day === undefined || Number.isNaN(day)) return rules.replace("invalidDate", text);
    return day >= FIRST_DAY_OF_9999 && !isKey ? rules.replace("year9999", text) : rules.real(day);
  };
}

/** TIMESTAMP and TIMESTAMPL are `YYYYMMDDhhmmss[.fffffff]` in UTC. */
function instantConverter(standard: Converter, date: Converter, rules: DateRules, isKey: boolean): Converter {
  const midnight = (day: Cell): Cell => (day === null ? null : instantCell(day as number, 0));
  return (value) => {
    const text = value === null || value === undefined ? "" : textOf(value).trim();
    if (text.length <= 10 || specialDate(text.replace(",", "."))) return midnight(date(text.replace(",", ".")));
    const [, day, time = "", fraction = "0"] = TIMESTAMP.exec(text) ?? [];
    const rollsOver = time === "240000" && !isKey && compactDay(text) < LAST_DAY && Number(fraction) === 0;
    if (rollsOver) return instantCell(compactDay(text) + 1, 0);
    const spaced = day && `${day} ${time.replace(/(..)(..)/, "$1:$2:")}.${fraction}`;
    const cell = unlessInvalid(standard, spaced ?? text, spaced !== undefined);
    if (cell === undefined) return midnight(rules.replace("invalidDate", text));
    // A key at midnight could be the same as a replacement.
    return isKey && typeof cell === "number" && cell % 86_400e6 === 0 ? midnight(rules.real(cell / 86_400e6)) : cell;
  };
}

function timeConverter(standard: Converter, isKey: boolean, note: Note): Converter {
  return (value) => {
    if (typeof value !== "string") return standard(value);
    const compact = value.length === 6 ? value : value.trim().replace(/^(\d\d):(\d\d):(\d\d)$/, "$1$2$3");
    let seconds = compact.length === 6 ? compactSeconds(compact, 0) : Number.NaN;
    if (Number.isNaN(seconds)) return standard(value);
    if (seconds === 86_400) {
      if (isKey) throw new UnfitValue("is not a time of day, and replacing it could make two keys one", KEY_REMEDY);
      note("time 24:00:00", value);
      seconds--;
    }
    return formatTime(seconds * 1e6);
  };
}

/** Wraps the standard converter of a column. It gives `note` each value that it replaces. */
export function sapConverter(
  type: ColumnType,
  standard: Converter,
  sap: SapSettings,
  isKey: boolean,
  note: Note,
): Converter {
  switch (type.name) {
    case "date":
      return dateConverter(standard, dateRules(sap, isKey, note), isKey);
    case "datetime2": {
      const rules = dateRules(sap, isKey, note);
      const day: Converter = (text) => Number(standard(text)) / 86_400e6;
      return instantConverter(standard, dateConverter(day, rules, isKey), rules, isKey);
    }
    case "time":
      return timeConverter(standard, isKey, note);
    case "bit":
      return (value) => value === "X" || value === "x" || (value !== "-" && standard(value) === true);
    case "char":
    case "varchar":
      // SAP has no NULL and pads with blanks, so neither may tell two keys apart.
      return isKey ? (value) => standard(typeof value === "string" ? withoutPadding(value) : (value ?? "")) : standard;
    default:
      return standard;
  }
}

function withoutPadding(text: string): string {
  let end = text.length;
  while (text.charCodeAt(end - 1) === 32) end--;
  return end === text.length ? text : text.slice(0, end);
}
