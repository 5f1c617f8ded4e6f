import type { Failure } from "../../core/errors.js";
import type { MirroredDatabaseStatus } from "../jobs/mirror/status.js";
import type { JobState } from "./scheduled-job.js";

/** The service at one moment. It is all in memory, so reading it costs Fabric nothing. */
export interface ServiceState {
  phase: "starting" | "running" | "draining";
  startedMs: number;
  jobs: JobState[];
  /** How many threads there are for them now. */
  threads: number;
  mirrors: MirroredDatabaseStatus[];
  /** Of the secret or certificate. Undefined where none expires, or the outputs do not say. */
  expiryDays: number | undefined;
  /** What is wrong apart from the jobs. `check` is `outputs`, `credential`, `api`, `spool` or `mirroring`. */
  problems: (Failure & { check: string })[];
}
