/** Calls between two threads. Arguments and results are plain data, and an error keeps its code and remedy. */
import type { MessagePort, Worker } from "node:worker_threads";
import { FabdestError, type Failure, failureOf } from "../../../core/errors.js";

type Methods<T> = Record<keyof T, (...args: never[]) => unknown>;

interface SentError extends Failure {
  transient: boolean;
  retryAfterMs: number | undefined;
  stack: string | undefined;
}

/** A call without an id wants no answer. */
type ThreadMessage =
  | { kind: "call"; id: number | undefined; method: string; args: unknown[] }
  | { kind: "result"; id: number; value: unknown }
  | { kind: "error"; id: number; error: SentError };

function sendable(error: unknown): SentError {
  const { transient = false, retryAfterMs } = error instanceof FabdestError ? error : {};
  return { ...failureOf(error), transient, retryAfterMs, stack: error instanceof Error ? error.stack : undefined };
}

function revived({ code, problem, remedy, stack, ...details }: SentError): FabdestError {
  return Object.assign(new FabdestError(code, problem, remedy, details), { stack });
}

export class Channel<Remote extends Methods<Remote>> {
  private readonly unanswered = new Map<number, { resolve(value: never): void; reject(error: unknown): void }>();
  private lastId = 0;
  private closedBy: Error | undefined;

  /** `local` holds the methods that the other side may call. */
  constructor(
    private readonly port: MessagePort | Worker,
    private readonly local: object,
  ) {
    port.on("message", (message: ThreadMessage) => void this.receive(message));
  }

  call<Name extends keyof Remote>(
    method: Name,
    ...args: Parameters<Remote[Name]>
  ): Promise<Awaited<ReturnType<Remote[Name]>>> {
    return new Promise((resolve, reject) => {
      if (this.closedBy) throw this.closedBy;
      const id = ++this.lastId;
      this.port.postMessage({ kind: "call", id, method, args });
      this.unanswered.set(id, { resolve, reject });
    });
  }

  tell<Name extends keyof Remote>(method: Name, ...args: Parameters<Remote[Name]>): void {
    this.port.postMessage({ kind: "call", id: undefined, method, args });
  }

  /** Every call that waits, and every later one, fails with this. */
  close(error: Error): void {
    this.closedBy ??= error;
    for (const { reject } of this.unanswered.values()) reject(this.closedBy);
    this.unanswered.clear();
  }

  private async receive(message: ThreadMessage): Promise<void> {
    if (message.kind !== "call") {
      const caller = this.unanswered.get(message.id);
      this.unanswered.delete(message.id);
      if (message.kind === "result") caller?.resolve(message.value as never);
      else caller?.reject(revived(message.error));
      return;
    }
    const { id, method, args } = message;
    try {
      const value = await (this.local as Record<string, (...args: unknown[]) => unknown>)[method]?.(...args);
      if (id !== undefined) this.port.postMessage({ kind: "result", id, value });
    } catch (error) {
      if (id !== undefined) this.port.postMessage({ kind: "error", id, error: sendable(error) });
    }
  }
}
