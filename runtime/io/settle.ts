import { setTimeout as sleep } from "node:timers/promises";
import { FabdestError } from "../../core/errors.js";
import type { FileState } from "./origin.js";

export interface SettleOptions {
  /** Waits until the input has not changed for this long. */
  settleSeconds?: number | undefined;
  signal?: AbortSignal | undefined;
}

/** An input that is still changing after this many waits fails the run, so that someone hears of it. */
const MAX_WAITS = 12;

/** Looks until what it sees is old enough, or the same as one wait before. What it passes over is closed. */
export async function settled<T extends Partial<FileState> & { close?(): Promise<void> }>(
  label: string,
  look: () => Promise<T>,
  { settleSeconds = 0, signal }: SettleOptions,
): Promise<T> {
  let earlierVersion: string | undefined;
  for (let waits = 0; waits <= MAX_WAITS; waits++) {
    const seen = await look();
    const waitMs = settleSeconds * 1000 - Math.max(Date.now() - (seen.modifiedMs ?? 0), 0);
    if (waitMs <= 0 || seen.version === earlierVersion) return seen;
    await seen.close?.();
    earlierVersion = seen.version;
    await sleep(waitMs, undefined, { signal });
  }
  const remedy = "Write it under another name, and rename it when it is complete.";
  throw new FabdestError("SOURCE_CHANGED", `${label} is still being written.`, remedy);
}
