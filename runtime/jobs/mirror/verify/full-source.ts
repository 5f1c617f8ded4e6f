/** A mirror's source, as it is read for a comparison. */
import { FabdestError } from "../../../../core/errors.js";
import type { MirrorSettings } from "../../../../core/manifest/mirror.js";
import type { PostgresCapture } from "../../../../core/manifest/postgres.js";
import type { TableState } from "../../../../fabric/landing-zone/state.js";
import type { TableStore } from "../../../../fabric/landing-zone/store.js";
import { quoteTable } from "../../../../fabric/sql/render.js";
import type { RuntimeContext } from "../../../context.js";
import type { ChangeRows } from "../../../sources/change-source.js";
import { type MirrorOptions, sourceOf } from "../index.js";
import type { TableRules } from "../rules.js";
import { type JobRequest, type JobSource, readRequest } from "../run.js";

/** It gives all its rows, and is not disturbed by that. */
export async function fullSource(
  context: RuntimeContext,
  settings: MirrorSettings,
  options: MirrorOptions,
): Promise<JobSource> {
  const { source } = settings;
  if (source?.kind !== "postgres") {
    // A new subscription would end the mirror's own.
    const full = source?.kind === "odp" ? { ...source, updateMode: "full" as const } : source;
    return sourceOf(
      context,
      { ...settings, source: full, fullExtracts: full === source ? settings.fullExtracts : "replace" },
      options,
    );
  }
  const postgres = await import("../../../sources/postgres/rows.js");
  return async function* ({ store, columns, signal }) {
    const open = (): Promise<ChangeRows> => postgres.openTable({ url: source.url, signal }, store.name, columns);
    yield { label: `${store.label} in PostgreSQL`, isExtract: true, open };
  };
}

export function ofOneTable(settings: MirrorSettings, table: string | undefined): MirrorSettings {
  if (settings.source?.kind !== "postgres") return settings;
  if (table === undefined) {
    throw new FabdestError("SETTINGS_INVALID", "The mirror has many tables.", "Name one, with --table (table).");
  }
  return { ...settings, table, schema: "public" };
}

/** A folder may have been tidied of files that it would take to know the table's rows. No other file is its concern. */
export function requestFor(store: TableStore, rules: TableRules, table: TableState, signal?: AbortSignal): JobRequest {
  const fromFolder = { ...table, basis: undefined, files: table.files.filter(({ isListed }) => isListed) };
  return {
    ...readRequest(rules, table, true, signal),
    store,
    settings: rules.settings,
    rules,
    table: fromFolder,
    mode: "verify",
    again: "all",
  };
}

/** The tables that a PostgreSQL mirror's names and patterns now mean, spelled for `table`. */
export async function capturedTables({ url, tables }: Pick<PostgresCapture, "url" | "tables">): Promise<string[]> {
  const [{ listTables }, { selectTables }, { withSession }] = await Promise.all([
    import("../../../sources/postgres/catalog.js"),
    import("../../../sources/postgres/selection.js"),
    import("../../../sources/postgres/session.js"),
  ]);
  const selected = selectTables(await withSession(url, {}, listTables), tables);
  if (selected.unmatched[0]) throw selected.unmatched[0].error;
  return selected.tables.map(quoteTable);
}
