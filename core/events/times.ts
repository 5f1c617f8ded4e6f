/** An event's four times. */
import { isNumberKind, isStringKind, JSON_STRING } from "../json/tape.js";
import { FIRST_DAY, LAST_DAY, MICROS_PER_DAY } from "../values/calendar.js";
import { integerCell } from "../values/cell.js";
import { readInstant } from "../values/dates.js";
import { plainMicrosAt } from "../values/plain-bytes.js";
import type { Arrival } from "./envelope.js";
import type { Message } from "./message.js";
import { KEY } from "./paths.js";
import { Instant, ifFit, isoInstant } from "./values.js";

function instantInRange(micros: bigint): Instant | undefined {
  const inRange = micros >= FIRST_DAY * MICROS_PER_DAY && micros < (LAST_DAY + 1) * MICROS_PER_DAY;
  return inRange ? new Instant(integerCell(micros)) : undefined;
}

/** Seconds, milliseconds or microseconds since 1970, told apart by their digits. */
const EPOCH = /^\d{10}(?:\d{3}){0,2}$/;
const MAIL_DATE = /^(?:\w{3},? )?(?:\d\d? \w{3}|\w{3} \d\d?) \d{4} \d\d:\d\d(?::\d\d)? (?:GMT|UTC|(?:GMT)?[+-]\d{4})/;

/** Text that could be two days, such as 03/04/2026, is not read. */
export function eventTime(event: Message, key: number): Instant | undefined {
  const { json } = event;
  const token = event.get(key);
  const kind = json.kindAt(token);
  if (kind === JSON_STRING) {
    const micros = plainMicrosAt(json.bytes, json.starts[token] as number, json.ends[token] as number, 6);
    if (!Number.isNaN(micros)) return new Instant(micros);
  } else if (!isStringKind(kind) && !isNumberKind(kind)) return undefined;
  const value = json.valueAt(token);
  if (typeof value === "object") return undefined;
  const text = String(value);
  const iso = isoInstant(text);
  if (iso) return iso;
  if (EPOCH.test(text)) return instantInRange(BigInt(text.padEnd(16, "0")));
  const ms = MAIL_DATE.test(text) ? Date.parse(text) : Number.NaN;
  if (!Number.isNaN(ms)) return instantInRange(BigInt(ms) * 1000n);
  return isStringKind(kind) ? ifFit(() => new Instant(readInstant(text, 6, {}))) : undefined;
}

/** An event of a file that does not say when it was received is as old as its own time, but never of the future. */
export function receivedTime(event: Message, { keepsReceivedAt, receivedAt }: Arrival): Instant {
  const stated = keepsReceivedAt ? eventTime(event, KEY.receivedAt) : receivedAt;
  if (stated) return stated;
  const own =
    eventTime(event, KEY.timestamp) ?? eventTime(event, KEY.originalTimestamp) ?? eventTime(event, KEY.sentAt);
  return own && own.micros < receivedAt.micros ? own : receivedAt;
}

/** When the event happened by our clock: the device's clock is trusted only for how long it held the event. */
export function correctedTime(received: Instant, sent: Instant | undefined, original: Instant | undefined): Instant {
  if (!original || !sent) return original ?? received;
  const micros = Number(received.micros) - (Number(sent.micros) - Number(original.micros));
  const isExact = typeof sent.micros === "number" && typeof original.micros === "number";
  if (isExact && Number.isSafeInteger(micros)) return new Instant(micros);
  return instantInRange(BigInt(received.micros) - BigInt(sent.micros) + BigInt(original.micros)) ?? received;
}
