/** What the main thread and a job's thread ask of each other. */
import type { ErrorCode } from "../../../core/errors.js";
import type { Log } from "../../../core/log.js";
import type { Manifest } from "../../../core/manifest/index.js";
import type { TokenSource } from "../../../fabric/tokens.js";
import type { Activity, Share } from "../../context.js";
import type { Keeper } from "../../shared-state.js";
import type { DeclaredJob } from "../jobs.js";

export interface RunRequest {
  /** Stays the same through a job's runs, and is never another job's. */
  handle: number;
  job: DeclaredJob;
  manifest: Manifest;
  stateDir: string;
  hasShare: boolean;
}

export interface ThreadCalls {
  run(request: RunRequest): Promise<void>;
  /** Closes what the job kept open for its next run. */
  closeJob(handle: number): Promise<void>;
  /** Ends every run at its next step. */
  interrupt(): void;
}

/** Sign-in, Kafka's groups and shared state stay on the main thread, which outlives every run. */
export interface MainCalls extends Keeper {
  log(level: keyof Log, fields: Record<string, unknown>, message: string): void;
  report(handle: number, activity: Activity): void;
  retried(handle: number, code: ErrorCode): void;
  token: TokenSource["get"];
  forgetTokens: TokenSource["forget"];
  shareSettled(handle: number): ReturnType<Share["settled"]>;
  currentShare(handle: number): ReturnType<Share["current"]>;
}
