/** What is wrong with a destination, as `fabdest status`, the status page and the alerts all judge it. */
import { displayBytes, displayCount, displayCountOf, displayDuration } from "../core/display.js";
import type { ErrorCode, Failure } from "../core/errors.js";
import { type CountedViolation, displayViolation } from "../core/plan/violations.js";
import { DAY_MS } from "../core/schedule.js";
import { REFUSALS, type RefusalReason } from "./jobs/events/collector/refusals.js";
import type { MirroredDatabaseStatus } from "./jobs/mirror/status.js";
import type { RetainedWal } from "./retained-wal.js";
import type { RunRecord, RunUnderWay } from "./service/history.js";
import { type JobId, jobKey } from "./service/jobs.js";

export interface Problem extends Failure {
  /** What found it, such as `job`, `discards` or `credential`. */
  check: string;
  /** What it affects, such as `sync crm`. */
  subject: string;
}

/** Values that a column did not take. */
export interface Discards {
  job: string;
  table: string;
  column: string;
  reason: string;
  count: number;
}

export interface Refusals {
  /** The stream, where the write key named one. */
  job: string | undefined;
  status: number;
  reason: RefusalReason;
  count: number;
}

/** What a stream has lately failed to store as it was sent. */
export interface Losses {
  discards: Discards[];
  rejections: { job: string; count: number }[];
  refusals: Refusals[];
  violations: (CountedViolation & { job: string })[];
}

/** For how long after the last of them each kind of loss is a problem. */
export const LOSS_LASTS_MS = { discards: DAY_MS, rejections: DAY_MS, violations: DAY_MS, refusals: DAY_MS / 24 };

export interface Evidence extends Losses {
  slots: RetainedWal[];
  jobs: (JobId & { last: RunRecord | undefined; running: RunUnderWay | undefined })[];
  mirrors: MirroredDatabaseStatus[];
  /** What other checks have found. */
  found: Problem[];
}

/** `follows` is the subject whose own problem, if it has one, is the cause of this. */
type Symptom = Problem & { follows?: string };

/** These stop everything at once, in words that differ with what was being done. */
const DESTINATION_WIDE: ErrorCode[] = [
  "CAPACITY_PAUSED",
  "TENANT_UNKNOWN",
  "CLIENT_UNKNOWN",
  "SECRET_WRONG",
  "SECRET_EXPIRED",
  "SIGN_IN_FAILED",
  "TENANT_SETTING_OFF",
  "ROLE_MISSING",
  "OUTPUTS_OUTDATED",
];
const MAX_NAMED = 3;
/** Without a limit of the server's own, only its disk bounds what a slot holds. */
const MUCH_WAL_BYTES = 5e9;

export const hangs = (run: RunUnderWay | undefined, nowMs: number): boolean => (run?.hangsFromMs ?? nowMs) < nowMs;

const total = (all: { count: number }[]): number => all.reduce((sum, { count }) => sum + count, 0);

function someOf(names: string[]): string {
  const more = names.length > MAX_NAMED ? ` and ${displayCount(names.length - MAX_NAMED)} more` : "";
  return names.slice(0, MAX_NAMED).join(", ") + more;
}

function jobProblems({ jobs }: Evidence, nowMs: number): Symptom[] {
  return jobs.flatMap(({ last, running, ...job }): Symptom[] => {
    const subject = jobKey(job);
    if (running && hangs(running, nowMs)) {
      const problem = `The run began ${displayDuration(nowMs - running.sinceMs)} ago, and has long loaded nothing.`;
      const remedy = "Look for a lock or a source that stalls. Restarting the service loses nothing.";
      return [{ check: "hang", subject, code: "RUN_HANGS", problem, remedy }];
    }
    if (!last?.failure) return [];
    const { code, problem, remedy } = last.failure;
    return [{ check: "job", subject, code, problem, remedy }];
  });
}

function mirrorProblems({ mirrors }: Evidence): Symptom[] {
  const check = "mirroring";
  return mirrors.flatMap(({ name, status, problem: remedy, tables }): Symptom[] => {
    const code = status === "CapacityPaused" ? "CAPACITY_PAUSED" : "MIRRORING_NOT_RUNNING";
    const [subject, problem] = [`mirrored database ${name}`, `Fabric gives its state as ${status}.`];
    if (remedy) return [{ check, subject, code, problem, remedy }];
    const stuck = { check, code: "MIRROR_NOT_APPLIED", problem: "Its changes are not being applied." } as const;
    return tables.flatMap((each) =>
      each.problem ? { ...stuck, subject: `mirrored table ${each.table}`, remedy: each.problem } : [],
    );
  });
}

function walProblems({ slots }: Evidence): Symptom[] {
  return slots.flatMap(({ job, slot, bytes, limitBytes, isLost }): Symptom[] => {
    const about = { check: "wal", subject: `slot ${slot}`, follows: `mirror ${job}` };
    if (isLost) {
      const problem = `PostgreSQL has given up the slot ${slot}, so changes are missing.`;
      return [{ ...about, code: "SLOT_UNUSABLE", problem, remedy: "Run its mirror, which says how to go on." }];
    }
    if (bytes <= Math.min((limitBytes ?? Number.POSITIVE_INFINITY) / 2, MUCH_WAL_BYTES)) return [];
    const limit = limitBytes === undefined ? "" : `, which it gives up at ${displayBytes(limitBytes)}`;
    const problem = `PostgreSQL keeps ${displayBytes(bytes)} of WAL for the slot ${slot}${limit}.`;
    const remedy = "Run its mirror, and more often; or drop the slot before it fills the server's disk.";
    return [{ ...about, code: "WAL_RETAINED", problem, remedy }];
  });
}

function lossProblems({ discards, rejections, refusals, violations }: Losses): Symptom[] {
  const streams = (all: { job: string }[]): string => `events ${someOf([...new Set(all.map(({ job }) => job))])}`;
  const found = refusals.map(({ job, status, reason, count }): Symptom => {
    const problem = `The collector has refused ${displayCountOf(count, "request")} with ${status}: ${reason}.`;
    const subject = job === undefined ? "collector" : `collector of ${job}`;
    const follows = reason.startsWith("queue") ? `events ${job}` : undefined;
    return { check: "requests", subject, code: "REQUESTS_REFUSED", problem, remedy: REFUSALS[reason].remedy, follows };
  });
  const faults = violations.filter(({ isAllowed }) => !isAllowed);
  // Where a stream breaks its plan, its discards and rejections join that problem.
  const brokenPlan = (all: { job: string }[]): string | undefined =>
    all.every(({ job }) => faults.some((fault) => fault.job === job)) ? `plan of ${streams(faults)}` : undefined;
  if (faults.length > 0) {
    const named = faults.map((fault) => `${displayViolation(fault)} (${displayCount(fault.count)})`);
    const problem = `Events broke the tracking plan lately: ${someOf(named)}.`;
    const remedy = "Correct the app or the plan. `fabdest rejected` replays what the plan rejected.";
    found.push({ check: "plan", subject: `plan of ${streams(faults)}`, code: "PLAN_VIOLATED", problem, remedy });
  }
  if (discards.length > 0) {
    const columns = discards.map(({ table, column, count }) => `${table}.${column} (${displayCount(count)})`);
    const problem = `${displayCountOf(total(discards), "value")} went to rudder_discards lately: ${someOf(columns)}.`;
    const remedy = "Correct the app, or give the column a type that holds them. rudder_discards keeps each value.";
    found.push({
      check: "discards",
      subject: streams(discards),
      code: "VALUES_DISCARDED",
      problem,
      remedy,
      follows: brokenPlan(discards),
    });
  }
  if (rejections.length > 0) {
    const problem = `${displayCountOf(total(rejections), "event")} made no rows lately.`;
    const remedy = "`fabdest rejected` lists them with their reasons, and replays them.";
    found.push({
      check: "rejected",
      subject: streams(rejections),
      code: "EVENTS_REJECTED",
      problem,
      remedy,
      follows: brokenPlan(rejections),
    });
  }
  return found;
}

/** One problem for each cause, which names all that it affects. */
export function problemsOf(evidence: Evidence, nowMs: number): Problem[] {
  const symptoms: Symptom[] = [
    ...jobProblems(evidence, nowMs),
    ...evidence.found,
    ...mirrorProblems(evidence),
    ...walProblems(evidence),
    ...lossProblems(evidence),
  ];
  const causes = new Map<string, { first: Problem; subjects: Set<string>; effects: string[] }>();
  for (const { follows, ...symptom } of symptoms) {
    const { code, problem, remedy, subject } = symptom;
    const earlier = [...causes.values()].find(({ subjects }) => follows !== undefined && subjects.has(follows));
    const key = DESTINATION_WIDE.includes(code) ? code : JSON.stringify([code, problem, remedy]);
    const cause = earlier ?? causes.get(key) ?? { first: symptom, subjects: new Set(), effects: [] };
    if (earlier) cause.effects.push(problem);
    else causes.set(key, cause);
    cause.subjects.add(subject);
  }
  return [...causes.values()].map(({ first, subjects, effects }) => ({
    ...first,
    subject: someOf([...subjects]),
    problem: [first.problem, ...effects].join(" "),
  }));
}
