/** A queued request as a Kafka message, and any message as a queued record. */
import { randomInt } from "node:crypto";
import { promisify } from "node:util";
import { crc32, gzip } from "node:zlib";
import { FabdestError } from "../../../core/errors.js";
import type { QueuedRecord } from "../../queue/queue.js";
import type { KafkaMessage } from "./batches.js";
import { gunzip } from "./compression.js";
import { FRAMING_BYTES, type Outgoing } from "./encode.js";

/** The record carries its own version. Gzip goes inside the value, as some services take no compressed batch. */
const [PLAIN, GZIPPED] = ["record", "record+gzip"];
const MESSAGE_ID = Buffer.from('"messageId"');
const MESSAGE_ID_BYTES = 200;
const CLOCK_SKEW_MS = 3600_000;

export async function toMessage(record: Buffer, maxMessageBytes: number): Promise<Outgoing> {
  const room = maxMessageBytes - FRAMING_BYTES;
  if (record.length <= room) return { value: record, format: PLAIN };
  const value = await promisify(gzip)(record);
  if (value.length <= room) return { value, format: GZIPPED };
  const problem = `The request takes ${value.length} bytes when compressed, and a Kafka message holds ${room}.`;
  const remedy = "Send smaller batches, or raise the topic's max.message.bytes and kafka.maxMessageBytes.";
  throw new FabdestError("LIMIT_EXCEEDED", problem, remedy);
}

/**
 * Follows from the request's first `messageId`. A request that an SDK sends again thus reaches the same loader, which
 * stores an id once in each load.
 */
export function partitionHash(record: Buffer): number {
  const at = record.indexOf(MESSAGE_ID);
  const id = at < 0 ? undefined : /^[^,}]*/.exec(record.toString("latin1", at, at + MESSAGE_ID_BYTES))?.[0];
  return id === undefined ? randomInt(2 ** 32) : crc32(id);
}

/** A message without the collector's header is another producer's: one event or a batch, which belongs to `source`. */
export function toRecord({ offset, timestampMs, value, format }: KafkaMessage, source: string): QueuedRecord {
  const [position, bytes] = [offset + 1, value ?? Buffer.alloc(0)];
  if (format === PLAIN) return { position, bytes };
  if (format === undefined) {
    // A producer may leave the timestamp out, or give it in the wrong unit.
    const receivedMs = timestampMs > 0 && timestampMs <= Date.now() + CLOCK_SKEW_MS ? timestampMs : Date.now();
    return { position, bytes, header: { source, path: "batch", receivedMs, ip: "" } };
  }
  if (format !== GZIPPED) return { position, bytes, damaged: true };
  try {
    return { position, bytes: gunzip(bytes) };
  } catch {
    return { position, bytes, damaged: true };
  }
}
