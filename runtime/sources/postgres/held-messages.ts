/** Holds each table's messages until they are published. A transaction may be larger than memory. */
import { ByteSink } from "../../../core/batch/bytes.js";
import { ScratchFile } from "../../io/scratch.js";

const SEGMENT_BYTES = 2 ** 19;
const MEMORY_BYTES = 2 ** 24;

interface Queue {
  segments: { position: number; length: number }[];
  newest: ByteSink;
}

export class HeldMessages {
  size = 0;
  private readonly file = new ScratchFile();
  private readonly queues = new Map<number, Queue>();
  private memoryBytes = 0;

  has(oid: number): boolean {
    return this.queues.has(oid);
  }

  /** Adds the bytes from `start` on. */
  add(oid: number, message: Buffer, start: number): void {
    let queue = this.queues.get(oid);
    if (!queue) {
      queue = { segments: [], newest: new ByteSink() };
      this.queues.set(oid, queue);
    }
    const { newest } = queue;
    const length = message.length - start;
    this.memoryBytes -= newest.bytes.length;
    newest.reserve(length);
    this.memoryBytes += newest.bytes.length;
    newest.length += message.copy(newest.bytes, newest.length, start);
    this.size += length;
    if (newest.length >= SEGMENT_BYTES) this.spill(queue);
    if (this.memoryBytes < MEMORY_BYTES) return;
    for (const each of this.queues.values()) {
      this.spill(each);
      each.newest.clear(0);
    }
    this.memoryBytes = 0;
  }

  /** Runs of whole messages, in order. Each is lent. */
  *read(oid: number): Generator<Buffer> {
    const queue = this.queues.get(oid);
    if (!queue) return;
    const sink = new ByteSink();
    for (const { position, length } of queue.segments) {
      sink.reserve(length);
      yield sink.bytes.subarray(0, this.file.read(sink.bytes, position, length));
    }
    yield queue.newest.bytes.subarray(0, queue.newest.length);
  }

  close(): void {
    this.file.close();
  }

  private spill({ segments, newest }: Queue): void {
    const { bytes, length } = newest;
    if (length > 0) segments.push({ position: this.file.append(bytes.subarray(0, length)), length });
    newest.clear();
  }
}
