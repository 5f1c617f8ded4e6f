/** A folder as a mirror's source. Its position lists the files in it that the table needs no more. */
import { excerpt, type FabdestError } from "../../../../core/errors.js";
import type { ChangeFolder } from "../../../../core/manifest/mirror.js";
import { shownPath } from "../../../../core/manifest/stores.js";
import { refused } from "../../../../core/mirror/doubts.js";
import type { FileOptions } from "../../../sources/change-files.js";
import type { ChangeSet } from "../../../sources/change-source.js";
import { type FolderFile, WatchedFolder } from "../../../sources/folder.js";
import type { JobSource } from "../run.js";
import { coveredBy, extractToStartFrom, refuseUnnamedParts } from "./start.js";
import { Survey } from "./survey.js";

const POSITION = "folder";
/** Files that are copied side by side end in any order. */
const COPY_SPREAD_MS = 10_000;

/** By the id of a file's name: its `mark`. */
type Position = Record<string, string>;
const mark = ({ content }: FolderFile): string => content.slice(0, 12);
const positionOf = (files: FolderFile[]): Position => Object.fromEntries(files.map((file) => [file.id, mark(file)]));

/** `initial.csv` comes after `delta_1.csv` by name, and would overwrite its rows. Parts are written in any order. */
function checkOrder(survey: Survey, files: FolderFile[]): void {
  let newest = files[0];
  for (const file of files) {
    if (!newest || file.modifiedMs >= newest.modifiedMs) newest = file;
    else if (newest.modifiedMs - file.modifiedMs > COPY_SPREAD_MS && !survey.partsWith(file).includes(newest)) {
      throw refused(
        `${excerpt(file.name)} comes after ${excerpt(newest.name)} by name, but is older.`,
        "Say which counts, with --order name or --order modified (order).",
      );
    }
  }
}

function cameLate(file: FolderFile, later: FolderFile): FabdestError {
  return refused(
    `${shownPath(file.path)} is new or changed, but comes before ${excerpt(later.name)}, which is already published.`,
    "If its rows are the newer ones, rename it to come last. If not, remove it, or rebuild the table.",
  );
}

/** An extract that is written over its own parts may have fewer than before. */
function refuseStalePart(parts: FolderFile[], saved: Position, publishedAt: string | undefined): void {
  const rewritten = parts.find((part) => saved[part.id] && saved[part.id] !== mark(part));
  const stale = parts.find((part) => saved[part.id] === mark(part) && part.modifiedMs <= Date.parse(publishedAt ?? ""));
  if (!rewritten || !stale) return;
  throw refused(
    `${excerpt(rewritten.name)} has been written anew, but ${excerpt(stale.name)} is still of the earlier extract.`,
    "Run again once all parts are written. Remove a part that is left over, or touch one that is still right.",
  );
}

async function* setsOf(survey: Survey): AsyncGenerator<ChangeSet> {
  const { folder, view, request } = survey;
  const { table, settings } = request;
  const { settled } = view;
  const saved = (table?.positions[POSITION] ?? {}) as Position;
  const wasPublished = (file: FolderFile): boolean => saved[file.id] === mark(file);
  const listed = new Set([...settled, ...view.unsettled].map(({ id }) => id));
  const departed = new Set(Object.keys(saved).flatMap((id) => (listed.has(id) || request.rebuilding ? [] : saved[id])));
  let position = Object.fromEntries(Object.entries(saved).filter(([id]) => listed.has(id)));
  const setOf = (files: FolderFile[], hasAllParts: boolean): ChangeSet => {
    position = { ...position, ...positionOf(files) };
    return {
      ...folder.read(files, request),
      files: files.map((file) => ({ ...file, found: departed.has(mark(file)) ? "renamed" : "listed" })),
      hasAllParts: hasAllParts || folder.settings.parts === false,
      positions: () => ({ [POSITION]: position }),
    };
  };

  let first: FolderFile[] | undefined;
  if (request.rebuilding) {
    if (settled.length + view.unsettled.length === 0) return;
    first = await extractToStartFrom(survey, wasPublished);
    position = positionOf(settled.slice(0, settled.indexOf(first.at(-1) as FolderFile) + 1));
  } else if (table?.basis && !table.basis.followedBy.includes(POSITION)) {
    position = positionOf(coveredBy(survey, table.basis, wasPublished));
  }
  const isWaiting = (file: FolderFile): boolean => position[file.id] !== mark(file);
  const waiting = settled.filter(isWaiting);
  if (folder.settings.order === undefined) {
    checkOrder(
      survey,
      first
        ? settled.filter((file) => !wasPublished(file) || first.includes(file))
        : waiting.filter(({ id }) => !position[id]),
    );
  }
  const replaces = settings.fullExtracts === "replace";
  if (replaces) await refuseUnnamedParts(survey, waiting);
  const lastPublished = settled.findLastIndex(({ id }) => position[id]);
  if (first) yield setOf(first, true);

  for (const file of waiting) {
    if (!isWaiting(file)) continue;
    const isPart = replaces && survey.partOf(file) !== undefined && (await survey.kindOf(file)) === "extract";
    const files = isPart ? survey.partsWith(file) : [file];
    if (isPart && !survey.isReady(files)) return;
    if (isPart) refuseStalePart(files, saved, table?.sentAt);
    const set = setOf(files, isPart);
    const later = settled[lastPublished];
    const isLate = later && settled.indexOf(files.at(-1) as FolderFile) < lastPublished;
    // A repeat is never opened, so a renamed file may come anywhere.
    yield isLate ? { ...set, open: () => Promise.reject(cameLate(file, later)) } : set;
  }
}

export function folderSource(settings: ChangeFolder, options: FileOptions): JobSource {
  const folder = new WatchedFolder(settings, options);
  return async function* (request) {
    yield* setsOf(new Survey(folder, await folder.look(request.signal), request));
  };
}
