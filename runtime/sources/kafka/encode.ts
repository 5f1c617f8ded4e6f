/** Messages as one record batch, written straight into one buffer: kafkajs's encoder takes several for each message. */
import { crc32c } from "@node-rs/crc32";
import { AT, FORMAT_HEADER } from "./batches.js";

/** More than a batch's header and a message's own. */
export const FRAMING_BYTES = 128;

export interface Outgoing {
  value: Buffer;
  /** In ASCII. */
  format: string;
}

/** The broker stores a batch once for each producer id and sequence number. */
export interface Stamp {
  producerId: bigint;
  producerEpoch: number;
  sequence: number;
}

/** Attributes, a time equal to the batch's, an absent key, and the count of headers. */
const FIXED_BYTES = 4;

/** Of a varint in zigzag form, for a number that is not negative. */
const sizeOf = (number: number): number => Math.ceil((32 - Math.clz32(number * 2)) / 7) || 1;
const fieldSize = ({ length }: Buffer | string): number => sizeOf(length) + length;

export function encodeBatch(messages: Outgoing[], stamp: Stamp, timestampMs: number): Buffer {
  const batch = Buffer.alloc(messages.reduce((sum, { value }) => sum + value.length + FRAMING_BYTES, 0));
  let at = AT.records;
  const putNumber = (number: number): void => {
    let rest = number * 2;
    for (; rest > 127; rest >>>= 7) batch[at++] = (rest & 127) | 128;
    batch[at++] = rest;
  };
  const putField = (field: Buffer | string): void => {
    putNumber(field.length);
    at += typeof field === "string" ? batch.write(field, at, "ascii") : field.copy(batch, at);
  };
  for (const [index, { value, format }] of messages.entries()) {
    putNumber(FIXED_BYTES + sizeOf(index) + fieldSize(value) + fieldSize(FORMAT_HEADER) + fieldSize(format));
    at += 2; // attributes, time
    putNumber(index);
    batch[at++] = 1; // a length of -1: no key
    putField(value);
    putNumber(1);
    putField(FORMAT_HEADER);
    putField(format);
  }
  batch.writeInt32BE(at - AT.counted, AT.length);
  batch[AT.version] = 2;
  batch.writeInt32BE(messages.length - 1, AT.lastDelta);
  batch.writeBigInt64BE(BigInt(timestampMs), AT.firstTime);
  batch.writeBigInt64BE(BigInt(timestampMs), AT.maxTime);
  batch.writeBigInt64BE(stamp.producerId, AT.producer);
  batch.writeInt16BE(stamp.producerEpoch, AT.epoch);
  batch.writeInt32BE(stamp.sequence, AT.sequence);
  batch.writeInt32BE(messages.length, AT.count);
  batch.writeUInt32BE(crc32c(batch.subarray(AT.attributes, at)), AT.checksum);
  return batch.subarray(0, at);
}
