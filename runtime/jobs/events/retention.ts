/** Deletes what a stream received longer ago than its `retentionDays`. Each step is safe to repeat and to kill. */
import { INSTANT } from "../../../core/column-types.js";
import {
  columnFinder,
  DISCARDS_TABLE,
  isEventTable,
  REJECTED_TABLE,
  STANDARD_TABLES,
} from "../../../core/events/names.js";
import type { EventStreamSettings } from "../../../core/manifest/events.js";
import { type Manifest, pick } from "../../../core/manifest/index.js";
import { readRowFilters, refuseRowFilter } from "../../../fabric/access/row-filters.js";
import { type CatalogColumn, readTables } from "../../../fabric/sql/catalog.js";
import { cast, quoteTable } from "../../../fabric/sql/render.js";
import type { SqlRunner } from "../../../fabric/sql/session.js";
import { KEPT_FOLDER } from "../../../fabric/warehouse/stages.js";
import type { Warehouse } from "../../../fabric/warehouse/warehouse.js";
import type { RuntimeContext } from "../../context.js";
import { isRecord } from "./load/statements.js";
import { pickStream, type Stream, warehouseOf } from "./settings.js";

const MS_PER_DAY = 86_400_000;
/** Fabric documents no limit; this keeps the statement short. */
const TABLES_PER_LOOK = 100;

export interface Expired {
  tables: { table: string; rows: number }[];
  /** Folders of kept Parquet files. */
  keptFolders: number;
}

interface OldRows {
  table: string;
  /** Takes `@before`, and has the alias `t`. */
  from: string;
}

/** Streams may share a schema or a folder, and then nothing goes until all of them are done with it. */
function cutoffOf(sharing: EventStreamSettings[]): Date | undefined {
  const days = Math.max(...sharing.map(({ retentionDays }) => retentionDays ?? Number.POSITIVE_INFINITY));
  return Number.isFinite(days) ? new Date(Date.now() - days * MS_PER_DAY) : undefined;
}

function streamsBeside(
  { events, warehouses }: Manifest,
  stream: Stream,
  part: "sql" | "staging",
): EventStreamSettings[] {
  const placeOf = ({ warehouse }: EventStreamSettings): string =>
    JSON.stringify(pick(warehouses, warehouse, "warehouse")[1][part]);
  return Object.values(events).filter((other) => placeOf(other) === placeOf(stream));
}

/** `users` and extracted records say how things are now, however long ago they last changed, so they stay. */
function oldRowsOf(schema: string, table: string, columns: CatalogColumn[]): OldRows[] {
  const isOurs = isEventTable(columns) || table === DISCARDS_TABLE || table === REJECTED_TABLE;
  if (!isOurs || table === "users" || columnFinder(columns)("received_at")?.type.name !== "datetime2") return [];
  const names = columns.map(({ name }) => name);
  const mayHaveRecords = !STANDARD_TABLES.has(table) && names.includes("event");
  const isOld = `t.[received_at] < ${cast("@before", INSTANT)}${mayHaveRecords ? ` AND NOT ${isRecord("t", names)}` : ""}`;
  return [{ table, from: `FROM ${quoteTable({ schema, table })} AS t WHERE ${isOld}` }];
}

/** A table with nothing to delete is not fenced, so its loads are not disturbed. */
async function withAnyRow(sql: SqlRunner, all: OldRows[], before: string): Promise<OldRows[]> {
  const found: OldRows[] = [];
  for (let start = 0; start < all.length; start += TABLES_PER_LOOK) {
    const some = all.slice(start, start + TABLES_PER_LOOK);
    const looks = some.map(({ from }, at) => `SELECT ${at} AS [at] WHERE EXISTS (SELECT 1 ${from})`);
    const rows = await sql.query<{ at: number }>(looks.join(" UNION ALL "), { before });
    found.push(...some.filter((_, at) => rows.some((row) => row.at === at)));
  }
  return found;
}

async function expireRows(
  warehouse: Warehouse,
  schema: string,
  cutoff: Date,
  signal?: AbortSignal,
): Promise<Expired["tables"]> {
  const before = cutoff.toISOString().slice(0, -1);
  const all = [...(await readTables(warehouse.sql, schema))].flatMap(([table, columns]) =>
    oldRowsOf(schema, table, columns),
  );
  const tables: Expired["tables"] = [];
  for (const { table, from } of await withAnyRow(warehouse.sql, all, before)) {
    signal?.throwIfAborted();
    await warehouse.prepare();
    const rows = await warehouse.fences.transaction([{ schema, table }], (session) =>
      session.execute(`DELETE t ${from}`, { before }),
    );
    tables.push({ table, rows });
  }
  // Last, so that one table whose old rows may be hidden does not keep those of the others.
  const filters = await readRowFilters(warehouse.sql);
  for (const { table } of all) refuseRowFilter(filters, { schema, table });
  return tables;
}

async function expireKeptFiles({ staging }: Warehouse, cutoff: Date): Promise<number> {
  const old = ((await staging?.files.list(KEPT_FOLDER)) ?? []).filter(({ modified }) => modified < cutoff);
  for (const { name } of old) await staging?.files.remove(`${KEPT_FOLDER}/${name}`, { recursive: true });
  return old.length;
}

/** The service does this by itself. It does nothing for a stream without `retentionDays`. */
export async function expireEvents(
  context: RuntimeContext,
  options: { stream?: string | undefined; signal?: AbortSignal | undefined } = {},
): Promise<Expired> {
  const { manifest, log } = context;
  const stream = pickStream(manifest.events, options.stream);
  if (stream.retentionDays === undefined) return { tables: [], keptFolders: 0 };
  const rowsCutoff = cutoffOf(
    streamsBeside(manifest, stream, "sql").filter(({ namespace }) => namespace === stream.namespace),
  );
  // A kept file does not say whose it is. Where no stream keeps files now, any may have done so.
  const neighbours = streamsBeside(manifest, stream, "staging");
  const keepers = neighbours.filter(({ deleteStagedFiles }) => !deleteStagedFiles);
  const filesCutoff = cutoffOf(keepers.length > 0 ? keepers : neighbours);
  if (!rowsCutoff || (!filesCutoff && !stream.deleteStagedFiles)) {
    const shared = rowsCutoff
      ? "its kept files, as a stream that keeps files beside them"
      : "its events, as a stream with the same namespace";
    log.warn({ job: stream.name }, `retentionDays does not delete ${shared} has no retentionDays.`);
  }
  const warehouse = await warehouseOf(context, stream);
  const expired = {
    keptFolders: filesCutoff ? await expireKeptFiles(warehouse, filesCutoff) : 0,
    tables: rowsCutoff ? await expireRows(warehouse, stream.namespace, rowsCutoff, options.signal) : [],
  };
  if (expired.tables.length + expired.keptFolders > 0)
    log.info({ job: stream.name, ...expired }, "Deleted what is older than retentionDays.");
  return expired;
}
