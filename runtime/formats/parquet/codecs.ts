import { createContext, Script } from "node:vm";
import { brotliDecompressSync, gunzipSync } from "node:zlib";
import { uncompressSync } from "snappy";
import { type ColumnMetaData, loadCodecs } from "../../../fabric/parquet/hyparquet.js";

type Codec = ColumnMetaData["codec"];

let guard: { script: Script; context: { work?: unknown } } | undefined;

/**
 * Damaged bytes can send a decoder in JavaScript round a loop for ever, and only this interrupts code that never yields.
 * Sound work on `length` bytes takes a small part of the time, also on a busy machine.
 */
function guarded<T>(length: number, work: () => T): T {
  guard ??= { script: new Script("work()"), context: createContext() };
  const { script, context } = guard;
  try {
    return script.runInContext(Object.assign(context, { work }), { timeout: 10_000 + Math.ceil(length / 50) }) as T;
  } catch (error) {
    const timedOut = (error as NodeJS.ErrnoException).code === "ERR_SCRIPT_EXECUTION_TIMEOUT";
    throw timedOut ? new Error("decoding a page did not end") : error;
  } finally {
    context.work = undefined;
  }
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
    case "LZ4":
    case "LZ4_RAW": {
      const decompress = (await loadCodecs())[codec];
      return guarded(length, () => decompress(stored, length));
    }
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
