/** What each mode does and how its rows are counted, for warehouses and lakehouses alike. */
import { FabdestError } from "../../../core/errors.js";
import type { SyncMode, SyncTarget } from "../../../core/manifest/sync.js";

export interface Effects {
  /** Of keys that only the source has. */
  inserts: boolean;
  /** Of keys that both have. */
  matched: "update" | "keep" | "delete";
  /** Of keys that only the table, or the audience, has. */
  deletesOthers: boolean;
}

export const EFFECTS: Record<SyncMode, Effects> = {
  upsert: { inserts: true, matched: "update", deletesOthers: false },
  insert: { inserts: true, matched: "keep", deletesOthers: false },
  add: { inserts: true, matched: "keep", deletesOthers: false },
  update: { inserts: false, matched: "update", deletesOthers: false },
  mirror: { inserts: true, matched: "update", deletesOthers: true },
  remove: { inserts: false, matched: "delete", deletesOthers: false },
};

/** How a source compares with a table. Only the last row of each key counts. */
export interface Comparison {
  read: number;
  keys: number;
  /** Keys that the table has. */
  matchedKeys: number;
  /** Of those, the keys with a row that differs. Needed only for modes that update. */
  changedKeys: number;
  /** The table's rows that have one of the keys. */
  matchedRows: number;
  /** The rows of the table, or of the audience. Needed only for a mirror. */
  heldRows: number;
}

export const NO_MATCHES = { matchedKeys: 0, changedKeys: 0, matchedRows: 0, heldRows: 0 };

/** `read` is the sum of `inserted`, `updated`, `unchanged`, `skipped` and `repeated`, and for `remove` also `deleted`. */
export interface SyncCounts {
  /** Rows in the source. */
  read: number;
  inserted: number;
  updated: number;
  /** Rows that the table already held as they are. */
  unchanged: number;
  /** Rows that the mode leaves out: known keys for `insert` and `add`, unknown keys for `update` and `remove`. */
  skipped: number;
  /** Rows that gave way to a later row with the same key. */
  repeated: number;
  /** The keys that `remove` took out, or the rows that a mirror did. */
  deleted: number;
  /** Rows of the table beyond the first for one of the source's keys. Each is treated as the first is. */
  duplicatesInTable: number;
}

export function countsOf(mode: SyncMode, comparison: Comparison): SyncCounts {
  const { inserts, matched, deletesOthers } = EFFECTS[mode];
  const { read, keys, matchedKeys, changedKeys, matchedRows, heldRows } = comparison;
  const newKeys = keys - matchedKeys;
  return {
    read,
    inserted: inserts ? newKeys : 0,
    updated: matched === "update" ? changedKeys : 0,
    unchanged: matched === "update" ? matchedKeys - changedKeys : 0,
    skipped: (inserts ? 0 : newKeys) + (matched === "keep" ? matchedKeys : 0),
    repeated: read - keys,
    deleted: matched === "delete" ? matchedKeys : deletesOthers ? heldRows - matchedRows : 0,
    duplicatesInTable: matchedRows - matchedKeys,
  };
}

export function changesRows({ inserted, updated, deleted }: SyncCounts): boolean {
  return inserted + updated + deleted > 0;
}

/** The refusal that a mirror with rows to delete has earned, if any. `scope` names the table or the audience. */
export function massDeleteRefusal(
  { mode, deleteGuard }: SyncTarget,
  scope: string,
  comparison: Comparison,
): FabdestError | undefined {
  const { read, heldRows } = comparison;
  const { deleted, inserted, updated } = countsOf(mode, comparison);
  const isTooMany = heldRows >= deleteGuard.minRows && deleted * 100 > heldRows * deleteGuard.maxPercent;
  if (read > 0 && !isTooMany) return undefined;
  const why =
    read === 0
      ? "the source is empty"
      : `that is more than ${deleteGuard.maxPercent}% (read ${read}, to insert ${inserted}, to update ${updated})`;
  return new FabdestError(
    "MASS_DELETE_REFUSED",
    `This mirror would delete ${deleted} of the ${heldRows} rows of ${scope}, and ${why}.`,
    "Nothing was changed. Check the source and the key; if the deletes are meant, run it with --allow-deletes.",
  );
}
