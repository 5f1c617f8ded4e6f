/** This process's end of a spool. Records that arrive during one sync to disk share the next. */
import { randomBytes } from "node:crypto";
import { type FileHandle, mkdir, open, rename } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { frame, ifMissing, newSegmentStem } from "./segments.js";

const SEGMENT_BYTES = 64 * 2 ** 20;
/** Closed after this long without a record, so that a file which a loader has removed leaves the disk. */
const IDLE_MS = 30_000;

interface OpenSegment {
  stem: string;
  file: FileHandle;
  bytes: number;
}

/** A new file outlasts a crash only once its folder is synced. Windows neither needs nor allows that. */
async function syncFolder(path: string): Promise<void> {
  if (process.platform === "win32") return;
  const folder = await open(path);
  await folder.sync().finally(() => folder.close());
}

const newWriter = (): string => randomBytes(10).toString("hex");

export class Appender {
  private writer = newWriter();
  private position = 0;
  private segment: OpenSegment | undefined;
  private group: { lines: Buffer[]; written: Promise<void> } | undefined;
  private lastStep: Promise<unknown> = Promise.resolve();
  private idleTimer: NodeJS.Timeout | undefined;

  constructor(private readonly folder: string) {}

  append(record: Buffer): Promise<void> {
    if (!this.group) {
      const lines: Buffer[] = [];
      const written = this.inTurn(() => {
        this.group = undefined;
        return this.write(lines);
      });
      this.group = { lines, written };
    }
    this.group.lines.push(...frame(record));
    return this.group.written;
  }

  /** Ends the open segment after the appends that have begun. The next record starts another. */
  seal(): Promise<void> {
    return this.inTurn(() => this.sealNow());
  }

  private inTurn(step: () => Promise<void>): Promise<void> {
    const done = this.lastStep.then(step);
    this.lastStep = done.catch(() => {});
    return done;
  }

  private async write(lines: Buffer[]): Promise<void> {
    const bytes = lines.reduce((sum, line) => sum + line.length, 0);
    try {
      while (!(await this.writeToOpenSegment(lines, bytes))) await this.sealNow();
    } catch (error) {
      // A loader may have read a part of this group, so its positions must never mean other records.
      this.writer = newWriter();
      this.position = 0;
      await this.segment?.file.truncate(this.segment.bytes).catch(() => {});
      await this.sealNow();
      throw error;
    }
    this.position += bytes;
    this.idleTimer ??= setTimeout(() => this.seal(), IDLE_MS).unref();
    this.idleTimer.refresh();
  }

  /**
   * False if a loader has sealed the segment, perhaps before these bytes were in it.
   * They are then written again at the same position, so whichever copy a loader reads, it loads them once.
   */
  private async writeToOpenSegment(lines: Buffer[], bytes: number): Promise<boolean> {
    if (this.segment && this.segment.bytes >= SEGMENT_BYTES) await this.sealNow();
    this.segment ??= await this.openSegment();
    const { segment } = this;
    const { bytesWritten } = await segment.file.writev(lines);
    if (bytesWritten < bytes) throw new Error("the disk took only a part of a write");
    await segment.file.datasync();
    segment.bytes += bytes;
    // On a network share, only opening a file is sure to reach the server.
    const found = await open(`${segment.stem}.open`).catch(ifMissing);
    await found?.close();
    return found !== undefined;
  }

  private async openSegment(): Promise<OpenSegment> {
    const folder = resolve(this.folder);
    const firstMade = await mkdir(folder, { recursive: true, mode: 0o700 });
    for (let made = folder; firstMade && made.length >= firstMade.length; made = dirname(made)) {
      await syncFolder(dirname(made));
    }
    const stem = newSegmentStem(folder, this.writer, this.position);
    const file = await open(`${stem}.open`, "ax", 0o600);
    await syncFolder(folder).catch((error: unknown) => file.close().then(() => Promise.reject(error)));
    return { stem, file, bytes: 0 };
  }

  /** It cannot fail: a segment that stays open is read all the same, and sealed by a loader later. */
  private async sealNow(): Promise<void> {
    const { segment } = this;
    this.segment = undefined;
    clearTimeout(this.idleTimer);
    this.idleTimer = undefined;
    if (!segment) return;
    await segment.file.close().catch(() => {});
    await rename(`${segment.stem}.open`, `${segment.stem}.sealed`).catch(() => {});
  }
}
