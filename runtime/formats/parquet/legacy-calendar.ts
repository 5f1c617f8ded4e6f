/**
 * Spark 2, and later versions in their LEGACY mode, count days before 15 October 1582 in the Julian calendar. Such a date
 * is the one that its writer showed, so it is moved to the same day, month and year of our calendar, as Spark does.
 */
import { MICROS_PER_DAY } from "../../../core/values/calendar.js";
import type { FileMetaData } from "../../../fabric/parquet/hyparquet.js";

export interface Calendar {
  /** Of dates, and of timestamps in 64 bits. */
  isLegacy: boolean;
  isLegacyInt96: boolean;
  /** The writer's. */
  zone: string;
}

const FIRST_GREGORIAN_DAY = -141_427;
/** 1900. Before it, the legacy calendar also knows no offset of a zone but its present one. */
export const FIRST_UNMOVED_MICROS: number = -25_567 * MICROS_PER_DAY;
/** 1 March of the Julian year 0, from which every fourth year ends in a leap day. */
const JULIAN_EPOCH = -719_470;
const MS_PER_DAY = 86_400_000;

export function calendarOf({ key_value_metadata: properties, created_by: writer }: FileMetaData): Calendar {
  const find = (name: string): { value?: string } | undefined =>
    properties?.find(({ key }) => key === `org.apache.spark.${name}`);
  // Spark began to state its version during 2.4.
  const unstated = find("sql.parquet.row.metadata") && writer?.startsWith("parquet-mr") ? "2" : "";
  const version = Number.parseFloat(find("version")?.value ?? unstated);
  return {
    isLegacy: version < 3 || find("legacyDateTime") !== undefined,
    isLegacyInt96: version < 3.1 || find("legacyINT96") !== undefined,
    zone: find("timeZone")?.value ?? "UTC",
  };
}

export function rebasedDay(day: number): number {
  if (day >= FIRST_GREGORIAN_DAY) return day;
  const year = Math.floor(((day - JULIAN_EPOCH) * 4 + 3) / 1461);
  const dayOfYear = day - JULIAN_EPOCH - Math.floor((year * 1461) / 4);
  // A 29 February that our calendar lacks runs over into March.
  const moved = new Date(0).setUTCFullYear(year, 2, 1 + dayOfYear) / MS_PER_DAY;
  return Number.isNaN(moved) ? day : moved;
}

/** Gives a function from a time to the zone's offset then, both in milliseconds. */
function offsetsOf(zone: string): (ms: number) => number {
  const offsetIn = (text: string): number => {
    const [, sign, hours = 0, minutes = 0, seconds = 0] = /([+-])(\d\d?):?(\d\d)?:?(\d\d)?$/.exec(text) ?? [];
    return (sign === "-" ? -1000 : 1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
  };
  if (/^(Z|(UTC?|GMT)?([+-][\d:]+)?)$/.test(zone)) return () => offsetIn(zone);
  const format = new Intl.DateTimeFormat("en", { timeZone: zone, timeZoneName: "longOffset" });
  return (ms) => offsetIn(format.format(ms));
}

/** Gives a function for instants before `FIRST_UNMOVED_MICROS`. It keeps what the writer's clock showed. */
export function instantRebaser(zone: string): (micros: bigint) => bigint {
  const offsetAt = offsetsOf(zone);
  const standard = Math.min(offsetAt(Date.UTC(2025, 0)), offsetAt(Date.UTC(2025, 6)));
  // A file that uses one early instant for "never" has it in every row.
  let last = { micros: 0n, moved: 0n };
  return (micros) => {
    if (micros === last.micros) return last.moved;
    const clock = Number((micros - 999n) / 1000n) + standard;
    const day = Math.floor(clock / MS_PER_DAY);
    const shift = (rebasedDay(day) - day) * MS_PER_DAY;
    const offset = offsetAt(clock + shift - offsetAt(clock + shift - standard));
    last = { micros, moved: micros + BigInt(shift + standard - offset) * 1000n };
    return last.moved;
  };
}
