/** What the collector does with a request's events, whichever path they came by. */
import { isUtf8 } from "node:buffer";
import { displayCount } from "../../../../core/display.js";
import { messageOf } from "../../../../core/errors.js";
import { type Outline, outlineOf, parseBody } from "../../../../core/events/body.js";
import { isFiltered } from "../../../../core/events/consent.js";
import { eventsOf, hasIdentity, isBatch, MAX_BODY_BYTES, NO_IDENTITY } from "../../../../core/events/envelope.js";
import { isObject, type JsonObject, jsonText } from "../../../../core/events/values.js";
import { parseShallowJson } from "../../../../core/values/json.js";
import { encodeRecord } from "../../../queue/record.js";
import type { EventStream } from "../stream.js";
import { Refusal } from "./refusals.js";

export interface Sender {
  stream: EventStream;
  source: string;
}

/** A request that has passed its checks. */
export interface Checked {
  stream: EventStream;
  count: number;
  filtered: number;
  /** Undefined where every event is filtered. */
  record: Buffer | undefined;
}

const MAX_BATCH_EVENTS = 10_000;
/** Of a batch's own `context` and `integrations`, once for each of its events. */
const MAX_SHARED_BYTES = 16 * MAX_BODY_BYTES;

function parse(bytes: Buffer, outline: Outline | undefined): JsonObject {
  if (!isUtf8(bytes)) throw new Refusal("invalid body", "The body is not UTF-8.");
  // The bytes are queued as they came, so a rounded number does no harm here.
  let json: unknown;
  try {
    json = parseBody(bytes, parseShallowJson, outline);
  } catch (error) {
    throw new Refusal("invalid body", `The body is not JSON: ${messageOf(error)}.`);
  }
  if (!isObject(json)) throw new Refusal("invalid body", "The body is not a JSON object.");
  return json;
}

export const writeKeyIn = (bytes: Buffer): unknown => parse(bytes, undefined).writeKey;

/** The members of a batch are judged when they are loaded, so that a bad one costs only itself. */
export function check({ stream, source }: Sender, path: string, bytes: Buffer, ip: string): Checked {
  const outline = outlineOf(bytes);
  const json = parse(bytes, outline);
  if (path !== "batch") {
    if (!hasIdentity(json)) throw new Refusal("no user id", NO_IDENTITY);
  } else if (!isBatch(json)) throw new Refusal("invalid body", "The batch is absent or empty.");
  else if (json.batch.length > MAX_BATCH_EVENTS) {
    throw new Refusal("too large", `The batch has more than ${displayCount(MAX_BATCH_EVENTS)} events.`);
  } else if (jsonText([json.context, json.integrations, json.sentAt]).length * json.batch.length > MAX_SHARED_BYTES) {
    throw new Refusal("too large", "The batch's own context is too large for this many events.");
  }
  const events = eventsOf(json, path);
  const count = events.length;
  // Counted here because a load may read an event more than once.
  const filtered = events.filter((event) => isFiltered(event, stream.settings.consent, source)).length;
  const header = { source, path, receivedMs: Date.now(), ip, outline };
  return { stream, count, filtered, record: filtered < count ? encodeRecord(header, bytes) : undefined };
}

/** Resolves once the events would outlast a crash. */
export async function accept({ stream, count, filtered, record }: Checked): Promise<void> {
  if (record) await stream.queue.append(record);
  stream.report({ kind: "accepted", job: stream.name, count });
  if (filtered > 0) stream.report({ kind: "filtered", job: stream.name, count: filtered });
}
