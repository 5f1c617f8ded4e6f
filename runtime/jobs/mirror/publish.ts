/** Publishes one change set: stages its rows, then commits them with its identity and positions. */
import { isDeepStrictEqual } from "node:util";
import { excerpt, FabdestError } from "../../../core/errors.js";
import type { Log } from "../../../core/log.js";
import { type MirrorSettings, sapSchema } from "../../../core/manifest/mirror.js";
import { isFromSap } from "../../../core/mirror/naming.js";
import { type Replaced, SapValues } from "../../../core/mirror/sap-values.js";
import { evolve, REBUILD } from "../../../core/mirror/shape.js";
import { commit } from "../../../fabric/landing-zone/commit.js";
import { type MarkedBatch, stageEmptyFile, stageRows } from "../../../fabric/landing-zone/data-files.js";
import { EMPTY_TABLE, type TableState } from "../../../fabric/landing-zone/state.js";
import type { TableStore } from "../../../fabric/landing-zone/store.js";
import type { ChangeRows, ChangeSet, Positions } from "../../sources/change-source.js";
import { Conformer, type Counts, declaredShape } from "./conform.js";
import { hasOperations, hasTimestamps } from "./operations.js";

const CONTENTS_KEPT = 1000;

export interface Publication {
  store: TableStore;
  settings: MirrorSettings;
  log: Log;
  /** The table as last seen, and the positions that the source started from. */
  table: TableState | undefined;
  from: Positions;
  rebuild: boolean;
  /** Publishes content that has been published before. */
  again: boolean;
  nextFile: number | undefined;
  fileBytes: number | undefined;
  signal: AbortSignal | undefined;
}

export type Outcome =
  /** Another writer moved one of the set's positions first. */
  | { kind: "overtaken" }
  | { kind: "repeat"; table: TableState | undefined; positions: Positions }
  | {
      kind: "published";
      table: TableState | undefined;
      positions: Positions;
      counts: Counts;
      files: number;
      rebuilt: boolean;
      replaced: Replaced[];
    };

/** A change file counts once. A full extract counts again after a different one, as the source may have changed back. */
function hasContent(table: TableState | undefined, content: string | undefined): boolean {
  return content !== undefined && (table?.lastExtract === content || table?.contents.includes(content) === true);
}

function isOvertaken(current: TableState | undefined, from: Positions, to: Positions): boolean {
  return Object.keys(to).some((name) => !isDeepStrictEqual(current?.positions[name], from[name]));
}

async function movePositions(job: Publication, positions: Positions): Promise<Outcome> {
  const { store, from, nextFile } = job;
  if (Object.keys(positions).every((name) => isDeepStrictEqual(from[name], positions[name]))) {
    return { kind: "repeat", table: job.table, positions };
  }
  const table = await commit(store, {
    files: [],
    nextFile,
    decide: (current) =>
      isOvertaken(current, from, positions)
        ? "unchanged"
        : { ...EMPTY_TABLE, ...current, positions: { ...current?.positions, ...positions } },
  });
  return typeof table === "string" ? { kind: "overtaken" } : { kind: "repeat", table, positions };
}

export async function publish(job: Publication, set: ChangeSet): Promise<Outcome> {
  const { table, settings } = job;
  const isKnown = !job.rebuild && !job.again && hasContent(table, set.content);
  // A value that changes back gives the same file again.
  const mayBeNew = set.isLatest && table?.key.length && table.lastExtract !== set.content;
  if (!isKnown || mayBeNew) {
    const rows = await set.open();
    try {
      const isCopy = isKnown && (rows.isDated ?? hasTimestamps(rows.columns));
      if (!isCopy) return await publishRows({ ...job, again: job.again || isKnown }, set, rows);
    } finally {
      await rows.close?.();
    }
  }
  if (settings.fullExtracts === "merge") evolve(job.store.label, table, declaredShape(settings, table));
  if (set.positions)
    job.log.warn({ table: job.store.label }, `${set.label} is left out, as a copy of a published file.`);
  return movePositions(job, set.positions?.() ?? {});
}

async function publishRows(job: Publication, set: ChangeSet, rows: ChangeRows): Promise<Outcome> {
  const { store, settings, table: seen } = job;
  const isWhole = set.isExtract ?? !hasOperations(rows.columns);
  const forced = job.rebuild || set.rebuild === true;
  const hasRows = Boolean(seen?.sentRows || seen?.rowsBefore);
  const rebuilding = forced || (isWhole && settings.fullExtracts === "replace" && hasRows);
  const sap = typeof settings.sap === "object" ? settings.sap : sapSchema.parse({});
  const sapValues = isFromSap(settings) ? new SapValues(sap) : undefined;
  const conforming = { label: set.label, table: store.label, settings, sap, sapValues, current: seen, rebuilding };
  const conformer = new Conformer(conforming, rows);
  // A message is a whole row by contract. A file in which no record has a column may hold partial updates.
  const isMessages = rows.sparse && rows.columns.length === 0;
  const refusesMissing = !rebuilding && !isMessages && !settings.allowMissingColumns;

  async function* conformed(): AsyncGenerator<MarkedBatch> {
    for await (const batch of rows.batches) {
      job.signal?.throwIfAborted();
      const marked = conformer.conform(batch);
      if (refusesMissing) refuseMissing(set.label, store.label, conformer.missingFrom(seen));
      if (marked.rowCount > 0) yield marked;
    }
  }
  const files: string[] = [];
  let positions: Positions;
  try {
    await stageRows(store, conformed(), files, job.fileBytes);
    positions = set.positions?.() ?? {};
    const { columns } = conformer.shape;
    const showsMore = rebuilding || !seen?.seal || columns.length > seen.columns.length;
    if (files.length === 0 && showsMore && conformer.supplied.size > 0)
      files.push(await stageEmptyFile(store, columns));
    if (files.length === 0 && rebuilding) throw nothingToBuildFrom(set.label, store.label);
  } catch (error) {
    await store.tidy(files);
    throw error;
  }

  const { counts, shape } = conformer;
  const replaced = sapValues?.replaced ?? [];
  const published = { positions, counts, files: files.length, rebuilt: rebuilding, replaced };
  if (files.length === 0) {
    const moved = await movePositions(job, positions);
    return moved.kind === "repeat" ? { ...moved, ...published, kind: "published" } : moved;
  }
  const isExtract = shape.key.length > 0 && (set.isExtract ?? !conformer.sawOperation);
  const table = await commit(store, {
    files,
    dropping: rebuilding,
    nextFile: job.nextFile,
    decide(current) {
      if (!job.rebuild && isOvertaken(current, job.from, positions)) return "unchanged";
      if (!forced && !job.again && hasContent(current, set.content)) return "unchanged";
      if (rebuilding && !settings.allowDeletes) refuseMassDelete(store.label, current, counts.upserts);
      if (refusesMissing) refuseMissing(set.label, store.label, conformer.missingFrom(current));
      if (!rebuilding && seen?.seal && current?.seal !== seen.seal) refuseIfWrittenDifferently(store.label, shape);
      const base = (rebuilding ? undefined : current) ?? EMPTY_TABLE;
      return {
        ...base,
        ...evolve(store.label, base, shape),
        sentRows: base.sentRows + counts.upserts + counts.deletes,
        fullLoadRows: Math.max(base.fullLoadRows, isExtract || base.sentRows === 0 ? counts.upserts : 0),
        lastExtract: isExtract ? set.content : base.lastExtract,
        contents: isExtract || !set.content ? base.contents : [...base.contents, set.content].slice(-CONTENTS_KEPT),
        positions: { ...base.positions, ...positions },
      };
    },
  });
  if (typeof table === "string") {
    return Object.keys(positions).length > 0 ? { kind: "overtaken" } : { kind: "repeat", table: seen, positions };
  }
  const erased = conformer.missingFrom(table);
  if (erased.length > 0 && set.content !== undefined) {
    job.log.warn({ table: store.label }, `${set.label} has no ${erased.map(excerpt).join(", ")}: NULL in its rows.`);
  }
  return { kind: "published", table, ...published };
}

/** Files that follow another tool's ways fit only the table that it made. */
function refuseIfWrittenDifferently(table: string, { columns }: Conformer["shape"]): void {
  if (!columns.some(({ required, withoutZone }) => required || withoutZone)) return;
  throw new FabdestError("WRITER_FENCED", `${table} was rebuilt during this run.`, "Nothing was published. Run again.");
}

function refuseMissing(label: string, table: string, missing: string[]): void {
  if (missing.length === 0) return;
  const problem = `${label} has no ${missing.map(excerpt).join(", ")}, so its rows would erase those values in ${table}.`;
  const remedy = `Fabric replaces whole rows. Add what is missing, pass --allow-missing-columns, or ${REBUILD}.`;
  throw new FabdestError("CHANGE_REFUSED", problem, remedy);
}

function refuseMassDelete(table: string, current: TableState | undefined, rows: number): void {
  const before = current?.fullLoadRows ?? 0;
  if (rows * 2 >= before || (rows > 0 && before - rows <= 10)) return;
  const problem = `Rebuilding ${table} from ${rows} rows would delete about ${before - rows} of its ${before}.`;
  const remedy = "Nothing was changed. Check the source; if it is right, pass --allow-deletes (allowDeletes).";
  throw new FabdestError("MASS_DELETE_REFUSED", problem, remedy);
}

export function nothingToBuildFrom(label: string, table: string): FabdestError {
  const problem = `${label} has neither rows nor columns, so ${table} cannot be rebuilt from it.`;
  return new FabdestError("MASS_DELETE_REFUSED", problem, "Nothing was changed. Check the source.");
}
