/** Where accepted requests wait for their load. */
import type { Backlog } from "../context.js";
import type { RecordHeader } from "./record.js";

/** One ordered run of records: what one process spooled, or a partition of a topic. */
export interface Partition {
  /** Its name in the ledger. A name and a position must never come to mean another record. */
  writer: string;
  /** Records up to this position were released. */
  start: number;
  /** The position of the last record, or beyond it. */
  end: number;
  /** Some positions hold no record, so `end` itself is released once all before it was read. */
  hasGaps?: boolean;
}

export interface QueuedRecord {
  /** Rises within a partition and is above 0: the byte at which the record ends, or its offset plus one. */
  position: number;
  bytes: Buffer;
  /** It failed its checksum, so it is kept with the rejected events. */
  damaged?: boolean;
  /** Set where `bytes` is a bare body that another producer wrote. It may be any bytes. */
  header?: RecordHeader;
}

/**
 * Any number of loaders may read the same records, and any record may be read again after its release: the ledger
 * lets each into a table once. A queue must only never skip a record that was not released.
 */
export interface EventQueue {
  /** Resolves once the record, which holds no line feed, would outlast a crash. Throws QUEUE_FULL at its bound. */
  append(record: Buffer): Promise<void>;
  /** The partitions that this process should load now, leaving out those in which nothing waits. */
  pending(): Promise<Partition[]>;
  /**
   * The records after `start` and up to `end`, in order. A load may read a partition more than once.
   * Asking for more records may overwrite the bytes of the last ones.
   * Throws WRITER_FENCED if the partition has gone to another loader.
   */
  read(partition: Partition): AsyncIterable<QueuedRecord[]>;
  /** Every table has the records up to this position. */
  release(writer: string, position: number): Promise<void>;
  /** It may have been measured this long ago. Default 0. */
  backlog(maxAgeMs?: number): Promise<Backlog>;
  /** Waits for the appends that have begun. */
  close(): Promise<void>;
}
