/** Whose an event is, where it is not in a table's columns: as a rejected payload, or in a kept file. */
import { parseJson } from "../../../../core/json/values.js";

/** Takes ids as they are stored, hashed or not. */
export interface Erased {
  hasUser(id: string): boolean;
  hasAnonymous(id: string): boolean;
}

/** The ids of one event. */
export interface Ids {
  user: string[];
  previous: string[];
  anonymous: string[];
}

export function isTheirs({ user, previous, anonymous }: Ids, erased: Erased): boolean {
  if ([...user, ...previous].some(erased.hasUser)) return true;
  return user.length === 0 && anonymous.some(erased.hasAnonymous);
}

/** An id may have been sent as a number. */
const idOf = (value: unknown): string[] =>
  value === null || value === undefined || value === "" ? [] : [String(value)];

function idsOfEvents(value: unknown): Ids[] {
  if (Array.isArray(value)) return value.flatMap(idsOfEvents);
  if (typeof value !== "object" || value === null) return [];
  const { userId, previousId, anonymousId, batch } = value as Record<string, unknown>;
  return [{ user: idOf(userId), previous: idOf(previousId), anonymous: idOf(anonymousId) }, ...idsOfEvents(batch)];
}

/** A text that is no JSON cannot be cut into events, so any of their ids anywhere in it makes it theirs. */
function mentions(text: string, erased: Erased): boolean {
  const values = [...text.matchAll(/"((?:[^"\\]|\\.){1,1000})"|[\w.@+|-]{1,1000}/g)].flatMap(([whole, quoted]) =>
    quoted === undefined ? [whole] : [quoted, ...quoted.split(/[^\w.@+|-]+/)],
  );
  return values.some((value) => erased.hasUser(value) || erased.hasAnonymous(value));
}

export function isTheirPayload(payload: string, erased: Erased): boolean {
  let value: unknown;
  try {
    value = parseJson(payload);
  } catch {
    return mentions(payload, erased);
  }
  return idsOfEvents(value).some((ids) => isTheirs(ids, erased));
}
