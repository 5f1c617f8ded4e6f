/** A stream's queue as the main thread keeps it: its backlog, and its place in Kafka's group, which outlasts each run. */
import type { Log } from "../../core/log.js";
import type { Manifest } from "../../core/manifest/index.js";
import { connect } from "../connect.js";
import type { Backlog, Job, Share } from "../context.js";
import { type DeclaredJob, openJob } from "./jobs.js";
import { logFailure } from "./logging.js";

export class JobQueue {
  /** Undefined for a job without a queue, and where it cannot be read: the job then runs, and reports the cause. */
  backlog: Backlog | undefined;
  share: Share | undefined;
  private opened: { job: Job; fingerprint: string } | undefined;

  constructor(
    private readonly stateDir: string,
    private readonly log: Log,
  ) {}

  get isEmpty(): boolean {
    return this.backlog !== undefined && this.backlog.oldestMs === undefined;
  }

  async open(declared: DeclaredJob, manifest: Manifest): Promise<void> {
    const { kind, fingerprint } = declared;
    if (kind !== "events" || this.opened?.fingerprint === fingerprint) return;
    await this.close();
    // A queue asks nothing of Fabric, so this never opens a connection that would need closing.
    const context = connect(manifest, { stateDir: this.stateDir, log: this.log });
    this.opened = { job: await openJob(context, declared), fingerprint };
  }

  /** Shares the work with other processes from now on. */
  join(onGain: () => void): void {
    this.share ??= this.opened?.job.share?.(onGain);
  }

  async measure(maxAgeMs = 0): Promise<void> {
    this.backlog = await this.opened?.job.backlog?.(maxAgeMs).catch(() => undefined);
  }

  async close(): Promise<void> {
    const { opened } = this;
    [this.opened, this.share] = [undefined, undefined];
    await opened?.job.close().catch((error: unknown) => logFailure(this.log, "The queue did not close.", error));
  }
}
