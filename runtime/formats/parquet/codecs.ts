import { brotliDecompressSync, gunzipSync } from "node:zlib";
import { uncompressSync } from "snappy";
import type { ZSTDDecoder } from "zstddec";
import { type ColumnMetaData, loadCodecs } from "../../../fabric/parquet/hyparquet.js";

type Codec = ColumnMetaData["codec"];

let zstd: Promise<ZSTDDecoder> | undefined;

async function loadZstd(): Promise<ZSTDDecoder> {
  const decoder = new (await import("zstddec")).ZSTDDecoder();
  await decoder.init();
  return decoder;
}

async function decode(codec: Codec, stored: Buffer, length: number): Promise<Uint8Array> {
  switch (codec) {
    case "UNCOMPRESSED":
      return new Uint8Array(stored);
    case "SNAPPY":
      // Snappy's own buffer would be freed only after a collection and a turn of the event loop.
      return uncompressSync(stored, { copyOutputData: true }) as Buffer;
    case "GZIP":
      return gunzipSync(stored, { maxOutputLength: length });
    case "BROTLI":
      return brotliDecompressSync(stored, { maxOutputLength: length });
    case "ZSTD":
      zstd ??= loadZstd();
      return (await zstd).decode(stored, length);
    case "LZ4":
    case "LZ4_RAW":
      return (await loadCodecs())[codec](stored, length);
    default:
      throw new Error(`its compression, ${codec}, is not supported`);
  }
}

/** Gives `length` bytes in memory of their own. */
export async function decompress(codec: Codec, stored: Buffer, length: number): Promise<Buffer> {
  // Some writers store nothing for a page without values, although no codec encodes nothing that way.
  if (length === 0) return Buffer.alloc(0);
  const bytes = await decode(codec, stored, length);
  if (bytes.length !== length) throw new Error("a page differs from its stated size");
  return Buffer.from(bytes.buffer, bytes.byteOffset, length);
}
