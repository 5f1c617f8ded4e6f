/** Loads what waits in a stream's queue. */
import { isUtf8 } from "node:buffer";
import { hasCode } from "../../../core/errors.js";
import { MAX_BODY_BYTES } from "../../../core/events/envelope.js";
import { Instant } from "../../../core/events/values.js";
import type { RuntimeContext } from "../../context.js";
import type { Partition, QueuedRecord } from "../../queue/queue.js";
import { decodeRecord } from "../../queue/record.js";
import type { InputRecord } from "./input.js";
import { Loader } from "./load/load.js";
import { type Stream, sourceOf } from "./settings.js";
import type { EventStream } from "./stream.js";

/** The most that one load takes from the queue. Its scratch file grows to about a third of this. */
const LOAD_BYTES = 2 ** 31;
/** Small enough to need no scratch file, so that a full disk can still be emptied. */
const SMALL_LOAD_BYTES = 1 * 2 ** 20;
/** The ledger gets a row for each, for each table. */
const LOAD_PARTITIONS = 500;
const MAX_RESTARTS = 10;

function inputRecord(stream: Stream, writer: string, record: QueuedRecord): InputRecord {
  const { position, bytes, damaged } = record;
  const { header, body } = (!damaged && !record.header && decodeRecord(bytes)) || { ...record, body: bytes };
  let problem = header ? undefined : "The request was damaged while it waited in the queue.";
  if (body.length > MAX_BODY_BYTES) problem ??= `It is over ${MAX_BODY_BYTES / 1024} KiB, and only that much is kept.`;
  if (record.header && !isUtf8(body)) problem ??= "It is not UTF-8.";
  return {
    writer,
    position,
    bytes: body,
    start: 0,
    end: Math.min(body.length, MAX_BODY_BYTES),
    source: sourceOf(stream, header?.source ?? "unknown"),
    receivedAt: new Instant((header?.receivedMs ?? Date.now()) * 1000),
    keepsReceivedAt: false,
    ip: header?.ip || undefined,
    path: header?.path,
    seed: () => `${writer} ${position}`,
    problem,
  };
}

interface Reach {
  partition: Partition;
  position: number;
  isWhole: boolean;
}

/** Loads from the front of the partitions, and gives how far it got in each. */
async function loadSome(loader: Loader, stream: EventStream, waiting: Partition[], maxBytes: number): Promise<Reach[]> {
  const partitions = waiting.slice(0, LOAD_PARTITIONS);
  const passes: Reach[][] = [];
  async function* read(): AsyncGenerator<InputRecord[]> {
    const reached: Reach[] = [];
    passes.push(reached);
    let bytes = 0;
    for (const partition of partitions) {
      const reach = { partition, position: partition.start, isWhole: false };
      reached.push(reach);
      for await (const records of stream.queue.read(partition)) {
        yield records.map((record) => inputRecord(stream.settings, partition.writer, record));
        reach.position = records.at(-1)?.position ?? reach.position;
        bytes += records.reduce((sum, record) => sum + record.bytes.length, 0);
        if (bytes >= maxBytes && reach.position < partition.end) return;
      }
      reach.isWhole = true;
      if (partition.hasGaps) reach.position = partition.end;
    }
  }
  await loader.load({ writers: partitions.map(({ writer }) => writer), read });
  // Where a segment has grown, the bound on bytes may end one pass earlier than another.
  const lastOf = (reached: Reach[]): number => reached.at(-1)?.position ?? 0;
  return passes.sort((a, b) => a.length - b.length || lastOf(a) - lastOf(b))[0] ?? [];
}

/** Records are released only when every table has them. Until then each run reads them again for those that lack them. */
export async function loadPending(context: RuntimeContext, stream: EventStream, signal: AbortSignal): Promise<void> {
  const loader = new Loader(context, stream.settings, signal);
  let waiting = await stream.queue.pending();
  let maxBytes = LOAD_BYTES;
  for (let restarts = 0; waiting.length > 0; ) {
    try {
      const reached = await loadSome(loader, stream, waiting, maxBytes);
      for (const { partition, position } of loader.failed.size === 0 ? reached : []) {
        if (position > partition.start) await stream.queue.release(partition.writer, position);
      }
      const begun = reached.flatMap(({ partition, position, isWhole }) =>
        isWhole ? [] : { ...partition, start: position },
      );
      waiting = [...begun, ...waiting.slice(reached.length)];
    } catch (error) {
      if (hasCode(error, "WRITER_FENCED") && ++restarts <= MAX_RESTARTS) {
        context.log.info({ job: stream.name }, error.problem);
        waiting = await stream.queue.pending();
      } else if (hasCode(error, "SCRATCH_UNAVAILABLE") && maxBytes === LOAD_BYTES) {
        maxBytes = SMALL_LOAD_BYTES;
      } else throw error;
    }
  }
  loader.check();
}
