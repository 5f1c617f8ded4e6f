/** What a mirrored table refuses, so that no ordinary slip leaves it wrong. */
import { OPERATIONS, type SourceColumn } from "../../../core/batch/batch.js";
import { excerpt, FabdestError, printable } from "../../../core/errors.js";
import type { MirrorSettings } from "../../../core/manifest/mirror.js";
import { findColumn } from "../../../core/mapping/names.js";
import { refused } from "../../../core/mirror/doubts.js";
import { mayBePart, partOf } from "../../../core/mirror/parts.js";
import { nameId } from "../../../core/mirror/published-files.js";
import { REBUILD, type Shape } from "../../../core/mirror/shape.js";
import type { TableState } from "../../../fabric/landing-zone/state.js";
import type { ChangeSet } from "../../sources/change-source.js";
import type { Reading } from "./reading.js";
import type { JobRequest } from "./run.js";
import type { MirrorRun } from "./stage.js";

/** Columns that hold values, which these rows would erase. */
export function clearedColumns({ conformer, counts, plan }: Reading, table: Shape | undefined): string[] {
  const lacked = table?.columns.filter(({ name, inUse }) => inUse && !conformer.supplied.has(name)) ?? [];
  const missing = lacked.filter(({ name }) => plan.rules.ruleOf(name).action !== "omit");
  return counts.upserts > 0 && conformer.shape.key.length > 0 ? missing.map(({ name }) => name) : [];
}

export function refuseMissing(job: MirrorRun, set: ChangeSet, reading: Reading, table: Shape | undefined): void {
  // A message is a whole row by contract. A file in which no record has a column may hold partial updates.
  if (job.settings.allowMissingColumns || (reading.rows.sparse && reading.rows.columns.length === 0)) return;
  const missing = clearedColumns(reading, table);
  if (missing.length > 0) throw wouldClear(set.label, job.store.label, missing);
}

export function wouldClear(label: string, table: string, columns: string[]): FabdestError {
  return refused(
    `${label} has no ${columns.map(excerpt).join(", ")}, so its rows would erase those values in ${table}.`,
    `Fabric replaces whole rows. Add what is missing, pass --allow-missing-columns, or ${REBUILD}.`,
  );
}

/** `where` names the source, and the line if it is known. */
export function repeatedKey(where: string, key: Record<string, string | null>): FabdestError {
  const shown = Object.entries(key).map(([name, value]) => `${printable(name)} ${excerpt(value ?? "")}`);
  return new FabdestError(
    "VALUE_INVALID",
    `${where}: two rows have the same key (${shown.join(", ")}) and other values, so one of them would be lost.`,
    "Name all the columns that identify a row in --key (key). To keep the last, pass --allow-repeats (allowRepeats).",
  );
}

/** The one measure of a mass delete: over half of the rows, and over ten unless none is left. */
export function isMassDelete(before: number, after: number): boolean {
  return after * 2 < before && (after === 0 || before - after > 10);
}

export function refuseMassDelete({ store, settings }: MirrorRun, current: TableState | undefined, rows: number): void {
  if (settings.allowDeletes) return;
  const remedy = "Nothing was changed. Check the source; if it is right, pass --allow-deletes (allowDeletes).";
  if (current?.keepsHistory && current.sentRows > 0) {
    const problem = `Rebuilding ${store.label} would delete its history of ${current.sentRows} changes.`;
    throw new FabdestError("MASS_DELETE_REFUSED", problem, remedy);
  }
  const before = current?.fullLoadRows ?? 0;
  if (!isMassDelete(before, rows)) return;
  const problem = `Rebuilding ${store.label} from ${rows} rows would delete about ${before - rows} of its ${before}.`;
  throw new FabdestError("MASS_DELETE_REFUSED", problem, remedy);
}

export function nothingToBuildFrom(label: string, table: string): FabdestError {
  const problem = `${label} has neither rows nor columns, so ${table} cannot be rebuilt from it.`;
  return new FabdestError("MASS_DELETE_REFUSED", problem, "Nothing was changed. Check the source.");
}

export function needsExtract(label: string, table: string, mode: JobRequest["mode"]): FabdestError {
  if (mode === "verify") {
    const problem = `${label} holds no full extract, so it cannot show which rows ${table} should have.`;
    return refused(problem, "Name a source that holds all the rows.");
  }
  const why = mode === "rebuild" ? "cannot be rebuilt from them" : "has been emptied, so they must wait";
  return refused(
    `${label} has changes but no full extract, and ${table} ${why}.`,
    "Nothing was published. Send a full extract first. If its rows are marked as inserts, name that file and pass --rebuild.",
  );
}

/** `isVouchedFor` where the user gives it as a full load, as some tools mark the rows of one as inserts. */
export function isFullLoad(set: ChangeSet, { operations, isExtract }: Reading, isVouchedFor: boolean): boolean {
  if (set.isComplete || set.rebuild || isExtract || operations.has(OPERATIONS.load)) return true;
  return isVouchedFor && set.files !== undefined && operations.size === 1 && operations.has(OPERATIONS.insert);
}

/** An extract that replaces one of other keys may be its next part. */
export function refusePart(
  { settings, store }: MirrorRun,
  set: ChangeSet,
  { sample }: Reading,
  table: TableState,
): void {
  const [file] = set.files ?? [];
  const last = table.files.at(-1);
  if (!file || set.hasAllParts || !sample || !table.extractKeys || !last?.isExtract) return;
  const isListed = file.found === "listed";
  const wasRewritten = file.name !== "-" && last.name === nameId(file.name);
  if (wasRewritten || (settings.allowDeletes && !isListed && !partOf(file.name))) return;
  if (!sample.overlaps(table.extractKeys))
    throw mayBePart(set.label, `the extract that ${store.label} holds`, isListed);
}

export function refuseOtherKind(label: string, { history }: MirrorSettings, table: TableState | undefined): void {
  // A table that has only been declared may become either, unless Fabric has been told its key.
  const isOpen = !table?.sentRows && !table?.rowsBefore && !(table?.seal && table.key.length > 0);
  if (isOpen || history === Boolean(table?.keepsHistory)) return;
  const [kind, flag] = history ? ["only the latest rows", "Leave out"] : ["history", "Pass"];
  throw refused(`${label} keeps ${kind}.`, `${flag} --history (history), or use another table.`);
}

/** Files staged with another tool's required columns or zoneless times do not fit a table that was rebuilt since. */
export function refuseIfWrittenDifferently(table: string, { columns }: Shape): void {
  if (!columns.some(({ required, withoutZone }) => required || withoutZone)) return;
  throw new FabdestError("WRITER_FENCED", `${table} was rebuilt during this run.`, "Nothing was published. Run again.");
}

/** A mistyped name must not let a private column through. */
export function checkRules({ plan, rows, conformer }: Reading, columns: SourceColumn[]): void {
  const { label, table, settings, rules, current, mode } = plan;
  const { userColumn } = settings;
  // A database's rules are for all its tables, and later sparse records may lack any column.
  const mayLackSome = rows.hasOwnKey || (rows.sparse && !rows.isMessages && mode === "add" && current?.sentRows);
  if (!mayLackSome) rules.ofColumns.check({ label, columns }, rules.own);
  if (userColumn === undefined) return;
  const { key, columns: stored } = conformer.shape;
  if (key.length === 0 && !settings.history && findColumn(stored, userColumn) >= 0) throw cannotErase(table);
}

export function cannotErase(table: string): FabdestError {
  const problem = `${table} has no key, so Fabric cannot delete an erased user's rows from it.`;
  return new FabdestError("SETTINGS_INVALID", problem, "Give it a key, keep history in it, or declare no userColumn.");
}
