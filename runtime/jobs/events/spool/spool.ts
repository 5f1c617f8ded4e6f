/** The queue on disk. Any number of processes may share its folder, and none takes a lock. */
import { rename, rm, writeFile } from "node:fs/promises";
import { FabdestError, messageOf } from "../../../../core/errors.js";
import { MAX_BODY_BYTES } from "../../../../core/events/envelope.js";
import { Occasional } from "../../../../core/occasional.js";
import type { Backlog } from "../../../context.js";
import type { EventQueue, Partition, QueuedRecord } from "../../../queue/queue.js";
import { decodeRecord } from "../../../queue/record.js";
import { Appender } from "./appender.js";
import { listWriters, markerPath, readSegments, type Segment, type WriterFiles } from "./segments.js";

const LEDGER_PREFIX = "spool:";
/** How long what other processes add or release may go unnoticed. */
const MEASURE_MS = 1000;

const endOf = ({ segments }: WriterFiles): number => Math.max(0, ...segments.map(({ end }) => end));

function waitingBytes({ released, segments }: WriterFiles): number {
  return segments.reduce((sum, { start, end }) => sum + Math.max(0, end - Math.max(start, released)), 0);
}

async function firstRecord(segments: Segment[], after: number): Promise<QueuedRecord | undefined> {
  for await (const [record] of readSegments(segments, after, Number.POSITIVE_INFINITY)) return record;
  return undefined;
}

export class Spool implements EventQueue {
  private readonly appender: Appender;
  private readonly measured = new Occasional(MEASURE_MS, () => this.measure());
  private bytesOnDisk = 0;
  private bytesInFlight = 0;

  constructor(
    private readonly folder: string,
    private readonly maxBytes: number,
  ) {
    this.appender = new Appender(folder);
  }

  async append(record: Buffer): Promise<void> {
    const fail = (error: unknown): never => {
      const problem = `The spool in ${this.folder} cannot be written: ${messageOf(error)}.`;
      throw new FabdestError("QUEUE_UNAVAILABLE", problem, "Check the disk's free space and permissions.");
    };
    await this.measured.ensure().catch(fail);
    const held = this.bytesOnDisk + this.bytesInFlight;
    // An empty spool takes any record, or a large one would be refused for ever.
    if (held > 0 && held + record.length > this.maxBytes) {
      const remedy = "Look for a load that fails or an exclude window, or raise spoolMegabytes.";
      throw new FabdestError("QUEUE_FULL", `The spool in ${this.folder} is full.`, remedy);
    }
    this.bytesInFlight += record.length;
    try {
      await this.appender.append(record).catch(fail);
      this.bytesOnDisk += record.length;
    } finally {
      this.bytesInFlight -= record.length;
    }
  }

  async pending(): Promise<Partition[]> {
    await this.sealAll();
    await this.sweep();
    return (await this.waiting()).map(({ id, files }) => ({
      writer: LEDGER_PREFIX + id,
      start: files.released,
      end: endOf(files),
    }));
  }

  async *read({ writer, start, end }: Partition): AsyncGenerator<QueuedRecord[]> {
    const files = (await listWriters(this.folder)).get(writer.slice(LEDGER_PREFIX.length));
    yield* readSegments(files?.segments ?? [], start, end);
  }

  async release(writer: string, position: number): Promise<void> {
    const id = writer.slice(LEDGER_PREFIX.length);
    // Segments go first: on a full disk, that makes room for the marker.
    const files = (await listWriters(this.folder)).get(id);
    if (files && position > files.released && !(await this.removeReleased(files.segments, position))) {
      await writeFile(markerPath(this.folder, id, position), "");
    }
    await this.sweep();
    this.measured.forget();
  }

  async backlog(): Promise<Backlog> {
    const waiting = await this.waiting();
    const times = waiting.map(({ first }) => decodeRecord(first.bytes)?.header.receivedMs ?? Date.now());
    const bytes = waiting.reduce((sum, { files }) => sum + waitingBytes(files), 0);
    const backlog: Backlog = { bytes, oldestMs: times.length > 0 ? Math.min(...times) : undefined };
    // The other half takes what arrives during the load, and has room for the largest request.
    if (bytes > 0 && this.maxBytes - bytes <= Math.max(this.maxBytes / 2, MAX_BODY_BYTES)) backlog.isFilling = true;
    return backlog;
  }

  close(): Promise<void> {
    return this.appender.seal();
  }

  private async measure(): Promise<void> {
    this.bytesOnDisk = (await this.backlog()).bytes;
  }

  /** The writers that have a whole record which is not released. */
  private async waiting(): Promise<{ id: string; files: WriterFiles; first: QueuedRecord }[]> {
    const found = [];
    for (const [id, files] of await listWriters(this.folder)) {
      const first = await firstRecord(files.segments, files.released);
      if (first) found.push({ id, files, first });
    }
    return found;
  }

  /**
   * Only a sealed segment can be removed once it is loaded. A writer that is alive notices, and goes on in a new one. A
   * network share may refuse while it has the file open, and then a later load seals it.
   */
  private async sealAll(): Promise<void> {
    await this.appender.seal();
    const segments = [...(await listWriters(this.folder)).values()].flatMap((files) => files.segments);
    for (const { stem, isSealed } of segments)
      if (!isSealed) await rename(`${stem}.open`, `${stem}.sealed`).catch(() => {});
  }

  /** Removes the files that are no longer needed. */
  private async sweep(): Promise<void> {
    for (const { segments, released, markers } of (await listWriters(this.folder)).values()) {
      const isDone = await this.removeReleased(segments, released);
      for (const marker of isDone ? markers : markers.slice(0, -1)) await rm(marker, { force: true });
    }
  }

  /** Gives whether no segment is left that starts before the position. */
  private async removeReleased(segments: Segment[], position: number): Promise<boolean> {
    let isDone = true;
    for (const segment of segments) {
      if (segment.isSealed && !(await firstRecord([{ ...segment, end: Number.POSITIVE_INFINITY }], position))) {
        await rm(`${segment.stem}.sealed`, { force: true });
      } else isDone &&= segment.start >= position;
    }
    return isDone;
  }
}
