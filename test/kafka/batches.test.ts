import fc from "fast-check";
import encodeRecord from "kafkajs/src/protocol/recordBatch/record/v0/index.js";
import decodeRecordBatch from "kafkajs/src/protocol/recordBatch/v0/decoder.js";
import { RecordBatch } from "kafkajs/src/protocol/recordBatch/v0/index.js";
import { compressSync } from "snappy";
import { expect, test } from "vitest";
import { decodeBatches, nextOffset } from "../../runtime/sources/kafka/batches.js";
import { decompress } from "../../runtime/sources/kafka/compression.js";
import { encodeBatch, FRAMING_BYTES } from "../../runtime/sources/kafka/encode.js";
import { Decoder } from "../../runtime/sources/kafka/kafkajs.js";

const FIRST_TIME_MS = 1_800_000_000_000;
const bytes = fc.option(fc.uint8Array({ maxLength: 300 }).map(Buffer.from), { nil: undefined });
const message = fc.record({
  gap: fc.nat(500),
  timestampMs: fc.integer({ min: FIRST_TIME_MS - 2 ** 29, max: FIRST_TIME_MS + 2 ** 29 }),
  key: bytes,
  value: bytes,
  format: fc.constantFrom(undefined, "record"),
});
const log = fc.array(
  fc.record({ compression: fc.nat(1), removedAtEnd: fc.nat(3), written: fc.array(message, { maxLength: 5 }) }),
);

/** By kafkajs's encoder. Offsets have gaps, and a batch may be empty, as after compaction. */
async function encode({ compression, removedAtEnd, written }, firstOffset) {
  let offset = firstOffset;
  const messages = written.map(({ gap, ...fields }) => {
    offset += gap + 1;
    return { ...fields, offset };
  });
  const records = messages.map((each) =>
    encodeRecord({
      offsetDelta: each.offset - firstOffset,
      timestampDelta: each.timestampMs - FIRST_TIME_MS,
      key: each.key ?? null,
      value: each.value ?? null,
      headers: { other: "x", ...(each.format && { fabdest: each.format }) },
    }),
  );
  const next = offset + removedAtEnd + 1;
  const header = { compression, firstOffset, firstTimestamp: FIRST_TIME_MS, lastOffsetDelta: next - firstOffset - 1 };
  return { bytes: (await RecordBatch({ ...header, records })).buffer, decoded: { next, messages, isData: true } };
}

test("a fetch gives its whole batches, wherever it is cut off", async () => {
  await fc.assert(
    fc.asyncProperty(log, fc.nat(), fc.maxSafeNat(), async (batches, cut, start) => {
      const encoded = [];
      for (const batch of batches) encoded.push(await encode(batch, encoded.at(-1)?.decoded.next ?? start % 2 ** 50));
      const all = Buffer.concat(encoded.map((each) => each.bytes));
      const fetched = { bytes: all.subarray(0, cut % (2 * all.length + 1)), aborted: [] };
      let end = 0;
      const whole = encoded.filter((each) => {
        end += each.bytes.length;
        return end <= fetched.bytes.length;
      });
      const found = [];
      for await (const batch of decodeBatches(fetched)) found.push(batch);
      expect(found).toEqual(whole.map(({ decoded }) => decoded));
      expect(nextOffset(fetched)).toBe(whole.at(-1)?.decoded.next);
    }),
  );
});

test("Snappy is read without Java's framing too, as librdkafka writes it", async () => {
  expect((await decompress(2, compressSync("plain block"))).toString()).toBe("plain block");
});

test("kafkajs reads the batches that we write, and they take no more room than was reckoned", async () => {
  const sizes = fc.array(fc.oneof(fc.nat(70), fc.integer({ min: 8150, max: 8200 })), {
    minLength: 1,
    maxLength: 80,
    size: "max",
  });
  await fc.assert(
    fc.asyncProperty(sizes, async (lengths) => {
      const messages = lengths.map((length, index) => ({ value: Buffer.alloc(length, index), format: "record+gzip" }));
      const batch = encodeBatch(messages, { producerId: 2n ** 60n, producerEpoch: 3, sequence: 7 }, FIRST_TIME_MS);
      const { records, ...header } = await decodeRecordBatch(new Decoder(batch));
      expect(header).toMatchObject({ producerId: String(2n ** 60n), producerEpoch: 3, firstSequence: 7 });
      const isAsSent = ({ offset, value, headers }, index) =>
        offset === String(index) && value.equals(messages[index].value) && String(headers.fabdest) === "record+gzip";
      expect(records.map(isAsSent)).toEqual(lengths.map(() => true));
      expect(batch.length).toBeLessThanOrEqual(lengths.reduce((sum, length) => sum + length + FRAMING_BYTES, 0));
    }),
  );
});
