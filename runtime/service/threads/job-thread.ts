/** One thread that runs jobs, as the main thread sees it. */
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { SHARE_ENV, Worker } from "node:worker_threads";
import { type ErrorCode, FabdestError, messageOf } from "../../../core/errors.js";
import type { Log } from "../../../core/log.js";
import type { TokenSource } from "../../../fabric/tokens.js";
import type { Activity, Share } from "../../context.js";
import { keeper } from "../../shared-state.js";
import { Channel } from "./channel.js";
import { heldBytes, newMemoryGauge } from "./memory.js";
import type { MainCalls, RunRequest, ThreadCalls } from "./protocol.js";

export interface ThreadRun extends Omit<RunRequest, "hasShare"> {
  share: Share | undefined;
  report(activity: Activity): void;
  onRetry(code: ErrorCode): void;
}

export interface ThreadSettings {
  megabytes: number;
  /** Beyond this the whole process would be killed. Default: its container's limit, if it has one. */
  processBytes?: number;
  tokens: TokenSource;
  log: Log;
  /** Default: the package's own. */
  program?: string;
}

/** This file may have been bundled to anywhere in the package. */
function ownProgram(): string {
  const root = dirname(createRequire(import.meta.url).resolve("fabric-destination/package.json"));
  return join(root, "dist/runtime/service/threads/entry.js");
}

export class JobThread {
  /** By handle. */
  readonly runs = new Map<number, ThreadRun>();
  /** Set once it has ended. `wasShared` tells that any of several runs may have been the cause. */
  end: { error: FabdestError; wasShared: boolean } | undefined;
  private readonly worker: Worker;
  private readonly channel: Channel<ThreadCalls>;
  private readonly tickets = new Set<number>();
  private readonly gauge = newMemoryGauge();

  constructor(private readonly settings: ThreadSettings) {
    const { megabytes, program = ownProgram(), log } = settings;
    this.worker = new Worker(program, {
      workerData: this.gauge,
      env: SHARE_ENV,
      execArgv: [],
      resourceLimits: {
        // Reaching this can abort the whole process, so the pool's own check must come well before it.
        maxOldGenerationSizeMb: megabytes * 4,
        // Jobs make few objects. Node 20 would let them take 48 MB in each thread, and Node 24 190 MB.
        maxYoungGenerationSizeMb: 12,
      },
    });
    this.channel = new Channel(this.worker, this.mainCalls());
    const crashed = (how: string): void =>
      void this.stop(
        new FabdestError("JOB_CRASHED", `The job's thread crashed: ${how}.`, "Report it, with the log at --log debug."),
      );
    this.worker.on("exit", (status) => crashed(`it ended with ${status}`));
    this.worker.on("error", (error) => {
      log.debug({ stack: error?.stack }, "Where a job's thread crashed.");
      crashed(messageOf(error));
    });
  }

  get heldBytes(): number {
    return heldBytes(this.gauge);
  }

  async run(run: ThreadRun): Promise<void> {
    const { handle, job, manifest, stateDir, share } = run;
    this.runs.set(handle, run);
    try {
      await this.channel.call("run", { handle, job, manifest, stateDir, hasShare: share !== undefined });
    } finally {
      this.runs.delete(handle);
    }
  }

  /** A thread that has ended has nothing left to close. */
  closeJob(handle: number): Promise<void> {
    return this.channel.call("closeJob", handle).catch(() => {});
  }

  interrupt(): void {
    this.channel.tell("interrupt");
  }

  /** As a kill would, this closes its connections and loses nothing. Its runs fail with the error. */
  async stop(error = new FabdestError("JOB_CRASHED", "The run was cut off.", "Run it again.")): Promise<void> {
    this.end ??= { error, wasShared: this.runs.size > 1 };
    await this.worker.terminate();
    // Only now can the job's next run not overlap this one.
    for (const ticket of this.tickets) await keeper.leavePlace(ticket);
    this.channel.close(this.end.error);
  }

  private mainCalls(): MainCalls {
    const { log, tokens } = this.settings;
    const shareOf = (handle: number): Share => this.runs.get(handle)?.share as Share;
    return {
      log: (level, fields, message) => log[level](fields, message),
      report: (handle, activity) => this.runs.get(handle)?.report(activity),
      retried: (handle, code) => this.runs.get(handle)?.onRetry(code),
      token: (audience) => tokens.get(audience),
      forgetTokens: () => tokens.forget(),
      shareSettled: (handle) => shareOf(handle).settled(),
      currentShare: (handle) => shareOf(handle).current(),
      recall: (key) => keeper.recall(key),
      remember: (key, value) => keeper.remember(key, value),
      takePlace: async (name, limit) => {
        const ticket = await keeper.takePlace(name, limit);
        if (this.end) await keeper.leavePlace(ticket);
        else this.tickets.add(ticket);
        return ticket;
      },
      leavePlace: (ticket) => {
        this.tickets.delete(ticket);
        return keeper.leavePlace(ticket);
      },
    };
  }
}
