/**
 * The threads on which jobs run. A run has one to itself while there are enough; beyond that runs share them, so that
 * none waits for one that hangs. When a shared thread dies, each of its runs is repeated alone, and only the cause fails.
 */
import { setTimeout as sleep } from "node:timers/promises";
import pLimit, { type LimitFunction } from "p-limit";
import { FabdestError } from "../../../core/errors.js";
import { JobThread, type ThreadRun, type ThreadSettings } from "./job-thread.js";
import { MEMORY_CHECK_MS } from "./memory.js";

/** A job that runs each minute finds its thread still there. */
const IDLE_MS = 90_000;
/** Of the container's memory. The rest is for what a run takes between two checks. */
const USABLE_SHARE = 0.85;

/** A small run is not the cause, as when a program that embeds the service holds most of the memory. */
function wouldFill(processBytes: number, { heldBytes }: JobThread): boolean {
  return process.memoryUsage.rss() > processBytes * USABLE_SHARE && heldBytes > processBytes * (1 - USABLE_SHARE);
}

export class ThreadPool {
  /** Each with the timer that ends it once it is idle. */
  private readonly threads = new Map<JobThread, NodeJS.Timeout>();
  private readonly loneThreads = new Set<JobThread>();
  /** By handle: the thread on which the job last ran, and is still open. */
  private readonly homes = new Map<number, JobThread>();
  /** The handles of jobs that have crashed a thread. They run alone until they succeed. */
  private readonly suspects = new Set<number>();
  private readonly inLoneTurn: LimitFunction;
  private readonly interrupted = new AbortController();
  private checksMemory = false;

  constructor(
    private readonly maxThreads: number,
    private readonly settings: ThreadSettings,
  ) {
    this.inLoneTurn = pLimit(maxThreads);
  }

  get size(): number {
    return this.all().length;
  }

  get isInterrupted(): boolean {
    return this.interrupted.signal.aborted;
  }

  async run(run: ThreadRun): Promise<void> {
    this.interrupted.signal.throwIfAborted();
    const { handle } = run;
    if (this.suspects.has(handle)) return this.runAlone(run);
    const thread = this.threadFor(handle);
    if (thread !== this.homes.get(handle)) void this.closeJob(handle);
    this.homes.set(handle, thread);
    try {
      await thread.run(run);
    } catch (error) {
      if (!thread.end || error !== thread.end.error) throw error;
      this.suspects.add(handle);
      if (!thread.end.wasShared) throw error;
      await this.runAlone(run);
    } finally {
      this.threads.get(thread)?.refresh();
    }
  }

  async closeJob(handle: number): Promise<void> {
    const home = this.homes.get(handle);
    this.homes.delete(handle);
    await home?.closeJob(handle);
  }

  /** Ends every run at its next step, and starts no other. */
  interrupt(): void {
    this.interrupted.abort();
    for (const thread of this.all()) thread.interrupt();
  }

  /** Runs that are still under way are cut off. */
  async close(): Promise<void> {
    this.interrupt();
    await Promise.all(this.all().map((thread) => thread.stop()));
  }

  private all(): JobThread[] {
    return [...this.living(), ...this.loneThreads];
  }

  private newThread(): JobThread {
    if (!this.checksMemory) void this.checkMemory();
    return new JobThread(this.settings);
  }

  /** For as long as there are threads. It stops one at a time, as that may make room for the others. */
  private async checkMemory(): Promise<void> {
    const { megabytes, processBytes = process.constrainedMemory() || Number.POSITIVE_INFINITY } = this.settings;
    this.checksMemory = true;
    do {
      await sleep(MEMORY_CHECK_MS);
      const busy = this.all().filter(({ runs, end }) => runs.size > 0 && !end);
      const [largest] = busy.sort((a, b) => b.heldBytes - a.heldBytes);
      if (largest && largest.heldBytes > megabytes * 2 ** 20) {
        const problem = `The run was stopped, as it took more than ${megabytes} MB of memory.`;
        await largest.stop(new FabdestError("JOB_CRASHED", problem, "Raise --job-megabytes, if there is the room."));
      } else if (largest && wouldFill(processBytes, largest)) {
        const problem = "The run was stopped, as the container was running out of memory.";
        await largest.stop(new FabdestError("JOB_CRASHED", problem, "Give it more, or lower --job-threads."));
      }
    } while (this.size > 0);
    this.checksMemory = false;
  }

  private living(): JobThread[] {
    for (const [thread, timer] of this.threads) {
      if (!thread.end) continue;
      clearTimeout(timer);
      this.threads.delete(thread);
    }
    return [...this.threads.keys()];
  }

  private threadFor(handle: number): JobThread {
    const isAway = (thread: JobThread): number => Number(thread !== this.homes.get(handle));
    const [best] = this.living().sort((a, b) => a.runs.size - b.runs.size || isAway(a) - isAway(b));
    if (best && (best.runs.size === 0 || this.threads.size >= this.maxThreads)) return best;
    const thread = this.newThread();
    this.threads.set(thread, setTimeout(() => thread.runs.size === 0 && thread.stop(), IDLE_MS).unref());
    return thread;
  }

  private runAlone(run: ThreadRun): Promise<void> {
    return this.inLoneTurn(async () => {
      this.interrupted.signal.throwIfAborted();
      const thread = this.newThread();
      this.loneThreads.add(thread);
      try {
        await thread.run(run);
        this.suspects.delete(run.handle);
      } finally {
        await thread.stop();
        this.loneThreads.delete(thread);
      }
    });
  }
}
