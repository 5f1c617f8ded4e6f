/** One job of the service: when it is due, and how its runs went. The runs themselves are on other threads. */
import { type ErrorCode, failureOf, messageOf } from "../../core/errors.js";
import type { Log } from "../../core/log.js";
import type { Manifest } from "../../core/manifest/index.js";
import { DAY_MS, hasFixedTimes, isNearlyDue, nextRunMs, outsideWindow } from "../../core/schedule.js";
import type { Activity, Backlog } from "../context.js";
import { type RunRecord, type RunUnderWay, readRun, writeRun } from "./history.js";
import { JobQueue } from "./job-queue.js";
import type { DeclaredJob, JobId } from "./jobs.js";
import { logFailure, logWith } from "./logging.js";
import { RunMarker } from "./run-marker.js";
import type { ThreadPool } from "./threads/pool.js";

export interface JobHost {
  stateDir: string;
  log: Log;
  threads: ThreadPool;
  report: (activity: Activity) => void;
  onRetry?: (job: JobId, code: ErrorCode) => void;
  onRunStart?: (job: DeclaredJob) => void;
  onRunEnd?: (job: JobId, run: RunRecord) => void;
}

export interface JobState extends JobId {
  running: RunUnderWay | undefined;
  last: RunRecord | undefined;
  /** Undefined where it waits for input or for a request. */
  nextRunMs: number | undefined;
  backlog: Backlog | undefined;
}

/** Measuring a topic takes several requests. */
const BACKLOG_LASTS_MS = 2000;

let lastHandle = 0;

export class ScheduledJob {
  private readonly handle = ++lastHandle;
  private readonly log: Log;
  private readonly queue: JobQueue;
  /** Whatever it does next waits for this, so a job never overlaps itself. */
  private busy: Promise<unknown> = Promise.resolve();
  private waitingTasks = 0;
  private marker: RunMarker | undefined;
  private last: RunRecord | undefined;
  /** `now` runs at the next tick, `soon` as soon as the exclude window allows. */
  private asked: "now" | "soon" | undefined;

  private constructor(
    public declared: DeclaredJob,
    private manifest: Manifest,
    private readonly host: JobHost,
  ) {
    this.log = logWith(host.log, { kind: declared.kind, job: declared.name });
    this.queue = new JobQueue(host.stateDir, this.log);
  }

  get state(): JobState {
    const { kind, name } = this.declared;
    const [running, { backlog }] = [this.marker?.run, this.queue];
    return { kind, name, running, last: this.last, backlog, nextRunMs: this.dueMs(Date.now()) };
  }

  /** Carries on from the last process's record. As in RudderStack, events without fixed times load at once. */
  static async restore(declared: DeclaredJob, manifest: Manifest, host: JobHost): Promise<ScheduledJob> {
    const { kind, schedule } = declared;
    const job = new ScheduledJob(declared, manifest, host);
    job.last = await readRun(host.stateDir, declared);
    if (schedule && (job.last?.failure || (kind === "events" && !hasFixedTimes(schedule)))) job.asked = "soon";
    return job;
  }

  /** It applies from the next run. */
  update(declared: DeclaredJob, manifest: Manifest): void {
    const isNewIdentity = JSON.stringify(manifest.identity) !== JSON.stringify(this.manifest.identity);
    const mayHelp = isNewIdentity || declared.fingerprint !== this.declared.fingerprint;
    if (mayHelp && this.last?.failure && declared.schedule) this.asked ??= "soon";
    this.declared = declared;
    this.manifest = manifest;
  }

  /** Asked during a run, it runs again afterwards, as that run may have missed what came since. */
  ask(): void {
    this.asked = "now";
  }

  /** Another job has woken the warehouse. If this one would soon wake it again, it starts now and shares the cost. */
  joinIfNearlyDue(): void {
    const { schedule, sendsSql } = this.declared;
    if (!sendsSql || this.marker || this.queue.isEmpty || !isNearlyDue(schedule, this.last, Date.now())) return;
    this.asked ??= "soon";
    this.tick();
  }

  /** Starts a run if one is due, and does not wait for it. */
  tick(): void {
    if (this.marker) void this.queue.measure(BACKLOG_LASTS_MS);
    if (this.waitingTasks > 0) return;
    void this.inTurn(async () => {
      await this.queue.open(this.declared, this.manifest);
      this.queue.join(() => {
        this.asked ??= "soon";
      });
      await this.queue.measure(BACKLOG_LASTS_MS);
      const nowMs = Date.now();
      if (this.dueMs(nowMs) === nowMs) await this.attempt();
    });
  }

  run(): Promise<RunRecord> {
    return this.inTurn(() => this.attempt());
  }

  /** Lets a run end, loads what is still queued unless the exclude window forbids it, and closes. */
  drain(): Promise<void> {
    return this.inTurn(async () => {
      await this.queue.open(this.declared, this.manifest);
      await this.queue.measure();
      const nowMs = Date.now();
      if (this.queue.backlog?.oldestMs !== undefined && this.allowedFrom(nowMs) === nowMs) await this.attempt();
      if (this.queue.backlog?.oldestMs !== undefined) {
        const message = "Some input is still queued. It loads when this job next runs.";
        this.log.warn({ bytes: this.queue.backlog.bytes }, message);
      }
      await this.release();
    });
  }

  close(): Promise<void> {
    return this.inTurn(() => this.release());
  }

  private inTurn<T>(task: () => Promise<T>): Promise<T> {
    this.waitingTasks++;
    const done = this.busy.then(task).finally(() => this.waitingTasks--);
    this.busy = done.catch(() => {});
    return done;
  }

  private allowedFrom(atMs: number): number {
    const { schedule } = this.declared;
    return typeof schedule === "object" ? outsideWindow(schedule.exclude, atMs) : atMs;
  }

  private dueMs(nowMs: number): number | undefined {
    const { schedule, sendsSql, hasDailyUpkeep } = this.declared;
    const isFilling = this.queue.backlog?.isFilling;
    if (this.asked === "now") return nowMs;
    // A failed job runs even with nothing queued, since another process may have loaded that: only a run clears it.
    if (this.queue.isEmpty && !this.last?.failure) {
      return hasDailyUpkeep ? this.allowedFrom(Math.max((this.last?.startedMs ?? 0) + DAY_MS, nowMs)) : undefined;
    }
    if (this.asked || (isFilling && !this.last?.failure)) return this.allowedFrom(nowMs);
    // Refused events cost more than a warehouse that is kept awake.
    return nextRunMs(schedule, this.last, nowMs, sendsSql && !isFilling);
  }

  private async release(): Promise<void> {
    await Promise.all([this.queue.close(), this.host.threads.closeJob(this.handle)]);
  }

  private async attempt(): Promise<RunRecord> {
    const [startedMs, before, { declared, manifest, host, handle }] = [Date.now(), this.last, this];
    const { stateDir, threads } = host;
    const marker = new RunMarker(stateDir, declared, before);
    this.asked = undefined;
    this.marker = marker;
    let run: RunRecord;
    try {
      host.onRunStart?.(declared);
      await threads.run({
        handle,
        job: declared,
        manifest,
        stateDir,
        share: this.queue.share,
        report: (activity) => {
          marker.progressed();
          host.report(activity);
        },
        onRetry: (code) => host.onRetry?.(declared, code),
      });
      run = { startedMs, endedMs: Date.now(), succeededMs: Date.now() };
      if (before?.failure) this.log.info({ failedRuns: before.failure.count }, "The job works again.");
    } catch (error) {
      const failure = { ...failureOf(error), count: (before?.failure?.count ?? 0) + 1 };
      run = { startedMs, endedMs: Date.now(), succeededMs: before?.succeededMs, failure };
      // The record on disk stays as it was, so the next process finds the job still due.
      if (threads.isInterrupted) return run;
      logFailure(this.log, "The run failed.", error, { failedRuns: failure.count });
      if (manifest !== this.manifest && declared.schedule) this.asked ??= "soon";
    } finally {
      await Promise.all([this.queue.measure(), marker.remove()]);
      this.marker = undefined;
    }
    this.last = run;
    host.onRunEnd?.(declared, run);
    await writeRun(stateDir, declared, run).catch((error: unknown) =>
      this.log.warn({}, `The run's time was not saved, so a restart will repeat it: ${messageOf(error)}`),
    );
    return run;
  }
}
