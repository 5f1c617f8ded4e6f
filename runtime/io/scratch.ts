/** Where every job keeps what does not fit in memory. */
import { randomUUID } from "node:crypto";
import { closeSync, mkdirSync, openSync, readSync, unlinkSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { FabdestError, messageOf } from "../../core/errors.js";
import type { ByteRanges } from "./input.js";

/** Not in the state folder: that may be a network share, where a file without a name cannot be read. */
export function scratchFolder(): string {
  return process.env.FABDEST_SCRATCH_DIR || tmpdir();
}

function openNameless(folder: string): number {
  mkdirSync(folder, { recursive: true });
  const path = join(folder, `fabdest-${randomUUID()}`);
  const descriptor = openSync(path, "wx+", 0o600);
  unlinkSync(path);
  return descriptor;
}

/** An append-only file that is made at its first write. It has no name, so a crash leaves nothing behind. */
export class ScratchFile {
  size = 0;
  private descriptor: number | undefined;

  static async of(chunks: AsyncIterable<Uint8Array>): Promise<ScratchFile> {
    const file = new ScratchFile();
    try {
      for await (const chunk of chunks) file.append(chunk);
      return file;
    } catch (error) {
      file.close();
      throw error;
    }
  }

  /** Gives the position at which the bytes start. */
  append(bytes: NodeJS.ArrayBufferView): number {
    const { size: start } = this;
    try {
      this.descriptor ??= openNameless(scratchFolder());
      // A disk that fills takes a part. Writing the rest gives its error.
      for (let done = 0; done < bytes.byteLength; )
        done += writeSync(this.descriptor, bytes, done, bytes.byteLength - done, start + done);
    } catch (cause) {
      const problem = `A scratch file cannot be written in ${scratchFolder()}: ${messageOf(cause)}.`;
      const remedy = "Make room there, or name a folder on a local disk with FABDEST_SCRATCH_DIR.";
      throw new FabdestError("SCRATCH_UNAVAILABLE", problem, remedy, { cause });
    }
    this.size += bytes.byteLength;
    return start;
  }

  /** Gives the number of bytes read. */
  read(target: NodeJS.ArrayBufferView, position: number, bytes: number = target.byteLength): number {
    return this.descriptor === undefined ? 0 : readSync(this.descriptor, target, 0, bytes, position);
  }

  ranges(): ByteRanges {
    return { size: this.size, read: async (target, position) => this.read(target, position) };
  }

  close(): void {
    if (this.descriptor !== undefined) closeSync(this.descriptor);
    this.descriptor = undefined;
  }
}
