/** The one retry policy. Only errors marked transient, and conflicts between writers, are tried again. */
import { setTimeout as sleep } from "node:timers/promises";
import pRetry from "p-retry";
import { FabdestError, hasCode } from "../core/errors.js";
import type { Log } from "../core/log.js";
import type { RetryPolicy } from "../core/manifest/connection.js";

export interface RetryContext {
  policy: RetryPolicy;
  log: Log;
  /** Ends the pauses, so that a shutdown does not wait for them. */
  signal?: AbortSignal | undefined;
  onRetry?: ((error: FabdestError) => void) | undefined;
}

const MAX_PAUSE_MS = 120_000;
const MAX_RETRY_AFTER_MS = 15 * 60_000;

/** `work` gets the number of its attempt, from 1. An earlier attempt may have taken effect. */
export function retry<T>(context: RetryContext, work: (attempt: number) => Promise<T>): Promise<T> {
  const { policy, log, signal } = context;
  return pRetry(work, {
    retries: policy.retries,
    // The spread keeps clients that failed together from coming back together.
    minTimeout: policy.firstDelayMs * (0.85 + Math.random() * 0.3),
    maxTimeout: MAX_PAUSE_MS,
    signal,
    shouldRetry: async ({ error, attemptNumber }) => {
      if (!(error instanceof FabdestError && error.transient)) return false;
      log.warn({ code: error.code, attempt: attemptNumber }, `Retrying: ${error.problem}`);
      context.onRetry?.(error);
      if (error.retryAfterMs) await sleep(Math.min(error.retryAfterMs, MAX_RETRY_AFTER_MS), undefined, { signal });
      return true;
    },
  });
}

export function isTransientStatus(status: number): boolean {
  return [408, 429, 500, 502, 503, 504].includes(status);
}

/** Reads a Retry-After header: seconds, or a date. */
export function retryAfterMs(header: unknown): number | undefined {
  if (typeof header !== "string") return undefined;
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return ms > 0 ? ms : undefined;
}

/** What a conditional write throws when another writer got there first. `subject` names what was written. */
export function conflict(subject: string): FabdestError {
  const remedy = "Run again later, or let fewer processes write it at once.";
  return new FabdestError("WRITE_CONFLICT", `Another writer keeps changing ${subject}.`, remedy);
}

const CONFLICT_RETRIES = 24;

/**
 * Runs `work` again each time that it loses to another writer, which it says by throwing WRITE_CONFLICT. A conflict
 * means that someone made progress, so it gets more attempts and shorter pauses than a failure does.
 */
export function retryConflicts<T>(context: RetryContext, work: (attempt: number) => Promise<T>): Promise<T> {
  const { policy, log, signal } = context;
  const attempt = async (number: number): Promise<T> => {
    try {
      return await work(number);
    } catch (error) {
      if (!hasCode(error, "WRITE_CONFLICT") || number > CONFLICT_RETRIES) throw error;
      log.info({ code: error.code, attempt: number }, `Retrying: ${error.problem}`);
      context.onRetry?.(error);
      // The spread keeps writers that collided from colliding again.
      await sleep(Math.random() * policy.firstDelayMs * Math.min(2 ** (number - 4), 16), undefined, { signal });
      return attempt(number + 1);
    }
  };
  return attempt(1);
}
