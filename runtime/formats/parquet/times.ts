/** Stored dates, times and timestamps as ours. A page with one that microseconds cannot hold becomes text, for the column to keep or refuse. */
import { VectorBuilder, vectorOf } from "../../../core/batch/builder.js";
import { cellsOf, safeInt64At } from "../../../core/batch/cells.js";
import type { Vector } from "../../../core/batch/vector.js";
import { type ColumnType, INSTANT, TEXT } from "../../../core/column-types.js";
import { formatInstant, formatTime, MICROS_PER_DAY } from "../../../core/values/calendar.js";
import { FIRST_UNMOVED_MICROS, instantRebaser, rebasedDay } from "./legacy-calendar.js";

export type Unit = "MILLIS" | "MICROS" | "NANOS";
export const DATE: ColumnType = { name: "date" };

const NANOS_PER_UNIT = { MILLIS: 1_000_000n, MICROS: 1000n, NANOS: 1n };
const JULIAN_DAY_OF_1970 = 2_440_588;

interface InstantForm {
  /** Quick, and not a safe integer where the value needs `nanosAt`. */
  microsAt(view: DataView, at: number): number;
  nanosAt(view: DataView, at: number): bigint;
}

function wholeMicrosOfNanos(view: DataView, at: number): number {
  const high = view.getInt32(at + 4, true);
  const upper = Math.floor(high / 1000);
  const lower = ((high - upper * 1000) * 2 ** 32 + view.getUint32(at, true)) / 1000;
  return Number.isInteger(lower) ? upper * 2 ** 32 + lower : Number.NaN;
}

const counted = (unit: Unit, microsAt: InstantForm["microsAt"]): InstantForm => ({
  microsAt,
  nanosAt: (view, at) => view.getBigInt64(at, true) * NANOS_PER_UNIT[unit],
});

const FORMS: Record<Unit | "INT96", InstantForm> = {
  MILLIS: counted("MILLIS", (view, at) => safeInt64At(view, at) * 1000),
  MICROS: counted("MICROS", safeInt64At),
  NANOS: counted("NANOS", wholeMicrosOfNanos),
  // The nanoseconds of a day, and then its Julian day number.
  INT96: {
    microsAt: (view, at) => {
      const midnight = (view.getInt32(at + 8, true) - JULIAN_DAY_OF_1970) * MICROS_PER_DAY;
      return Number.isSafeInteger(midnight) ? midnight + wholeMicrosOfNanos(view, at) : Number.NaN;
    },
    nanosAt: (view, at) =>
      BigInt(view.getInt32(at + 8, true) - JULIAN_DAY_OF_1970) * 86_400_000_000_000n + view.getBigInt64(at, true),
  },
};

/** Reads in the legacy calendar if it is given the writer's zone. */
export function instantReader(unit: Unit | "INT96", legacyZone: string | undefined): (stored: Vector) => Vector {
  if (unit === "MICROS" && legacyZone === undefined) return (stored) => stored.with({}, INSTANT);
  const { microsAt, nanosAt } = FORMS[unit];
  const firstUnmoved = legacyZone === undefined ? Number.NEGATIVE_INFINITY : FIRST_UNMOVED_MICROS;
  let rebase: ((micros: bigint) => bigint) | undefined;
  const exactly = (stored: Vector, row: number): [micros: bigint, nanos: bigint] => {
    const all = nanosAt(stored.view, stored.startOf(row));
    const nanos = ((all % 1000n) + 1000n) % 1000n;
    const micros = (all - nanos) / 1000n;
    if (micros >= firstUnmoved) return [micros, nanos];
    rebase ??= instantRebaser(legacyZone as string);
    return [rebase(micros), nanos];
  };
  const textAt = (stored: Vector, row: number): string => {
    const [micros, nanos] = exactly(stored, row);
    const text = formatInstant(micros);
    return nanos === 0n ? text : `${text.slice(0, -1).padEnd(26, "0")}${String(nanos).padStart(3, "0")}Z`;
  };
  return (stored) => {
    const instants = new VectorBuilder(INSTANT);
    instants.sink.reserve(stored.length * 8);
    for (let row = 0; row < stored.length; row++) {
      const quick = microsAt(stored.view, stored.startOf(row));
      if (Number.isSafeInteger(quick) && quick >= firstUnmoved) instants.addFixed(quick);
      else {
        const [micros, nanos] = exactly(stored, row);
        if (nanos === 0n && BigInt.asIntN(64, micros) === micros) instants.addFixed(micros);
        else
          return vectorOf(
            TEXT,
            Array.from({ length: stored.length }, (_, each) => textAt(stored, each)),
          );
      }
    }
    return instants.vector();
  };
}

export function readLegacyDates(stored: Vector): Vector {
  const { view, length } = stored;
  for (let at = 0; at < length * 4; at += 4) view.setInt32(at, rebasedDay(view.getInt32(at, true)), true);
  return stored.with({}, DATE);
}

export function readTimes(stored: Vector, unit: Unit): Vector {
  const texts = cellsOf(stored).map((cell) => {
    const nanos = BigInt(cell as number) * NANOS_PER_UNIT[unit];
    if (nanos < 0n || nanos >= 86_400_000_000_000n) return `${nanos} nanoseconds`;
    return formatTime(Number(nanos / 1000n)) + (nanos % 1000n === 0n ? "" : String(nanos % 1000n).padStart(3, "0"));
  });
  return vectorOf(TEXT, texts);
}
