/** Removes erased users' rows from a mirror's tables, and the landing-zone files that held them. */
import type { Vector } from "../../../core/batch/vector.js";
import { excerpt, FabdestError } from "../../../core/errors.js";
import { pick } from "../../../core/manifest/index.js";
import type { MirrorSettings } from "../../../core/manifest/mirror.js";
import { findColumn } from "../../../core/mapping/names.js";
import { fabricKey } from "../../../core/mirror/history.js";
import { commit } from "../../../fabric/landing-zone/commit.js";
import { stageEmptyFile } from "../../../fabric/landing-zone/data-files.js";
import { PROCESSED_FOLDERS } from "../../../fabric/landing-zone/layout.js";
import type { TableState } from "../../../fabric/landing-zone/state.js";
import { TableStore } from "../../../fabric/landing-zone/store.js";
import { inspect } from "../../../fabric/landing-zone/view.js";
import { conflict, retryConflicts } from "../../../fabric/retry.js";
import type { RuntimeContext } from "../../context.js";
import { userIdsAt } from "../../privacy/erased-rows.js";
import type { ErasedRows, Erasure } from "../../privacy/erasure.js";
import { cannotErase } from "./guards.js";
import { capturedAmong, TableRules } from "./rules.js";
import { openTable } from "./run.js";
import { hasRows } from "./stage.js";
import { waitUntilApplied, writtenTables } from "./status.js";
import { Corrections, isAsSeen } from "./stored/corrections.js";
import { scanTable } from "./stored/scan.js";

/**
 * A change between the scan and the deletes may give a row to another user, so the scan is repeated. A busy table is
 * never still, so after this many attempts the deletes go ahead.
 */
const ATTEMPTS_ON_A_STILL_TABLE = 3;

/** The endpoint takes no staged table, so the ids are looked for here, and never sent. */
async function findRows(
  store: TableStore,
  table: TableState,
  place: number,
  erasure: Erasure,
  found: Corrections,
): Promise<void> {
  const { columns } = table;
  const ids = new Set(erasure.ids.map((id) => id.trimEnd()));
  await scanTable(store, {
    columns,
    selected: [...new Set([...fabricKey(table), columns[place]?.name as string])],
    onStart: () => found.close(),
    onBatch(vectors) {
      // The scan gives all text as varchar.
      const users = (vectors[place] as Vector).with({}, columns[place]?.type);
      for (let at = 0; at < users.length; at++) {
        const matched = userIdsAt(users, at).filter((id) => ids.has(id));
        if (matched.length > 0) found.deletes.add({ vectors, at });
        for (const id of matched) erasure.onMatch?.(id);
      }
    },
  });
}

/** Fabric leaves the newest file in place, so one without rows comes last. */
async function publishDeletes(
  store: TableStore,
  seen: TableState,
  found: Corrections,
  mustBeStill: boolean,
): Promise<void> {
  await commit(store, {
    files: [...(await found.stage(store)), await stageEmptyFile(store, seen.columns)],
    decide(current) {
      if (!current || current.seal !== seen.seal || (mustBeStill && !isAsSeen(current, seen)))
        throw conflict(store.label);
      return { ...current, sentRows: current.sentRows + found.count };
    },
  });
}

/** Gives the number of rows, or undefined for a table that has rows but no such column. */
async function eraseOnce(
  store: TableStore,
  userColumn: string,
  erasure: Erasure,
  attempt: number,
): Promise<number | undefined> {
  const { dryRun, signal } = erasure;
  // A run that has not seen the new list loses to this commit, and what it has staged goes.
  const table = dryRun
    ? (await inspect(store)).table
    : await commit(store, { files: [], sweeps: true, decide: (current) => current ?? "dropped" });
  if (typeof table !== "object" || !table.folder || table.nextFile === 1) return 0;
  const place = findColumn(table.columns, userColumn);
  if (place < 0) return hasRows(table) ? undefined : 0;
  await waitUntilApplied(store, { signal });
  const key = fabricKey(table);
  const found = new Corrections({ key, columns: table.columns });
  try {
    await findRows(store, table, place, erasure, found);
    if (found.count > 0 && key.length === 0) throw cannotErase(store.label);
    if (dryRun) return found.count;
    const mayChangeHands =
      found.count > 0 && !table.keepsHistory && !key.includes(table.columns[place]?.name as string);
    await publishDeletes(store, table, found, mayChangeHands && attempt <= ATTEMPTS_ON_A_STILL_TABLE);
    await waitUntilApplied(store, { signal });
    // They also hold rows that the table has since lost, so they go even where none was found.
    for (const folder of PROCESSED_FOLDERS) await store.files.remove(`${table.folder}/${folder}`, { recursive: true });
    return found.count;
  } finally {
    found.close();
  }
}

async function tablesOf(context: RuntimeContext, name: string, settings: MirrorSettings): Promise<TableStore[]> {
  if (settings.source?.kind !== "postgres") return [await openTable(context, settings, { name })];
  const [, zone] = pick(context.manifest.mirroredDatabases, settings.mirroredDatabase, "mirrored database");
  // What was mirrored counts, whether or not PostgreSQL still has it.
  const tables = capturedAmong(await writtenTables(context, zone), settings.source);
  return Promise.all(tables.map((table) => TableStore.open(context.fabric, zone, table)));
}

/** For the declared mirror of that name. Put the users on the list of erased ones first. It is safe to repeat. */
export async function eraseFromMirror(context: RuntimeContext, name: string, erasure: Erasure): Promise<ErasedRows[]> {
  const [, settings] = pick(context.manifest.mirrors, name, "mirror");
  if (settings.userColumn === undefined) return [];
  const erased: ErasedRows[] = [];
  let lacking = 0;
  for (const store of await tablesOf(context, name, settings)) {
    const userColumn = (await TableRules.open(context, store, settings)).settings.userColumn as string;
    const rows = await retryConflicts(context.fabric.retryContext, (attempt) =>
      eraseOnce(store, userColumn, erasure, attempt),
    );
    if (rows === undefined) lacking++;
    erased.push({ on: "mirror", table: store.label, rows: rows ?? 0 });
  }
  // Some of a PostgreSQL mirror's tables may lack the column. If all do, a mistyped name would pass for an erasure.
  if (lacking === 0 || lacking < erased.length) return erased;
  const problem = `No loaded table of the mirror ${name} has the user column ${excerpt(settings.userColumn)}.`;
  throw new FabdestError("SETTINGS_INVALID", problem, "Correct its userColumn, or load the table that has it.");
}
