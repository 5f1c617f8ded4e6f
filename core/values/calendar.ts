import { integerCell } from "./cell.js";

export const MICROS_PER_DAY = 86_400_000_000;
/** 0001-01-01 and 9999-12-31, the range of Fabric's dates. */
export const FIRST_DAY = -719_162;
export const LAST_DAY = 2_932_896;

/** Stands for a day where there is none. It is an integer, so that loops need no doubles. */
export const NO_DAY = -1_000_000;

const MONTH_STARTS = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
/** For a common year, and then for a leap year. */
const DAYS_BEFORE_MONTH = Int16Array.from([
  ...MONTH_STARTS,
  ...MONTH_STARTS.map((days) => (days > 31 ? days + 1 : days)),
]);

const leapDaysTo = (year: number): number => (year >> 2) - ((year / 100) | 0) + ((year / 400) | 0);

/** Days since 1970, or `NO_DAY` where there is no such day in years 1 to 9999. It does not branch on the date. */
export function dayOf(year: number, month: number, day: number): number {
  if (year < 1 || year > 9999 || month < 1 || month > 12 || day < 1) return NO_DAY;
  const leapDays = leapDaysTo(year - 1);
  const at = (leapDaysTo(year) - leapDays) * 13 + month;
  const dayOfYear = (DAYS_BEFORE_MONTH[at - 1] as number) + day;
  return dayOfYear > (DAYS_BEFORE_MONTH[at] as number)
    ? NO_DAY
    : FIRST_DAY + (year - 1) * 365 + leapDays + dayOfYear - 1;
}

/** As `dayOf`, but with NaN, which it also takes. */
export function daysSince1970(year: number, month: number, day: number): number {
  const days = Number.isNaN(year + month + day) ? NO_DAY : dayOf(year, month, day);
  return days === NO_DAY ? Number.NaN : days;
}

/** The number that `count` digits spell, or NaN. */
export function digitsAt(text: string, start: number, count: number): number {
  let value = 0;
  for (let index = start; index < start + count; index++) {
    const digit = text.charCodeAt(index) - 48;
    if (!(digit >= 0 && digit <= 9)) return Number.NaN;
    value = value * 10 + digit;
  }
  return value;
}

/** A datetime2 cell. `micros` may run over either end of the day. */
export function instantCell(days: number, micros: number): number | bigint {
  if (Math.abs(days) < 100_000) return days * MICROS_PER_DAY + micros;
  return integerCell(BigInt(days) * BigInt(MICROS_PER_DAY) + BigInt(micros));
}

function splitInstant(cell: number | bigint): { days: number; micros: number } {
  const day = BigInt(MICROS_PER_DAY);
  const micros = ((BigInt(cell) % day) + day) % day;
  return { days: Number((BigInt(cell) - micros) / day), micros: Number(micros) };
}

export function formatDate(days: number): string {
  return new Date(days * 86_400_000).toJSON()?.slice(0, -14) ?? `${days} days after 1970`;
}

export function formatTime(micros: number): string {
  return `${new Date(Math.floor(micros / 1000)).toISOString().slice(11, 23)}${String(micros % 1000).padStart(3, "0")}`;
}

/** ISO 8601 in UTC, with six decimals where three would lose something. */
export function formatInstant(cell: number | bigint): string {
  const { days, micros } = splitInstant(cell);
  return `${formatDate(days)}T${formatTime(micros).replace(/000$/, "")}Z`;
}
