/** Reads a change set into staged files. A file may be read twice, where the first pass shows how it must be read. */
import type { Log } from "../../../core/log.js";
import type { MirrorSettings } from "../../../core/manifest/mirror.js";
import { datingColumns, hasOperations } from "../../../core/mirror/change-columns.js";
import { startsAsCopy, wasEdited } from "../../../core/mirror/doubts.js";
import type { RowPrint } from "../../../core/mirror/published-files.js";
import { OutOfSequence } from "../../../core/mirror/sequence.js";
import { stageEmptyFile, stageRows, type TableBatch } from "../../../fabric/landing-zone/data-files.js";
import type { TableState } from "../../../fabric/landing-zone/state.js";
import type { TableStore } from "../../../fabric/landing-zone/store.js";
import type { ChangeRows, ChangeSet, Positions } from "../../sources/change-source.js";
import { refuseMissing } from "./guards.js";
import { drops, type Mode } from "./mode.js";
import { type Lessons, Reading } from "./reading.js";
import type { TableRules } from "./rules.js";

export interface MirrorRun {
  store: TableStore;
  settings: MirrorSettings;
  rules: TableRules;
  log: Log;
  /** The table as last seen, and the positions that the source started from. */
  table: TableState | undefined;
  from: Positions;
  /** As far as it is known before the set is opened. */
  mode: "add" | "fill" | "rebuild";
  /** Which files are published although their rows may have been: all, those that are not plainly repeats, or none. */
  again: "all" | "copies" | "none";
  nextFile: number | undefined;
  fileBytes: number | undefined;
  signal: AbortSignal | undefined;
}

export interface Staged {
  mode: Mode;
  /** Staged Parquet files, in order. */
  names: string[];
  reading: Reading;
  print: RowPrint | undefined;
  /** How many of its first rows were left out, as the table has them. */
  publishedRows: number;
}

export const hasRows = (table: TableState | undefined): boolean => Boolean(table?.sentRows || table?.rowsBefore);

/** Each change says when it was made, so equal rows can only be a copy. */
export const isDated = (rows: ChangeRows): boolean =>
  rows.isMessages === true || datingColumns(rows.columns).length > 0;

function modeOf({ mode, settings, table }: MirrorRun, set: ChangeSet, rows: ChangeRows): Mode {
  if (mode !== "add") return mode;
  const isWhole = set.isExtract ?? (!rows.isMessages && !hasOperations(rows.columns));
  if (!set.rebuild && !(isWhole && settings.fullExtracts === "replace" && hasRows(table))) return "add";
  if (settings.history) return hasRows(table) ? "restate" : "add";
  return set.rebuild ? "rebuild" : "replace";
}

/** How many of a file's first rows the table has. It throws where that is not clear. */
function publishedRows({ again, store, table }: MirrorRun, set: ChangeSet, reading: Reading): number {
  const kinship = reading.printer?.kinship();
  if (!kinship || kinship.kind === "none") return 0;
  const { kind, file, rows } = kinship;
  if (kind === "grown") return again === "all" && rows === reading.printer?.print()?.count ? 0 : rows;
  if (again === "all") return 0;
  if (kind === "edited") {
    if (reading.onlyAppends) throw wasEdited(set.label, store.label);
    return 0;
  }
  if (isDated(reading.rows)) return rows;
  // With a key, the last changes can be applied twice.
  if (again === "copies" || (!reading.onlyAppends && file === table?.files.at(-1) && !file.isSuperseded)) return 0;
  throw startsAsCopy(set.label, store.label, rows);
}

async function stageOnce(
  job: MirrorRun,
  set: ChangeSet,
  rows: ChangeRows,
  lessons: Lessons,
): Promise<Staged | Lessons> {
  const { store, settings, rules, table: current, signal } = job;
  const mode = modeOf(job, set, rows);
  if (!drops(mode)) rules.refuseOtherHashing(store.label, current);
  const erased = await rules.erasedUsers();
  const plan = { label: set.label, table: store.label, settings, rules, erased, current, lessons, signal, mode };
  const reading = new Reading(plan, set, rows);
  async function* checked(): AsyncGenerator<TableBatch> {
    for await (const batch of reading.batches()) {
      if (mode === "add") refuseMissing(job, set, reading, current);
      yield batch;
    }
  }
  const names: string[] = [];
  try {
    await stageRows(store, checked(), names, job.fileBytes);
    const print = lessons.start?.print ?? reading.printer?.print();
    const start = { publishedRows: publishedRows(job, set, reading), print };
    if (reading.isOnlyLooking) return { ...lessons, start };
    const { shape, supplied } = reading.conformer;
    const showsMore = mode !== "add" || !current?.seal || shape.columns.length > current.columns.length;
    if (names.length === 0 && showsMore && supplied.size > 0) names.push(await stageEmptyFile(store, shape.columns));
    await set.verify?.();
    return { mode, names, reading, print, publishedRows: lessons.start?.publishedRows ?? 0 };
  } catch (error) {
    await store.tidy(names);
    if (error instanceof OutOfSequence) return { ...lessons, isOutOfSequence: true };
    throw error;
  }
}

export async function stage(job: MirrorRun, set: ChangeSet, lessons: Lessons = {}): Promise<Staged> {
  const rows = await set.open();
  const outcome = await stageOnce(job, set, rows, lessons).finally(() => rows.close?.());
  return "mode" in outcome ? outcome : stage(job, set, outcome);
}
