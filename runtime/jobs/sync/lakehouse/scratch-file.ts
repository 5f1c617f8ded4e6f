import { randomUUID } from "node:crypto";
import { closeSync, mkdirSync, openSync, readSync, unlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** Made at its first write. It has no name while it is open, so a crash leaves nothing behind. */
export class ScratchFile {
  size = 0;
  private descriptor: number | undefined;

  constructor(private readonly folder: string) {}

  /** Gives the position at which the bytes start. */
  append(bytes: Uint8Array | Int32Array): number {
    this.descriptor ??= this.open();
    writeFileSync(this.descriptor, bytes);
    this.size += bytes.byteLength;
    return this.size - bytes.byteLength;
  }

  /** Gives the number of bytes read. */
  read(target: Uint8Array | Int32Array, position: number, bytes: number = target.byteLength): number {
    return readSync(this.descriptor as number, target, 0, bytes, position);
  }

  close(): void {
    if (this.descriptor !== undefined) closeSync(this.descriptor);
  }

  private open(): number {
    mkdirSync(this.folder, { recursive: true });
    const path = join(this.folder, randomUUID());
    const descriptor = openSync(path, "wx+", 0o600);
    unlinkSync(path);
    return descriptor;
  }
}
