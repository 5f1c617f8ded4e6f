/** An input as one still thing: opened once, so that what is identified is exactly what is read. */
import { createHash } from "node:crypto";
import { basename } from "node:path";
import { parseStorePath, shownPath } from "../../core/manifest/stores.js";
import { gunzip, startsAsGzip } from "./gzip.js";
import { type ByteRanges, chunksOf, type Input, type InputOptions, peek } from "./input.js";
import type { Access, Location, Origin } from "./origin.js";
import { placeOf } from "./place.js";
import { ScratchFile } from "./scratch.js";
import { type SettleOptions, settled } from "./settle.js";

export interface SnapshotOptions extends Access, SettleOptions {}

export interface Digest {
  /** Of the content after gzip. */
  sha256: Buffer;
  size: number;
}

const HEAD_BYTES = 64;
/** Gzip's header may hold a long name. */
const HEAD_CHUNK_BYTES = 4096;
/** Each range of an object is a request. */
const OBJECT_CHUNK_BYTES = 2 ** 23;

async function peekHead(bytes: AsyncIterable<Buffer>): Promise<[head: Buffer, whole: AsyncIterable<Buffer>]> {
  const size = (read: Buffer[]): number => read.reduce((sum, chunk) => sum + chunk.length, 0);
  const [read, whole] = await peek<Buffer>(bytes, (chunks) => size(chunks) >= HEAD_BYTES, Buffer.from);
  return [Buffer.concat(read, Math.min(size(read), HEAD_BYTES)), whole];
}

async function* counted(
  chunks: AsyncIterable<Buffer>,
  total: number | undefined,
  { signal, onProgress }: InputOptions,
): AsyncGenerator<Buffer> {
  let done = 0;
  for await (const chunk of chunks) {
    signal?.throwIfAborted();
    done += chunk.length;
    onProgress?.({ done, total, unit: "bytes" });
    yield chunk;
  }
  signal?.throwIfAborted();
}

/** A file, a pipe or an object of a store. Any read of one that has changed throws SOURCE_CHANGED. */
export class Snapshot {
  readonly label: string;
  readonly modifiedMs: number;
  /** The content after gzip, once it had to be kept. */
  private copy: ScratchFile | undefined;
  private identity: Digest | "wanted" | undefined;
  private readonly scratchFiles: ScratchFile[] = [];

  private constructor(
    private readonly origin: Origin,
    /** Without its folder, as a listing gives it. */
    readonly name: string,
    /** The first bytes, after gzip. */
    readonly head: Buffer,
    private readonly isCompressed: boolean,
    /** All of a pipe's content, which can be read only once. */
    private readonly piped: AsyncIterable<Buffer>,
  ) {
    this.label = origin.label;
    this.modifiedMs = origin.kind === "pipe" ? Date.now() : origin.modifiedMs;
  }

  static async open(location: Location, options: SnapshotOptions = {}): Promise<Snapshot> {
    const name = basename(parseStorePath(location.path)?.key ?? location.path);
    const origin = await settled(shownPath(location.path), (await placeOf(location, options)).open, options);
    try {
      const [rawHead, raw] = await peekHead(
        origin.kind === "pipe" ? origin.chunks : chunksOf(origin, HEAD_CHUNK_BYTES),
      );
      if (!startsAsGzip(rawHead)) return new Snapshot(origin, name, rawHead, false, raw);
      const [head, content] = await peekHead(gunzip(raw, origin.label));
      if (origin.kind !== "pipe") for await (const _ of content) break;
      return new Snapshot(origin, name, head, true, content);
    } catch (error) {
      await origin.close();
      throw error;
    }
  }

  get isPipe(): boolean {
    return this.origin.kind === "pipe";
  }

  /** As a listing gives it. A pipe has none. */
  get version(): string | undefined {
    return this.origin.kind === "pipe" ? undefined : this.origin.version;
  }

  /** The content from its start, as often as it is asked for. A pipe is first copied to a scratch file. */
  read(options: InputOptions = {}): Input {
    return { label: this.label, bytes: this.content(options, this.isPipe) };
  }

  /** Spares a pipe the copy, so nothing can be read after it. */
  readLast(options: InputOptions = {}): Input {
    return { label: this.label, bytes: this.content(options, false) };
  }

  /** For a format that jumps about. All but a plain local file is first copied to a scratch file. */
  async ranges({ signal }: InputOptions = {}): Promise<ByteRanges> {
    return this.origin.kind === "file" && !this.isCompressed ? this.origin : this.copied({ signal });
  }

  /** Spares `identify` a read of its own, where a format reads the content through before it. */
  identifyAsRead(): void {
    this.identity ??= "wanted";
  }

  async identify(options: InputOptions = {}): Promise<Digest> {
    this.identifyAsRead();
    if (this.isPipe) await this.copied(options);
    if (this.identity === "wanted") for await (const _ of this.content(options, false));
    return this.identity as Digest;
  }

  /** Throws if it has been replaced, cut or written to since it was opened. Call it last before a commit. */
  async verify(): Promise<void> {
    if (this.origin.kind !== "pipe") await this.origin.verify();
  }

  /** For what a format makes of the input. It is closed with the snapshot. */
  scratchFile(): ScratchFile {
    const file = new ScratchFile();
    this.scratchFiles.push(file);
    return file;
  }

  async close(): Promise<void> {
    for (const file of [this.copy, ...this.scratchFiles]) file?.close();
    await this.origin.close();
  }

  private async copied(options: InputOptions): Promise<ByteRanges> {
    this.copy ??= await ScratchFile.of(this.content(options, false));
    return this.copy.ranges();
  }

  private async *content(options: InputOptions, needsCopy: boolean): AsyncGenerator<Buffer> {
    const hash = this.identity === "wanted" ? createHash("sha256") : undefined;
    let size = 0;
    for await (const chunk of this.chunks(options, needsCopy)) {
      hash?.update(chunk);
      size += chunk.length;
      yield chunk;
    }
    await this.verify();
    if (hash) this.identity = { sha256: hash.digest(), size };
  }

  private async *chunks(options: InputOptions, needsCopy: boolean): AsyncGenerator<Buffer> {
    const { origin } = this;
    if (needsCopy || this.copy) {
      const copy = await this.copied({ signal: options.signal });
      yield* counted(chunksOf(copy), copy.size, options);
    } else if (origin.kind === "pipe") yield* counted(this.piped, undefined, options);
    else {
      const raw = chunksOf(origin, origin.kind === "object" ? OBJECT_CHUNK_BYTES : undefined);
      const chunks = counted(raw, origin.size, options);
      yield* this.isCompressed ? gunzip(chunks, this.label) : chunks;
    }
  }
}
