/** What the steps of one capture run share. */
import { isDeepStrictEqual } from "node:util";
import type pg from "pg";
import { type ErrorCode, excerpt, FabdestError } from "../../../../core/errors.js";
import type { MirrorSettings } from "../../../../core/manifest/mirror.js";
import type { PostgresCapture } from "../../../../core/manifest/postgres.js";
import type { LandingZone } from "../../../../fabric/landing-zone/store.js";
import type { RuntimeContext } from "../../../context.js";
import type { ChangeSet, ReadRequest } from "../../../sources/change-source.js";
import type { CatalogTable, Relation } from "../../../sources/postgres/catalog.js";
import type { Lsn } from "../../../sources/postgres/lsn.js";
import type { Server } from "../../../sources/postgres/readiness.js";
import { sessionFailure } from "../../../sources/postgres/session.js";
import { type MirrorResult, type RunOptions, runChangeSource } from "../run.js";
import type { TableVersion } from "./drift.js";
import type { TablePlan } from "./plan.js";
import type { SlotRecords } from "./record.js";

export interface CaptureOptions extends Pick<RunOptions, "name" | "wait" | "waitSeconds" | "fileBytes" | "signal"> {
  /** Loads the named tables again, over a new slot if the old one cannot be used. */
  rebuild?: boolean | undefined;
  /** Tables that the slot has and this run does not name are kept up to date too. Default: they leave the slot. */
  keepsOthers?: boolean | undefined;
  /** How long this process leaves a table alone after its load failed. Default 0. */
  restSeconds?: number | undefined;
  /** The size of the changes after which they are published and acknowledged. Default 256 MiB. */
  roundBytes?: number | undefined;
  /** Hears the result, also where some tables failed. */
  onResult?: ((result: CaptureResult) => void) | undefined;
}

export interface CaptureResult {
  slot: string;
  /** The WAL that the server keeps for the slot. */
  retainedBytes: number;
  /** Those that are up to date. */
  tables: MirrorResult[];
}

export interface CaptureRun {
  context: RuntimeContext;
  settings: MirrorSettings;
  source: PostgresCapture;
  options: CaptureOptions;
  zone: LandingZone;
  slot: string;
  records: SlotRecords;
  server: Server;
  /** For the catalog. It holds the lock that keeps other runs of this slot waiting. */
  admin: pg.Client;
}

export const POSITION_VERSION = 1;

/** Saved by the commit that publishes a table's rows. */
export interface Position {
  version: number;
  slot: string;
  /** The `id` of the slot's record. */
  capture: string;
  loadedAt: string;
  /** The table has every transaction that committed before this, and perhaps more: see `SlotRecord`. */
  through: string;
  table: TableVersion;
}

export interface Following extends TablePlan {
  kind: "following";
  position: Position;
  through: Lsn;
  newPartitions: Relation[];
}

export type Standing =
  | Following
  /** A table's first load has no reason. */
  | { kind: "toLoad"; reason: string | undefined }
  | { kind: "loaded" }
  /** Its failure may pass, so the slot keeps its changes. */
  | { kind: "held"; error: FabdestError }
  /** The slot moves on without it, and it is loaded again once it can be. */
  | { kind: "failed"; error: FabdestError };

export interface Tracked {
  name: string;
  catalog: CatalogTable;
  /** False for a table that is followed only because the slot has it. */
  isNamed: boolean;
  /** Whether the mirrored table is there, and its position when the run began. */
  exists: boolean;
  saved: Position | undefined;
  standing: Standing;
  result: MirrorResult;
}

/** Notes a failure that is this table's alone. Any other ends the run. */
export async function attempt(run: CaptureRun, tracked: Tracked, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (thrown) {
    const error = sessionFailure(thrown, run.options.signal);
    if (!(error instanceof FabdestError)) throw error;
    const { code, transient } = error;
    // An erasure fences a publish, which the next run repeats.
    const mayPass =
      code === "REQUEST_FAILED" || code === "WRITER_FENCED" || (code === "SOURCE_UNREADABLE" && transient);
    if (!mayPass && !OF_ONE_TABLE.includes(code)) throw error;
    tracked.standing = { kind: mayPass ? "held" : "failed", error };
  }
}

const OF_ONE_TABLE: ErrorCode[] = [
  "VALUE_INVALID",
  "CHANGE_REFUSED",
  "LIMIT_EXCEEDED",
  "SETTINGS_INVALID",
  "MASS_DELETE_REFUSED",
  "MIRROR_NOT_APPLIED",
  "STATE_UNREADABLE",
  "SOURCE_NOT_READY",
  "SOURCE_UNREADABLE",
];

interface Publishing {
  /** For changes: the position that the table must still have. */
  after?: Position;
  rebuild?: boolean;
  allowDeletes?: boolean;
}

/** Publishes one set to the table's mirror, and adds to its result. */
export async function publishSet(
  { context, options }: CaptureRun,
  { result }: Tracked,
  { table, settings }: TablePlan,
  set: ChangeSet,
  { after, rebuild, allowDeletes = false }: Publishing,
): Promise<void> {
  let wasAsked = false;
  async function* once({ positions }: ReadRequest): AsyncGenerator<ChangeSet> {
    if (wasAsked || (after && !isDeepStrictEqual(positions.postgres, after)))
      throw new FabdestError("WRITER_FENCED", `Another writer changed ${table.label}.`, "Run again.");
    wasAsked = true;
    yield set;
  }
  const { name, fileBytes, signal } = options;
  const published = await runChangeSource(context, { ...settings, allowDeletes }, once, {
    name,
    fileBytes,
    signal,
    rebuild,
  });
  for (const count of ["upserts", "deletes", "files"] as const) result[count] += published[count];
  result.rebuilt ||= published.rebuilt;
  for (const column of table.infinite) {
    const stored =
      "infinity and -infinity are stored as the last and the first that Fabric has, in the years 9999 and 1";
    context.log.warn({ table: table.label, column }, `${table.label}, column ${excerpt(column)}: ${stored}.`);
  }
  table.infinite.clear();
}
