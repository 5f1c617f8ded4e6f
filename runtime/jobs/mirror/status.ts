/** What was sent to each mirrored table, against what Fabric has applied. It writes nothing. */
import pLimit from "p-limit";
import { FabdestError, hasCode, messageOf } from "../../../core/errors.js";
import { hasTimestampedName } from "../../../core/manifest/mirror.js";
import { mirroredTableName } from "../../../core/mirror/naming.js";
import { REBUILD } from "../../../core/mirror/shape.js";
import { displayTableName, type TableName } from "../../../core/names.js";
import { remainder } from "../../../fabric/landing-zone/claim.js";
import { dataFileNumber, OWN_FOLDER } from "../../../fabric/landing-zone/layout.js";
import { findReplicated, type Replication, readReplication } from "../../../fabric/landing-zone/replication.js";
import { type LandingZone, TableStore } from "../../../fabric/landing-zone/store.js";
import { waitFor } from "../../../fabric/rest.js";
import type { RuntimeContext } from "../../context.js";

export interface MirroredTableStatus {
  /** `schema.table`. */
  table: string;
  /**
   * `applied`: Fabric has all that was sent. `applying`: it is at work. `empty`: nothing has been sent.
   * `stuck`: it will not catch up unaided. `paused`: the capacity or the mirrored database is not running.
   */
  state: "applied" | "applying" | "empty" | "stuck" | "paused";
  /** For `stuck` and `paused`: what is wrong, and the next step. */
  problem?: string;
  /** Changes and files since the table was made. */
  sentRows: number;
  sentFiles: number;
  lastSentAt: string | undefined;
  /** Fabric's count of changes, which is not a count of the table's rows. */
  appliedRows: number | undefined;
  lastAppliedAt: string | undefined;
  /** Files that Fabric has not yet applied. */
  waitingFiles: number;
  /** How long the oldest of them has waited. */
  lagSeconds: number;
  /** Fabric's own word, such as `Replicating`. A stuck table can still have that. */
  fabricStatus: string | undefined;
}

export interface MirroredDatabaseStatus {
  /** Its name in the manifest. */
  name: string;
  /** Fabric's word, such as `Running`; or `CapacityPaused`, when nothing can be read and `tables` is empty. */
  status: string;
  /** Set unless it is running. */
  problem?: string;
  tables: MirroredTableStatus[];
}

const STUCK_AFTER_MINUTES = 15;

function databaseProblem(status: string): string | undefined {
  if (status === "Running") return undefined;
  const remedy =
    status === "Paused"
      ? "Resume replication in the Fabric portal; do not stop and start it, which restarts every table."
      : "Look at it in the Fabric portal.";
  return `The mirrored database is ${status}, so nothing is being applied. ${remedy}`;
}

async function tableStatus(store: TableStore, fabric: Replication, stuckAfterMs: number): Promise<MirroredTableStatus> {
  const { table, claim } = (await store.readState()).state;
  const unfinished = remainder(claim, await store.staged());
  const entries = table?.folder ? await store.files.list(table.folder) : undefined;
  const files = (entries ?? []).filter(({ name }) => dataFileNumber(name) !== undefined);
  const replicated = findReplicated(fabric, store.name, store.zone.defaultSchema);
  const { processedRows, lastSyncDateTime: lastAppliedAt } = replicated?.metrics ?? {};
  const { sentRows = 0, nextFile = 1, rowsBefore, sentAt: lastSentAt } = table ?? {};
  const appliedRows = processedRows === undefined ? undefined : Math.max(processedRows - (rowsBefore ?? 0), 0);

  // Fabric names no file number, and may leave the last applied file in place, so only its count vouches for that one.
  // A file may have no rows, and another tool's swell the count, so the time of the last sync must agree as well.
  const syncedSince = ({ modified }: { modified: Date }): boolean =>
    Date.parse(lastAppliedAt ?? "") >= modified.getTime();
  const isCounted = (appliedRows ?? 0) >= sentRows && files.every(syncedSince);
  const isShown = replicated !== undefined && !["Initialized", "Snapshotting", "Reseeding"].includes(replicated.status);
  const isApplied =
    isShown && unfinished.moves.length === 0 && (files.length === 0 || (files.length === 1 && isCounted));
  const waitingFiles = isApplied ? 0 : files.length + unfinished.moves.filter(({ to }) => dataFileNumber(to)).length;
  // Of several files the first may be an applied one that was left in place.
  const times = files.map(({ modified }) => modified.getTime()).sort((a, b) => a - b);
  const oldestMs = times[1] ?? Date.parse(lastSentAt ?? "");
  const lagSeconds = waitingFiles > 0 ? Math.max(Math.round((Date.now() - oldestMs) / 1000), 0) || 0 : 0;
  const sent = { table: store.label, sentRows, sentFiles: nextFile - 1, lastSentAt };
  const figures = { ...sent, appliedRows, lastAppliedAt, waitingFiles, lagSeconds, fabricStatus: replicated?.status };
  const stuck = (problem: string): MirroredTableStatus => ({ ...figures, state: "stuck", problem });

  const paused = databaseProblem(fabric.status);
  if (paused) return { ...figures, state: "paused", problem: paused };
  if (claim.lost) return stuck(`Another tool published ${claim.lost}. Stop that tool, and ${REBUILD}.`);
  if (!unfinished.drop && (replicated?.error || replicated?.status === "Failed")) {
    return stuck(`Fabric reports: ${replicated.error?.message ?? "Failed"} Correct the cause, or ${REBUILD}.`);
  }
  if (table?.awaitsExtract) return stuck("It has been emptied, and its changes wait for a full extract. Send one.");
  if (!table?.folder) return { ...figures, state: "empty" };
  const isBeingMade = unfinished.moves[0]?.to === table.seal;
  if (!isBeingMade && !entries?.some(({ name }) => name === table.seal)) {
    return stuck("Its folder has been deleted or made anew by someone else. Send a full load.");
  }
  if (isApplied) return { ...figures, state: "applied" };
  const idleMs = Date.now() - Math.max(oldestMs, Date.parse(lastAppliedAt ?? "") || 0);
  if (!(idleMs >= stuckAfterMs)) return { ...figures, state: "applying" };
  if (unfinished.moves.length > 0)
    return stuck("A run ended before all its files were in place. Run the mirror again.");
  const problem = `Files have waited for ${Math.floor(idleMs / 60_000)} minutes, and Fabric has applied none.`;
  return stuck(`${problem} Look at the table in the Fabric portal; if it does not recover, ${REBUILD}.`);
}

export async function writtenTables(context: RuntimeContext, zone: LandingZone): Promise<TableName[]> {
  const files = await context.fabric.oneLake(zone.item);
  // Beside the schemas lie records of deployments, and of replication slots.
  const folders = async (path: string): Promise<string[]> =>
    ((await files.list(path)) ?? []).flatMap(({ name, isDirectory }) =>
      isDirectory && !name.startsWith("_") ? name : [],
    );
  const schemas = await folders(OWN_FOLDER);
  const tables = schemas.map(async (schema) =>
    (await folders(`${OWN_FOLDER}/${schema}`)).map((table) => ({ schema, table })),
  );
  return (await Promise.all(tables)).flat();
}

async function databaseStatus(
  context: RuntimeContext,
  name: string,
  zone: LandingZone,
  stuckAfterMs: number,
): Promise<MirroredDatabaseStatus> {
  const declared = Object.entries(context.manifest.mirrors)
    .filter(([, mirror]) => (mirror.mirroredDatabase ?? name) === name && !hasTimestampedName(mirror))
    .filter(([, { source }]) => source?.kind !== "postgres")
    .map(([job, mirror]) => mirroredTableName(mirror, { name: job, defaultSchema: zone.defaultSchema }));
  const fabric = await readReplication(context.fabric.rest, zone.item);
  const names = new Map(
    [...declared, ...(await writtenTables(context, zone))].map((each) => [JSON.stringify(each), each]),
  );
  const all = await pLimit(8).map(names.values(), async (table) =>
    tableStatus(await TableStore.open(context.fabric, zone, table), fabric, stuckAfterMs),
  );
  const wanted = new Set(declared.map(displayTableName));
  const tables = all.filter(({ table, sentFiles }) => sentFiles > 0 || wanted.has(table));
  const problem = databaseProblem(fabric.status);
  tables.sort((a, b) => a.table.localeCompare(b.table));
  return { name, status: fabric.status, ...(problem && { problem }), tables };
}

/**
 * Every mirrored database of the manifest, with the tables that are declared or that have been written.
 * A table is stuck if Fabric says so, or once its files have waited `stuckAfterMinutes` (default 15) without progress.
 */
export function mirrorStatus(
  context: RuntimeContext,
  { stuckAfterMinutes = STUCK_AFTER_MINUTES }: { stuckAfterMinutes?: number } = {},
): Promise<MirroredDatabaseStatus[]> {
  return Promise.all(
    Object.entries(context.manifest.mirroredDatabases).map(([name, zone]) =>
      databaseStatus(context, name, zone, stuckAfterMinutes * 60_000).catch((error: unknown) => {
        if (!hasCode(error, "CAPACITY_PAUSED")) throw error;
        return { name, status: "CapacityPaused", problem: `The capacity is paused. ${messageOf(error)}`, tables: [] };
      }),
    ),
  );
}

/** Waits for the files that have been sent so far. It throws as soon as it is clear that Fabric will not get there unaided. */
export async function waitUntilApplied(
  store: TableStore,
  { waitSeconds = 1800, signal }: { waitSeconds?: number | undefined; signal?: AbortSignal | undefined },
): Promise<void> {
  const deadline = Date.now() + waitSeconds * 1000;
  let awaited: number | undefined;
  const look = async (): Promise<true | undefined> => {
    const fabric = await readReplication(store.fabric.rest, store.zone.item);
    const { state, problem, sentFiles, waitingFiles } = await tableStatus(store, fabric, Number.POSITIVE_INFINITY);
    awaited ??= sentFiles;
    if (state === "applied" || state === "empty") return true;
    if (state === "applying" && sentFiles > awaited && sentFiles - waitingFiles >= awaited) return true;
    if ((state === "applying" || fabric.status === "Starting") && Date.now() < deadline) return undefined;
    const why = problem ?? `${waitingFiles} files still wait after ${waitSeconds} seconds. Watch \`fabdest status\`.`;
    throw new FabdestError("MIRROR_NOT_APPLIED", `The rows are published, but ${store.label} does not have them.`, why);
  };
  await waitFor(`Fabric to apply ${store.label}`, look, { limitMs: Number.POSITIVE_INFINITY, signal });
}
