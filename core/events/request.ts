/** What the collector must know of a request before it answers. */
import { type Buffer, isUtf8 } from "node:buffer";
import { displayCount } from "../display.js";
import { JsonFault } from "../json/scanner.js";
import { isStringKind } from "../json/tape.js";
import type { ConsentRule } from "../manifest/events.js";
import { isFromBot } from "./bots.js";
import { isFiltered } from "./consent.js";
import { Envelope } from "./envelope.js";
import { KEY } from "./paths.js";
import { NO_IDENTITY } from "./transform.js";

const MAX_BATCH_EVENTS = 10_000;

export interface BadRequest {
  reason: "invalid body" | "no user id" | "too large";
  message: string;
}

const envelope = new Envelope();
const invalid = (message: string): BadRequest => ({ reason: "invalid body", message });

function open(bytes: Buffer, path?: string): BadRequest | undefined {
  if (!isUtf8(bytes)) return invalid("The body is not UTF-8.");
  try {
    envelope.open(bytes, 0, bytes.length, path);
  } catch (error) {
    if (!(error instanceof JsonFault)) throw error;
    return invalid(`The body is not JSON: ${error.message}.`);
  }
  return envelope.body.json.isObject(0) ? undefined : invalid("The body is not a JSON object.");
}

/** Segment's browser SDK sends its key in the body. */
export function writeKeyOf(bytes: Buffer): string | undefined | BadRequest {
  const bad = open(bytes);
  const { json } = envelope.body;
  const token = envelope.body.get(KEY.writeKey);
  return bad ?? (isStringKind(json.kindAt(token)) ? json.stringAt(token) : undefined);
}

function faultOf(path: string): BadRequest | undefined {
  const { body, batchSize, excess } = envelope;
  if (path !== "batch") return body.hasIdentity ? undefined : { reason: "no user id", message: NO_IDENTITY };
  if (batchSize === 0) return invalid("The batch is absent or empty.");
  const message =
    batchSize > MAX_BATCH_EVENTS ? `The batch has more than ${displayCount(MAX_BATCH_EVENTS)} events.` : excess;
  return message === undefined ? undefined : { reason: "too large", message };
}

/** The members of a batch are judged when they are loaded, so that a bad one costs only itself. */
export function checkRequest(
  bytes: Buffer,
  path: string,
  consent: ConsentRule[],
  source: string,
  dropsBots = false,
): { count: number; filtered: number } | BadRequest {
  const bad = open(bytes, path) ?? faultOf(path);
  if (bad) return bad;
  const counts = { count: 0, filtered: 0 };
  envelope.forEach((event) => {
    counts.count++;
    if (isFiltered(event, consent, source) || (dropsBots && isFromBot(event))) counts.filtered++;
  });
  return counts;
}
