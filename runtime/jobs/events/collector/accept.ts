/** What the collector does with a request's events, whichever path they came by. */
import { isUtf8 } from "node:buffer";
import { gunzipSync } from "node:zlib";
import { messageOf } from "../../../../core/errors.js";
import { type Outline, outlineOf, parseBody } from "../../../../core/events/body.js";
import { isFiltered } from "../../../../core/events/consent.js";
import { eventsOf, hasIdentity, isBatch, MAX_BODY_BYTES, NO_IDENTITY } from "../../../../core/events/envelope.js";
import { isObject, type JsonObject, jsonText } from "../../../../core/events/values.js";
import { parseShallowJson } from "../../../../core/values/json.js";
import { encodeRecord } from "../record.js";
import type { EventStream } from "../stream.js";

/** An answer other than 200. Its message is the reply's text. */
export class Refusal extends Error {
  constructor(
    readonly statusCode: number,
    message: string,
  ) {
    super(message);
  }
}

export interface Sender {
  stream: EventStream;
  source: string;
}

export interface Body {
  bytes: Buffer;
  outline: Outline | undefined;
  json: JsonObject;
}

/** Of a batch's own `context` and `integrations`, once for each of its events. */
const MAX_SHARED_BYTES = 16 * MAX_BODY_BYTES;
export const TOO_LARGE = `The request is larger than ${MAX_BODY_BYTES / 1024} KiB.`;

function gunzip(bytes: Buffer): Buffer {
  try {
    return gunzipSync(bytes, { maxOutputLength: MAX_BODY_BYTES, chunkSize: 128 * 1024 });
  } catch (error) {
    throw error instanceof RangeError ? new Refusal(413, TOO_LARGE) : new Refusal(400, "The gzip body is damaged.");
  }
}

export function readBody(sent: Buffer, encoding?: string): Body {
  const bytes = encoding?.trim().toLowerCase() === "gzip" ? gunzip(sent) : sent;
  if (!isUtf8(bytes)) throw new Refusal(400, "The body is not UTF-8.");
  const outline = outlineOf(bytes);
  // The bytes are queued as they came, so a rounded number does no harm here.
  let json: unknown;
  try {
    json = parseBody(bytes, parseShallowJson, outline);
  } catch (error) {
    throw new Refusal(400, `The body is not JSON: ${messageOf(error)}.`);
  }
  if (!isObject(json)) throw new Refusal(400, "The body is not a JSON object.");
  return { bytes, outline, json };
}

/** The members of a batch are judged when they are loaded, so that a bad one costs only itself. */
function check(json: JsonObject, path: string): void {
  if (path !== "batch") {
    if (!hasIdentity(json)) throw new Refusal(400, NO_IDENTITY);
  } else if (!isBatch(json)) throw new Refusal(400, "The batch is absent or empty.");
  else if (jsonText([json.context, json.integrations, json.sentAt]).length * json.batch.length > MAX_SHARED_BYTES) {
    throw new Refusal(413, "The batch's own context is too large for this many events.");
  }
}

/** Resolves once the events would outlast a crash. */
export async function accept({ stream, source }: Sender, path: string, body: Body, ip: string): Promise<void> {
  check(body.json, path);
  const events = eventsOf(body.json, path);
  const count = events.length;
  // Counted here because a load may read an event more than once.
  const filtered = events.filter((event) => isFiltered(event, stream.settings.consent, source)).length;
  const { bytes, outline } = body;
  if (filtered < count)
    await stream.queue.append(encodeRecord({ source, path, receivedMs: Date.now(), ip, outline }, bytes));
  stream.report({ kind: "accepted", job: stream.name, count });
  if (filtered > 0) stream.report({ kind: "filtered", job: stream.name, count: filtered });
}
