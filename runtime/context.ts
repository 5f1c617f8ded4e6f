/** What every job is given, and what the service needs from every job. */
import type { Log } from "../core/log.js";
import type { Schedule } from "../core/manifest/fields.js";
import type { Manifest } from "../core/manifest/index.js";
import type { Violation } from "../core/plan/violations.js";
import type { FabricClient } from "../fabric/client.js";

export type JobKind = "events" | "sync" | "mirror";

/** Things that happen while a job runs, for metrics and the status page. `job` is its name in the manifest. */
export type Activity =
  | { kind: "accepted" | "filtered" | "rejected"; job: string; count: number }
  /** `reason` comes from a small fixed set. `table` is without its schema. */
  | { kind: "discarded"; job: string; reason: string; count: number; table?: string; column?: string }
  | { kind: "violated"; job: string; violation: Violation; count: number }
  | { kind: "loaded"; jobKind: JobKind; job: string; table: string; rows: number; durationMs: number };

export interface RuntimeContext {
  manifest: Manifest;
  fabric: FabricClient;
  log: Log;
  /** A folder that outlasts the process: the spool and scratch files. It may not exist yet. */
  stateDir: string;
  report: (activity: Activity) => void;
}

export interface Backlog {
  bytes: number;
  /** When the oldest waiting input arrived. Undefined where nothing waits. */
  oldestMs: number | undefined;
  /** The queue will soon refuse input, so a load should not wait for its schedule. */
  isFilling?: boolean;
}

/** The part of a job's work that falls to this process, as the partitions of a topic do. */
export interface Share {
  /** Waits until the work has been divided. */
  settled(): Promise<void>;
  /** `membership` is undefined while the work is divided anew. */
  current(): Promise<{ partitions: number[]; membership: Membership | undefined }>;
}

export interface Membership {
  groupId: string;
  memberId: string;
  generationId: number;
}

/** One stream, sync or mirror of the manifest, as the service runs it. */
export interface Job {
  kind: JobKind;
  name: string;
  /** `continuous` runs again soon after each run. Without a schedule it runs only on request. */
  schedule: Schedule | "continuous" | undefined;
  /** Does all pending work, and throws if any is left undone. With nothing pending it sends no SQL. */
  run(signal: AbortSignal): Promise<void>;
  /** For a job that queues its input. A scheduled run waits until something is queued. It may be `maxAgeMs` old. */
  backlog?(maxAgeMs?: number): Promise<Backlog>;
  /** From now on it shares its work with other processes that call this. `onGain` tells it has taken some over. */
  share?(onGain: () => void): Share;
  /** From now on it does only this share, which the same job on another thread keeps. */
  keepTo?(share: Share): void;
  close(): Promise<void>;
}
