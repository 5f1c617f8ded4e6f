import { daysSince1970, FIRST_DAY, instantCell, LAST_DAY, MICROS_PER_DAY } from "./calendar.js";
import { type Spelling, UnfitValue } from "./cell.js";

const MONTHS = "january february march april may june july august september october november december".split(" ");
const CLOCK = /(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*([ap]m)?/i.source;
const TIME = new RegExp(`^${CLOCK}$`, "i");
const ZONE = /(?:Z|UTC|GMT|(?:UTC|GMT)?([+-])([01]\d|2[0-3])(?::?([0-5]\d))?)/.source;
const DATE_AND_TIME = new RegExp(String.raw`^(.+?)(?:(?:T|,?\s+)${CLOCK}\s*${ZONE}?)?$`, "i");
/** As XML Schema writes a day. It is read as the start of that day. */
const DATE_AND_ZONE = /^(\d{4}-\d\d-\d\d) ?(Z|UTC|[+-]\d\d:?\d\d|\+\d\d)$/i;
const MAX_FRACTION_DIGITS = 80;
const DATE_REMEDY = "Write it as YYYY-MM-DD, or give the column a type that holds it.";

function monthNumber(name: string): number {
  return MONTHS.findIndex((month) => name.length >= 3 && month.startsWith(name.toLowerCase())) + 1;
}

function dayAndMonth(first: number, second: number, dotted: boolean, spelling: Spelling): [number, number] {
  // Dotted dates put the day first wherever they are in use.
  let order = spelling.dateOrder ?? (dotted || first > 12 || first === second ? "dmy" : undefined);
  if (order === undefined && second > 12) order = "mdy";
  if (order === undefined) {
    const remedy = "Say which comes first, with --date-order dmy or --date-order mdy (dateOrder).";
    throw new UnfitValue("could be day/month or month/day", remedy);
  }
  return order === "dmy" ? [first, second] : [second, first];
}

function parseDay(text: string, spelling: Spelling): number {
  const parts = /^\d{8}$/.test(text) ? [text.slice(0, 4), text.slice(4, 6), text.slice(6)] : text.split(/[-/.,\s]+/);
  const [a = "", b = "", c = ""] = parts;
  const shape = parts.map((part) => (/^\d+$/.test(part) ? "?nn?y"[part.length] : /^[a-z]+$/i.test(part) ? "m" : "?"));
  let days = Number.NaN;
  switch (shape.join(" ")) {
    case "y n n":
      days = daysSince1970(Number(a), Number(b), Number(c));
      break;
    case "n m y":
      days = daysSince1970(Number(c), monthNumber(b), Number(a));
      break;
    case "m n y":
      days = daysSince1970(Number(c), monthNumber(a), Number(b));
      break;
    case "n n y": {
      const [day, month] = dayAndMonth(Number(a), Number(b), text.includes("."), spelling);
      days = daysSince1970(Number(c), month, day);
      break;
    }
    case "n n n":
    case "n m n":
    case "m n n":
      throw new UnfitValue("has a two-digit year", "Save the file with four-digit years.");
  }
  if (!Number.isNaN(days)) return days;
  if (!/^\d{5}(?:[.,]\d+)?$/.test(text)) throw new UnfitValue("is not a date", DATE_REMEDY);
  const remedy = "Format the column as dates in the spreadsheet, and save the file again.";
  throw new UnfitValue("is not a date, but may be a spreadsheet's number for one", remedy);
}

/** By the order of day and month. A source has few days, and each comes again and again. */
const knownDays = { dmy: new Map<string, number>(), mdy: new Map<string, number>(), any: new Map<string, number>() };
const MAX_KNOWN_DAYS = 20_000;
/** Longer text could keep all that it was cut from in memory. */
const MAX_KNOWN_LENGTH = 12;

function knownDay(text: string, { dateOrder }: Spelling): number | undefined {
  return text.length <= MAX_KNOWN_LENGTH ? knownDays[dateOrder ?? "any"].get(text) : undefined;
}

function readDay(text: string, spelling: Spelling): number {
  const known = knownDay(text, spelling);
  if (known !== undefined) return known;
  const days = parseDay(text, spelling);
  const kept = knownDays[spelling.dateOrder ?? "any"];
  if (kept.size === MAX_KNOWN_DAYS) kept.clear();
  if (text.length <= MAX_KNOWN_LENGTH) kept.set(text, days);
  return days;
}

function clockMicros(
  [hours = "0", minutes = "0", seconds = "0", fraction = "", half]: (string | undefined)[],
  scale: number,
): number {
  const hour = half ? (Number(hours) % 12) + (half.toLowerCase() === "pm" ? 12 : 0) : Number(hours);
  if (Number(hours) > (half ? 12 : 23) || Number(minutes) > 59 || Number(seconds) > 59) {
    throw new UnfitValue("is not a time of day");
  }
  if (/[1-9]/.test(fraction.slice(scale))) {
    const remedy =
      "Cut such digits off with --cut-fractions (cutFractions), unless the column is a key, or make it text.";
    throw new UnfitValue(`has more than ${scale} decimal places of a second`, remedy);
  }
  return ((hour * 60 + Number(minutes)) * 60 + Number(seconds)) * 1e6 + Number(fraction.slice(0, 6).padEnd(6, "0"));
}

/** The day and the time of day as they are written, and how far that is ahead of UTC. No zone means UTC. */
function readMoment(text: string, scale: number, spelling: Spelling): [days: number, micros: number, offset: number] {
  const known = knownDay(text, spelling);
  if (known !== undefined) return [known, 0, 0];
  const match = DATE_AND_TIME.exec(text.length > 80 ? "" : text.trim().replace(DATE_AND_ZONE, "$1 00:00$2"));
  if (!match) throw new UnfitValue("is not a date", DATE_REMEDY);
  const offset = (Number(match[8] ?? 0) * 60 + Number(match[9] ?? 0)) * (match[7] === "-" ? -60e6 : 60e6);
  return [readDay(match[1] as string, spelling), clockMicros(match.slice(2, 7), scale), offset];
}

/** Midnight means its day as it is written, in whatever zone. */
export function readDate(text: string, spelling: Spelling): number {
  const [days, micros, offset] = readMoment(text, MAX_FRACTION_DIGITS, spelling);
  if ((micros !== 0 && micros !== offset) || /[.,]\d{6}0*[1-9]/.test(text)) {
    throw new UnfitValue("has a time of day", "Make the column a datetime2(6).");
  }
  return days;
}

export function readInstant(text: string, scale: number, spelling: Spelling): number | bigint {
  const [days, written, offset] = readMoment(text, scale, spelling);
  const micros = written - offset;
  const utcDay = days + Math.floor(micros / MICROS_PER_DAY);
  if (utcDay < FIRST_DAY || utcDay > LAST_DAY) throw new UnfitValue("is outside the years 1 to 9999 in UTC");
  return instantCell(days, micros);
}

/** Microseconds since midnight. */
export function readTime(text: string, scale: number): number {
  const match = TIME.exec(text.trim());
  if (!match) throw new UnfitValue("is not a time of day");
  return clockMicros(match.slice(1), scale);
}
