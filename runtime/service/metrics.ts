/** Prometheus metrics. A job's name is in the label `name`, since Prometheus sets `job` itself. */
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import type { ErrorCode } from "../../core/errors.js";
import { OTHER_VIOLATIONS } from "../../core/plan/violations.js";
import type { Activity } from "../context.js";
import type { RefusedRequest } from "../jobs/events/collector/collector.js";
import type { MirroredTableStatus } from "../jobs/mirror/status.js";
import type { RunRecord } from "./history.js";
import type { JobId } from "./jobs.js";
import { MAX_NAMES, OTHER_COLUMNS } from "./loss-journal.js";
import type { JobState } from "./scheduled-job.js";
import type { ServiceState } from "./state.js";

type Sample = [labels: Record<string, string>, value: number | undefined];
type Sampler = (state: ServiceState) => Sample[];

const secondsSince = (ms: number | undefined): number => (ms === undefined ? 0 : Math.max(0, Date.now() - ms) / 1000);

function perJob(read: (job: JobState) => number | undefined): [string[], Sampler] {
  return [["kind", "name"], ({ jobs }) => jobs.map((job) => [{ kind: job.kind, name: job.name }, read(job)])];
}

function perTable(read: (table: MirroredTableStatus) => number): [string[], Sampler] {
  const reading: Sampler = ({ mirrors }) =>
    mirrors.flatMap(({ name, tables }) =>
      tables.map((each): Sample => [{ database: name, table: each.table }, read(each)]),
    );
  return [["database", "table"], reading];
}

const GAUGES: Record<string, [help: string, labels: string[], read: Sampler]> = {
  backlog_bytes: ["Bytes that wait for a load", ...perJob(({ backlog }) => backlog?.bytes)],
  backlog_age_seconds: [
    "Age of the oldest input that waits for a load",
    ...perJob(({ backlog }) => backlog && secondsSince(backlog.oldestMs)),
  ],
  backlog_filling: [
    "1 if the spool is more than half full",
    ...perJob(({ backlog }) => backlog && Number(backlog.isFilling === true)),
  ],
  job_failed_runs: ["Runs in a row that have failed", ...perJob(({ last }) => last?.failure?.count ?? 0)],
  job_running_seconds: ["Length of the run that is under way", ...perJob((job) => secondsSince(job.running?.sinceMs))],
  job_last_success_timestamp_seconds: [
    "When a run last succeeded",
    ...perJob(({ last }) => last?.succeededMs && last.succeededMs / 1000),
  ],
  job_threads: ["Threads that run jobs, or wait for the next run", [], ({ threads }) => [[{}, threads]]],
  mirror_lag_seconds: ["Age of the oldest file that Fabric has not applied", ...perTable((table) => table.lagSeconds)],
  mirror_waiting_files: ["Files that Fabric has not applied", ...perTable((table) => table.waitingFiles)],
  mirror_stuck: ["1 if the table will not catch up unaided", ...perTable((table) => Number(table.state === "stuck"))],
  mirror_running: [
    "1 if the mirrored database is running",
    ["database"],
    ({ mirrors }) => mirrors.map(({ name, problem }) => [{ database: name }, Number(problem === undefined)]),
  ],
  retained_wal_bytes: [
    "WAL that PostgreSQL keeps for a replication slot",
    ["name", "slot"],
    ({ slots }) => slots.map(({ job, slot, bytes }) => [{ name: job, slot }, bytes]),
  ],
  secret_expiry_days: ["Days until the secret or certificate expires", [], ({ expiryDays }) => [[{}, expiryDays]]],
  problem: [
    "1 for each cause of trouble that the status page shows",
    ["check", "code"],
    ({ problems }) => problems.map(({ check, code }) => [{ check, code }, 1]),
  ],
};

export class Metrics {
  readonly registry = new Registry();
  private readonly events = {
    accepted: this.counter("events_accepted", "Events that the collector acknowledged", ["name"]),
    filtered: this.counter("events_filtered", "Events left out for consent or an opt-out", ["name"]),
    rejected: this.counter("events_rejected", "Events kept aside for a replay", ["name"]),
  };
  private readonly discarded = this.counter("values_discarded", "Values put in rudder_discards", [
    "name",
    "table",
    "column",
    "reason",
  ]);
  private readonly violated = this.counter("plan_violations", "Events that differ from the tracking plan", [
    "name",
    "event",
    "property",
    "fault",
  ]);
  private readonly sentNames = new Set<string>();
  private readonly refused = this.counter("requests_refused", "Requests that the collector refused", [
    "name",
    "status",
    "reason",
  ]);
  private readonly loaded = this.counter("rows_loaded", "Rows written to Fabric", ["kind", "name"]);
  private readonly runs = this.counter("runs", "Runs that have ended", ["kind", "name", "outcome"]);
  private readonly retries = this.counter("retries", "Requests and transactions repeated", ["kind", "name", "code"]);
  private readonly loadSeconds = new Histogram({
    name: "fabdest_load_duration_seconds",
    help: "Time that one table's load took",
    labelNames: ["kind", "name"],
    buckets: [0.5, 1, 2.5, 5, 10, 30, 60, 180, 600, 1800, 3600],
    registers: [this.registry],
  });

  constructor(state: () => ServiceState) {
    collectDefaultMetrics({ register: this.registry });
    for (const [name, [help, labelNames, read]] of Object.entries(GAUGES)) {
      const collect = function (this: Gauge): void {
        this.reset();
        // A gauge without labels is reset to 0, which would read as a secret that expires today.
        this.remove({});
        for (const [labels, value] of read(state())) if (value !== undefined) this.set(labels, value);
      };
      this.registry.registerMetric(new Gauge({ name: `fabdest_${name}`, help, labelNames, collect, registers: [] }));
    }
  }

  /** A counter that first appears above 0 has no increase, so an alert would miss its first failure. */
  declare({ kind, name }: JobId): void {
    this.loaded.inc({ kind, name }, 0);
    for (const outcome of ["succeeded", "failed"]) this.runs.inc({ kind, name, outcome }, 0);
    if (kind === "events") for (const counter of Object.values(this.events)) counter.inc({ name }, 0);
  }

  record(activity: Activity): void {
    const name = activity.job;
    if (activity.kind === "loaded") {
      this.loaded.inc({ kind: activity.jobKind, name }, activity.rows);
      this.loadSeconds.observe({ kind: activity.jobKind, name }, activity.durationMs / 1000);
    } else if (activity.kind === "discarded") this.recordDiscards(activity);
    else if (activity.kind === "violated") this.recordViolations(activity);
    else this.events[activity.kind].inc({ name }, activity.count);
  }

  recordRefusal({ job = "", status, reason }: RefusedRequest): void {
    this.refused.inc({ name: job, status, reason });
  }

  recordRun({ kind, name }: JobId, { failure }: RunRecord): void {
    this.runs.inc({ kind, name, outcome: failure ? "failed" : "succeeded" });
  }

  recordRetry({ kind, name }: JobId, code: ErrorCode): void {
    this.retries.inc({ kind, name, code });
  }

  private recordDiscards({
    job: name,
    table = "",
    column = "",
    reason,
    count,
  }: Activity & { kind: "discarded" }): void {
    this.discarded.inc({ name, ...this.bounded({ table, column }, OTHER_COLUMNS), reason }, count);
  }

  private recordViolations({ job: name, violation, count }: Activity & { kind: "violated" }): void {
    const { event, property, fault } = violation;
    this.violated.inc({ name, ...this.bounded({ event, property }, OTHER_VIOLATIONS), fault }, count);
  }

  /** For labels whose values senders choose. */
  private bounded<Labels>(labels: Labels, others: Labels): Labels {
    const key = JSON.stringify(labels);
    if (this.sentNames.size < MAX_NAMES) this.sentNames.add(key);
    return this.sentNames.has(key) ? labels : others;
  }

  private counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name: `fabdest_${name}_total`, help, labelNames, registers: [this.registry] });
  }
}
