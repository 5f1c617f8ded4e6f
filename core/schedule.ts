/** When a job is due. All times are milliseconds since 1970, and times of day are UTC unless a cron says otherwise. */
import { Cron } from "croner";
import type { ErrorCode } from "./errors.js";
import { DEFAULT_EVERY_MINUTES, type Schedule } from "./manifest/fields.js";

const MINUTE_MS = 60_000;
export const DAY_MS = 1440 * MINUTE_MS;

const CONTINUOUS_PAUSE_MS = 10_000;
const FIRST_BACKOFF_MS = 5000;
const OUTAGE_BACKOFF_MS = 5 * MINUTE_MS;
/** SQL holds a warehouse node for up to five minutes, and a node is more than a whole F2. */
const LASTING_BACKOFF_MS = 60 * MINUTE_MS;
/** How much of its interval a job gives up in order to start together with another. */
const EARLY_SHARE = 1 / 5;

/** These stand until someone changes the data or the settings, and each try may read a whole source. */
const REFUSALS: ErrorCode[] = [
  "SETTINGS_INVALID",
  "VALUE_INVALID",
  "LIMIT_EXCEEDED",
  "CHANGE_REFUSED",
  "MASS_DELETE_REFUSED",
  "DELTA_TOKEN_EXPIRED",
  "OUTPUTS_OUTDATED",
];
/** While one of these lasts no SQL reaches a warehouse, so trying again costs nothing. */
const SHUT_OUT: ErrorCode[] = ["CAPACITY_PAUSED", "SECRET_WRONG", "SECRET_EXPIRED", "SIGN_IN_FAILED"];

type JobSchedule = Schedule | "continuous" | undefined;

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

/** The service asks about each job every second, and time zones are slow. */
const cronSlots = new WeakMap<Schedule, { afterMs: number; slotMs: number }>();

function cronSlotAfter(schedule: Schedule, cron: string, afterMs: number): number {
  const known = cronSlots.get(schedule);
  if (known?.afterMs === afterMs) return known.slotMs;
  const next = new Cron(cron, { timezone: schedule.timeZone ?? "UTC" }).nextRun(new Date(afterMs));
  const slotMs = next?.getTime() ?? Number.POSITIVE_INFINITY;
  cronSlots.set(schedule, { afterMs, slotMs });
  return slotMs;
}

export function hasFixedTimes(schedule: JobSchedule): boolean {
  return typeof schedule === "object" && (schedule.startAt !== undefined || schedule.cron !== undefined);
}

function slotAfter(schedule: Schedule, afterMs: number): number {
  const { everyMinutes = DEFAULT_EVERY_MINUTES, startAt, cron } = schedule;
  if (cron !== undefined) return cronSlotAfter(schedule, cron, afterMs);
  const everyMs = everyMinutes * MINUTE_MS;
  if (startAt === undefined) return afterMs + everyMs;
  const stepFrom = (anchorMs: number): number => afterMs + everyMs - modulo(afterMs - anchorMs, everyMs);
  if (everyMs > DAY_MS) return stepFrom(timeOfDayMs(startAt));
  // Each day counts from its own start time, so that a frequency which does not divide a day does not drift.
  const midnightMs = afterMs - modulo(afterMs, DAY_MS);
  const todayMs = stepFrom(midnightMs + timeOfDayMs(startAt));
  return todayMs < midnightMs + DAY_MS ? todayMs : midnightMs + DAY_MS + (timeOfDayMs(startAt) % everyMs);
}

function retryAtMs(endedMs: number, { code, count }: NonNullable<LastRun["failure"]>, sendsSql: boolean): number {
  const isRefusal = REFUSALS.includes(code);
  const pauseMs = (isRefusal ? MINUTE_MS : FIRST_BACKOFF_MS) * 2 ** (count - 1);
  if (!isRefusal && (!sendsSql || SHUT_OUT.includes(code))) return endedMs + Math.min(pauseMs, OUTAGE_BACKOFF_MS);
  if (pauseMs < LASTING_BACKOFF_MS) return endedMs + pauseMs;
  // On the hour, so that any number of failing jobs wake the warehouse only once.
  return Math.ceil(endedMs / LASTING_BACKOFF_MS + 0.5) * LASTING_BACKOFF_MS;
}

/**
 * The next start: `nowMs` if the job is due, and undefined if it runs only on request. Missed slots collapse into one.
 * A run that an outage broke off carries on through the exclude window, as RudderStack's retries do.
 */
export function nextRunMs(
  schedule: JobSchedule,
  lastRun: LastRun | undefined,
  nowMs: number,
  sendsSql = true,
): number | undefined {
  // After the clock was set back, waiting for a run in the future could take for ever.
  const last = lastRun && lastRun.endedMs <= nowMs ? lastRun : undefined;
  // SAP locks a user after a few wrong passwords, however far apart they come.
  if (schedule === undefined || last?.failure?.code === "SAP_LOGIN_FAILED") return undefined;
  // The job's other tables must keep up, or the source would hold its log for them.
  const failure = last?.failure?.code === "TABLES_FAILED" ? undefined : last?.failure;
  const retryMs = last && failure && Math.max(retryAtMs(last.endedMs, failure, sendsSql), nowMs);
  if (schedule === "continuous") return retryMs ?? Math.max(last ? last.endedMs + CONTINUOUS_PAUSE_MS : 0, nowMs);
  const { exclude } = schedule;
  const plannedMs = outsideWindow(exclude, Math.max(last ? slotAfter(schedule, last.startedMs) : 0, nowMs));
  if (!failure || retryMs === undefined) return plannedMs;
  const allowedMs = REFUSALS.includes(failure.code) ? outsideWindow(exclude, retryMs) : retryMs;
  // A short interval must not undo the pause, or a failing job would hold a node all day.
  return sendsSql ? allowedMs : Math.min(plannedMs, allowedMs);
}

/** Whether a job should start now, a little early, because another has just woken the warehouse. Fixed times stay. */
export function isNearlyDue(schedule: JobSchedule, last: LastRun | undefined, nowMs: number): boolean {
  if (typeof schedule !== "object" || hasFixedTimes(schedule) || !last || last.failure) return false;
  const dueMs = slotAfter(schedule, last.startedMs);
  return dueMs - nowMs <= (dueMs - last.startedMs) * EARLY_SHARE && outsideWindow(schedule.exclude, nowMs) === nowMs;
}

/** When a job starts from `fromMs` up to `untilMs`, if it always has work, takes no time and never fails. */
export function dueTimes(schedule: JobSchedule, fromMs: number, untilMs: number): number[] {
  const times: number[] = [];
  const after = (ms: number): number | undefined => nextRunMs(schedule, { startedMs: ms, endedMs: ms }, ms);
  let atMs = hasFixedTimes(schedule) ? after(fromMs - 1) : nextRunMs(schedule, undefined, fromMs);
  for (; atMs !== undefined && atMs < untilMs; atMs = after(atMs)) times.push(atMs);
  return times;
}
