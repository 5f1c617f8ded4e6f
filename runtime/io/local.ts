/** Files, folders and pipes of the machine that the runtime runs on. */
import { type BigIntStats, fstatSync, statSync } from "node:fs";
import { type FileHandle, open, readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { getSystemErrorMap } from "node:util";
import { type FabdestError, messageOf, withoutSecrets } from "../../core/errors.js";
import { CHUNK_BYTES, unreadable } from "./input.js";
import { type Entry, type FileState, type Origin, type Place, type StillOrigin, sourceChanged } from "./origin.js";

/** Only the system sets the time of change, so it also shows a copy that keeps the size and the time of writing. */
function stateOf({ ino, size, mtimeNs, ctimeNs, mtimeMs }: BigIntStats): FileState {
  return { version: `${ino} ${size} ${mtimeNs} ${ctimeNs}`, size: Number(size), modifiedMs: Number(mtimeMs) };
}

/** It leaves out the system's error, which repeats the path, as that may be a connection string. */
function cannotRead(path: string, error: unknown): FabdestError {
  const system = getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0);
  const problem = `${path} cannot be read: ${system?.join(": ") ?? messageOf(error)}.`;
  return unreadable(problem, "Check the path and its permissions.");
}

async function* piped(chunks: AsyncIterable<Buffer>, label: string): AsyncGenerator<Buffer> {
  try {
    yield* chunks;
  } catch (error) {
    throw cannotRead(label, error);
  }
}

function stillFile(path: string, handle: FileHandle, opened: BigIntStats): StillOrigin {
  const label = withoutSecrets(path);
  const state = stateOf(opened);
  const check = (now: BigIntStats | undefined): void => {
    if (now && stateOf(now).version === state.version) return;
    if (now?.ino !== opened.ino || now.nlink === 0n) throw sourceChanged(label, "was replaced or removed");
    throw sourceChanged(label, now.size < opened.size ? "became shorter" : now.size > opened.size ? "grew" : "changed");
  };
  return {
    kind: "file",
    label,
    ...state,
    async read(target, position) {
      const wanted = Math.min(target.length, state.size - position);
      let done = 0;
      while (done < wanted) {
        const { bytesRead } = await handle
          .read(target, done, wanted - done, position + done)
          .catch((error: unknown) => Promise.reject(cannotRead(path, error)));
        check(fstatSync(handle.fd, { bigint: true }));
        if (bytesRead === 0) throw sourceChanged(label, "became shorter");
        done += bytesRead;
      }
      return done;
    },
    // By its path, which also shows a link that leads elsewhere now.
    verify: async () => check(await stat(path, { bigint: true }).catch(() => undefined)),
    close: () => handle.close(),
  };
}

async function openLocal(path: string): Promise<Origin> {
  if (path === "-") {
    const label = "standard input";
    return {
      kind: "pipe",
      label,
      chunks: piped(process.stdin, label),
      close: async () => void process.stdin.destroy(),
    };
  }
  const handle = await open(path).catch((error: unknown) => Promise.reject(cannotRead(path, error)));
  const stats = await handle.stat({ bigint: true });
  if (stats.isFile()) return stillFile(path, handle, stats);
  const stream = handle.createReadStream({ highWaterMark: CHUNK_BYTES });
  return { kind: "pipe", label: path, chunks: piped(stream, path), close: async () => void stream.destroy() };
}

async function* entriesOf(folder: string): AsyncGenerator<Entry> {
  const names = await readdir(folder).catch((error: unknown) =>
    Promise.reject(cannotRead(`The folder ${folder}`, error)),
  );
  for (const name of names) {
    let stats: BigIntStats | undefined;
    try {
      // Whoever tidies the folder may have removed it since.
      stats = statSync(join(folder, name), { bigint: true, throwIfNoEntry: false });
    } catch (error) {
      throw cannotRead(join(folder, name), error);
    }
    if (stats?.isFile() || stats?.isDirectory()) yield { name, file: stats.isFile() ? stateOf(stats) : undefined };
  }
}

export function localPlace(path: string): Place {
  return {
    async kind() {
      if (path === "-") return "file";
      const stats = await stat(path).catch(() => undefined);
      return stats && (stats.isDirectory() ? "folder" : "file");
    },
    open: () => openLocal(path),
    entries: () => entriesOf(path),
  };
}
