/** Runs one job. It has a client and a connection pool of its own, so no other job can hold it up. */
import { type FabdestError, failureOf, messageOf } from "../../core/errors.js";
import type { Log } from "../../core/log.js";
import type { Manifest } from "../../core/manifest/index.js";
import { nextRunMs, outsideWindow } from "../../core/schedule.js";
import { connect, type Runtime } from "../connect.js";
import type { Activity, Backlog, Job } from "../context.js";
import { type RunRecord, readRun, writeRun } from "./history.js";
import { type DeclaredJob, type JobId, openJob } from "./jobs.js";
import { logFailure, logWith } from "./logging.js";

export interface WorkerHost {
  stateDir: string;
  log: Log;
  report: (activity: Activity) => void;
  onRetry?: (job: JobId, error: FabdestError) => void;
  onRun?: (job: JobId, run: RunRecord) => void;
}

export interface JobState extends JobId {
  /** When the run that is under way began. */
  runningSinceMs: number | undefined;
  last: RunRecord | undefined;
  /** Undefined where it waits for input or for a request. */
  nextRunMs: number | undefined;
  backlog: Backlog | undefined;
}

interface Opened {
  runtime: Runtime;
  job: Job;
  fingerprint: string;
}

export class Worker {
  private readonly log: Log;
  private readonly abort = new AbortController();
  private opened: Opened | undefined;
  /** Whatever it does next waits for this, so a job never overlaps itself. */
  private busy: Promise<unknown> = Promise.resolve();
  private waitingTasks = 0;
  private runningSinceMs: number | undefined;
  private last: RunRecord | undefined;
  private backlog: Backlog | undefined;
  /** `now` runs at the next tick, `soon` as soon as the exclude window allows. */
  private asked: "now" | "soon" | undefined;

  private constructor(
    public declared: DeclaredJob,
    private manifest: Manifest,
    private readonly host: WorkerHost,
  ) {
    this.log = logWith(host.log, { kind: declared.kind, job: declared.name });
  }

  get state(): JobState {
    const { kind, name } = this.declared;
    const { runningSinceMs, last, backlog } = this;
    return { kind, name, runningSinceMs, last, backlog, nextRunMs: this.dueMs(Date.now()) };
  }

  /** Carries on from the last process's record. As in RudderStack, events without a start time load at once. */
  static async restore(declared: DeclaredJob, manifest: Manifest, host: WorkerHost): Promise<Worker> {
    const { kind, schedule } = declared;
    const worker = new Worker(declared, manifest, host);
    worker.last = await readRun(host.stateDir, declared);
    const loadsAtOnce = kind === "events" && typeof schedule === "object" && schedule.startAt === undefined;
    if (schedule && (worker.last?.failure || loadsAtOnce)) worker.asked = "soon";
    return worker;
  }

  /** A new identity applies at once, also to a run that is under way. Other changes apply from the next run. */
  update(declared: DeclaredJob, manifest: Manifest): void {
    const isNewIdentity = JSON.stringify(manifest.identity) !== JSON.stringify(this.manifest.identity);
    if (isNewIdentity) this.opened?.runtime.fabric.tokens.useIdentity(manifest.identity);
    const mayHelp = isNewIdentity || declared.fingerprint !== this.declared.fingerprint;
    if (mayHelp && this.last?.failure && declared.schedule) this.asked ??= "soon";
    this.declared = declared;
    this.manifest = manifest;
  }

  /** Asked during a run, it runs again afterwards, as that run may have missed what came since. */
  ask(): void {
    this.asked = "now";
  }

  /** Starts a run if one is due, and does not wait for it. */
  tick(): void {
    if (this.runningSinceMs !== undefined) void this.measure();
    if (this.waitingTasks > 0) return;
    void this.inTurn(async () => {
      await this.measure();
      this.opened?.job.share?.(() => {
        this.asked ??= "soon";
      });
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
      await this.measure();
      const nowMs = Date.now();
      if (this.backlog?.oldestMs !== undefined && this.allowedFrom(nowMs) === nowMs) await this.attempt();
      if (this.backlog?.oldestMs !== undefined) {
        const message = "Some input is still queued. It loads when this job next runs.";
        this.log.warn({ bytes: this.backlog.bytes }, message);
      }
      await this.release();
    });
  }

  close(): Promise<void> {
    return this.inTurn(() => this.release());
  }

  /** Ends a run at its next step. What it has not committed is done by the next run. */
  interrupt(): void {
    this.abort.abort();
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
    if (this.asked === "now") return nowMs;
    // A failed job runs even with nothing queued, since another process may have loaded that: only a run clears it.
    if (this.backlog && this.backlog.oldestMs === undefined && !this.last?.failure) return undefined;
    // After a failure, the pause applies however full the queue is.
    const isUrgent = this.asked || (this.backlog?.isFilling && !this.last?.failure);
    return isUrgent ? this.allowedFrom(nowMs) : nextRunMs(this.declared.schedule, this.last, nowMs);
  }

  /** Where the backlog cannot be read it counts as unknown, so the job runs and reports the cause. */
  private async measure(): Promise<void> {
    try {
      const opened = this.runningSinceMs === undefined ? await this.open() : this.opened;
      this.backlog = await opened?.job.backlog?.();
    } catch {
      this.backlog = undefined;
    }
  }

  private async open(): Promise<Opened> {
    const { declared, manifest, host, log } = this;
    if (this.opened?.fingerprint === declared.fingerprint) return this.opened;
    await this.release();
    const onRetry = (error: FabdestError): void => host.onRetry?.(declared, error);
    const { stateDir, report } = host;
    const runtime = connect(manifest, { stateDir, report, log, signal: this.abort.signal, onRetry });
    this.opened = { runtime, job: await openJob(runtime, declared), fingerprint: declared.fingerprint };
    // The secret may have been rotated meanwhile.
    runtime.fabric.tokens.useIdentity(this.manifest.identity);
    return this.opened;
  }

  private async release(): Promise<void> {
    const { opened } = this;
    this.opened = undefined;
    await opened?.job
      .close()
      .finally(() => opened.runtime.close())
      .catch((error: unknown) => logFailure(this.log, "The job did not close.", error));
  }

  private async attempt(): Promise<RunRecord> {
    const [startedMs, before, { declared, manifest }] = [Date.now(), this.last, this];
    this.asked = undefined;
    this.runningSinceMs = startedMs;
    let run: RunRecord;
    try {
      this.abort.signal.throwIfAborted();
      await (await this.open()).job.run(this.abort.signal);
      run = { startedMs, endedMs: Date.now(), succeededMs: Date.now() };
      if (before?.failure) this.log.info({ failedRuns: before.failure.count }, "The job works again.");
    } catch (error) {
      const failure = { ...failureOf(error), count: (before?.failure?.count ?? 0) + 1 };
      run = { startedMs, endedMs: Date.now(), succeededMs: before?.succeededMs, failure };
      // The record on disk stays as it was, so the next process finds the job still due.
      if (this.abort.signal.aborted) return run;
      logFailure(this.log, "The run failed.", error, { failedRuns: failure.count });
      if (manifest !== this.manifest && declared.schedule) this.asked ??= "soon";
    } finally {
      await this.measure();
      this.runningSinceMs = undefined;
    }
    this.last = run;
    this.host.onRun?.(declared, run);
    await writeRun(this.host.stateDir, declared, run).catch((error: unknown) =>
      this.log.warn({}, `The run's time was not saved, so a restart will repeat it: ${messageOf(error)}`),
    );
    return run;
  }
}
