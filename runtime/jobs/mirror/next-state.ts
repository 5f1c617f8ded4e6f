/** What a table remembers once a change set is in it. */
import { type Basis, nameId, supersededBy, withFiles } from "../../../core/mirror/published-files.js";
import { evolve } from "../../../core/mirror/shape.js";
import { EMPTY_TABLE, type TableState } from "../../../fabric/landing-zone/state.js";
import type { ChangeSet, Positions } from "../../sources/change-source.js";
import { drops } from "./mode.js";
import { hasRows, type MirrorRun, type Staged } from "./stage.js";

export function withPositions(table: TableState, moved: Positions): TableState {
  const { basis, positions } = table;
  return {
    ...table,
    positions: { ...positions, ...moved },
    basis: basis && { ...basis, followedBy: [...new Set([...basis.followedBy, ...Object.keys(moved)])] },
  };
}

function basisOf({ files = [] }: ChangeSet): Basis {
  const publishedMs = Date.now();
  const takenMs = files.length > 0 ? Math.max(...files.map(({ modifiedMs }) => modifiedMs)) : publishedMs;
  return { content: files.at(-1)?.content, takenMs, publishedMs, followedBy: [] };
}

/** What the set's rows are added to. Other sources keep their positions, or they would send their old changes again. */
function baseOf(set: ChangeSet, { mode }: Staged, current: TableState): TableState {
  if (mode === "add" || mode === "restate") return current;
  const { positions, files } = current;
  const basis = hasRows(current) || current.awaitsExtract ? basisOf(set) : undefined;
  return {
    ...(drops(mode) ? EMPTY_TABLE : { ...current, awaitsExtract: undefined, fullLoadRows: 0 }),
    positions,
    basis,
    files: mode === "replace" ? files : supersededBy(files, set.files?.at(-1)?.content),
  };
}

export function withSet(
  { store, settings }: MirrorRun,
  set: ChangeSet,
  staged: Staged,
  current: TableState,
): TableState {
  const { mode, reading, print } = staged;
  const { upserts, deletes } = reading.counts;
  const base = baseOf(set, staged, current);
  const replaces = settings.fullExtracts === "replace";
  const isExtract = reading.isExtract && (replaces || !reading.onlyAppends);
  // Files without rows are alike, and none is a copy of another.
  const files = (upserts + deletes > 0 || mode !== "add" ? (set.files ?? []) : []).map(({ content, name, found }) => ({
    content,
    name: nameId(name),
    isExtract: isExtract || undefined,
    isListed: found === "listed" || undefined,
    isGrown: staged.publishedRows > 0 || undefined,
    rows: print,
  }));
  return {
    ...base,
    ...evolve(store.label, base, reading.conformer.shape),
    keepsHistory: settings.history || undefined,
    sentRows: base.sentRows + upserts + deletes,
    fullLoadRows: Math.max(base.fullLoadRows, isExtract || base.sentRows === 0 ? upserts : 0),
    files: withFiles(base.files, files),
    extractKeys: isExtract ? (replaces ? reading.sample?.sketch() : undefined) : base.extractKeys,
    sequence: reading.sequence.highest ?? base.sequence,
  };
}
