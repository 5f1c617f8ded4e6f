/** Quick loops from text to dates and instants. */
import { writeInstant } from "../batch/cells.js";
import { LAST_DAY, NO_DAY } from "../values/calendar.js";
import { PlainMoment, plainDayAt } from "../values/plain-dates.js";
import type { Conversion, FixedLoop } from "./quick-loop.js";
import { FIRST_DAY_OF_9999 } from "./sap-values.js";

const FOUR_ZEROS = 0x30303030;

/** What SAP's `00000000` or `99991231` is stored as: a day, null, or undefined where it is refused. */
function replacementFor({ general }: Conversion, text: string): number | null | undefined {
  try {
    return general(text) as number | null;
  } catch {
    return undefined;
  }
}

export function dateLoop(conversion: Conversion): FixedLoop {
  const { dateOrder } = conversion.spelling;
  const { sap } = conversion;
  const [forNone, forEnd] = ["00000000", "99991231"].map((text) => sap && replacementFor(conversion, text));
  const firstSpecialDay = sap ? FIRST_DAY_OF_9999 : LAST_DAY + 1;
  const [noneDay, endDay] = [forNone ?? NO_DAY, forEnd ?? NO_DAY];
  return ({ bytes, view, starts, ends, validity, length }, firstRow, into, intoValidity) => {
    for (let row = firstRow; row < length; row++) {
      if (validity !== undefined && validity[row] === 0) continue;
      const start = starts[row] as number;
      const end = ends[row] as number;
      const day = plainDayAt(bytes, start, end, dateOrder);
      if (day !== NO_DAY && day < firstSpecialDay && day !== noneDay && day !== endDay) {
        into.setInt32(row * 4, day, true);
        continue;
      }
      const isNone =
        end - start === 8 && view.getInt32(start) === FOUR_ZEROS && view.getInt32(start + 4) === FOUR_ZEROS;
      const replacement = isNone ? forNone : day === LAST_DAY ? forEnd : undefined;
      if (replacement === undefined) return row;
      if (replacement === null) intoValidity[row] = 0;
      else into.setInt32(row * 4, replacement, true);
    }
    return length;
  };
}

export function instantLoop({ type, spelling: { dateOrder }, sap, countCut }: Conversion): FixedLoop | undefined {
  // A key at midnight could be the same as a replacement.
  if (sap?.isKey || !("scale" in type)) return undefined;
  const moment = new PlainMoment(type.scale);
  return ({ bytes, starts, ends, validity, length }, firstRow, into) => {
    for (let row = firstRow; row < length; row++) {
      if (validity !== undefined && validity[row] === 0) continue;
      const start = starts[row] as number;
      const end = ends[row] as number;
      if (moment.readInstant(bytes, start, end, dateOrder) || (sap && moment.readCompactInstant(bytes, start, end))) {
        if (moment.isCut && !countCut()) return row;
        writeInstant(into, row * 8, moment.seconds, moment.micros);
        continue;
      }
      const day = sap ? NO_DAY : plainDayAt(bytes, start, end, dateOrder);
      if (day === NO_DAY) return row;
      writeInstant(into, row * 8, day * 86_400, 0);
    }
    return length;
  };
}
