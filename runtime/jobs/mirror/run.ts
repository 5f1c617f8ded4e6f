/** Runs a change source into its table. */
import { excerpt } from "../../../core/errors.js";
import { pick } from "../../../core/manifest/index.js";
import type { MirrorSettings } from "../../../core/manifest/mirror.js";
import { isFromSap, mirroredTableName } from "../../../core/mirror/naming.js";
import type { Replaced } from "../../../core/mirror/sap-values.js";
import { numberLost } from "../../../fabric/landing-zone/commit.js";
import { TableStore } from "../../../fabric/landing-zone/store.js";
import { announceWriter } from "../../../fabric/landing-zone/tables.js";
import { settle } from "../../../fabric/landing-zone/view.js";
import type { RuntimeContext } from "../../context.js";
import type { ChangeSource } from "../../sources/change-source.js";
import { type Counts, declaredShape } from "./conform.js";
import { nothingToBuildFrom, type Outcome, publish } from "./publish.js";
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
  /** Publishes a file even if its content has been published. */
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
  /** SAP values that were stored as something else. */
  replaced: Replaced[];
  /** True once Fabric has been seen to apply everything; that is looked for only with `wait`. */
  applied: boolean;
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

/** Publishes all that the source has after its saved positions, each change exactly once. */
export async function runChangeSource(
  context: RuntimeContext,
  settings: MirrorSettings,
  source: ChangeSource,
  options: RunOptions = {},
): Promise<MirrorResult> {
  const { log } = context;
  const { name, time, nextFile, fileBytes, signal, again = false } = options;
  const [, zone] = pick(context.manifest.mirroredDatabases, settings.mirroredDatabase, "mirrored database");
  const tableName = mirroredTableName(settings, { name, time, defaultSchema: zone.defaultSchema });
  const store = await TableStore.open(context.fabric, zone, tableName);
  const counts = { upserts: 0, deletes: 0, skipped: 0, files: 0, repeats: 0 };
  const result: MirrorResult = { table: store.label, ...counts, rebuilt: false, replaced: [], applied: false };
  let rebuild = options.rebuild ?? false;

  /** False where another writer got ahead, so that the source must start again from where that one is. */
  const readOnce = async (): Promise<boolean> => {
    let { table, state } = await settle(store, { dropping: rebuild, nextFile });
    if (state.claim.lost && !rebuild) throw numberLost(store, state.claim.lost);
    let from = rebuild ? {} : (table?.positions ?? {});
    const { key, columns: declared } = declaredShape(settings, table);
    const columns = [
      ...declared,
      ...(table?.columns ?? []).filter((old) => !declared.some((c) => c.name === old.name)),
    ];
    for await (const set of source({ positions: from, key, columns, rebuilding: rebuild, signal })) {
      const startedMs = Date.now();
      const job = { store, settings, log, table, from, rebuild, again, nextFile, fileBytes, signal };
      const outcome = await publish(job, set);
      if (outcome.kind === "overtaken") return false;
      const isFirst = !table?.sentRows;
      [table, from, rebuild] = [outcome.table, { ...from, ...outcome.positions }, false];
      if (outcome.kind === "repeat") {
        result.repeats++;
        continue;
      }
      addTo(result, outcome);
      if (outcome.files === 0) continue;
      for (const { column, reason, count, examples } of outcome.replaced) {
        const shown = `${count} replaced (${reason}), such as ${examples.map(excerpt).join(", ")}`;
        log.warn({ table: store.label, column, reason, count }, `${set.label}, column ${excerpt(column)}: ${shown}.`);
      }
      const loaded = { table: store.label, rows: outcome.counts.upserts + outcome.counts.deletes };
      const durationMs = Date.now() - startedMs;
      context.report({ kind: "loaded", jobKind: "mirror", job: name ?? store.label, ...loaded, durationMs });
      if (isFirst) await announceWriter(store, isFromSap(settings) ? "SAP" : "Changes");
    }
    return true;
  };
  while (!(await readOnce()))
    log.info({ table: store.label }, `Another writer of ${store.label} is ahead: following it.`);
  if (rebuild) throw nothingToBuildFrom("The source", store.label);
  if (options.wait) await waitUntilApplied(store, options);
  return { ...result, applied: options.wait === true };
}
