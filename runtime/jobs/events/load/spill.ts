/** What a load cannot hold in memory waits in a scratch file until its table is loaded. */
import type { FileHandle } from "node:fs/promises";
import type { ColumnChunk } from "../../../../fabric/parquet/column-encoder.js";
import { chunkBytes, type RowGroup } from "../../../../fabric/parquet/writer.js";
import { openScratchFile } from "../../../io/scratch.js";

export interface Extent {
  offset: number;
  length: number;
}

export class Spill {
  private file: Promise<FileHandle> | undefined;
  private size = 0;
  private lastTurn: Promise<void> = Promise.resolve();

  /** One call at a time. */
  async write(pieces: Uint8Array[]): Promise<Extent> {
    const length = pieces.reduce((sum, piece) => sum + piece.length, 0);
    this.file ??= openScratchFile();
    const file = await this.file;
    const { bytesWritten } = await file.writev(pieces);
    // A full disk takes a part. Writing the rest gives its error.
    if (bytesWritten < length) await file.appendFile(Buffer.concat(pieces).subarray(bytesWritten));
    this.size += length;
    return { offset: this.size - length, length };
  }

  async read({ offset, length }: Extent): Promise<Buffer> {
    const bytes = Buffer.allocUnsafeSlow(length);
    await (await this.file)?.read(bytes, 0, length, offset);
    return bytes;
  }

  /** Large tables are read back one at a time, as each upload holds several blocks in memory. */
  async *inTurn<T>(items: AsyncIterable<T>): AsyncGenerator<T> {
    const before = this.lastTurn;
    let endTurn = (): void => {};
    this.lastTurn = new Promise((resolve) => {
      endTurn = resolve;
    });
    try {
      await before;
      yield* items;
    } finally {
      endTurn();
    }
  }

  async close(): Promise<void> {
    await (await this.file?.catch(() => undefined))?.close();
  }
}

const SIZES = 3;

/** A row count and a chunk count, each chunk's three sizes, and then the chunks. */
export function packGroup({ rowCount, chunks }: RowGroup): Uint8Array[] {
  const sizes = chunks.flatMap((chunk) => [
    chunkBytes(chunk),
    chunk?.uncompressedBytes ?? 0,
    chunk?.dictionaryBytes ?? 0,
  ]);
  const head = new Uint8Array(Uint32Array.from([rowCount, chunks.length, ...sizes]).buffer);
  return [head, ...chunks.flatMap((chunk) => chunk?.pages ?? [])];
}

export function unpackGroup(bytes: Buffer): RowGroup {
  const [rowCount = 0, chunkCount = 0] = new Uint32Array(bytes.buffer, bytes.byteOffset, 2);
  const sizes = new Uint32Array(bytes.buffer, bytes.byteOffset + 8, chunkCount * SIZES);
  let end = 8 + sizes.byteLength;
  const chunks = Array.from({ length: chunkCount }, (_, index): ColumnChunk | undefined => {
    const [size = 0, uncompressedBytes = 0, dictionaryBytes = 0] = sizes.subarray(index * SIZES);
    end += size;
    return size === 0 ? undefined : { pages: [bytes.subarray(end - size, end)], uncompressedBytes, dictionaryBytes };
  });
  return { rowCount, chunks };
}
