import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { parseSettings, scheduleField } from "../../core/manifest/fields.js";
import { dueTimes, isNearlyDue, nextRunMs, outsideWindow } from "../../core/schedule.js";
import { MAX_BUCKETS, Timeline } from "../../runtime/service/timeline.js";

const MINUTE = 60_000;
const DAY = 1440 * MINUTE;
const at = (time, day = 10) => Date.parse(`2026-03-${day}T${time}Z`);
const ran = (ms, failure = undefined) => ({ startedMs: ms, endedMs: ms, failure });
const clock = (minute) => new Date(minute * MINUTE).toISOString().slice(11, 16);

const minuteOfDay = fc.integer({ min: 0, max: 1439 });
const instant = fc.integer({ min: at("00:00", 10), max: at("00:00", 20) });
const window = fc.record({ from: minuteOfDay.map(clock), to: minuteOfDay.map(clock) });
const schedules = fc.record(
  { everyMinutes: fc.integer({ min: 1, max: 4000 }), startAt: minuteOfDay.map(clock), exclude: window },
  { requiredKeys: ["everyMinutes"] },
);

/** The rule as RudderStack states it, on the clock's text. */
function isBlocked(exclude, ms) {
  if (!exclude) return false;
  const now = new Date(ms).toISOString().slice(11, 16);
  return exclude.from <= exclude.to ? exclude.from < now && now < exclude.to : exclude.from < now || now < exclude.to;
}

describe("a schedule", () => {
  it("runs at once the first time, and then a frequency after the last start", () => {
    expect(nextRunMs({ everyMinutes: 180 }, undefined, at("10:07"))).toBe(at("10:07"));
    const last = { startedMs: at("10:07"), endedMs: at("10:30") };
    expect(nextRunMs({ everyMinutes: 180 }, last, at("10:31"))).toBe(at("13:07"));
  });

  it("has slots all round the clock from a start time, and collapses those that were missed", () => {
    const schedule = { everyMinutes: 180, startAt: "13:00" };
    expect(nextRunMs(schedule, ran(at("00:10")), at("00:20"))).toBe(at("01:00"));
    expect(nextRunMs(schedule, ran(at("22:00")), at("22:01"))).toBe(at("01:00", 11));
    expect(nextRunMs(schedule, ran(at("01:00")), at("11:30"))).toBe(at("11:30"));
    expect(nextRunMs(schedule, ran(at("11:30")), at("11:31"))).toBe(at("13:00"));
  });

  it.each([
    ["02:00", "04:00", "02:00:59", at("02:00:59")],
    ["02:00", "04:00", "02:01:00", at("04:00")],
    ["02:00", "04:00", "03:59:59", at("04:00")],
    ["22:00", "06:00", "23:30:00", at("06:00", 11)],
    ["22:00", "06:00", "05:59:00", at("06:00")],
    ["22:00", "06:00", "12:00:00", at("12:00")],
    ["07:00", "07:00", "07:30:00", at("07:30")],
  ])("with the window %s to %s, what is due at %s waits as it should", (from, to, now, expected) => {
    expect(nextRunMs({ everyMinutes: 1, exclude: { from, to } }, undefined, at(now))).toBe(expected);
  });

  it("waits exactly until the window is over", () => {
    fc.assert(
      fc.property(window, instant, (exclude, nowMs) => {
        let expected = nowMs;
        while (isBlocked(exclude, expected)) expected = (Math.floor(expected / MINUTE) + 1) * MINUTE;
        expect(outsideWindow(exclude, nowMs)).toBe(expected);
      }),
    );
  });

  it("visits the same slots each day, the start time among them, at any frequency up to a day", () => {
    fc.assert(
      fc.property(fc.integer({ min: 5, max: 1440 }), minuteOfDay, (everyMinutes, start) => {
        const schedule = { everyMinutes, startAt: clock(start) };
        const slots = [];
        for (let minute = start % everyMinutes; minute < 1440; minute += everyMinutes) slots.push(minute * MINUTE);
        let nowMs = at("00:00") - 1;
        for (const expected of [0, DAY].flatMap((day) => slots.map((slot) => at("00:00") + day + slot))) {
          nowMs = nextRunMs(schedule, ran(nowMs), nowMs);
          expect(nowMs).toBe(expected);
        }
      }),
    );
  });

  it("names a time outside the window, within a frequency and a day, at which the job is then due", () => {
    fc.assert(
      fc.property(schedules, instant, instant, (schedule, lastMs, nowMs) => {
        fc.pre(lastMs <= nowMs);
        const nextMs = nextRunMs(schedule, ran(lastMs), nowMs);
        expect(isBlocked(schedule.exclude, nextMs)).toBe(false);
        expect(nextMs).toBeGreaterThanOrEqual(nowMs);
        expect(nextMs).toBeLessThanOrEqual(nowMs + schedule.everyMinutes * MINUTE + DAY);
        expect(nextRunMs(schedule, ran(lastMs), nextMs)).toBe(nextMs);
      }),
    );
  });

  it("runs a continuous job after a short pause, and an unscheduled one never", () => {
    expect(nextRunMs("continuous", ran(at("10:00")), at("10:00"))).toBe(at("10:00:10"));
    expect(nextRunMs(undefined, undefined, at("10:00"))).toBeUndefined();
  });

  it("does not wait for a run that a wrong clock put in the future", () => {
    expect(nextRunMs({ everyMinutes: 60 }, ran(at("10:00", 20)), at("10:00"))).toBe(at("10:00"));
  });
});

describe("a cron", () => {
  const timesOf = (schedule, from, until) =>
    dueTimes(scheduleField.parse(schedule), Date.parse(from), Date.parse(until)).map((ms) =>
      new Date(ms).toISOString().slice(5, 16),
    );

  it("follows its zone's clock, and is UTC without one", () => {
    const weekdays = { cron: "30 6 * * MON-FRI", timeZone: "Europe/Berlin" };
    expect(timesOf(weekdays, "2026-03-27", "2026-03-31")).toEqual(["03-27T05:30", "03-30T04:30"]);
    expect(timesOf({ cron: "0 0 1 * *" }, "2026-01-01", "2026-03-01")).toEqual(["01-01T00:00", "02-01T00:00"]);
  });

  it("runs once on a day when its time is skipped or comes twice, and always moves on", () => {
    const nightly = { cron: "30 2 * * *", timeZone: "Europe/Berlin" };
    expect(timesOf(nightly, "2026-03-28T12:00Z", "2026-03-29T12:00Z")).toHaveLength(1);
    expect(timesOf(nightly, "2026-10-24T12:00Z", "2026-10-25T12:00Z")).toHaveLength(1);
    for (const cron of [nightly.cron, "*/20 * * * *"]) {
      for (let ms = Date.parse("2026-10-24T23:00Z"); ms < Date.parse("2026-10-25T03:00Z"); ms += 10 * MINUTE) {
        expect(nextRunMs({ ...nightly, cron }, ran(ms), ms)).toBeGreaterThan(ms);
      }
    }
  });

  it.each([
    [{ cron: "* * * * * *" }, "minute, hour"],
    [{ cron: "0 0 30 2 *" }, "will come"],
    [{ cron: "0 25 * * *" }, "minute, hour"],
    [{ cron: "0 6 * * *", timeZone: "Berlin" }, "IANA"],
    [{ cron: "0 6 * * *", everyMinutes: 5 }, "either"],
    [{ startAt: "06:00", timeZone: "Europe/Berlin" }, "Only a cron"],
  ])("%j is refused", (schedule, message) => {
    expect(() => parseSettings(scheduleField, schedule, "the schedule")).toThrow(message);
  });

  it("survives being parsed by the stack and again by the runtime", () => {
    expect(scheduleField.parse(scheduleField.parse({ cron: "0 6 * * *" }))).toEqual({ cron: "0 6 * * *" });
    expect(scheduleField.parse({})).toEqual({ everyMinutes: 180 });
  });
});

describe("when another job wakes the warehouse", () => {
  it.each([
    [true, { everyMinutes: 30 }, "10:24"],
    [false, { everyMinutes: 30 }, "10:23"],
    [false, { everyMinutes: 30, startAt: "10:00" }, "10:29"],
    [false, { cron: "*/30 * * * *" }, "10:29"],
    [false, { everyMinutes: 30, exclude: { from: "10:20", to: "10:30" } }, "10:29"],
  ])("it is %s that %j, last run at 10:00, joins in at %s", (joins, schedule, time) => {
    expect(isNearlyDue(schedule, ran(at("10:00")), at(time))).toBe(joins);
  });
});

describe("after a failure", () => {
  const waitAfter = (code, count, schedule = { everyMinutes: 180 }) =>
    nextRunMs(schedule, ran(at("10:00"), { code, count }), at("10:00")) - at("10:00");

  it("doubles its pause, and tries a paused capacity within five minutes however long that has lasted", () => {
    expect([1, 2, 3].map((count) => waitAfter("UNREACHABLE", count))).toEqual([5000, 10_000, 20_000]);
    fc.assert(
      fc.property(
        fc.oneof(schedules, fc.constant("continuous")),
        fc.integer({ min: 1, max: 1e9 }),
        (schedule, count) => {
          expect(waitAfter("CAPACITY_PAUSED", count, schedule)).toBeLessThanOrEqual(5 * MINUTE);
        },
      ),
    );
  });

  it("that lasts, forty jobs that are due each minute wake the warehouse once an hour between them", () => {
    const wakes = new Set();
    for (let job = 0; job < 40; job++) {
      for (let count = 1, ms = at("00:00") + job * 77_000; ms < at("00:00", 11); count++) {
        if (ms >= at("04:00")) wakes.add(ms);
        ms = nextRunMs({ everyMinutes: 1 }, ran(ms + 9000, { code: "SQL_FAILED", count }), ms + 9000);
      }
    }
    expect(wakes.size).toBe(20);
  });

  it("of a job that sends no SQL, it tries within five minutes", () => {
    const last = ran(at("10:00"), { code: "UNREACHABLE", count: 99 });
    expect(nextRunMs("continuous", last, at("10:00"), false)).toBe(at("10:05"));
  });

  it("of only some tables of a capture, the schedule goes on", () => {
    expect(waitAfter("TABLES_FAILED", 50, "continuous")).toBe(10_000);
  });

  it("reads a source whose data was refused only hourly, and not in the window", () => {
    expect(waitAfter("VALUE_INVALID", 50)).toBe(60 * MINUTE);
    const exclude = { from: "10:30", to: "12:00" };
    expect(waitAfter("VALUE_INVALID", 50, { everyMinutes: 180, exclude })).toBe(120 * MINUTE);
  });

  it("does not try a password that SAP refused again, which would lock the user", () => {
    const last = ran(at("10:00"), { code: "SAP_LOGIN_FAILED", count: 1 });
    expect(nextRunMs("continuous", last, at("10:00", 20))).toBeUndefined();
    expect(nextRunMs({ everyMinutes: 5 }, last, at("10:00", 20))).toBeUndefined();
  });
});

describe("the timeline", () => {
  it("keeps every count of a day in a bounded number of buckets, and moves on after that", () => {
    fc.assert(
      fc.property(fc.array(fc.tuple(fc.nat(DAY), fc.nat(1000))), (amounts) => {
        const timeline = new Timeline(0);
        for (const [atMs, accepted] of amounts) timeline.add(atMs, { accepted });
        const total = () => timeline.buckets.reduce((sum, { accepted }) => sum + accepted, 0);
        expect(total()).toBe(amounts.reduce((sum, [, count]) => sum + count, 0));
        timeline.add(400 * DAY, { accepted: 7 });
        expect([timeline.buckets.length, total()]).toEqual([MAX_BUCKETS, 7]);
      }),
    );
  });
});
