/** From a request's body or a file's record to single events. */
import type { Buffer } from "node:buffer";
import { JSON_ARRAY } from "../json/tape.js";
import { ABSENT, EventJson } from "./json.js";
import { Message } from "./message.js";
import { KEY, Names } from "./paths.js";
import type { Instant } from "./values.js";

/** Of a request after decompression, and of one record of a file. It keeps every value within Fabric's 16 MB. */
export const MAX_BODY_BYTES = 4000 * 1024;
/** Of a batch's own `context` and `integrations`, once for each of its events. */
const MAX_SHARED_BYTES = 16 * MAX_BODY_BYTES;
/** A larger batch whose members are shorter than any event is taken for one, as each would need a row of its own. */
const SMALL_BATCH_EVENTS = 1000;
const SMALLEST_EVENT_BYTES = 24;

/** Past these a reader starts afresh, so that neither keys that never repeat nor one huge record keep their memory. */
const KEPT_KEY_BYTES = 2 ** 19;
const KEPT_TOKENS = 2 ** 18;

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

/** Reads one record after another. Keep it for all of them, so that it learns their keys. */
export class Envelope {
  /** The whole record: a batch, or else its one event. */
  body: Message;
  /** The events of its batch, or 0 where it is not one. */
  batchSize = 0;
  private member: Message;

  /** `newName` gives a column's name under the stream's rules. */
  constructor(private readonly newName?: (column: string) => string) {
    this.body = new Message(new EventJson(), new Names(newName));
    this.member = new Message(this.body.json, this.body.names);
  }

  /**
   * `path` is `batch` or the type that a request's path names; a file's records have none.
   * The bytes are valid UTF-8. Throws `JsonFault`.
   */
  open(bytes: Buffer, start: number, end: number, path?: string): void {
    this.forgetIfHeavy();
    const { body } = this;
    const { json } = body;
    json.scan(bytes, start, end);
    body.point(0, undefined, path === "batch" ? undefined : path);
    this.batchSize = 0;
    const batch = body.get(KEY.batch);
    const mayBeBatch = path === undefined ? body.get(KEY.type) === ABSENT : path === "batch";
    if (!mayBeBatch || json.kindAt(batch) !== JSON_ARRAY) return;
    for (let at = batch + 1; at < (json.nexts[batch] as number); at = json.nexts[at] as number) this.batchSize++;
  }

  /** Why the batch would cost far more than its bytes. */
  get excess(): string | undefined {
    const { body, batchSize } = this;
    if (batchSize === 0) return undefined;
    const bytesOf = (key: number): number => body.json.byteLengthAt(body.get(key));
    if (batchSize > SMALL_BATCH_EVENTS && batchSize * SMALLEST_EVENT_BYTES > bytesOf(KEY.batch)) {
      return "The members of the batch are too small to be events.";
    }
    const sharedBytes = bytesOf(KEY.context) + bytesOf(KEY.integrations) + bytesOf(KEY.sentAt);
    return sharedBytes * batchSize > MAX_SHARED_BYTES
      ? "The batch's own context is too large for this many events."
      : undefined;
  }

  /** Each event is valid only during its call. */
  forEach(use: (event: Message) => void): void {
    const { body, member, batchSize } = this;
    if (batchSize === 0) use(body);
    for (let index = 0, at = body.get(KEY.batch) + 1; index < batchSize; index++, at = body.json.nexts[at] as number) {
      member.point(at, body);
      use(member);
    }
  }

  private forgetIfHeavy(): void {
    const { json, names } = this.body;
    if (json.keys.spellings.length < KEPT_KEY_BYTES && json.count < KEPT_TOKENS && !names.isFull) return;
    this.body = new Message(new EventJson(), new Names(this.newName));
    this.member = new Message(this.body.json, this.body.names);
  }
}
