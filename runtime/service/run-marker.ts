/** Follows a run that is under way, and shows it in the state folder for `fabdest status`. */
import { forgetUnderWay, type RunRecord, type RunUnderWay, SEEN_EVERY_MS, writeUnderWay } from "./history.js";
import type { JobId } from "./jobs.js";

/** A run hangs once it has loaded nothing for this long, and for three times as long as the last good run took. */
const PATIENCE_MS = 3600_000;

export class RunMarker {
  readonly run: RunUnderWay;
  private readonly patienceMs: number;
  private readonly timer: NodeJS.Timeout;
  private writing: Promise<void> = Promise.resolve();

  constructor(
    private readonly stateDir: string,
    private readonly job: JobId,
    last: RunRecord | undefined,
  ) {
    this.patienceMs = Math.max(PATIENCE_MS, last && !last.failure ? 3 * (last.endedMs - last.startedMs) : 0);
    this.run = { sinceMs: Date.now(), hangsFromMs: Date.now() + this.patienceMs };
    this.timer = setInterval(() => {
      // A disk that cannot be written is reported when the run's record is saved.
      this.writing = this.writing.then(() => writeUnderWay(stateDir, job, this.run)).catch(() => {});
    }, SEEN_EVERY_MS).unref();
  }

  progressed(): void {
    this.run.hangsFromMs = Date.now() + this.patienceMs;
  }

  async remove(): Promise<void> {
    clearInterval(this.timer);
    await this.writing.then(() => forgetUnderWay(this.stateDir, this.job)).catch(() => {});
  }
}
