/** Syncs as functions: one that is described in place, one that the manifest declares, and the service's job. */
import type { z } from "zod";
import { excerpt, FabdestError } from "../../../core/errors.js";
import { parseSettings } from "../../../core/manifest/fields.js";
import { pick } from "../../../core/manifest/index.js";
import { isModel } from "../../../core/manifest/models.js";
import { type SyncMode, syncTargetSchema } from "../../../core/manifest/sync.js";
import { displayTableName, parseTableName } from "../../../core/names.js";
import type { Replaced } from "../../../core/values/cell.js";
import type { Job, RuntimeContext } from "../../context.js";
import { openSource, type SourceOptions, type SourceSettings } from "../../sources/source.js";
import { warnOfReplaced } from "../replaced.js";
import { keyInSource } from "./mapping.js";
import { SyncRules } from "./rules.js";
import type { RunOptions, Verdict } from "./verdict.js";

/** The settings of a declared sync, without its schedule, and with any source. */
export type SyncRequest = z.input<typeof syncTargetSchema> & { source: SourceSettings };

export interface SyncOptions extends RunOptions, Pick<SourceOptions, "onProgress" | "settleSeconds"> {
  /** Reads every row of a model, wherever its cursor is. */
  reread?: boolean | undefined;
}

export interface SyncResult extends Verdict {
  /** `SCHEMA.TABLE`. */
  table: string;
  mode: SyncMode;
  dryRun: boolean;
  /** Values that the settings had stored as something else, where there were any. */
  replaced?: Replaced[];
  /** Rows of erased users that were left out, where there were any. They do not count as read. */
  erased?: number;
}

/**
 * Applies a source's rows to a warehouse or lakehouse table. Readers see all of it or none of it.
 *
 * @example
 * await sync(runtime, { table: "crm.scores", key: ["id"], mode: "upsert", source: { kind: "objects", rows } });
 */
export async function sync(
  context: RuntimeContext,
  { source: sourceSettings, ...settings }: SyncRequest,
  options: SyncOptions = {},
): Promise<SyncResult> {
  const given = parseSettings(syncTargetSchema, settings, "the sync's settings");
  if (!sourceSettings) {
    const problem = `The sync to ${excerpt(given.table)} has no source.`;
    throw new FabdestError("SETTINGS_INVALID", problem, "Give it a file, or declare its source in the stack.");
  }
  const rules = await SyncRules.open(context, given);
  const { target } = rules;
  const run =
    target.on === "lakehouse"
      ? (await import("./lakehouse/sync.js")).syncToLakehouse
      : (await import("./warehouse/sync.js")).syncToWarehouse;
  const reading = { ...options, context, expectedColumns: keyInSource(target) };
  const { source, cursor } = isModel(sourceSettings)
    ? await (await import("./models.js")).openSyncModel(context, target, sourceSettings, reading)
    : { source: await openSource(sourceSettings, reading), cursor: undefined };
  const replaced: Replaced[] = [];
  const apply = async (): Promise<Verdict> =>
    run(context, target, rules.applyTo(source), { ...options, replaced, cursor });
  const verdict = await apply().finally(() => source.close());
  const table = displayTableName(parseTableName(target.table));
  warnOfReplaced(context.log, table, source.label, replaced);
  if (verdict.duplicatesInTable > 0) {
    const message = `The key is not unique in ${table}: ${verdict.duplicatesInTable} more rows had one of the source's keys.`;
    context.log.warn({ table, duplicates: verdict.duplicatesInTable }, message);
  }
  return {
    table,
    mode: target.mode,
    dryRun: options.dryRun === true,
    ...verdict,
    ...(replaced.length > 0 && { replaced }),
    ...(rules.erasedRows > 0 && { erased: rules.erasedRows }),
  };
}

/** A sync of the manifest, as a request. Give it a source if it was declared without one. */
export function declaredSync({ manifest }: RuntimeContext, name: string): SyncRequest {
  const [, { schedule: _, source, ...target }] = pick(manifest.syncs, name, "sync");
  return { ...target, source: source as SourceSettings };
}

/** A scheduled run may fall in the middle of an export. */
const SETTLE_SECONDS = 5;

/** A sync of the manifest, for the service. No run overrides the mass-delete guard. */
export function syncJob(context: RuntimeContext, name: string): Job {
  const [, { schedule }] = pick(context.manifest.syncs, name, "sync");
  return {
    kind: "sync",
    name,
    schedule,
    async run(signal) {
      const startMs = Date.now();
      const result = await sync(context, declaredSync(context, name), { signal, settleSeconds: SETTLE_SECONDS });
      const { table, inserted, updated, deleted } = result;
      const rows = inserted + updated + deleted;
      context.report({ kind: "loaded", jobKind: "sync", job: name, table, rows, durationMs: Date.now() - startMs });
      context.log.info({ job: name, ...result }, `Synced ${table}`);
    },
    close: async () => {},
  };
}

/** Signs in to a declared sync's database and tries its query. Says what it found, or nothing for another source. */
export async function checkSyncSource(context: RuntimeContext, name: string): Promise<string | undefined> {
  const [, { source }] = pick(context.manifest.syncs, name, "sync");
  if (!source || !isModel(source)) return undefined;
  const columns = await (await import("../../sources/models/open.js")).checkModel(source, { context });
  return `Its query gives ${columns.length} ${columns.length === 1 ? "column" : "columns"}.`;
}
