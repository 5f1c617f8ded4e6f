/**
 * How much memory a thread holds. V8's own limit leaves buffers out, and a thread that is stuck in a loop cannot report,
 * so whatever the process has gained since the thread's last report counts as the thread's too.
 */
import { getHeapStatistics } from "node:v8";

export const MEMORY_CHECK_MS = 100;

/** One number that both threads see: the thread's bytes less the process's, as of its last report. */
export type MemoryGauge = BigInt64Array;

export function newMemoryGauge(): MemoryGauge {
  return new BigInt64Array(new SharedArrayBuffer(8)).fill(BigInt(-process.memoryUsage.rss()));
}

export function reportMemory(gauge: MemoryGauge): void {
  const { used_heap_size: heapBytes, external_memory: bufferBytes } = getHeapStatistics();
  Atomics.store(gauge, 0, BigInt(heapBytes + bufferBytes - process.memoryUsage.rss()));
}

export function heldBytes(gauge: MemoryGauge): number {
  return Number(Atomics.load(gauge, 0)) + process.memoryUsage.rss();
}
