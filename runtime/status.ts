/** What has been loaded and what waits. It needs no running service, and changes nothing. */
import { type Failure, failureOf } from "../core/errors.js";
import type { SqlAddress, WarehouseSettings } from "../core/manifest/items.js";
import { displayTableName } from "../core/names.js";
import { quoteTable } from "../fabric/sql/render.js";
import { LEDGER } from "../fabric/warehouse/ledger.js";
import { connect, withFewRetries } from "./connect.js";
import type { Backlog, JobKind, RuntimeContext } from "./context.js";
import { findOutdated } from "./deployment.js";
import type { MirroredTableStatus } from "./jobs/mirror/status.js";
import { type Losses, type Problem, problemsOf } from "./problems.js";
import { type RetainedWal, readSlots } from "./retained-wal.js";
import { readRun, readUnderWay } from "./service/history.js";
import { declaredJobs, type JobId, openJob } from "./service/jobs.js";
import { readLosses } from "./service/loss-journal.js";
import type { JobState } from "./service/scheduled-job.js";
import { noRowsIfAbsent, storedLosses } from "./stored-losses.js";
import { refuseStrandedEvents } from "./stranded.js";

/** From the state folder, so it is of the service that uses that folder. Times are ISO 8601. */
export interface JobStatus {
  kind: JobKind;
  name: string;
  lastRunAt: string | undefined;
  lastSuccessAt: string | undefined;
  /** When the run that is under way began. It shows after its first two seconds. */
  runningSince: string | undefined;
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

export interface Status extends Losses {
  jobs: JobStatus[];
  /** Newest first. */
  loads: LoadStatus[];
  mirrors: (MirroredTableStatus & { database: string })[];
  slots: RetainedWal[];
  /** All that is wrong or could not be read, once for each cause. */
  problems: Problem[];
}

const instant = (ms: number | undefined): string | undefined =>
  ms === undefined ? undefined : new Date(ms).toISOString();

async function backlogOf(context: RuntimeContext, id: JobId): Promise<Backlog | undefined> {
  if (id.kind !== "events") return undefined;
  const job = await openJob(context, id);
  return Promise.resolve(job.backlog?.()).finally(() => job.close());
}

function jobStatus({ kind, name, last, running, backlog }: Omit<JobState, "nextRunMs">): JobStatus {
  const times = { lastRunAt: instant(last?.endedMs), lastSuccessAt: instant(last?.succeededMs) };
  const waiting = { backlogBytes: backlog?.bytes, oldestWaitingAt: instant(backlog?.oldestMs) };
  return { kind, name, ...times, runningSince: instant(running?.sinceMs), failure: last?.failure, ...waiting };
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
    .catch(noRowsIfAbsent);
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
  { manifest, stateDir, fabric }: RuntimeContext,
  { loads: limit = 20 }: { loads?: number } = {},
): Promise<Status> {
  const context = connect(withFewRetries(manifest), { stateDir });
  context.fabric.tokens.takeFrom(fabric.tokens);
  const found: Problem[] = [];
  const part = <T>(check: string, subject: string, work: () => Promise<T>): Promise<T | undefined> =>
    work().catch((error: unknown) => void found.push({ check, subject, ...failureOf(error) }));
  const readJob = async ({ kind, name }: JobId): Promise<Omit<JobState, "nextRunMs">> => ({
    kind,
    name,
    last: await readRun(stateDir, { kind, name }),
    running: await readUnderWay(stateDir, { kind, name }),
    backlog: await part("queue", `${kind} ${name}`, () => backlogOf(context, { kind, name })),
  });
  const readLoads = ([name, { sql }]: [string, WarehouseSettings]): Promise<LoadStatus[] | undefined> =>
    part("warehouse", `warehouse ${name}`, () => recentLoads(context, name, sql, Math.trunc(limit)));
  const [jobs, loads, stored, { refusals, violations }, databases = [], slots = []] = await Promise.all([
    Promise.all(declaredJobs(manifest).map(readJob)),
    Promise.all(Object.entries(manifest.warehouses).map(readLoads)),
    Promise.all(
      Object.keys(manifest.events).map((name) => part("discards", `events ${name}`, () => storedLosses(context, name))),
    ),
    readLosses(stateDir),
    part("mirroring", "mirroring", async () => (await import("./jobs/mirror/status.js")).mirrorStatus(context)),
    part("wal", "wal", () => readSlots(context)),
    part("spool", "spool", () => refuseStrandedEvents(context)),
    part("deployment", "deployment", () => findOutdated(context).then((error) => error && Promise.reject(error))),
  ]).finally(() => context.close());
  const discards = stored.flatMap((each) => each?.discards ?? []).sort((a, b) => b.count - a.count);
  const losses = { discards, rejections: stored.flatMap((each) => each?.rejections ?? []), refusals, violations };
  return {
    jobs: jobs.map(jobStatus),
    loads: loads.flatMap((each) => each ?? []).sort((a, b) => b.committedAt.localeCompare(a.committedAt)),
    mirrors: databases.flatMap(({ name, tables }) => tables.map((table) => ({ database: name, ...table }))),
    slots,
    ...losses,
    problems: problemsOf({ jobs, mirrors: databases, slots, found, ...losses }, Date.now()),
  };
}
