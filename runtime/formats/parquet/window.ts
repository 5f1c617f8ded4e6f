import { NO_BYTES } from "../../../core/batch/bytes.js";
import type { ByteRanges } from "../../io/input.js";

/** A part of a file, in a buffer that is used again as the reading moves on. */
export class FileWindow {
  private buffer = NO_BYTES;
  private start = 0;
  private end = 0;

  constructor(private readonly file: ByteRanges) {}

  /** The bytes from `start` to `end`, valid until the next call. If it must read, it reads on as far as `aheadTo`. */
  async bytes(start: number, end: number, aheadTo: number = end): Promise<Buffer> {
    if (!(start >= 0 && end >= start && end <= this.file.size)) throw new Error("a part of it lies outside the file");
    if (start < this.start || end > this.end) await this.move(start, Math.min(Math.max(end, aheadTo), this.file.size));
    return this.buffer.subarray(start - this.start, end - this.start);
  }

  private async move(start: number, end: number): Promise<void> {
    const { buffer: old } = this;
    const length = end - start;
    // Row groups differ a little in size, so some spare room saves a new buffer for each.
    if (length > old.length) this.buffer = Buffer.allocUnsafeSlow(Math.ceil(length * 1.125));
    const overlaps = start >= this.start && start < this.end;
    const kept = overlaps ? old.copy(this.buffer, 0, start - this.start, this.end - this.start) : 0;
    const read = await this.file.read(this.buffer.subarray(kept, length), start + kept);
    if (kept + read < length) throw new Error("it ends too early");
    [this.start, this.end] = [start, end];
  }
}
