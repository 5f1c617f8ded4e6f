/** The common spellings of dates and times, read on bytes without allocating. */
import type { Buffer } from "node:buffer";
import { dayOf, FIRST_DAY, LAST_DAY, NO_DAY } from "./calendar.js";
import type { Spelling } from "./cell.js";

const BLANK = 32;
const PLUS = 43;
const DASH = 45;
const DOT = 46;
const SLASH = 47;
const ZERO = 48;
const COLON = 58;
const LETTER_T = 84;
const LETTER_Z = 90;
/** Makes whatever it is added to negative. */
const NOT_DIGITS = -100_000;

function pairAt(bytes: Buffer, at: number): number {
  const tens = (bytes[at] as number) - ZERO;
  const ones = (bytes[at + 1] as number) - ZERO;
  return tens >>> 0 > 9 || ones >>> 0 > 9 ? NOT_DIGITS : tens * 10 + ones;
}

function dayAt(bytes: Buffer, yearAt: number, monthAt: number, dayOfMonthAt: number): number {
  const year = pairAt(bytes, yearAt) * 100 + pairAt(bytes, yearAt + 2);
  return dayOf(year, pairAt(bytes, monthAt), pairAt(bytes, dayOfMonthAt));
}

/** Of `YYYY-MM-DD`, `YYYYMMDD`, `DD.MM.YYYY`, or with a date order `NN/NN/YYYY`. Else `NO_DAY`. */
export function plainDayAt(bytes: Buffer, start: number, end: number, order: Spelling["dateOrder"]): number {
  // Where each part starts.
  let year = 0;
  let month = 5;
  let day = 8;
  if (end - start === 8) {
    month = 4;
    day = 6;
  } else if (end - start !== 10) return NO_DAY;
  else if (bytes[start + 4] !== DASH || bytes[start + 7] !== DASH) {
    const mark = bytes[start + 2];
    if (mark !== bytes[start + 5] || !(mark === DOT || (order !== undefined && mark === SLASH))) return NO_DAY;
    year = 6;
    month = order === "mdy" ? 0 : 3;
    day = 3 - month;
  }
  return dayAt(bytes, start + year, start + month, start + day);
}

/** Takes apart a time of day, or an instant. One instance serves for all the values of a column. */
export class PlainMoment {
  /** Since midnight for a time, and since 1970 in UTC for an instant. */
  seconds = 0;
  /** Without the digits that the scale has no room for. */
  micros = 0;
  /** One of those digits is not 0. */
  isCut = false;
  /** Of an instant: seconds ahead of UTC. */
  offset = 0;

  /** `scale` is the number of decimal places that the column keeps. */
  constructor(private readonly scale: number) {}

  /** `HH:MM:SS[.f…]`. */
  readTime(bytes: Buffer, start: number, end: number): boolean {
    return this.clock(bytes, start, end, 3) === end;
  }

  /** SAP's `HHMMSS`. */
  readCompactTime(bytes: Buffer, start: number, end: number): boolean {
    return end - start === 6 && this.clock(bytes, start, end, 2) === end;
  }

  /** A plain day, `T` or a blank, `HH:MM:SS[.f…]`, and then nothing, `Z`, `+HH` or `+HH:MM`. */
  readInstant(bytes: Buffer, start: number, end: number, order?: Spelling["dateOrder"]): boolean {
    if (end - start < 19 || (bytes[start + 10] !== LETTER_T && bytes[start + 10] !== BLANK)) return false;
    const day = plainDayAt(bytes, start, start + 10, order);
    const at = this.clock(bytes, start + 11, end, 3);
    if (day === NO_DAY || at < 0 || !this.zone(bytes, at, end)) return false;
    this.seconds += day * 86_400 - this.offset;
    // On these two days an offset can leave the range.
    return this.offset === 0 || (day !== FIRST_DAY && day !== LAST_DAY);
  }

  /** SAP's `YYYYMMDDhhmmss[.f…]`. */
  readCompactInstant(bytes: Buffer, start: number, end: number): boolean {
    if (end - start < 14 || this.clock(bytes, start + 8, end, 2) !== end) return false;
    const day = dayAt(bytes, start, start + 4, start + 6);
    this.seconds += day * 86_400;
    return day !== NO_DAY;
  }

  /** The parts start `step` apart. Gives the position after the fraction, or -1. */
  private clock(bytes: Buffer, start: number, end: number, step: 2 | 3): number {
    let at = start + step * 2 + 2;
    if (at > end || (step === 3 && (bytes[start + 2] !== COLON || bytes[start + 5] !== COLON))) return -1;
    const hour = pairAt(bytes, start);
    const minute = pairAt(bytes, start + step);
    const second = pairAt(bytes, at - 2);
    if (hour >>> 0 > 23 || minute >>> 0 > 59 || second >>> 0 > 59) return -1;
    this.seconds = (hour * 60 + minute) * 60 + second;
    this.isCut = false;
    let micros = 0;
    let places = 0;
    if (at < end && bytes[at] === DOT) {
      for (at++; at < end && places < 12; at++, places++) {
        const digit = (bytes[at] as number) - ZERO;
        if (digit >>> 0 > 9) break;
        if (places < this.scale) micros = micros * 10 + digit;
        else if (digit !== 0) this.isCut = true;
      }
      if (places === 0) return -1;
    }
    for (let place = Math.min(places, this.scale); place < 6; place++) micros *= 10;
    this.micros = micros;
    return at;
  }

  private zone(bytes: Buffer, at: number, end: number): boolean {
    this.offset = 0;
    if (end - at <= 1) return at === end || bytes[at] === LETTER_Z;
    const sign = bytes[at];
    if ((sign !== PLUS && sign !== DASH) || (end - at !== 3 && (end - at !== 6 || bytes[at + 3] !== COLON)))
      return false;
    const hours = pairAt(bytes, at + 1);
    const minutes = end - at === 6 ? pairAt(bytes, at + 4) : 0;
    const offset = (hours * 60 + minutes) * 60;
    this.offset = sign === PLUS ? offset : 0 - offset;
    return hours >>> 0 < 24 && minutes >>> 0 < 60;
  }
}
