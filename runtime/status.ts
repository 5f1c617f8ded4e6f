/** What has been loaded and what waits. It needs no running service, and changes nothing. */
import { type Failure, failureOf } from "../core/errors.js";
import type { SqlAddress } from "../core/manifest/items.js";
import { displayTableName } from "../core/names.js";
import { hasSqlNumber } from "../fabric/sql/errors.js";
import { quoteTable } from "../fabric/sql/render.js";
import { LEDGER } from "../fabric/warehouse/ledger.js";
import { connect, withFewRetries } from "./connect.js";
import type { JobKind, RuntimeContext } from "./context.js";
import type { MirroredTableStatus } from "./jobs/mirror/status.js";
import { readRun } from "./service/history.js";
import { declaredJobs, type JobId, openJob } from "./service/jobs.js";
import { refuseStrandedEvents } from "./stranded.js";

/** From the state folder, so it is of the service that uses that folder. Times are ISO 8601. */
export interface JobStatus {
  kind: JobKind;
  name: string;
  lastRunAt: string | undefined;
  lastSuccessAt: string | undefined;
  /** Of the last run. `count` is the number of runs in a row that have failed. */
  failure: (Failure & { count: number }) | undefined;
  /** Only for a job that queues its input. */
  backlogBytes: number | undefined;
  oldestWaitingAt: string | undefined;
}

/** From the warehouse's own ledger, so it covers every process that loads it. */
export interface LoadStatus {
  warehouse: string;
  table: string;
  committedAt: string;
  /** The rows that it inserted, updated or deleted. */
  rows: number;
}

export interface Status {
  jobs: JobStatus[];
  /** Newest first. */
  loads: LoadStatus[];
  mirrors: (MirroredTableStatus & { database: string })[];
  /** Parts that could not be read, and mirrored databases that are not running. */
  problems: (Failure & { subject: string })[];
}

const INVALID_OBJECT = 208;

const instant = (ms: number | undefined): string | undefined =>
  ms === undefined ? undefined : new Date(ms).toISOString();

async function jobStatus(context: RuntimeContext, { kind, name }: JobId): Promise<JobStatus> {
  const job = await openJob(context, { kind, name });
  const backlog = await Promise.resolve(job.backlog?.()).finally(() => job.close());
  const last = await readRun(context.stateDir, { kind, name });
  const times = { lastRunAt: instant(last?.endedMs), lastSuccessAt: instant(last?.succeededMs) };
  const waiting = { backlogBytes: backlog?.bytes, oldestWaitingAt: instant(backlog?.oldestMs) };
  return { kind, name, ...times, failure: last?.failure, ...waiting };
}

async function recentLoads(
  context: RuntimeContext,
  warehouse: string,
  address: SqlAddress,
  limit: number,
): Promise<LoadStatus[]> {
  // A load has an entry for each of its writers.
  const entries = await (await context.fabric.sql(address))
    .query<{ schema: string; table: string; committed_at: string; result: string }>(
      `SELECT TOP ${limit} target_schema AS [schema], target_table AS [table], committed_at, result ` +
        `FROM ${quoteTable(LEDGER)} GROUP BY batch_id, target_schema, target_table, committed_at, result ` +
        "ORDER BY committed_at DESC",
    )
    .catch((error: unknown) => {
      if (hasSqlNumber(error, INVALID_OBJECT)) return [];
      throw error;
    });
  return entries.map((entry) => {
    const {
      inserted = 0,
      updated = 0,
      deleted = 0,
      rows,
    } = JSON.parse(entry.result) as Record<string, number | undefined>;
    const table = displayTableName(entry);
    return { warehouse, table, committedAt: entry.committed_at, rows: rows ?? inserted + updated + deleted };
  });
}

/** Gives the latest `loads` (default 20) of each warehouse. A part that cannot be read does not hide the others. */
export async function status(
  { manifest, stateDir }: RuntimeContext,
  { loads: limit = 20 }: { loads?: number } = {},
): Promise<Status> {
  const context = connect(withFewRetries(manifest), { stateDir });
  const problems: Status["problems"] = [];
  const part = <T>(subject: string, work: () => Promise<T[]>): Promise<T[]> =>
    work().catch((error: unknown) => {
      problems.push({ subject, ...failureOf(error) });
      return [];
    });
  const jobs = declaredJobs(manifest).map((job) =>
    part(`${job.kind} ${job.name}`, async () => [await jobStatus(context, job)]),
  );
  const loads = Object.entries(manifest.warehouses).map(([name, { sql }]) =>
    part(`warehouse ${name}`, () => recentLoads(context, name, sql, Math.trunc(limit))),
  );
  const mirrors = part("mirroring", async () => {
    const databases = await (await import("./jobs/mirror/status.js")).mirrorStatus(context);
    for (const { name, status: state, problem } of databases) {
      const code = state === "CapacityPaused" ? "CAPACITY_PAUSED" : "MIRRORING_NOT_RUNNING";
      const subject = `mirrored database ${name}`;
      if (problem) problems.push({ subject, code, problem: `Fabric gives its state as ${state}.`, remedy: problem });
    }
    return databases.flatMap(({ name, tables }) => tables.map((table) => ({ database: name, ...table })));
  });
  await part("spool", () => refuseStrandedEvents(context).then(() => []));
  try {
    return {
      jobs: (await Promise.all(jobs)).flat(),
      loads: (await Promise.all(loads)).flat().sort((a, b) => b.committedAt.localeCompare(a.committedAt)),
      mirrors: await mirrors,
      problems,
    };
  } finally {
    await context.close();
  }
}
