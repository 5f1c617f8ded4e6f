import type { MirroredDatabaseStatus } from "../jobs/mirror/status.js";
import type { Losses, Problem } from "../problems.js";
import type { RetainedWal } from "../retained-wal.js";
import type { JobState } from "./scheduled-job.js";

/** The service at one moment. It is all in memory, so reading it costs Fabric nothing. */
export interface ServiceState extends Losses {
  phase: "starting" | "running" | "draining";
  startedMs: number;
  jobs: JobState[];
  /** How many threads there are for them now. */
  threads: number;
  mirrors: MirroredDatabaseStatus[];
  slots: RetainedWal[];
  /** Of the secret or certificate. Undefined where none expires, or the outputs do not say. */
  expiryDays: number | undefined;
  /** All that is wrong, once for each cause. */
  problems: Problem[];
}
