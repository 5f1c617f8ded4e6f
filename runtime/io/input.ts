/** The bytes of a file or of standard input. */
import { type FileHandle, open } from "node:fs/promises";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { FabdestError, messageOf } from "../../core/errors.js";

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

export interface OpenInput extends Input {
  /** The first bytes, decompressed. */
  head: Buffer;
  /** Where the input is a regular file, which can be read again. */
  file: FileHandle | undefined;
  isCompressed: boolean;
  close(): Promise<void>;
}

const READ_BYTES = 2 ** 19;
const HEAD_BYTES = 64;

export function unreadable(problem: string, remedy: string, cause?: unknown): FabdestError {
  return new FabdestError("SOURCE_UNREADABLE", problem, remedy, { cause });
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

const copyOf = (chunk: Buffer): Buffer => Buffer.from(chunk);

async function peekBytes(bytes: AsyncIterable<Buffer>): Promise<[head: Buffer, whole: AsyncIterable<Buffer>]> {
  const size = (read: Buffer[]): number => read.reduce((sum, chunk) => sum + chunk.length, 0);
  const [read, whole] = await peek(bytes, (chunks) => size(chunks) >= HEAD_BYTES, copyOf);
  return [Buffer.concat(read, Math.min(size(read), HEAD_BYTES)), whole];
}

async function* gunzip(bytes: AsyncIterable<Buffer>, label: string): AsyncGenerator<Buffer> {
  async function* copies(): AsyncGenerator<Buffer> {
    for await (const chunk of bytes) yield copyOf(chunk);
  }
  try {
    // A failure reaches us through the last stream, so the callback has nothing to do.
    yield* pipeline(copies(), createGunzip({ chunkSize: 2 ** 18 }), () => {});
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).code?.startsWith("Z_")) throw error;
    throw unreadable(
      `${label} is a gzip file that is cut off or damaged: ${messageOf(error)}.`,
      "Get it again.",
      error,
    );
  }
}

function cannotRead(label: string, error: unknown): FabdestError {
  return unreadable(`${label} cannot be read: ${messageOf(error)}.`, "Check the path and its permissions.", error);
}

/** A pipe has no positions. */
export async function* chunksOf(file: FileHandle, isPipe = false): AsyncGenerator<Buffer> {
  // A new buffer for each read would have V8 collect the whole heap after every few of them.
  const buffer = Buffer.allocUnsafeSlow(READ_BYTES);
  for (let position = 0; ; ) {
    const { bytesRead } = await file.read(buffer, 0, buffer.length, isPipe ? null : position);
    if (bytesRead === 0) return;
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

type Started = Pick<OpenInput, "label" | "bytes" | "head" | "isCompressed">;

async function start(
  chunks: AsyncIterable<Buffer>,
  label: string,
  total: number | undefined,
  options: InputOptions,
): Promise<Started> {
  async function* counted(): AsyncGenerator<Buffer> {
    let done = 0;
    try {
      for await (const chunk of chunks) {
        if (options.signal?.aborted) break;
        done += chunk.length;
        options.onProgress?.({ done, total, unit: "bytes" });
        yield chunk;
      }
    } catch (error) {
      throw cannotRead(label, error);
    }
    options.signal?.throwIfAborted();
  }
  const [rawHead, raw] = await peekBytes(counted());
  const isCompressed = rawHead[0] === 0x1f && rawHead[1] === 0x8b;
  const [head, bytes] = isCompressed ? await peekBytes(gunzip(raw, label)) : [rawHead, raw];
  return { label, bytes, head, isCompressed };
}

/** Reads an open regular file from its start, and leaves it open. */
export async function readFromStart(file: FileHandle, label: string, options: InputOptions): Promise<OpenInput> {
  const started = await start(chunksOf(file), label, (await file.stat()).size, options);
  return { ...started, file, close: async () => {} };
}

/** Opens a file, or standard input for `-`. */
export async function openInput(path: string, options: InputOptions = {}): Promise<OpenInput> {
  if (path === "-") {
    const close = async (): Promise<void> => void process.stdin.destroy();
    return { ...(await start(process.stdin, "standard input", undefined, options)), file: undefined, close };
  }
  const handle = await open(path).catch((error: unknown) => Promise.reject(cannotRead(path, error)));
  try {
    const stats = await handle.stat();
    const file = stats.isFile() ? handle : undefined;
    const started = await start(chunksOf(handle, !file), path, file && stats.size, options);
    return { ...started, file, close: () => handle.close() };
  } catch (error) {
    await handle.close();
    throw error;
  }
}
