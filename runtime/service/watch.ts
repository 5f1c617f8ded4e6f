/** What the service looks at apart from its jobs. None of it sends SQL, so none of it wakes a warehouse. */
import { type Failure, failureOf } from "../../core/errors.js";
import type { Log } from "../../core/log.js";
import { type Manifest, workspaceIds } from "../../core/manifest/index.js";
import type { TokenSource } from "../../fabric/tokens.js";
import { connect, type Runtime, withFewRetries } from "../connect.js";
import { findOutdated } from "../deployment.js";
import { daysToExpiry, expiryProblem } from "../expiry.js";
import type { MirroredDatabaseStatus } from "../jobs/mirror/status.js";
import { type RetainedWal, readSlots } from "../retained-wal.js";
import { refuseStrandedEvents } from "../stranded.js";

const LOOK_EVERY_MS = 60_000;

export class Watch {
  expiryDays: number | undefined;
  mirrors: MirroredDatabaseStatus[] = [];
  slots: RetainedWal[] = [];
  /** By what was looked at. */
  readonly problems = new Map<string, Failure>();
  private lookedMs = Number.NEGATIVE_INFINITY;
  private looking: Promise<unknown> | undefined;
  private readonly closed = new AbortController();
  private readonly runtime: Runtime;

  constructor(
    manifest: Manifest,
    stateDir: string,
    private readonly log: Log,
    tokens: TokenSource,
  ) {
    // The next look is only a minute away, so a failure is shown soon and not retried for long.
    this.runtime = connect(withFewRetries(manifest), { stateDir, signal: this.closed.signal });
    this.runtime.fabric.tokens.takeFrom(tokens);
  }

  tick(): void {
    if (this.looking || Math.abs(Date.now() - this.lookedMs) < LOOK_EVERY_MS) return;
    this.lookedMs = Date.now();
    this.looking = Promise.all([
      this.look("credential", () => this.checkExpiry()),
      this.look("api", () => this.callApi()),
      this.look("deployment", () => this.checkDeployment()),
      this.look("wal", async () => {
        this.slots = await readSlots(this.runtime, this.closed.signal);
      }),
      this.look("spool", () => refuseStrandedEvents(this.runtime)),
      this.look("mirroring", () => this.readMirrors()),
    ]).finally(() => {
      this.looking = undefined;
    });
  }

  /** Looks again at the next tick. */
  refresh(): void {
    this.lookedMs = Number.NEGATIVE_INFINITY;
  }

  close(): Promise<void> {
    this.closed.abort();
    return this.runtime.close();
  }

  private async checkExpiry(): Promise<void> {
    const { identity } = this.runtime.manifest;
    this.expiryDays = await daysToExpiry(identity);
    const problem = expiryProblem(identity, this.expiryDays);
    if (problem) throw problem;
  }

  /** Once a day, this keeps alive the 30-day permission that COPY INTO needs. A bare SQL endpoint needs none. */
  private async callApi(): Promise<void> {
    if (workspaceIds(this.runtime.manifest).length > 0) await this.runtime.fabric.apiCall.ensure();
  }

  private async checkDeployment(): Promise<void> {
    // Without a staging lakehouse the record is in the warehouse, which must not be woken each minute.
    if (Object.values(this.runtime.manifest.warehouses).some(({ staging }) => !staging)) return;
    const outdated = await findOutdated(this.runtime);
    if (outdated) throw outdated;
  }

  private async readMirrors(): Promise<void> {
    if (Object.keys(this.runtime.manifest.mirroredDatabases).length === 0) return;
    const { mirrorStatus } = await import("../jobs/mirror/status.js");
    this.mirrors = await mirrorStatus(this.runtime).catch((error: unknown) => {
      // Old figures would pass for current ones.
      this.mirrors = [];
      throw error;
    });
  }

  /** A problem is logged when it appears or changes, not every minute. */
  private async look(check: string, work: () => Promise<void>): Promise<void> {
    try {
      await work();
      this.problems.delete(check);
    } catch (error) {
      const { code, problem, remedy } = failureOf(error);
      const isNew = this.problems.get(check)?.problem !== problem;
      if (isNew && !this.closed.signal.aborted) this.log.warn({ check, code, remedy }, problem);
      this.problems.set(check, { code, problem, remedy });
    }
  }
}
