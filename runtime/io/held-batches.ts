/** Batches kept on disk, for whoever must see all of a source's values before it can choose their types. */
import { Buffer } from "node:buffer";
import { setImmediate } from "node:timers/promises";
import type { Batch } from "../../core/batch/batch.js";
import { ByteSink } from "../../core/batch/bytes.js";
import { packVectors, unpackVectors } from "../../core/batch/packing.js";
import type { ColumnType } from "../../core/column-types.js";
import { ScratchFile } from "./scratch.js";

/** A batch on disk is the length of this as JSON, the length of its vectors, and then the two. */
interface Head extends Pick<Batch, "rowCount" | "origins"> {
  types: ColumnType[];
}

export class HeldBatches {
  private readonly sink = new ByteSink();

  constructor(private readonly file: ScratchFile = new ScratchFile()) {}

  add({ vectors, rowCount, origins }: Omit<Batch, "columns">): void {
    const at = typeof origins.at === "number" ? origins.at : Array.from(origins.at).slice(0, rowCount);
    const head: Head = { rowCount, origins: { ...origins, at }, types: vectors.map(({ type }) => type) };
    const json = Buffer.from(JSON.stringify(head));
    this.sink.clear();
    packVectors(vectors, this.sink);
    const packed = this.sink.bytes.subarray(0, this.sink.length);
    for (const part of [Uint32Array.of(json.length, packed.length), json, packed]) this.file.append(part);
  }

  /** Can be called any number of times. */
  async *read(columns: Batch["columns"], signal?: AbortSignal): AsyncGenerator<Batch> {
    let position = 0;
    const next = <T extends NodeJS.ArrayBufferView>(target: T): T => {
      position += this.file.read(target, position);
      return target;
    };
    while (position < this.file.size) {
      // Batches that are ready at once would otherwise hold up the event loop, and with it the upload.
      await setImmediate();
      signal?.throwIfAborted();
      const [headBytes = 0, vectorBytes = 0] = next(new Uint32Array(2));
      const { types, ...head } = JSON.parse(next(Buffer.alloc(headBytes)).toString()) as Head;
      this.sink.clear();
      this.sink.reserve(vectorBytes);
      yield { ...head, columns, vectors: unpackVectors(next(this.sink.bytes.subarray(0, vectorBytes)), types) };
    }
  }

  close(): void {
    this.file.close();
  }
}
