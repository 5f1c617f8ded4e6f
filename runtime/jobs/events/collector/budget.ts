/** The one bound on the memory that requests hold, from their first byte until they are answered. */
import { Refusal } from "./refusals.js";

const BUDGET_BYTES = 64 * 2 ** 20;
/** What a request takes apart from its body: its headers, and the objects that serve it. */
const REQUEST_BYTES = 16 * 1024;
/** A body that has been arriving for this long gives way when others need its room. */
const SLOW_MS = 1000;

const busy = (): Refusal => new Refusal("collector busy", "Too many requests are under way. Send this one again.");

export class Budget {
  usedBytes = 0;
  /** The reservations whose bodies are still arriving, oldest first. */
  readonly arriving = new Map<Reservation, { sinceMs: number; evict(refusal: Refusal): void }>();

  /** Gives whether the bytes now fit under the ceiling. */
  makeRoom(bytes: number, ceiling: number, asker: Reservation): boolean {
    for (const [reservation, { sinceMs, evict }] of this.arriving) {
      if (this.usedBytes + bytes <= ceiling || reservation === asker || Date.now() - sinceMs < SLOW_MS) break;
      evict(busy());
      reservation.release();
    }
    return this.usedBytes + bytes <= ceiling;
  }
}

/** One request's part of the budget. */
export class Reservation {
  private bytes = 0;

  /** A request whose key is still unknown may fill only half of the budget, so that strangers cannot fill it all. */
  constructor(
    readonly budget: Budget,
    private readonly hasKey: boolean,
  ) {}

  /** From now on the request holds this much of a body. Throws a refusal if there is no room. */
  hold(bodyBytes: number): void {
    const added = REQUEST_BYTES + bodyBytes - this.bytes;
    if (added > 0 && !this.budget.makeRoom(added, this.hasKey ? BUDGET_BYTES : BUDGET_BYTES / 2, this)) throw busy();
    this.bytes += added;
    this.budget.usedBytes += added;
  }

  release(): void {
    this.budget.usedBytes -= this.bytes;
    this.bytes = 0;
  }
}
