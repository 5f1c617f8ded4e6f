/** Each job's last run, kept in the state folder so that a restart does not repeat a daily extraction. */
import { createHash } from "node:crypto";
import { mkdir, readFile, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { z } from "zod";
import type { ErrorCode } from "../../core/errors.js";
import { type JobId, jobKey } from "./jobs.js";

const runSchema = z.object({
  startedMs: z.number(),
  endedMs: z.number(),
  /** When the latest run that succeeded ended. */
  succeededMs: z.number().optional(),
  failure: z
    .object({ code: z.custom<ErrorCode>(), problem: z.string(), remedy: z.string(), count: z.int() })
    .optional(),
});
export type RunRecord = z.output<typeof runSchema>;

const underWaySchema = z.object({
  sinceMs: z.number(),
  /** From when it counts as hanging, unless it loads something first. */
  hangsFromMs: z.number(),
  seenMs: z.number(),
});
export type RunUnderWay = Omit<z.output<typeof underWaySchema>, "seenMs">;

/** How often a run that is under way is written down. A record that is much older is of a process that was killed. */
export const SEEN_EVERY_MS = 2000;
const SEEN_LASTS_MS = 30_000;

/** A file for each job, so that `run --once` beside a service overwrites nothing else. The version is in the path. */
function pathOf(stateDir: string, folder: "runs-v1" | "running-v1", job: JobId): string {
  return join(stateDir, folder, `${createHash("sha256").update(jobKey(job)).digest("hex").slice(0, 32)}.json`);
}

/** Undefined where the file is missing or unreadable. */
export async function readRecord<T>(path: string, schema: z.ZodType<T>): Promise<T | undefined> {
  try {
    return schema.parse(JSON.parse(await readFile(path, "utf8")));
  } catch {
    return undefined;
  }
}

export async function writeRecord(path: string, record: object, fsync = false): Promise<void> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await writeFileAtomic(path, JSON.stringify(record), { mode: 0o600, fsync });
}

/** Without a record the job is due, and running a job again is always safe. */
export function readRun(stateDir: string, job: JobId): Promise<RunRecord | undefined> {
  return readRecord(pathOf(stateDir, "runs-v1", job), runSchema);
}

export function writeRun(stateDir: string, job: JobId, run: RunRecord): Promise<void> {
  return writeRecord(pathOf(stateDir, "runs-v1", job), { job: jobKey(job), ...run }, true);
}

export async function readUnderWay(stateDir: string, job: JobId): Promise<RunUnderWay | undefined> {
  const found = await readRecord(pathOf(stateDir, "running-v1", job), underWaySchema);
  return found && Date.now() - found.seenMs < SEEN_LASTS_MS ? found : undefined;
}

export function writeUnderWay(stateDir: string, job: JobId, run: RunUnderWay): Promise<void> {
  return writeRecord(pathOf(stateDir, "running-v1", job), { job: jobKey(job), ...run, seenMs: Date.now() });
}

export function forgetUnderWay(stateDir: string, job: JobId): Promise<void> {
  return rm(pathOf(stateDir, "running-v1", job), { force: true });
}
