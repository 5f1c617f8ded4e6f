/** A folder that change files and extracts are dropped into. Its position lists the files in it that are published. */
import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { excerpt, FabdestError } from "../../core/errors.js";
import type { ChangeFolder } from "../../core/manifest/mirror.js";
import { type ListedFile, listFolder } from "../io/listing.js";
import type { Access } from "../io/origin.js";
import { type FileOptions, fileSets } from "./change-files.js";
import type { ChangeSource } from "./change-source.js";

/** Files that are copied side by side end in any order. */
const COPY_SPREAD_MS = 10_000;

/** By a hash of the name: the start of the hash of the content. */
type Published = Record<string, string>;

interface Listed extends ListedFile {
  id: string;
}

async function listFiles(settings: ChangeFolder, access: Access): Promise<Listed[]> {
  const files = (await listFolder(settings, access)).map((file) => ({
    ...file,
    id: createHash("sha256").update(file.name).digest("base64url").slice(0, 12),
  }));
  return settings.order === "modified" ? files.sort((a, b) => a.modifiedMs - b.modifiedMs) : files;
}

/** The files up to the first that is still being written. */
async function settledFiles(settings: ChangeFolder, access: Access): Promise<[Listed[], number]> {
  const files = await listFiles(settings, access);
  const settleMs = settings.settleSeconds * 1000;
  const youngestMs = files.reduce(
    (least, { modifiedMs }) => Math.min(least, Math.max(Date.now() - modifiedMs, 0)),
    settleMs,
  );
  if (youngestMs >= settleMs) return [files, files.length];
  await sleep(settleMs - youngestMs, undefined, { signal: access.signal });
  const versions = new Map(files.map(({ name, version }) => [name, version]));
  const later = await listFiles(settings, access);
  const growing = later.findIndex(({ name, version }) => versions.get(name) !== version);
  return [later, growing < 0 ? later.length : growing];
}

export function folderSource(settings: ChangeFolder, options: FileOptions = {}): ChangeSource {
  const { order, pattern: _pattern, settleSeconds: _settleSeconds, ...format } = settings;
  /** Saves hashing every file on every run. */
  const hashes = new Map<string, { version: string; hash: string }>();
  return async function* (request) {
    const [files, settled] = await settledFiles(settings, { signal: request.signal, context: options.context });
    const saved = (request.positions.folder ?? {}) as Published;
    let published: Published = Object.fromEntries(files.flatMap(({ id }) => (saved[id] ? [[id, saved[id]]] : [])));
    if (order === undefined) checkOrder(files.slice(0, settled).filter(({ id }) => !saved[id]));
    const lastPublished = files.findLastIndex(({ id }) => saved[id]);
    const ids = new Set(files.map(({ id }) => id));
    const departed = new Set(Object.keys(saved).flatMap((id) => (ids.has(id) ? [] : [saved[id]])));
    for (const id of hashes.keys()) if (!ids.has(id)) hashes.delete(id);
    for (const [index, { path, id, version }] of files.slice(0, settled).entries()) {
      const known = hashes.get(id);
      if (known?.version === version && known.hash === published[id]) continue;
      for await (const set of fileSets({ ...format, kind: "file", path }, request, options)) {
        if (set.version !== version) return;
        const hash = set.content.slice(0, 12);
        hashes.set(id, { version, hash });
        if (hash === published[id]) continue;
        const later = files[lastPublished]?.name ?? "";
        published = { ...published, [id]: hash };
        yield {
          ...set,
          open: index < lastPublished ? () => refuseLate(set.label, later) : set.open,
          // The content of a file that has just gone is that file, renamed.
          isLatest: index >= lastPublished && !departed.has(hash),
          positions: () => ({ folder: published }),
        };
      }
    }
  };
}

/** `initial.csv` comes after `delta_1.csv` by name, and would overwrite its rows. */
function checkOrder(files: Listed[]): void {
  let newest = files[0];
  for (const file of files) {
    if (!newest || file.modifiedMs >= newest.modifiedMs) newest = file;
    else if (newest.modifiedMs - file.modifiedMs > COPY_SPREAD_MS) {
      const problem = `${excerpt(file.name)} comes after ${excerpt(newest.name)} by name, but is older.`;
      throw new FabdestError(
        "CHANGE_REFUSED",
        problem,
        "Say which counts, with --order name or --order modified (order).",
      );
    }
  }
}

function refuseLate(label: string, later: string): never {
  const problem = `${label} is new or changed, but comes before ${excerpt(later)}, which is already published.`;
  const remedy = "If its rows are the newer ones, rename it to come last. If not, remove it, or rebuild the table.";
  throw new FabdestError("CHANGE_REFUSED", problem, remedy);
}
