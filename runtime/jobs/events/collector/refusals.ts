/** Answers other than 200: why they are given, and their log. */
import { displayCountOf } from "../../../../core/display.js";
import { failureOf, hasCode } from "../../../../core/errors.js";
import { MAX_BODY_BYTES } from "../../../../core/events/envelope.js";
import type { Log } from "../../../../core/log.js";

/** SDKs send again after 429 and 5xx, and drop their events after any other status. */
export const REFUSALS = {
  "invalid body": { status: 400, remedy: "Correct the app that sends them." },
  "no user id": { status: 400, remedy: "Have the app send a userId or an anonymousId." },
  "missing write key": { status: 401, remedy: "Give the app its write key." },
  "unknown write key": { status: 401, remedy: "Give the app its current key, or declare the old one as a source." },
  "disabled source": { status: 404, remedy: "Enable the source, or stop the app from sending." },
  "too large": { status: 413, remedy: "Have the app send smaller batches." },
  "collector busy": { status: 429, remedy: "Look for a slow disk or broker, or run more collectors." },
  "queue full": { status: 429, remedy: "Look for a load that fails or an exclude window, or raise spoolMegabytes." },
  "queue unavailable": { status: 503, remedy: "Mend the disk or the brokers; the log names the cause." },
} as const;
export type RefusalReason = keyof typeof REFUSALS;

/** Its message is the reply's text. Its cause is for the log alone. */
export class Refusal extends Error {
  readonly status: number;

  constructor(
    readonly reason: RefusalReason,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
    this.status = REFUSALS[reason].status;
  }
}

export const tooLarge = (): Refusal =>
  new Refusal("too large", `The request is larger than ${MAX_BODY_BYTES / 1024} KiB.`);

export function refusalFor(cause: unknown): Refusal {
  if (cause instanceof Refusal) return cause;
  if (hasCode(cause, "LIMIT_EXCEEDED")) return new Refusal("too large", cause.message, { cause });
  const reason = hasCode(cause, "QUEUE_FULL") ? "queue full" : "queue unavailable";
  return new Refusal(reason, "The events cannot be stored now. Send them again.", { cause });
}

const LOG_PAUSE_MS = 60_000;

/** Logs the first refusal for each reason at once, and then a count of the others each minute. */
export class RefusalLog {
  private readonly pauses = new Map<RefusalReason, { timer: NodeJS.Timeout; count: number; latest: Refused }>();

  constructor(private readonly log: Log) {}

  add(refused: Refused): void {
    const pause = this.pauses.get(refused.refusal.reason);
    if (pause) Object.assign(pause, { count: pause.count + 1, latest: refused });
    else this.write(refused, 1);
  }

  close(): void {
    for (const reason of [...this.pauses.keys()]) this.endPause(reason);
    for (const { timer } of this.pauses.values()) clearTimeout(timer);
  }

  private write(latest: Refused, count: number): void {
    const { refusal, job, sender } = latest;
    const { status, reason, cause } = refusal;
    const { code, problem, remedy } = cause
      ? failureOf(cause)
      : { code: "REQUESTS_REFUSED", problem: `The reason: ${reason}.`, remedy: REFUSALS[reason].remedy };
    const message = `Refused ${displayCountOf(count, "request")} with ${status}. ${problem}`;
    this.log[cause ? "error" : "warn"]({ code, job, status, reason, count, sender, remedy }, message);
    const timer = setTimeout(() => this.endPause(reason), LOG_PAUSE_MS).unref();
    this.pauses.set(reason, { timer, count: 0, latest });
  }

  private endPause(reason: RefusalReason): void {
    const pause = this.pauses.get(reason);
    clearTimeout(pause?.timer);
    this.pauses.delete(reason);
    if (pause?.count) this.write(pause.latest, pause.count);
  }
}

export interface Refused {
  refusal: Refusal;
  /** The stream, where the write key named one. */
  job: string | undefined;
  /** The page's origin or the SDK's name, which tells whose key is stale. */
  sender: string | undefined;
}
