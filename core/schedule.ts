/** When a job is due. All times are milliseconds since 1970, and all times of day are UTC. */
import type { ErrorCode } from "./errors.js";
import type { Schedule } from "./manifest/fields.js";

const MINUTE_MS = 60_000;
const DAY_MS = 1440 * MINUTE_MS;

const CONTINUOUS_PAUSE_MS = 10_000;
const FIRST_BACKOFF_MS = 5000;
const OUTAGE_BACKOFF_MS = 5 * MINUTE_MS;
const REFUSAL_BACKOFF_MS = 60 * MINUTE_MS;

/** These stand until someone changes the data or the settings, and each try may read a whole source. */
const REFUSALS: ErrorCode[] = [
  "SETTINGS_INVALID",
  "VALUE_INVALID",
  "LIMIT_EXCEEDED",
  "CHANGE_REFUSED",
  "MASS_DELETE_REFUSED",
  "DELTA_TOKEN_EXPIRED",
];

export interface LastRun {
  startedMs: number;
  endedMs: number;
  /** `count` is the number of runs in a row that have failed. */
  failure?: { code: ErrorCode; count: number } | undefined;
}

const modulo = (value: number, divisor: number): number => ((value % divisor) + divisor) % divisor;
const timeOfDayMs = (time: string): number => (Number(time.slice(0, 2)) * 60 + Number(time.slice(3))) * MINUTE_MS;

/** The first moment from `atMs` on at which the window lets a run start. Both of its end minutes are open. */
export function outsideWindow(exclude: Schedule["exclude"], atMs: number): number {
  if (!exclude) return atMs;
  const fromMs = timeOfDayMs(exclude.from);
  const lengthMs = modulo(timeOfDayMs(exclude.to) - fromMs, DAY_MS);
  const intoMs = modulo(atMs - fromMs, DAY_MS);
  return intoMs >= MINUTE_MS && intoMs < lengthMs ? atMs + lengthMs - intoMs : atMs;
}

function slotAfter({ everyMinutes, startAt }: Schedule, afterMs: number): number {
  const everyMs = everyMinutes * MINUTE_MS;
  if (startAt === undefined) return afterMs + everyMs;
  const stepFrom = (anchorMs: number): number => afterMs + everyMs - modulo(afterMs - anchorMs, everyMs);
  if (everyMs > DAY_MS) return stepFrom(timeOfDayMs(startAt));
  // Each day counts from its own start time, so that a frequency which does not divide a day does not drift.
  const midnightMs = afterMs - modulo(afterMs, DAY_MS);
  const todayMs = stepFrom(midnightMs + timeOfDayMs(startAt));
  return todayMs < midnightMs + DAY_MS ? todayMs : midnightMs + DAY_MS + (timeOfDayMs(startAt) % everyMs);
}

function backoffMs({ code, count }: NonNullable<LastRun["failure"]>): number {
  // SAP locks a user after a few wrong passwords, however far apart they come.
  if (code === "SAP_LOGIN_FAILED") return Number.POSITIVE_INFINITY;
  if (REFUSALS.includes(code)) return Math.min(MINUTE_MS * 2 ** (count - 1), REFUSAL_BACKOFF_MS);
  return Math.min(FIRST_BACKOFF_MS * 2 ** (count - 1), OUTAGE_BACKOFF_MS);
}

/**
 * The next start: `nowMs` if the job is due, and undefined if it runs only on request. Missed slots collapse into one.
 * A run that an outage broke off carries on through the exclude window, as RudderStack's retries do.
 */
export function nextRunMs(
  schedule: Schedule | "continuous" | undefined,
  lastRun: LastRun | undefined,
  nowMs: number,
): number | undefined {
  // After the clock was set back, waiting for a run in the future could take for ever.
  const last = lastRun && lastRun.endedMs <= nowMs ? lastRun : undefined;
  const retryMs = last?.failure ? Math.max(last.endedMs + backoffMs(last.failure), nowMs) : undefined;
  if (schedule === undefined || retryMs === Number.POSITIVE_INFINITY) return undefined;
  if (schedule === "continuous") return retryMs ?? Math.max(last ? last.endedMs + CONTINUOUS_PAUSE_MS : 0, nowMs);
  const { exclude } = schedule;
  const plannedMs = outsideWindow(exclude, Math.max(last ? slotAfter(schedule, last.startedMs) : 0, nowMs));
  if (!last?.failure || retryMs === undefined) return plannedMs;
  return Math.min(plannedMs, REFUSALS.includes(last.failure.code) ? outsideWindow(exclude, retryMs) : retryMs);
}

/** When a job starts from `fromMs` up to `untilMs`, if it always has work, takes no time and never fails. */
export function dueTimes(schedule: Schedule | "continuous" | undefined, fromMs: number, untilMs: number): number[] {
  const times: number[] = [];
  const after = (ms: number): number | undefined => nextRunMs(schedule, { startedMs: ms, endedMs: ms }, ms);
  const hasSlots = typeof schedule === "object" && schedule.startAt !== undefined;
  let atMs = hasSlots ? after(fromMs - 1) : nextRunMs(schedule, undefined, fromMs);
  for (; atMs !== undefined && atMs < untilMs; atMs = after(atMs)) times.push(atMs);
  return times;
}
