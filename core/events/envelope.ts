/** From a request's body to single events, with the fields that the server fills in. */
import { excerpt } from "../errors.js";
import { FIRST_DAY, LAST_DAY, MICROS_PER_DAY } from "../values/calendar.js";
import { integerCell } from "../values/cell.js";
import { readInstant } from "../values/dates.js";
import { Instant, ifFit, isBlank, isNumber, isObject, isoInstant, type JsonObject, jsonText } from "./values.js";

/** Of a request after decompression, and of one record of a file. It keeps every value within Fabric's 16 MB. */
export const MAX_BODY_BYTES = 4000 * 1024;

/** Of a batch's own `context` and `integrations`, once for each of its events. */
const MAX_SHARED_BYTES = 16 * MAX_BODY_BYTES;
/** A larger batch whose members are shorter than any event is rejected whole, as each would take a row of its own. */
const SMALL_BATCH_EVENTS = 1000;
const SMALLEST_EVENT_BYTES = 24;

export const SDK_TYPES = ["track", "identify", "page", "screen", "group", "alias"] as const;
export const EVENT_TYPES = [...SDK_TYPES, "extract", "merge"] as const;
export type EventType = (typeof EVENT_TYPES)[number];

/** An event that can make no rows. It is kept, with this message as its reason. */
export class Rejection {
  constructor(readonly reason: string) {}
}

/** What is known about an event apart from its own fields. */
export interface Arrival {
  source: { name: string; id: string; type: string; mayExtract: boolean };
  receivedAt: Instant;
  /** A file may say when its events were received. A client may not. */
  keepsReceivedAt: boolean;
  ip?: string | undefined;
  /** Stands in for a missing `messageId`. It must give the same each time that the event is read. */
  newId(): string;
}

export function isBatch(body: unknown): body is JsonObject & { batch: unknown[] } {
  return isObject(body) && Array.isArray(body.batch) && body.batch.length > 0;
}

/** `own` wins, key by key. */
function merged(shared: unknown, own: unknown): unknown {
  if (!isObject(shared) || !isObject(own)) return isObject(shared) && isBlank(own) ? shared : (own ?? shared);
  const inBoth = Object.keys(own).filter((key) => Object.hasOwn(shared, key));
  return { ...shared, ...own, ...Object.fromEntries(inBoth.map((key) => [key, merged(shared[key], own[key])])) };
}

/** The events of a body. `path` is `batch` or the type that a request's path names; a file's records have none. */
export function eventsOf(body: unknown, path?: string, bytes: number = MAX_BODY_BYTES): unknown[] {
  if (!isObject(body)) return [body];
  if (path !== undefined && path !== "batch") body.type = path;
  if (!isBatch(body) || (path !== "batch" && body.type !== undefined)) return [body];
  const { batch, context, integrations, sentAt } = body;
  if (batch.length > SMALL_BATCH_EVENTS && batch.length * SMALLEST_EVENT_BYTES > bytes) {
    return [new Rejection("The members of the batch are too small to be events.")];
  }
  if (jsonText([context, integrations, sentAt]).length * batch.length > MAX_SHARED_BYTES) {
    return [new Rejection("The batch's own context is too large for this many events.")];
  }
  for (const event of batch.filter(isObject)) {
    if (isObject(context)) event.context = merged(context, event.context);
    if (isObject(integrations)) event.integrations = merged(integrations, event.integrations);
    if (sentAt !== undefined) event.sentAt ??= sentAt;
  }
  return batch;
}

export function typeOf({ type }: JsonObject): EventType | Rejection {
  const name = (typeof type === "string" ? type.toLowerCase() : undefined) as EventType;
  if (EVENT_TYPES.includes(name)) return name;
  if (type === undefined) return new Rejection("The event has no type.");
  return new Rejection(`The type ${excerpt(typeof type === "string" ? type : jsonText(type))} is unknown.`);
}

export function isId(value: unknown): boolean {
  return typeof value === "string" ? value.trim() !== "" : isNumber(value);
}

export const NO_IDENTITY = "The event has neither a userId nor an anonymousId.";

export const EXTRACT_NOT_ALLOWED = "The source may not send extract events: its setting extract is off.";

export function hasIdentity(event: JsonObject): boolean {
  return isId(event.anonymousId) || isId(event.userId);
}

/** A numeric `messageId` is kept as text, so that its repeats can be told. */
export function messageIdOf(event: unknown, arrival: Arrival): string {
  return isObject(event) && isId(event.messageId) ? String(event.messageId) : arrival.newId();
}

function instantInRange(micros: bigint): Instant | undefined {
  const inRange = micros >= FIRST_DAY * MICROS_PER_DAY && micros < (LAST_DAY + 1) * MICROS_PER_DAY;
  return inRange ? new Instant(integerCell(micros)) : undefined;
}

/** Seconds, milliseconds or microseconds since 1970, told apart by their digits. */
const EPOCH = /^\d{10}(?:\d{3}){0,2}$/;
const MAIL_DATE = /^(?:\w{3},? )?(?:\d\d? \w{3}|\w{3} \d\d?) \d{4} \d\d:\d\d(?::\d\d)? (?:GMT|UTC|(?:GMT)?[+-]\d{4})/;

/** One of an event's four times. Text that could be two days, such as 03/04/2026, is not read. */
export function readEventTime(value: unknown): Instant | undefined {
  if (typeof value !== "string" && typeof value !== "number") return undefined;
  const text = String(value);
  const iso = isoInstant(text);
  if (iso) return iso;
  if (EPOCH.test(text)) return instantInRange(BigInt(text.padEnd(16, "0")));
  const ms = MAIL_DATE.test(text) ? Date.parse(text) : Number.NaN;
  if (!Number.isNaN(ms)) return instantInRange(BigInt(ms) * 1000n);
  return typeof value === "string" ? ifFit(() => new Instant(readInstant(text, 6, {}))) : undefined;
}

/** An event of a file that does not say when it was received is as old as its own time, but never of the future. */
export function receivedTime(event: JsonObject, { keepsReceivedAt, receivedAt }: Arrival): Instant {
  if (!keepsReceivedAt) return receivedAt;
  const own = readEventTime(event.timestamp) ?? readEventTime(event.originalTimestamp) ?? readEventTime(event.sentAt);
  return readEventTime(event.receivedAt) ?? (own && own.micros < receivedAt.micros ? own : receivedAt);
}

/** When the event happened by our clock: the device's clock is trusted only for how long it held the event. */
export function correctedTime(received: Instant, sent: Instant | undefined, original: Instant | undefined): Instant {
  if (!original || !sent) return original ?? received;
  const micros = Number(received.micros) - (Number(sent.micros) - Number(original.micros));
  const isExact = typeof sent.micros === "number" && typeof original.micros === "number";
  if (isExact && Number.isSafeInteger(micros)) return new Instant(micros);
  return instantInRange(BigInt(received.micros) - BigInt(sent.micros) + BigInt(original.micros)) ?? received;
}
