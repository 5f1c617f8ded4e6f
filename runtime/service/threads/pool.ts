/**
 * The threads on which jobs run. A run has one to itself while there are enough; beyond that runs share them, so that
 * none waits for one that hangs. When a shared thread dies, each of its runs is repeated alone, and only the cause fails.
 */
import pLimit, { type LimitFunction } from "p-limit";
import { JobThread, type Run, type ThreadSettings } from "./job-thread.js";

/** A job that runs each minute finds its thread still there. */
const IDLE_MS = 90_000;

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

  constructor(
    private readonly maxThreads: number,
    private readonly settings: ThreadSettings,
  ) {
    this.inLoneTurn = pLimit(maxThreads);
  }

  get size(): number {
    return this.living().length + this.loneThreads.size;
  }

  get isInterrupted(): boolean {
    return this.interrupted.signal.aborted;
  }

  async run(run: Run): Promise<void> {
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
    for (const thread of [...this.living(), ...this.loneThreads]) thread.interrupt();
  }

  /** Runs that are still under way are cut off. */
  async close(): Promise<void> {
    this.interrupt();
    await Promise.all([...this.living(), ...this.loneThreads].map((thread) => thread.stop()));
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
    const thread = new JobThread(this.settings);
    this.threads.set(thread, setTimeout(() => thread.runs.size === 0 && thread.stop(), IDLE_MS).unref());
    return thread;
  }

  private runAlone(run: Run): Promise<void> {
    return this.inLoneTurn(async () => {
      this.interrupted.signal.throwIfAborted();
      const thread = new JobThread(this.settings);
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
