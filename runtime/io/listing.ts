/** The data files of a folder. */
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { FabdestError } from "../../core/errors.js";
import { cannotRead, stateOf } from "./local.js";
import type { Access, FileState, Location } from "./origin.js";

export interface Folder extends Location {
  /** Of the names to take: `*` is any text, and `?` one character. */
  pattern?: string | undefined;
}

/** Open it with `Snapshot.open`. If that has another version, the file has changed since. */
export interface ListedFile extends Location, FileState {
  name: string;
}

export const MAX_FILES = 20_000;
/** What tools write beside their data, or before it is complete. */
const NOT_DATA = /^[._~]|\.(tmp|temp|part|partial|filepart|crdownload|crc|lock)$|~$|^(thumbs\.db|desktop\.ini)$/i;
/** `delta_9` comes before `delta_10`. */
const byName = new Intl.Collator("en", { numeric: true }).compare;

function patternOf(glob: string): RegExp {
  const escaped = glob.replace(/[.+^${}()|[\]\\]/g, "\\$&");
  return new RegExp(`^${escaped.replace(/\*+/g, ".*").replaceAll("?", ".")}$`, "is");
}

/** In the order of their names. Folders inside it are left out. */
export async function listFolder({ path, pattern = "*" }: Folder, _access: Access = {}): Promise<ListedFile[]> {
  const wanted = patternOf(pattern);
  const all = await readdir(path).catch((error: unknown) => Promise.reject(cannotRead(`The folder ${path}`, error)));
  const names = all.filter((name) => wanted.test(name) && !NOT_DATA.test(name)).sort(byName);
  if (names.length > MAX_FILES) {
    const problem = `The folder ${path} has ${names.length} files, and at most ${MAX_FILES} are kept track of.`;
    throw new FabdestError("LIMIT_EXCEEDED", problem, "Move the oldest ones, which are loaded, out of it.");
  }
  const listed = names.map(async (name) => {
    const file = join(path, name);
    // Whoever tidies the folder may have removed it since.
    const stats = await stat(file, { bigint: true }).catch((error: NodeJS.ErrnoException) =>
      error.code === "ENOENT" ? undefined : Promise.reject(cannotRead(file, error)),
    );
    return stats?.isFile() ? [{ name, path: file, ...stateOf(stats) }] : [];
  });
  return (await Promise.all(listed)).flat();
}
