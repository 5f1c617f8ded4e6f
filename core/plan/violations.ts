import { excerpt } from "../errors.js";

export const VIOLATION_FAULTS = ["unplanned event", "unplanned property", "missing", "wrong type"] as const;

export interface Violation {
  /** A track's name, or another event's type. */
  event: string;
  /** Empty for an unplanned event. */
  property: string;
  fault: (typeof VIOLATION_FAULTS)[number];
  /** It is unplanned, and the plan allows that. It is counted, but is no fault. */
  isAllowed: boolean;
}

export type CountedViolation = Violation & { count: number };

/** Senders choose the names, so their number and length must be bounded. */
const MAX_NAMED = 500;
const NAME_LENGTH = 100;
export const OTHER_VIOLATIONS = { event: "(others)", property: "(others)" };

export class ViolationCounts {
  private readonly counts = new Map<string, CountedViolation>();

  /** The most frequent come first. */
  get all(): CountedViolation[] {
    return [...this.counts.values()].sort((a, b) => b.count - a.count);
  }

  add(violation: Violation, count = 1): void {
    const [event, property] = [violation.event.slice(0, NAME_LENGTH), violation.property.slice(0, NAME_LENGTH)];
    const named = `${violation.fault}\n${event}\n${property}`;
    const isNamed = this.counts.size < MAX_NAMED || this.counts.has(named);
    const key = isNamed ? named : violation.fault;
    const counted = this.counts.get(key) ?? {
      ...violation,
      ...(isNamed ? { event, property } : OTHER_VIOLATIONS),
      count: 0,
    };
    counted.count += count;
    this.counts.set(key, counted);
  }
}

export function displayViolation({ event, property, fault }: Violation): string {
  if (fault === "unplanned event") return `${excerpt(event)} is not planned`;
  const wrong = { "unplanned property": "is not planned", missing: "is missing", "wrong type": "has the wrong type" };
  return `${excerpt(property)} of ${excerpt(event)} ${wrong[fault]}`;
}
