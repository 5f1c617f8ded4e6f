/**
 * What a Destination's schedules cost. Fabric bills the time for which a workspace holds a warehouse node: at least a
 * minute after any SQL, and five where the node keeps a cache. These are Microsoft's figures, and are not measured.
 */
import type { Schedule } from "../../core/manifest/fields.js";
import { dueTimes } from "../../core/schedule.js";

const NODE_CU = 2.152;
const HELD_MINUTES = { least: 1, cached: 5 };
const MINUTE_MS = 60_000;
const DAYS = 7;
const PERIOD_MINUTES = DAYS * 1440;
/** A Monday's midnight, so that the estimate is the same on any day. */
const FROM_MS = Date.UTC(2024, 0, 1);

export interface SqlJob {
  /** Such as `syncs.people`. */
  job: string;
  schedule: Schedule;
  /** Jobs of one workspace share its node. */
  workspace: string;
}

export interface Estimate {
  /** Jobs that start together count once. */
  startsPerDay: number;
  /** Capacity units, averaged over the day as Fabric does. */
  leastCu: number;
  cachedCu: number;
  /** The job that runs most often. */
  busiest: string;
}

export function estimate(jobs: SqlJob[]): Estimate {
  const runs = jobs.map((job) => {
    const times = dueTimes(job.schedule, FROM_MS, FROM_MS + PERIOD_MINUTES * MINUTE_MS);
    return { ...job, minutes: times.map((ms) => Math.floor((ms - FROM_MS) / MINUTE_MS)) };
  });
  const nodeMinutes = (held: number): number => {
    const byWorkspace = new Map(jobs.map(({ workspace }) => [workspace, new Set<number>()]));
    for (const { workspace, minutes } of runs) {
      for (const start of minutes) {
        for (let minute = start; minute < start + held; minute++)
          byWorkspace.get(workspace)?.add(minute % PERIOD_MINUTES);
      }
    }
    return [...byWorkspace.values()].reduce((sum, { size }) => sum + size, 0);
  };
  return {
    startsPerDay: nodeMinutes(1) / DAYS,
    leastCu: (NODE_CU * nodeMinutes(HELD_MINUTES.least)) / PERIOD_MINUTES,
    cachedCu: (NODE_CU * nodeMinutes(HELD_MINUTES.cached)) / PERIOD_MINUTES,
    busiest: runs.toSorted((a, b) => b.minutes.length - a.minutes.length)[0]?.job ?? "",
  };
}

/** Undefined for a SKU that is not known here. A trial is as large as a P1. */
function capacityUnits(sku: string): number | undefined {
  const [, family, size] = /^(FT|F|P)(\d+)$/i.exec(sku.replace(/^Trial.*/i, "FT1")) ?? [];
  if (!family) return undefined;
  return family.toUpperCase() === "F" ? Number(size) : 64 * 2 ** (Number(size) - 1);
}

/** Without a `sku`, it is measured against the smallest capacity. */
export function describeCost(jobs: SqlJob[], sku?: string): string {
  const { startsPerDay, leastCu, cachedCu, busiest } = estimate(jobs);
  const units = capacityUnits(sku ?? "");
  const share = (cu: number): string =>
    `${Number(((100 * cu) / (units ?? 2)).toFixed(cu < 0.02 * (units ?? 2) ? 1 : 0))}%`;
  const range = [...new Set([share(leastCu), share(cachedCu)])].join(" to ");
  const text =
    `Estimated cost: the schedules send SQL ${Number(startsPerDay.toFixed(1))} times a day, which takes ${range} of ` +
    `${units ? `the ${sku}` : "an F2"} capacity, or more if a run lasts over a minute.`;
  if (cachedCu <= (units ?? 2)) return text;
  return (
    `warning: ${text} A warehouse node is ${NODE_CU.toFixed(2)} CU and is held for 1 to 5 minutes, so Fabric is ` +
    `likely to throttle. Run ${busiest} less often, start the jobs together, or use a larger capacity.`
  );
}
