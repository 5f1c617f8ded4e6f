/** Runs a change source into its table. */
import { pick } from "../../../core/manifest/index.js";
import type { MirrorSettings } from "../../../core/manifest/mirror.js";
import { declaredShape } from "../../../core/mirror/declared.js";
import { isFromSap, mirroredTableName } from "../../../core/mirror/naming.js";
import type { Replaced } from "../../../core/values/cell.js";
import { numberLost } from "../../../fabric/landing-zone/commit.js";
import type { TableState } from "../../../fabric/landing-zone/state.js";
import { TableStore } from "../../../fabric/landing-zone/store.js";
import { announceWriter } from "../../../fabric/landing-zone/tables.js";
import { settle } from "../../../fabric/landing-zone/view.js";
import { conflict, retryConflicts } from "../../../fabric/retry.js";
import type { RuntimeContext } from "../../context.js";
import type { ChangeSet, ReadRequest } from "../../sources/change-source.js";
import { warnOfReplaced } from "../replaced.js";
import { nothingToBuildFrom, refuseOtherKind } from "./guards.js";
import { type Outcome, publish } from "./publish.js";
import type { Counts } from "./reading.js";
import { TableRules } from "./rules.js";
import type { MirrorRun } from "./stage.js";
import { waitUntilApplied } from "./status.js";

export interface RunOptions {
  /** The mirror's name, for reports and as the extraction's name. */
  name?: string | undefined;
  /** Returns only once Fabric has applied everything that has been published. */
  wait?: boolean | undefined;
  /** Default 1,800. */
  waitSeconds?: number | undefined;
  /** Replaces the table with a full load, once that has been read and staged. */
  rebuild?: boolean | undefined;
  /** Publishes a file even if its rows have been, or may have been. */
  again?: boolean | undefined;
  /** The next file number, for taking over a folder whose files have all gone. */
  nextFile?: number | undefined;
  /** The size at which a new Parquet file is begun. Default 256 MiB. */
  fileBytes?: number | undefined;
  /** Of the extraction, for a name with a timestamp. Default: a file's time of modification, else now. */
  time?: Date | undefined;
  signal?: AbortSignal | undefined;
}

export interface MirrorResult extends Counts {
  /** `schema.table`. */
  table: string;
  /** Parquet files that this run published. */
  files: number;
  /** Source files that were left out, because their content had been published before. */
  repeats: number;
  rebuilt: boolean;
  /** Values that the settings had stored as something else. */
  replaced: Replaced[];
  /** True once Fabric has been seen to apply everything; that is looked for only with `wait`. */
  applied: boolean;
}

export function emptyResult(table: string): MirrorResult {
  const counts = { upserts: 0, deletes: 0, skipped: 0, files: 0, repeats: 0 };
  return { table, ...counts, rebuilt: false, replaced: [], applied: false };
}

function addTo(result: MirrorResult, { counts, files, rebuilt, replaced }: Outcome & { kind: "published" }): void {
  result.upserts += counts.upserts;
  result.deletes += counts.deletes;
  result.skipped += counts.skipped;
  result.files += files;
  result.rebuilt ||= rebuilt;
  for (const each of replaced) {
    const same = result.replaced.find(({ column, reason }) => column === each.column && reason === each.reason);
    if (same) same.count += each.count;
    else result.replaced.push({ ...each });
  }
}

/** Adds the table's state and settings, for a source that decides by them, as a folder does. */
export interface JobRequest extends ReadRequest, Pick<MirrorRun, "store" | "settings" | "rules" | "table" | "again"> {
  mode: MirrorRun["mode"] | "verify";
}
export type JobSource = (request: JobRequest) => AsyncIterable<ChangeSet>;

export async function openTable(
  context: RuntimeContext,
  settings: MirrorSettings,
  { name, time }: RunOptions,
): Promise<TableStore> {
  const [, zone] = pick(context.manifest.mirroredDatabases, settings.mirroredDatabase, "mirrored database");
  const tableName = mirroredTableName(settings, { name, time, defaultSchema: zone.defaultSchema });
  return TableStore.open(context.fabric, zone, tableName);
}

export function readRequest(
  rules: TableRules,
  table: TableState | undefined,
  rebuilding: boolean,
  signal: AbortSignal | undefined,
): ReadRequest {
  const { settings } = rules;
  const { key, columns: declared } = declaredShape(settings, table);
  const undeclared = (table?.columns ?? []).filter((old) => !declared.some(({ name }) => name === old.name));
  const withRecord = declared.map((column) => ({
    ...table?.columns.find(({ name }) => name === column.name),
    ...column,
  }));
  const positions = (!rebuilding && table?.positions) || {};
  return {
    positions,
    takesAnyFile: rebuilding || !table?.files.length,
    key: key.map((name) => rules.sourceName(name)),
    columns: rules.inSource([...withRecord, ...undeclared]),
    omits: (column) => rules.ofColumns.rules.ruleFor(column).action === "omit",
    rebuilding,
    signal,
    isKeyDeclared: settings.key.length > 0,
  };
}

/** Publishes all that the source has after its saved positions, each change exactly once. */
export async function runChangeSource(
  context: RuntimeContext,
  given: MirrorSettings,
  source: JobSource,
  options: RunOptions = {},
): Promise<MirrorResult> {
  const { log } = context;
  const { name, nextFile, fileBytes, signal } = options;
  const store = await openTable(context, given, options);
  const rules = await TableRules.open(context, store, given, name);
  const { settings } = rules;
  const result = emptyResult(store.label);
  const takesCopies = settings.source?.kind === "folder" && settings.source.copies === "publish";
  const again = options.again ? "all" : takesCopies ? "copies" : "none";

  /** If another writer gets ahead, the source must start again: this gives false after a publish, and throws a conflict before one. */
  const readOnce = async (): Promise<boolean> => {
    const dropping = options.rebuild === true && !result.rebuilt;
    const { table, state } = await settle(store, { dropping, nextFile });
    if (state.claim.lost && !dropping) throw numberLost(store, state.claim.lost);
    if (!(dropping && settings.allowDeletes)) refuseOtherKind(store.label, settings, table);
    const mode = dropping ? "rebuild" : table?.awaitsExtract ? "fill" : "add";
    const request = readRequest(rules, table, mode !== "add", signal);
    let job: MirrorRun = {
      store,
      settings,
      rules,
      log,
      table,
      from: request.positions,
      mode,
      again,
      nextFile,
      fileBytes,
      signal,
    };
    for await (const set of source({ ...request, store, settings, rules, table, mode, again })) {
      const startedMs = Date.now();
      const outcome = await publish(job, set);
      if (outcome.kind === "overtaken" && job.table !== table) return false;
      if (outcome.kind === "overtaken") throw conflict(store.label);
      const isFirst = !job.table?.sentRows;
      job = { ...job, table: outcome.table, from: { ...job.from, ...outcome.positions }, mode: "add" };
      if (outcome.kind === "repeat") result.repeats++;
      else addTo(result, outcome);
      if (outcome.kind === "repeat" || outcome.files === 0) continue;
      warnOfReplaced(log, store.label, set.label, outcome.replaced);
      const loaded = { table: store.label, rows: outcome.counts.upserts + outcome.counts.deletes };
      const durationMs = Date.now() - startedMs;
      context.report({ kind: "loaded", jobKind: "mirror", job: name ?? store.label, ...loaded, durationMs });
      if (isFirst) await announceWriter(store, isFromSap(settings) ? "SAP" : "Changes");
    }
    return true;
  };
  const retrying = { ...context.fabric.retryContext, signal: signal ?? context.fabric.retryContext.signal };
  while (!(await retryConflicts(retrying, readOnce)))
    log.info({ table: store.label }, `Another writer of ${store.label} is ahead: following it.`);
  if (options.rebuild && !result.rebuilt) throw nothingToBuildFrom("The source", store.label);
  if (options.wait) await waitUntilApplied(store, options);
  return { ...result, applied: options.wait === true };
}
