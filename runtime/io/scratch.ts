import { randomUUID } from "node:crypto";
import { type FileHandle, mkdir, open, unlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf } from "../../core/errors.js";
import { unreadable } from "./input.js";

/** It has no name, so it is gone once it is closed or the process dies. */
export async function openScratchFile(folder: string = tmpdir()): Promise<FileHandle> {
  const path = join(folder, `fabdest-${randomUUID()}`);
  await mkdir(folder, { recursive: true });
  const file = await open(path, "wx+", 0o600);
  await unlink(path);
  return file;
}

/** Writes the bytes to a scratch file. */
export async function spill(bytes: AsyncIterable<Uint8Array>, folder: string = tmpdir()): Promise<FileHandle> {
  let file: FileHandle | undefined;
  try {
    file = await openScratchFile(folder);
    await writeFile(file, bytes);
    return file;
  } catch (error) {
    await file?.close();
    if (file && (error as NodeJS.ErrnoException | null)?.code !== "ENOSPC") throw error;
    const problem = `The input must be held in ${folder} while it is read, which failed: ${messageOf(error)}.`;
    throw unreadable(problem, "Make room in that folder, and let the runtime write to it.", error);
  }
}
