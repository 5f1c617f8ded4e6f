/** Bytes as a format reads them. */
import { FabdestError } from "../../core/errors.js";

export interface Progress {
  done: number;
  /** Undefined where the end is not known. */
  total: number | undefined;
  unit: "bytes" | "rows";
}

export interface InputOptions {
  onProgress?: ((progress: Progress) => void) | undefined;
  signal?: AbortSignal | undefined;
}

export interface Input {
  /** For messages: the path, or `standard input`. */
  label: string;
  /** Decompressed. Can be read once, and throws if the input breaks off. Asking for a chunk may overwrite the last. */
  bytes: AsyncIterable<Buffer>;
}

/** Decompressed bytes that can be read in any order. */
export interface ByteRanges {
  size: number;
  /** Fills the target, or as much of it as there are bytes for, and gives their number. */
  read(target: Uint8Array, position: number): Promise<number>;
}

export const CHUNK_BYTES = 2 ** 19;

export function unreadable(problem: string, remedy: string, cause?: unknown): FabdestError {
  return new FabdestError("SOURCE_UNREADABLE", problem, remedy, { cause });
}

export async function* chunksOf({ size, read }: ByteRanges, chunkBytes: number = CHUNK_BYTES): AsyncGenerator<Buffer> {
  // A new buffer for each read would have V8 collect the whole heap after every few of them.
  const buffer = Buffer.allocUnsafeSlow(Math.min(chunkBytes, size));
  for (let position = 0; position < size; position += buffer.length) {
    const length = await read(buffer, position);
    for (let start = 0; start < length; start += CHUNK_BYTES)
      yield buffer.subarray(start, Math.min(start + CHUNK_BYTES, length));
  }
}

/** Reads ahead until `isEnough`, and gives what was read, and then the whole stream from its start. */
export async function peek<T>(
  stream: AsyncIterable<T>,
  isEnough: (read: T[]) => boolean,
  keep: (item: T) => T = (item) => item,
): Promise<[read: T[], whole: AsyncIterable<T>]> {
  const iterator = stream[Symbol.asyncIterator]();
  const read: T[] = [];
  while (!isEnough(read)) {
    const next = await iterator.next();
    if (next.done) break;
    read.push(keep(next.value));
  }
  async function* whole(): AsyncGenerator<T> {
    try {
      yield* read;
      yield* { [Symbol.asyncIterator]: () => iterator };
    } finally {
      await iterator.return?.();
    }
  }
  return [read, whole()];
}
