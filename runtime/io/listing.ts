/** The data files of a folder, or of a path with `*` in it. */
import { basename, dirname, join } from "node:path";
import { excerpt, FabdestError } from "../../core/errors.js";
import { patternOf } from "../../core/glob.js";
import { parseStorePath, shownPath, splitQuery } from "../../core/manifest/stores.js";
import type { Access, Entry, FileState, Location } from "./origin.js";
import { placeOf } from "./place.js";

export interface Folder extends Location {
  /** Of the names to take: `*` is any text, and `?` one character. */
  pattern?: string | undefined;
}

/** Open it with `Snapshot.open`. If that has another version, the file has changed since. */
export interface ListedFile extends FileState {
  name: string;
  path: string;
}

export const MAX_FILES = 20_000;
const MAX_DEPTH = 20;
/** What tools write beside their data, or before it is complete. */
const NOT_DATA = /^[._~]|\.(tmp|temp|part|partial|filepart|crdownload|crc|lock)$|~$|^(thumbs\.db|desktop\.ini)$/i;

function childPath(folder: string, name: string): string {
  if (!parseStorePath(folder)) return join(folder, name);
  const [address, query] = splitQuery(folder);
  return `${address.replace(/\/$/, "")}/${/^https:/i.test(folder) ? encodeURIComponent(name) : name}${query}`;
}

function parentAndName(path: string): [parent: string, name: string] {
  const inStore = parseStorePath(path);
  if (!inStore) return [dirname(path), basename(path)];
  const [address, query] = splitQuery(path);
  return [address.replace(/\/[^/]+\/?$/, "") + query, basename(inStore.key)];
}

function tooMany(path: string): FabdestError {
  const problem = `${shownPath(path)} has over ${MAX_FILES} files, which is the most that are kept track of.`;
  return new FabdestError("LIMIT_EXCEEDED", problem, "Move the oldest ones, which are loaded, out of it.");
}

/** In the order of their names, which stores do not agree on. */
async function entriesOf(folder: Location, access: Access, isWanted: (name: string) => boolean): Promise<Entry[]> {
  // A store may list a folder both as a prefix and as a marker.
  const entries = new Map<string, Entry>();
  for await (const entry of (await placeOf(folder, access)).entries()) {
    if (isWanted(entry.name)) entries.set(entry.file ? entry.name : `${entry.name}/`, entry);
    if (entries.size > MAX_FILES) throw tooMany(folder.path);
  }
  // `delta_9` comes before `delta_10`.
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  return [...entries.values()].sort((a, b) => byName(a.name, b.name));
}

const dataNamed = (pattern: string): ((name: string) => boolean) => {
  const wanted = patternOf(pattern);
  return (name) => wanted.test(name) && !NOT_DATA.test(name);
};

const filesAmong = (entries: Entry[], folder: string): ListedFile[] =>
  entries.flatMap(({ name, file }) => (file ? [{ name, path: childPath(folder, name), ...file }] : []));

/** In the order of their names. Folders inside it are left out. */
export async function listFolder(folder: Folder, access: Access = {}): Promise<ListedFile[]> {
  return filesAmong(await entriesOf(folder, access, dataNamed(folder.pattern ?? "*")), folder.path);
}

/** The files that together are one table. Without a pattern, nothing in the folder that may hold rows is passed over. */
export async function listParts(folder: Folder, access: Access = {}): Promise<ListedFile[]> {
  const isData = dataNamed(folder.pattern ?? "*");
  const entries = await entriesOf(folder, access, (name) => isData(name) || /^_(delta_log|temporary)$/.test(name));
  const refuse = (what: string, remedy: string): never => {
    throw new FabdestError("SOURCE_UNREADABLE", `${shownPath(folder.path)} ${what}.`, remedy);
  };
  for (const { name, file } of entries) {
    if (name === "_delta_log")
      refuse("is a Delta table, whose files also hold deleted rows", "Read it by a query, or export it first.");
    if (name === "_temporary") refuse("is still being written by Spark", "Run again once that job has ended.");
    if (!file && folder.pattern === undefined)
      refuse(
        `holds the folder ${excerpt(name)}, whose rows would be missed`,
        "If only the files beside it count, name them with a pattern, such as *.csv.",
      );
  }
  const files = folder.pattern?.includes("/") ? await findFiles(folder, access) : filesAmong(entries, folder.path);
  return files.length > 0
    ? files
    : refuse(`has no file${folder.pattern ? ` named ${folder.pattern}` : ""}`, "Check the path.");
}

/** What a path names if that is not one file: a folder, or a pattern in one. `pattern` has a `/` for each level. */
export async function folderAt(location: Location, access: Access = {}): Promise<Folder | undefined> {
  const { store } = location;
  const hasPattern = (path: string): boolean => splitQuery(path)[0].includes("*");
  // A local name may really hold a star.
  const isLiteral = !hasPattern(location.path) || !parseStorePath(location.path);
  const kind = isLiteral ? await (await placeOf(location, access)).kind() : undefined;
  if (kind === "folder") return { path: location.path, ...(store && { store }) };
  if (kind === "file" || !hasPattern(location.path)) return undefined;
  let { path } = location;
  const levels: string[] = [];
  while (hasPattern(path)) {
    const [parent, name] = parentAndName(path);
    levels.unshift(name);
    path = parent;
  }
  return { path, pattern: levels.join("/"), ...(store && { store }) };
}

/** Every file that the pattern's levels lead to. A folder that they lead to is taken whole, at any depth. */
export async function findFiles({ path, store, pattern = "*" }: Folder, access: Access = {}): Promise<ListedFile[]> {
  const found = new Map<string, ListedFile>();
  async function walk(folder: string, levels: string[], depth: number): Promise<void> {
    if (depth > MAX_DEPTH) {
      const problem = `${shownPath(folder)} is over ${MAX_DEPTH} folders deep.`;
      throw new FabdestError("LIMIT_EXCEEDED", problem, "Remove any link that leads in a circle.");
    }
    const [level = "*", ...deeper] = levels;
    // Two stars stand for any number of folders, or none.
    if (level === "**" && deeper.length > 0) await walk(folder, deeper, depth);
    for (const { name, file } of await entriesOf({ path: folder, store }, access, dataNamed(level))) {
      const child = childPath(folder, name);
      if (!file) await walk(child, level === "**" ? levels : deeper, depth + 1);
      else if (deeper.length === 0) found.set(child, { name, path: child, ...file });
      if (found.size > MAX_FILES) throw tooMany(path);
    }
  }
  await walk(path, pattern.split("/"), 0);
  return [...found.values()];
}

/** Signs in, and opens the file or lists the folder. Throws what a run would. */
export async function tryLocation(location: Folder, access: Access): Promise<void> {
  const folder = await folderAt(location, access);
  if (folder) await findFiles({ ...folder, pattern: folder.pattern ?? location.pattern }, access);
  else if (location.path !== "-") await (await (await placeOf(location, access)).open()).close();
}
