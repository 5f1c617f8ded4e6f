/** The one way in which a mirrored table changes. */
import { randomBytes } from "node:crypto";
import { FabdestError } from "../../core/errors.js";
import { fabricKey } from "../../core/mirror/history.js";
import { REBUILD } from "../../core/mirror/shape.js";
import { conflict, retryConflicts } from "../retry.js";
import { isAbandonedStage } from "../warehouse/stage-names.js";
import { carryOut } from "./claim.js";
import { dataFileName, METADATA, STATE_FILE } from "./layout.js";
import type { Claim, State, TableState } from "./state.js";
import type { TableStore } from "./store.js";
import { readMetadata } from "./takeover.js";
import { hasLostFolder, type Inspection, type LookOptions, settleOnce } from "./view.js";

/** A writer learns of its own commit from this list, so it must outlast the retries of one request. */
const COMMITS_KEPT = 500;

export interface Commit extends LookOptions {
  /** Staged Parquet files, in order. */
  files: string[];
  /** Discards the files that other writers have staged, and not only those that they abandoned. */
  sweeps?: boolean | undefined;
  /** Asked in each try, once the state has been read. What it checks holds unless the state changes after it. */
  verify?(): Promise<void> | undefined;
  /**
   * Given the table as it is, says how it is to be once the files are in: `dropped`, or `unchanged` to publish nothing.
   * It is asked again whenever a rival commits first, and may throw.
   */
  decide(current: TableState | undefined): TableState | "dropped" | "unchanged";
}

/**
 * Publishes all the files exactly once, or none of them. Gives the table's new state, or `unchanged`.
 *
 * Swapping the state is the commit: it ties each staged file to its number and saves the source's position at once.
 * - A crash before it leaves only staged files, which Fabric ignores and a later commit discards.
 * - A crash after it leaves a claim, which the next writer carries out before it does anything else. So there is no gap.
 * - A number is claimed once, for one staged file, and renaming uses that file up. So there is no repeat, even after
 *   Fabric has moved the earlier files away.
 * - Staged files are discarded only by a claim, so a writer that lost its files finds out before it can claim them.
 */
export async function commit(store: TableStore, change: Commit): Promise<TableState | "dropped" | "unchanged"> {
  const id = randomBytes(9).toString("base64url");
  const own = [...change.files];
  let inDoubt: { after: string | undefined; outcome: TableState | "dropped" } | undefined;
  try {
    // A drop cannot be finished without Fabric's API, so a refusal must come before the folder is gone.
    if (change.dropping) await store.replicated();
    return await retryConflicts(store.fabric.retryContext, async () => {
      const view = await settleOnce(store, change);
      const { commits, claim } = view.state;
      if (claim.lost && (!change.dropping || commits.at(-1) === id)) throw numberLost(store, claim.lost);
      if (inDoubt && commits.includes(id)) return inDoubt.outcome;
      if (inDoubt && commits.length >= COMMITS_KEPT && !commits.includes(inDoubt.after ?? "")) throw outrun(store);
      inDoubt = undefined;

      await change.verify?.();
      const decided = change.decide(view.table);
      if (decided === "unchanged") return decided;
      if (!change.files.every((name) => view.staged.has(name))) throw filesDiscarded(store);
      const next = await withClaim(store, view, decided === "dropped" ? undefined : decided, change, own);
      const outcome = next.table ?? "dropped";

      inDoubt = { after: commits.at(-1), outcome };
      const state = { ...view.state, ...next, commits: [...commits, id].slice(-COMMITS_KEPT) };
      if ((await store.swapState(view.etag, state)) && !(await carryOut(store, next.table, next.claim))) return outcome;
      throw conflict(store.label);
    });
  } finally {
    if (!inDoubt) await store.tidy(own);
  }
}

/** Stages the small files that the change needs, adds them to `own`, and gives each file its place. */
async function withClaim(
  store: TableStore,
  view: Inspection,
  decided: TableState | undefined,
  { files, dropping, sweeps }: Commit,
  own: string[],
): Promise<Pick<State, "table" | "claim">> {
  await store.tidy(own.splice(files.length));
  const stage = async (json?: object): Promise<string> => {
    own.push(await store.stage(json ? [Buffer.from(JSON.stringify(json))] : []));
    return own.at(-1) as string;
  };
  const { table: recorded, claim: last } = view.state;
  const placed = new Set(last.moves.map(({ from }) => from));
  const isUnwanted = (name: string): boolean => (sweeps ? name !== STATE_FILE : isAbandonedStage(name));
  const isDead = (name: string): boolean => (placed.has(name) ? last.lost !== undefined : isUnwanted(name));
  const claim: Claim = { discard: [...view.staged].filter((name) => isDead(name) && !own.includes(name)), moves: [] };
  // Where someone else deleted the folder, Fabric must still see the table go before it comes again.
  if (dropping || hasLostFolder(view)) {
    const folders = dropping ? [...new Set([recorded?.folder ?? [], store.folders].flat())] : [];
    claim.drop = { folders, token: await stage() };
  }
  if (!decided || (!decided.folder && files.length === 0)) return { table: decided, claim };

  const { folder = store.folders[0] as string, seal = `_fabdest_${randomBytes(9).toString("hex")}` } = decided;
  if (!decided.seal) claim.moves.push({ from: await stage(), to: seal });
  const key = fabricKey(decided);
  if (!decided.seal || key.length > fabricKey(view.table).length) {
    const old = decided.folder ? await readMetadata(store, folder) : undefined;
    if (!old || old.key.length < key.length) {
      const metadata = { ...old?.settings, ...(key.length > 0 && { keyColumns: key }) };
      claim.moves.push({ from: await stage(metadata), to: METADATA, replacing: old?.etag });
    }
  }
  claim.moves.push(...files.map((from, index) => ({ from, to: dataFileName(decided.nextFile + index) })));
  const sentAt = files.length > 0 ? new Date().toISOString() : decided.sentAt;
  return { table: { ...decided, folder, seal, sentAt, nextFile: decided.nextFile + files.length }, claim };
}

export function numberLost(store: TableStore, name: string): FabdestError {
  const problem = `Another tool published ${name} of ${store.label}, which was claimed for other rows.`;
  return new FabdestError("WRITER_FENCED", problem, `Stop that tool, and ${REBUILD}.`);
}

function filesDiscarded(store: TableStore): FabdestError {
  const problem = `Another writer of ${store.label} erased users, or took this run's staged files for abandoned, and removed them.`;
  return new FabdestError(
    "WRITER_FENCED",
    problem,
    "Nothing was published. Run again; if it recurs, check both clocks.",
  );
}

function outrun(store: TableStore): FabdestError {
  const problem = `Other writers changed ${store.label} so often that it is not known whether this run's commit held.`;
  return new FabdestError("WRITER_FENCED", problem, "Run again: what was published is not published twice.");
}
