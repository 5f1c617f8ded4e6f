/** A stage's name says which process made it and when, so that any process can tell whether it was abandoned. */
import { createHash, randomBytes } from "node:crypto";
import { readlinkSync } from "node:fs";
import { hostname } from "node:os";

/** In a lakehouse. It has a folder for each load. */
export const STAGING_FOLDER = "Files/fabdest/staging";

/** A stage of another machine is left alone until no run could still be using it. */
const ABANDONED_AFTER_SECONDS = 24 * 3600;

/** Containers can share a host name, but process ids compare only within one namespace. */
const pidNamespace = process.platform === "linux" ? readlinkSync("/proc/self/ns/pid") : "";
const machine = createHash("sha256").update(`${hostname()} ${pidNamespace}`).digest("hex").slice(0, 12);

export function newStageName(): string {
  return ["stage", Math.floor(Date.now() / 1000), machine, process.pid, randomBytes(6).toString("hex")].join("_");
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

export function isAbandonedStage(name: string): boolean {
  const [, madeAt, madeOn, pid] = /^stage_(\d+)_([\da-f]{12})_(\d+)_[\da-f]{12}$/.exec(name) ?? [];
  if (madeAt === undefined) return false;
  return (
    Date.now() / 1000 - Number(madeAt) > ABANDONED_AFTER_SECONDS || (madeOn === machine && !isRunning(Number(pid)))
  );
}
