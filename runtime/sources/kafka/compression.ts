/** Kafka's four codecs, by their numbers in a batch's attributes. */
import { gunzipSync } from "node:zlib";

/** Producers close a batch at a few megabytes at most. */
const MAX_BATCH_BYTES = 128 * 2 ** 20;
/** Java's producer cuts Snappy into blocks that each follow their length, after a header that starts so. */
const BLOCKED_SNAPPY = Buffer.from("\x82SNAPPY\0", "latin1");
const BLOCKED_SNAPPY_HEADER_BYTES = 16;

export const gunzip = (bytes: Buffer): Buffer => gunzipSync(bytes, { maxOutputLength: MAX_BATCH_BYTES });

async function unsnappy(bytes: Buffer): Promise<Buffer> {
  const { uncompressSync } = await import("snappy");
  const block = (compressed: Buffer): Buffer => uncompressSync(compressed, { asBuffer: true }) as Buffer;
  if (!bytes.subarray(0, BLOCKED_SNAPPY.length).equals(BLOCKED_SNAPPY)) return block(bytes);
  const blocks: Buffer[] = [];
  for (let at = BLOCKED_SNAPPY_HEADER_BYTES; at < bytes.length; ) {
    const end = at + 4 + bytes.readUInt32BE(at);
    blocks.push(block(bytes.subarray(at + 4, end)));
    at = end;
  }
  return Buffer.concat(blocks);
}

export async function decompress(codec: number, bytes: Buffer): Promise<Buffer> {
  switch (codec) {
    case 0:
      return bytes;
    case 1:
      return gunzip(bytes);
    case 2:
      return unsnappy(bytes);
    case 3:
      return (await import("lz4-napi")).decompressFrameSync(bytes);
    case 4: {
      const { loadCodecs } = await import("../../../fabric/parquet/hyparquet.js");
      const plain = (await loadCodecs()).ZSTD(bytes, 0);
      return Buffer.from(plain.buffer, plain.byteOffset, plain.length);
    }
    default:
      throw new Error(`its compression, number ${codec}, is unknown`);
  }
}
