/** For an input whose types are known only at its end, and that is too dear to read twice. */
import { setImmediate } from "node:timers/promises";
import type { Vectors } from "../../core/batch/batch.js";
import { ByteSink } from "../../core/batch/bytes.js";
import { packVectors, unpackVectors } from "../../core/batch/packing.js";
import type { ColumnType } from "../../core/column-types.js";
import type { ScratchFile } from "../io/scratch.js";

/** Reads all the batches into the file, and gives them again from there. Only their vectors may be lent. */
export async function held<T extends Vectors>(
  all: AsyncIterable<T>,
  file: ScratchFile,
  signal: AbortSignal | undefined,
): Promise<AsyncIterable<T>> {
  const parts: { rest: T; position: number; bytes: number; types: ColumnType[] }[] = [];
  const sink = new ByteSink();
  for await (const batch of all) {
    sink.clear();
    packVectors(batch.vectors, sink);
    const position = file.append(sink.bytes.subarray(0, sink.length));
    const types = batch.vectors.map(({ type }) => type);
    parts.push({ rest: { ...batch, vectors: [] }, position, bytes: sink.length, types });
  }
  async function* readBack(): AsyncGenerator<T> {
    for (const { rest, position, bytes, types } of parts) {
      // Batches that are ready at once would otherwise hold up the event loop, and with it the upload.
      await setImmediate();
      signal?.throwIfAborted();
      file.read(sink.bytes, position, bytes);
      yield { ...rest, vectors: unpackVectors(sink.bytes, types) };
    }
  }
  return readBack();
}
