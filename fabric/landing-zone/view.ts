/** A table's state, checked against its folder. */
import { evolve } from "../../core/mirror/shape.js";
import { conflict, retryConflicts } from "../retry.js";
import { remainder, resume } from "./claim.js";
import { emptied, type TableState } from "./state.js";
import type { Entry, StoredState, TableStore } from "./store.js";
import { readDataFiles, takeOver } from "./takeover.js";

export interface Inspection extends StoredState {
  /** The table as it really is. Undefined where there is none, and without a seal where we have not yet written to it. */
  table: TableState | undefined;
  /** The staged files, listed after the state was read. */
  staged: Set<string>;
}

export interface LookOptions {
  /** The caller is about to drop the table, so what its folder holds does not matter. */
  dropping?: boolean | undefined;
  /** For taking over a folder whose files have all gone. */
  nextFile?: number | undefined;
}

/** Someone else has deleted the table's folder. */
export function hasLostFolder({ state, table }: Inspection): boolean {
  return state.table?.folder !== undefined && table?.folder === undefined;
}

/** Another tool may have published since our last commit. */
async function caughtUp(store: TableStore, table: TableState, folder: string, entries: Entry[]): Promise<TableState> {
  if ((await store.freeNumber(folder, entries, table.nextFile)) === table.nextFile) return table;
  const data = await readDataFiles(store, folder, entries);
  if (!data) throw conflict(store.label);
  const added = data.columns.filter(({ name }) => !table.columns.some((column) => column.name === name));
  const shape = evolve(store.label, table, { key: [], columns: added });
  return { ...table, ...shape, nextFile: data.highest + 1, rowsBefore: table.rowsBefore ?? 0 };
}

type Found = TableState | undefined;

async function actualTable(store: TableStore, recorded: TableState | undefined, options: LookOptions): Promise<Found> {
  for (const folder of new Set([recorded?.folder ?? [], store.folders].flat())) {
    const entries = await store.files.list(folder);
    if (!entries) continue;
    const isOurs = recorded && entries.some(({ name }) => name === recorded.seal);
    if (options.dropping) return isOurs ? recorded : undefined;
    if (isOurs) return caughtUp(store, recorded, folder, entries);
    return (await takeOver(store, folder, entries, options.nextFile)) ?? Promise.reject(conflict(store.label));
  }
  return recorded?.folder ? emptied(recorded) : recorded;
}

/** It throws WRITE_CONFLICT where the state or the folder changed while it was read. */
async function viewOf(
  store: TableStore,
  stored: StoredState,
  staged: Set<string>,
  options: LookOptions,
): Promise<Inspection> {
  const requireUnmoved = async (): Promise<void> => {
    if ((await store.readState()).etag !== stored.etag) throw conflict(store.label);
  };
  const table = await actualTable(store, stored.state.table, options).catch(async (error: unknown) => {
    await requireUnmoved();
    throw error;
  });
  // What looks like another tool's work may be that of a rival, which changes the state first.
  if (table !== stored.state.table) await requireUnmoved();
  return { ...stored, table, staged };
}

/** One attempt of `settle`, for a caller that repeats it itself. */
export async function settleOnce(store: TableStore, options: LookOptions): Promise<Inspection> {
  const stored = await store.readState();
  const { state, etag } = stored;
  const staged = await store.staged();
  const lost = state.claim.lost ? undefined : await resume(store, state.table, remainder(state.claim, staged));
  if (lost) {
    // Fabric will move the other tool's file away, and nothing would then show that the number is used.
    await store.swapState(etag, { ...state, claim: { ...state.claim, lost } });
    throw conflict(store.label);
  }
  for (const name of state.claim.discard) staged.delete(name);
  return viewOf(store, stored, staged, options);
}

/** Finishes what the last commit left undone, whoever made it, and then looks. */
export function settle(store: TableStore, options: LookOptions = {}): Promise<Inspection> {
  return retryConflicts(store.fabric.retryContext, () => settleOnce(store, options));
}

/** Looks without writing. A table whose folder is yet to be made counts as made. */
export function inspect(store: TableStore): Promise<Inspection> {
  return retryConflicts(store.fabric.retryContext, async () => {
    const stored = await store.readState();
    const { table, claim } = stored.state;
    const staged = await store.staged();
    const left = remainder(claim, staged);
    return left.drop || left.moves.length > 0 ? { ...stored, table, staged } : viewOf(store, stored, staged, {});
  });
}
