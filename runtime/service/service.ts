/** The long-running process: the collector, the schedules, the threads that jobs run on, and the status port. */
import { mkdir } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { FabdestError, type Failure, failureOf, messageOf } from "../../core/errors.js";
import type { Log } from "../../core/log.js";
import { type Manifest, parseManifest } from "../../core/manifest/index.js";
import { defaultStateDir } from "../connect.js";
import type { Activity } from "../context.js";
import type { Collector } from "../jobs/events/index.js";
import { problemsOf } from "../problems.js";
import { Intake } from "./intake.js";
import { declaredJobs, jobKey } from "./jobs.js";
import { logFailure, logLoad } from "./logging.js";
import { LossJournal } from "./loss-journal.js";
import { Metrics } from "./metrics.js";
import type { ServiceSettings } from "./options.js";
import { type JobHost, ScheduledJob } from "./scheduled-job.js";
import { SignIn } from "./sign-in.js";
import type { ServiceState } from "./state.js";
import { listenForStatus, statusServer } from "./status-server.js";
import { Tally } from "./tally.js";
import { ThreadPool } from "./threads/pool.js";
import { Watch } from "./watch.js";

const TICK_MS = 1000;
/** After the drain's limit, how long an interrupted run may take to notice, or else to be cut off. */
const INTERRUPT_MS = 2000;

async function endsWithin(work: Promise<unknown>, ms: number): Promise<boolean> {
  const timer = new AbortController();
  const late = sleep(ms, false, { signal: timer.signal });
  return Promise.race([work.then(() => true), late]).finally(() => timer.abort());
}

export class Service {
  /** Where the collector listens. */
  url = "";
  /** Where the status page and `/metrics` are. */
  statusUrl = "";
  private phase: ServiceState["phase"] = "starting";
  private readonly startedMs = Date.now();
  private readonly tally = new Tally(this.startedMs);
  private readonly metrics = new Metrics(() => this.state());
  private readonly status = statusServer(() => this.state(), this.tally, this.metrics);
  private readonly intake: Intake;
  private readonly signIn: SignIn;
  private readonly journal: LossJournal;
  private readonly host: JobHost;
  private readonly jobs = new Map<string, ScheduledJob>();
  /** Jobs that have left the manifest, until they have drained. */
  private readonly leaving = new Map<ScheduledJob, Promise<unknown>>();
  private watch: Watch | undefined;
  private manifestText = "";
  private outputsProblem: Failure | undefined;
  private reloading: Promise<void> = Promise.resolve();
  private stopping: Promise<void> | undefined;
  private ticker: NodeJS.Timeout | undefined;
  private reloadTimer: NodeJS.Timeout | undefined;

  private constructor(
    private readonly readOutputs: () => unknown,
    private readonly settings: ServiceSettings,
    stateDir: string,
    private readonly log: Log,
  ) {
    this.signIn = new SignIn(log);
    this.host = {
      stateDir,
      log,
      threads: new ThreadPool(settings.jobThreads, { megabytes: settings.jobMegabytes, tokens: this.signIn, log }),
      report: (activity) => this.record(activity),
      onRetry: (job, code) => this.metrics.recordRetry(job, code),
      onRunStart: ({ sendsSql }) => {
        if (sendsSql && this.phase === "running") for (const job of this.jobs.values()) job.joinIfNearlyDue();
      },
      onRunEnd: (job, run) => this.metrics.recordRun(job, run),
    };
    this.journal = new LossJournal(stateDir);
    this.intake = new Intake(this.host, settings, (request) => {
      this.metrics.recordRefusal(request);
      this.journal.add({ kind: "refusals", ...request }, 1);
    });
  }

  static async start(readOutputs: () => unknown, settings: ServiceSettings, log: Log): Promise<Service> {
    const manifest = parseManifest(await readOutputs());
    const service = new Service(readOutputs, settings, settings.stateDir ?? defaultStateDir(manifest), log);
    try {
      await service.open(manifest);
    } catch (error) {
      await service.closeAll();
      throw error;
    }
    return service;
  }

  state(): ServiceState {
    const checks = new Map(this.watch?.problems);
    if (this.outputsProblem) checks.set("outputs", this.outputsProblem);
    const found = [...checks].map(([check, failure]) => ({ check, subject: check, ...failure }));
    const jobs = [...this.jobs.values()].map((job) => job.state);
    const seen = { jobs, mirrors: this.watch?.mirrors ?? [], slots: this.watch?.slots ?? [], ...this.journal.losses };
    return {
      ...seen,
      phase: this.phase,
      startedMs: this.startedMs,
      threads: this.host.threads.size,
      expiryDays: this.watch?.expiryDays,
      problems: problemsOf({ ...seen, found }, Date.now()),
    };
  }

  /** Starts every job that has a schedule, also inside an exclude window. It does not wait for them. */
  runNow(): void {
    if (this.phase !== "running") return;
    for (const job of this.jobs.values()) if (job.declared.schedule) job.ask();
    this.watch?.refresh();
    this.tick();
  }

  /** Reads the outputs now. Where they are unusable, it carries on with the last good ones and reports that. */
  reload(): Promise<void> {
    this.reloading = this.reloading.then(async () => {
      if (this.phase !== "running") return;
      try {
        const manifest = parseManifest(await this.readOutputs());
        if (this.phase === "running" && (await this.apply(manifest))) this.log.info({}, "Took on the changed outputs.");
        this.outputsProblem = undefined;
      } catch (error) {
        const isNew = this.outputsProblem?.problem !== failureOf(error).problem;
        if (isNew) logFailure(this.log, "Carrying on with the earlier outputs.", error);
        this.outputsProblem = failureOf(error);
      }
      this.reloadLater();
    });
    return this.reloading;
  }

  /** Takes no more events, lets runs end and loads what waits, within `drainSeconds`. The rest stays in the spool. */
  stop(): Promise<void> {
    this.stopping ??= this.drain();
    return this.stopping;
  }

  private async open(manifest: Manifest): Promise<void> {
    const { stateDir } = this.host;
    await mkdir(stateDir, { recursive: true, mode: 0o700 }).catch((error: unknown) => {
      const problem = `The state folder ${stateDir} cannot be made: ${messageOf(error)}.`;
      throw new FabdestError("QUEUE_UNAVAILABLE", problem, "Give --state-dir a folder that this user can write.");
    });
    const status = await listenForStatus(this.status, this.settings, this.log);
    await Promise.all([this.apply(manifest), this.journal.tick()]);
    const collector = this.intake.collector as Collector;
    [this.url, this.statusUrl, this.phase] = [collector.url, status.url, "running"];
    this.log.info(
      { port: collector.port, statusPort: status.port, stateDir, jobs: [...this.jobs.keys()] },
      `Listening for events on ${collector.url}; the status page is on ${status.url}`,
    );
    this.ticker = setInterval(() => this.tick(), TICK_MS);
    this.tick();
    this.reloadLater();
  }

  /** Gives whether anything differed. Only its first step can fail, and that leaves everything as it was. */
  private async apply(manifest: Manifest): Promise<boolean> {
    const text = JSON.stringify(manifest);
    if (text === this.manifestText) return false;
    await this.intake.use(manifest);
    this.manifestText = text;
    await this.signIn.use(manifest);
    const declared = new Map(declaredJobs(manifest).map((job) => [jobKey(job), job]));
    for (const [key, job] of this.jobs) {
      if (declared.has(key)) continue;
      this.jobs.delete(key);
      const drained = job.drain().finally(() => {
        this.leaving.delete(job);
        this.watch?.refresh();
      });
      this.leaving.set(job, drained);
    }
    for (const [key, each] of declared) {
      const job = this.jobs.get(key) ?? (await ScheduledJob.restore(each, manifest, this.host));
      job.update(each, manifest);
      this.jobs.set(key, job);
      this.metrics.declare(each);
    }
    await this.watch?.close();
    this.watch = new Watch(manifest, this.host.stateDir, this.log, this.signIn);
    return true;
  }

  private record(activity: Activity): void {
    this.tally.record(activity, Date.now());
    this.metrics.record(activity);
    this.journal.record(activity);
    logLoad(this.log, activity);
  }

  private tick(): void {
    this.watch?.tick();
    void this.journal.tick();
    let backlogBytes = 0;
    for (const job of this.jobs.values()) {
      job.tick();
      backlogBytes += job.state.backlog?.bytes ?? 0;
    }
    this.tally.timeline.add(Date.now(), { backlogBytes });
  }

  private reloadLater(): void {
    clearTimeout(this.reloadTimer);
    if (this.phase === "running")
      this.reloadTimer = setTimeout(() => this.reload(), this.settings.reloadSeconds * 1000);
  }

  private async drain(): Promise<void> {
    const { drainSeconds } = this.settings;
    this.phase = "draining";
    clearInterval(this.ticker);
    clearTimeout(this.reloadTimer);
    this.log.info({ drainSeconds }, "Stopping: taking no more events, and loading those that wait.");
    const drained = (async () => {
      // Half the time is kept for loading, however slowly a client sends or the outputs are read.
      await endsWithin(Promise.all([this.reloading, this.intake.close()]), drainSeconds * 500);
      await Promise.all([...[...this.jobs.values()].map((job) => job.drain()), ...this.leaving.values()]);
    })();
    if (!(await endsWithin(drained, drainSeconds * 1000))) {
      this.log.warn({}, "Interrupting the runs that are under way. The next start does what they have not committed.");
      this.host.threads.interrupt();
    }
    await endsWithin(this.closeAll(), INTERRUPT_MS / 2);
    await endsWithin(this.host.threads.close(), INTERRUPT_MS / 2);
    this.log.info({}, "Stopped.");
  }

  private async closeAll(): Promise<void> {
    this.status.close().closeAllConnections();
    const jobs = [...this.jobs.values()].map((job) => job.close());
    await Promise.all([this.intake.close(), this.watch?.close(), ...jobs]);
    await Promise.all([this.signIn.close(), this.journal.save()]);
  }
}
