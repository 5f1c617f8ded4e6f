/** Publishes one change set: stages its rows, then commits them with its identity and positions. */
import { isDeepStrictEqual } from "node:util";
import { excerpt } from "../../../core/errors.js";
import { typeHint } from "../../../core/mapping/mapping.js";
import { declaredShape } from "../../../core/mirror/declared.js";
import { mayBeCopy, mayBeSuperseded } from "../../../core/mirror/doubts.js";
import { noveltyOf, type PublishedFile } from "../../../core/mirror/published-files.js";
import { evolve } from "../../../core/mirror/shape.js";
import type { Replaced } from "../../../core/values/cell.js";
import { commit } from "../../../fabric/landing-zone/commit.js";
import { EMPTY_TABLE, type TableState } from "../../../fabric/landing-zone/state.js";
import type { ChangeSet, Positions } from "../../sources/change-source.js";
import * as guards from "./guards.js";
import { drops } from "./mode.js";
import { withPositions, withSet } from "./next-state.js";
import type { Counts } from "./reading.js";
import { isDated, type MirrorRun, type Staged, stage } from "./stage.js";

export type Outcome =
  /** Another writer changed the table in a way that the set must be read again for. */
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

function hasMoved({ table: seen, from }: MirrorRun, current: TableState | undefined, to: Positions): boolean {
  const names = Object.keys(to);
  // Positions outlast a rebuild, but their source must hear of it.
  if (names.length > 0 && seen?.seal && current?.seal !== seen.seal) return true;
  return names.some((name) => !isDeepStrictEqual(current?.positions[name], from[name]));
}

async function movePositions(job: MirrorRun, positions: Positions): Promise<Outcome> {
  const { store, from, nextFile } = job;
  if (Object.keys(positions).every((name) => isDeepStrictEqual(from[name], positions[name]))) {
    return { kind: "repeat", table: job.table, positions };
  }
  const table = await commit(store, {
    files: [],
    nextFile,
    decide: (current) =>
      hasMoved(job, current, positions) ? "unchanged" : withPositions(current ?? EMPTY_TABLE, positions),
  });
  return typeof table === "string" ? { kind: "overtaken" } : { kind: "repeat", table, positions };
}

/** Whether the set is a file that the table has. It throws where that is not clear. */
async function isRepeat({ table, mode, again, store }: MirrorRun, set: ChangeSet): Promise<boolean> {
  const [file, part] = set.files ?? [];
  if (!file || part || !table || mode !== "add" || again === "all") return false;
  const novelty = noveltyOf(file, table);
  if (novelty === "new" || novelty === "repeat") return novelty === "repeat";
  if (novelty === "superseded") throw mayBeSuperseded(set.label, store.label);
  if (file.found === "listed") {
    const rows = await set.open();
    await rows.close?.();
    if (isDated(rows)) return true;
  }
  if (again === "none") throw mayBeCopy(set.label, store.label, file.found === "listed");
  return false;
}

/** What other writers have done to the table since the set was read, if that bears on the set. */
function rivalry(job: MirrorRun, set: ChangeSet, staged: Staged, current: TableState | undefined): Rivalry {
  const { table: seen, settings } = job;
  if (job.mode === "rebuild") return "none";
  if (job.mode === "fill") return current?.awaitsExtract ? "none" : "overtaken";
  if (current?.awaitsExtract || hasMoved(job, current, set.positions?.() ?? {})) return "overtaken";
  const known = new Set(seen?.files.map(({ content }) => content));
  const added = (current?.files ?? []).filter(({ content }) => !known.has(content));
  if (job.again !== "all" && added.some(({ content }) => content === set.files?.at(-1)?.content)) return "repeat";
  const startsAlike = ({ rows }: PublishedFile): boolean => rows !== undefined && rows.first === staged.print?.first;
  const isStale =
    (job.again !== "all" && added.some(startsAlike)) ||
    (staged.reading.sequence.highest !== undefined && current?.sequence !== seen?.sequence) ||
    ((settings.history || current?.keepsHistory) && (current?.sentRows ?? 0) !== (seen?.sentRows ?? 0));
  return isStale ? "overtaken" : "none";
}

type Rivalry = "none" | "repeat" | "overtaken";

function check(job: MirrorRun, set: ChangeSet, { mode, reading }: Staged, current: TableState | undefined): void {
  if ((mode === "fill" || mode === "rebuild") && !guards.isFullLoad(set, reading, job.mode === "rebuild"))
    throw guards.needsExtract(set.label, job.store.label, mode);
  if (mode === "fill" || drops(mode)) guards.refuseMassDelete(job, current, reading.counts.upserts);
  if (mode === "replace" && current) guards.refusePart(job, set, reading, current);
  if (mode !== "add") return;
  guards.refuseMissing(job, set, reading, current);
  const { seal } = job.table ?? {};
  if (seal && current?.seal !== seal) guards.refuseIfWrittenDifferently(job.store.label, reading.conformer.shape);
}

function report(
  { log, store, table: seen }: MirrorRun,
  set: ChangeSet,
  { mode, reading }: Staged,
  table: TableState,
): void {
  const warn = (message: string): void => log.warn({ table: store.label }, message);
  const cleared = guards.clearedColumns(reading, table);
  if (cleared.length > 0 && set.files)
    warn(`${set.label} has no ${cleared.map(excerpt).join(", ")}: NULL in its rows.`);
  const hint = typeHint([...reading.conformer.supplied.values()]);
  if (hint && (drops(mode) || !seen?.seal)) warn(hint);
  const at = seen?.files.findLastIndex(({ content }) => content === set.files?.at(-1)?.content) ?? -1;
  const undone =
    seen && at >= 0 && mode === "rebuild" && set.files?.[0]?.found !== "listed" ? seen.files.length - 1 - at : 0;
  if (undone > 0) warn(`${set.label} is an earlier extract: send the ${undone} files that followed it again.`);
}

export async function publish(job: MirrorRun, set: ChangeSet): Promise<Outcome> {
  const { store, settings, nextFile } = job;
  if (await isRepeat(job, set)) {
    if (settings.fullExtracts === "merge") evolve(store.label, job.table, declaredShape(settings, job.table));
    if (set.positions) job.log.warn({ table: store.label }, `${set.label} is left out, as a copy of a published file.`);
    return movePositions(job, set.positions?.() ?? {});
  }
  const staged = await stage(job, set);
  const { mode, names, reading } = staged;
  const positions = set.positions?.() ?? {};
  const { counts, conformer } = reading;
  const published = { positions, counts, files: names.length, rebuilt: drops(mode), replaced: conformer.replaced };
  if (names.length === 0) {
    if (mode === "fill" || drops(mode)) throw guards.nothingToBuildFrom(set.label, store.label);
    const moved = await movePositions(job, positions);
    return moved.kind === "repeat" ? { ...moved, ...published, kind: "published" } : moved;
  }
  let rival = "none" as Rivalry;
  const table = await commit(store, {
    files: names,
    dropping: drops(mode),
    verify: () => reading.plan.erased?.verify(),
    nextFile,
    decide(current) {
      rival = rivalry(job, set, staged, current);
      if (rival !== "none") return "unchanged";
      check(job, set, staged, current);
      return withPositions(withSet(job, set, staged, current ?? EMPTY_TABLE), positions);
    },
  });
  if (typeof table === "string") {
    const isRepeated = rival === "repeat" && Object.keys(positions).length === 0;
    return isRepeated ? { kind: "repeat", table: job.table, positions } : { kind: "overtaken" };
  }
  report(job, set, staged, table);
  return { kind: "published", table, ...published };
}
