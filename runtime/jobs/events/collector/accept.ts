/** What the collector does with a request's events, whichever path they came by. */
import { type BadRequest, checkRequest, writeKeyOf } from "../../../../core/events/request.js";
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

const refusalOf = ({ reason, message }: BadRequest): Refusal => new Refusal(reason, message);

export function writeKeyIn(bytes: Buffer): string | undefined {
  const key = writeKeyOf(bytes);
  if (typeof key === "object") throw refusalOf(key);
  return key;
}

/** Filtered events are counted here, because a load may read an event more than once. */
export function check({ stream, source }: Sender, path: string, bytes: Buffer, ip: string): Checked {
  const { consent, sources } = stream.settings;
  const counts = checkRequest(bytes, path, consent, source, sources[source]?.bots === "drop");
  if ("reason" in counts) throw refusalOf(counts);
  const header = { source, path, receivedMs: Date.now(), ip };
  return { stream, ...counts, record: counts.filtered < counts.count ? encodeRecord(header, bytes) : undefined };
}

/** Resolves once the events would outlast a crash. */
export async function accept({ stream, count, filtered, record }: Checked): Promise<void> {
  if (record) await stream.queue.append(record);
  stream.report({ kind: "accepted", job: stream.name, count });
  if (filtered > 0) stream.report({ kind: "filtered", job: stream.name, count: filtered });
}
