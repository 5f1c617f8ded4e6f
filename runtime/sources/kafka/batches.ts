/** Kafka's record batches, version 2, as messages. Keys and values are views of the fetched bytes. */
import { decompress } from "./compression.js";
import type { Fetched } from "./requests.js";

export interface KafkaMessage {
  offset: number;
  timestampMs: number;
  key: Buffer | undefined;
  value: Buffer | undefined;
  /** The value of the header that marks the collector's messages. */
  format: string | undefined;
}

export interface RecordBatch {
  /** The offset after the batch. Compaction may have removed any of its messages. */
  next: number;
  messages: KafkaMessage[];
  /** False for a transaction's markers, and for the messages of one that was aborted. */
  isData: boolean;
}

export const FORMAT_HEADER = "fabdest";

/** Where the fields of a batch start. */
export const AT = {
  length: 8,
  counted: 12,
  version: 16,
  checksum: 17,
  attributes: 21,
  lastDelta: 23,
  firstTime: 27,
  maxTime: 35,
  producer: 43,
  epoch: 51,
  sequence: 53,
  count: 57,
  records: 61,
};
const [CODEC, LOG_APPEND_TIME, TRANSACTIONAL, CONTROL] = [0x07, 0x08, 0x10, 0x20];
const ABORT_MARKER = Buffer.alloc(4);

class RecordReader {
  private at = 0;

  constructor(private readonly bytes: Buffer) {}

  message(firstOffset: number, firstTimeMs: number): KafkaMessage {
    this.number(); // length
    this.at++; // attributes
    const timestampMs = firstTimeMs + this.number();
    const offset = firstOffset + this.number();
    const key = this.field();
    const value = this.field();
    let format: string | undefined;
    for (let headers = this.number(); headers > 0; headers--) {
      const [name, content] = [this.field(), this.field()];
      if (name?.toString() === FORMAT_HEADER) format = content?.toString();
    }
    return { offset, timestampMs, key, value, format };
  }

  /** A zigzag varint. It is summed, not shifted, as times take more than 32 bits. */
  private number(): number {
    let sum = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.bytes[this.at++];
      if (byte === undefined) throw new Error("it ends within a message");
      sum += (byte & 127) * scale;
      if (byte < 128) return sum % 2 === 0 ? sum / 2 : -(sum + 1) / 2;
    }
  }

  private field(): Buffer | undefined {
    const length = this.number();
    if (length < 0) return undefined;
    this.at += length;
    return this.bytes.subarray(this.at - length, this.at);
  }
}

function* wholeBatches(bytes: Buffer): Generator<Buffer> {
  for (let at = 0; at + AT.counted <= bytes.length; ) {
    const end = at + AT.counted + bytes.readUInt32BE(at + AT.length);
    if (end > bytes.length) return;
    const version = bytes[at + AT.version];
    if (version !== 2) throw new Error(`it has format ${version}, from before Kafka 0.11`);
    yield bytes.subarray(at, end);
    at = end;
  }
}

const offsetAfter = (batch: Buffer): number => Number(batch.readBigInt64BE(0)) + batch.readInt32BE(AT.lastDelta) + 1;

/** Where the next fetch starts. Undefined if no batch came. */
export function nextOffset({ bytes }: Fetched): number | undefined {
  const last = [...wholeBatches(bytes)].at(-1);
  return last && offsetAfter(last);
}

/** Decompresses one batch at a time, so that memory does not depend on how well the messages compress. */
export async function* decodeBatches({ bytes, aborted }: Fetched): AsyncGenerator<RecordBatch> {
  const upcoming = aborted.toSorted((a, b) => b.firstOffset - a.firstOffset);
  const aborting = new Set<bigint>();
  for (const batch of wholeBatches(bytes)) {
    const attributes = batch.readInt16BE(AT.attributes);
    const [firstOffset, firstTimeMs] = [Number(batch.readBigInt64BE(0)), Number(batch.readBigInt64BE(AT.firstTime))];
    const count = batch.readInt32BE(AT.count);
    const reader = new RecordReader(await decompress(count > 0 ? attributes & CODEC : 0, batch.subarray(AT.records)));
    const messages: KafkaMessage[] = [];
    while (messages.length < count) messages.push(reader.message(firstOffset, firstTimeMs));
    if (attributes & LOG_APPEND_TIME) {
      for (const message of messages) message.timestampMs = Number(batch.readBigInt64BE(AT.maxTime));
    }

    const [next, producer] = [offsetAfter(batch), batch.readBigInt64BE(AT.producer)];
    for (let one = upcoming.at(-1); one && one.firstOffset < next; one = upcoming.at(-1)) {
      aborting.add(one.producerId);
      upcoming.pop();
    }
    const isAborted = (attributes & TRANSACTIONAL) !== 0 && aborting.has(producer);
    if (attributes & CONTROL && messages[0]?.key?.equals(ABORT_MARKER)) aborting.delete(producer);
    yield { next, messages, isData: !isAborted && (attributes & CONTROL) === 0 };
  }
}
