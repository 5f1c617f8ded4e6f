/** Where in a folder a table starts again: at a full extract in it, or after one from elsewhere. */
import { excerpt, FabdestError } from "../../../../core/errors.js";
import { shownPath } from "../../../../core/manifest/stores.js";
import { mayBeSuperseded } from "../../../../core/mirror/doubts.js";
import type { KeySample } from "../../../../core/mirror/key-sample.js";
import { mayBePart } from "../../../../core/mirror/parts.js";
import type { Basis } from "../../../../core/mirror/published-files.js";
import { sourceChanged } from "../../../io/origin.js";
import type { FolderFile } from "../../../sources/folder.js";
import { isMassDelete, needsExtract } from "../guards.js";
import type { Survey } from "./survey.js";

/** Whether `next` holds all the source's rows anew, and does not merely add to the extract before it. */
async function succeeds(survey: Survey, next: FolderFile[], keys: KeySample, earlier: KeySample): Promise<boolean> {
  const { fullExtracts, allowDeletes } = survey.request.settings;
  if (fullExtracts === "replace" && (await survey.kindOf(next[0] as FolderFile)) === "extract") return true;
  return keys.overlaps(earlier.sketch()) && (allowDeletes || !isMassDelete(earlier.rows, keys.rows));
}

/** Two extracts in a row that have other keys may be parts of one, and the second would delete the first's rows. */
export async function refuseUnnamedParts(survey: Survey, files: FolderFile[]): Promise<void> {
  if (survey.folder.settings.parts === false || files.length < 2) return;
  let earlier: { file: FolderFile; keys?: KeySample } | undefined;
  for (const file of files) {
    const isCandidate = !survey.partOf(file) && (await survey.kindOf(file)) === "extract";
    const keys = isCandidate && earlier ? await survey.keysOf([file]) : undefined;
    if (earlier && keys && !keys.overlaps((earlier.keys ?? (await survey.keysOf([earlier.file]))).sketch())) {
      throw mayBePart(shownPath(file.path), excerpt(earlier.file.name), true);
    }
    earlier = isCandidate ? { file, ...(keys && { keys }) } : undefined;
  }
}

async function lastExtract(survey: Survey): Promise<FolderFile[] | undefined> {
  const extracts: FolderFile[][] = [];
  const taken = new Set<FolderFile>();
  for (const file of survey.view.settled) {
    if (taken.has(file) || (await survey.kindOf(file)) === "changes") continue;
    const parts = (await survey.kindOf(file)) === "extract" ? survey.partsWith(file) : [file];
    extracts.push(parts);
    for (const part of parts) taken.add(part);
  }
  if (extracts.length < 2) return extracts[0];
  let last: { files: FolderFile[]; keys: KeySample } | undefined;
  for (const files of extracts) {
    const keys = await survey.keysOf(files);
    if (!last || (await succeeds(survey, files, keys, last.keys))) last = { files, keys };
  }
  return last?.files;
}

/** The table has had files since this extract. A rebuild from it is right only if the folder still has them all. */
function refuseGap(survey: Survey, extract: FolderFile, wasPublished: boolean): void {
  const { table, store } = survey.request;
  const { settled } = survey.view;
  const files = table?.files ?? [];
  const at = files.findLastIndex(({ content }) => content === extract.content);
  const isOld = at >= 0 || wasPublished || extract.modifiedMs < (table?.basis?.takenMs ?? 0);
  if (!isOld) return;
  const contents = settled.map(({ content }) => content);
  const later = files.slice(at + 1);
  let next = settled.indexOf(extract) + 1;
  const gone = later.filter((file, index) => {
    const hasGrown = later.slice(index + 1).find(({ name }) => name === file.name)?.isGrown;
    const found = hasGrown ? next - 1 : contents.indexOf(file.content, next);
    if (found >= 0) next = found + 1;
    return found < 0;
  });
  if (gone.length === 0) return;
  const problem = `${store.label} has taken files since ${excerpt(extract.name)}, and the folder lacks ${gone.length} of them, or has them in another order. So it cannot tell which rows the table should have.`;
  throw new FabdestError("CHANGE_REFUSED", problem, "Nothing was changed. Add a new full extract to the folder.");
}

/** The files of the extract that a rebuild starts from. The files after it follow, and those before it are passed over. */
export async function extractToStartFrom(
  survey: Survey,
  wasPublished: (file: FolderFile) => boolean,
): Promise<FolderFile[]> {
  const { request, view, folder } = survey;
  const label = `The folder ${shownPath(folder.settings.path)}`;
  const files = await lastExtract(survey);
  if (files ? !survey.isReady(files) : view.unsettled.length > 0) throw sourceChanged(label, "was being written to");
  const last = files?.at(-1);
  if (!files || !last) throw needsExtract(label, request.store.label, request.mode);
  const at = view.settled.indexOf(last);
  if (request.settings.fullExtracts === "replace")
    await refuseUnnamedParts(survey, view.settled.slice(Math.max(at - 1, 0), at + 1));
  refuseGap(survey, last, wasPublished(last));
  const isNew = !request.table?.files.some(({ content }) => content === last.content);
  const old = view.settled
    .slice(at + 1)
    .find((file) => request.table?.files.some(({ content }) => content === file.content));
  if (isNew && old && request.again !== "all") throw mayBeSuperseded(shownPath(old.path), request.store.label);
  return files;
}

/**
 * The files that the table needs no more, now that it has been rebuilt from elsewhere. Those that it had taken should
 * be older than the extract, and those that wait newer.
 */
export function coveredBy(survey: Survey, basis: Basis, wasPublished: (file: FolderFile) => boolean): FolderFile[] {
  const { table, store, again } = survey.request;
  const { settled } = survey.view;
  const at = settled.findLastIndex(({ content }) => content === basis.content);
  if (at >= 0) return settled.slice(0, at + 1);
  const superseded = new Set(
    table?.files.flatMap(({ content, isSuperseded, name }) => (isSuperseded ? name + content : [])),
  );
  return settled.filter((file) => {
    const isOld = wasPublished(file) || superseded.has(file.id + file.content);
    // A time after the rebuild is that of a copy or a touch.
    const isInDoubt = isOld
      ? file.modifiedMs > basis.takenMs && file.modifiedMs <= basis.publishedMs
      : file.modifiedMs < basis.takenMs;
    if (!isInDoubt || again === "all") return isOld && !isInDoubt;
    if (isOld) throw mayBeSuperseded(shownPath(file.path), store.label);
    const problem = `${shownPath(file.path)} has not been published, but is older than the extract that ${store.label} was rebuilt from.`;
    throw new FabdestError(
      "CHANGE_REFUSED",
      problem,
      "If the extract holds its changes, remove it. If they are newer, pass --again.",
    );
  });
}
