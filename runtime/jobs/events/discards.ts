/** The values that did not fit their columns. They wait in the stream's schema, in `rudder_discards`. */
import type { Vectors } from "../../../core/batch/batch.js";
import { vectorOf } from "../../../core/batch/builder.js";
import {
  type Column,
  type ColumnType,
  formatColumnType,
  parseColumnType,
  sameColumnType,
  TEXT,
} from "../../../core/column-types.js";
import { excerpt, FabdestError } from "../../../core/errors.js";
import { maskedAddresses } from "../../../core/events/addresses.js";
import { ColumnPlan } from "../../../core/events/column.js";
import { EventColumnRules } from "../../../core/events/column-rules.js";
import { columnFinder, DISCARDS_TABLE, isEventTable } from "../../../core/events/names.js";
import { canWiden } from "../../../core/mapping/widening.js";
import { checkName, displayTableName, type TableName } from "../../../core/names.js";
import { ColumnRules } from "../../../core/privacy/column-rules.js";
import { readRowFilters, refuseRowFilter } from "../../../fabric/access/row-filters.js";
import { findRetired, readRetired } from "../../../fabric/deployment/retired.js";
import { readColumns } from "../../../fabric/sql/catalog.js";
import type { SqlDatabase } from "../../../fabric/sql/database.js";
import { streamRows } from "../../../fabric/sql/row-stream.js";
import type { SqlParameters, SqlRunner } from "../../../fabric/sql/session.js";
import { extendTable } from "../../../fabric/warehouse/extend.js";
import { oneOffStep } from "../../../fabric/warehouse/ledger.js";
import { widenColumn } from "../../../fabric/warehouse/widen.js";
import type { RuntimeContext } from "../../context.js";
import { countDiscards, deleteRestored, discardsOf, fillRows, selectTexts } from "./discard-statements.js";
import { checkColumns } from "./load/evolve.js";
import { loadTimes } from "./load/statements.js";
import { pickStream, type Stream, warehouseOf } from "./settings.js";

export interface DiscardCount {
  table: string;
  column: string;
  reason: string;
  count: number;
}

export interface RestoreOptions {
  /** The stream's name, where the manifest has several. */
  stream?: string | undefined;
  table: string;
  column: string;
  /** First gives the column this T-SQL type, or adds it. Default: the type that it has. */
  type?: string | undefined;
}

export interface Restored {
  /** Rows that got their value. */
  restored: number;
  /** Discards that the column still cannot hold, or whose row is gone or has another value. */
  left: number;
}

/** Loads rely on the types of these columns, so a restore never changes them. */
const FIXED_COLUMNS = /^(id|uuid_ts|received_at|sent_at|(original_)?timestamp)$/i;
const WHY_NOT_WIDENED = {
  overtaken: "another process has just given it a third type",
  inexact: "that would change a value that it holds",
  fixed: "a key or the clustering uses it, or the table has no room for one more column",
};

/** Counts them by table, column and reason. It shows no value. */
export async function listDiscards(
  context: RuntimeContext,
  options: Partial<RestoreOptions> = {},
): Promise<DiscardCount[]> {
  const stream = pickStream(context.manifest.events, options.stream);
  const { sql } = await warehouseOf(context, stream);
  const discards = { schema: stream.namespace, table: DISCARDS_TABLE };
  if (!(await readColumns(sql, discards))) return [];
  const groups = "[table_name], [column_name], [reason]";
  const rows = await sql.query<DiscardCount>(
    "SELECT [table_name] AS [table], [column_name] AS [column], [reason], COUNT_BIG(*) AS [count] " +
      `FROM ${discardsOf(discards)} GROUP BY ${groups} ORDER BY ${groups}`,
  );
  return rows
    .filter(({ table, column }) => table === (options.table ?? table) && column === (options.column ?? column))
    .map((row) => ({ ...row, count: Number(row.count) }));
}

/**
 * Gives what the stream's rules make of a discarded text. One from before a hash cannot be told from one that was hashed,
 * so such a column is refused, as is one that may lie within an object under a rule.
 */
function guardOf(stream: Stream, column: string): (text: string) => string {
  const rules = new EventColumnRules(stream);
  const spellings = [column, column.replace(/^context_traits_/, ""), new ColumnRules(stream).sourceName(column)];
  const names = spellings.flatMap((name) => name.split("_").map((_, at, words) => words.slice(0, at + 1).join("_")));
  const ruled = names.find((name) => ["omit", "hash"].includes(rules.ofColumn(name)));
  if (ruled === undefined)
    return rules.ofColumn(column) === "mask" ? (text) => maskedAddresses(text) ?? text : (text) => text;
  const problem = `The stream omits or hashes ${excerpt(ruled)}, so the discarded values of ${excerpt(column)} are not put into a table.`;
  throw new FabdestError("CHANGE_REFUSED", problem, `Delete them from ${DISCARDS_TABLE}.`);
}

async function mendColumn(
  sql: SqlDatabase,
  target: TableName,
  all: Column[],
  name: string,
  type: ColumnType | undefined,
): Promise<Column> {
  const stored = columnFinder(all)(name);
  const refuse = (why: string, remedy: string): never => {
    throw new FabdestError(
      "CHANGE_REFUSED",
      `The column ${excerpt(name)} of ${displayTableName(target)} ${why}.`,
      remedy,
    );
  };
  if (!stored && findRetired(await readRetired(sql, target), name)) {
    refuse("was dropped or renamed by a deployment", `Delete its values from ${DISCARDS_TABLE}.`);
  }
  if (!type) return stored ?? refuse("does not exist", "Add it with --type, such as --type 'varchar(max)'.");
  if (!stored) await extendTable(sql, target, all, [{ name: checkName("column", name), type }]);
  else if (!sameColumnType(stored.type, type)) {
    const change = `cannot go from ${formatColumnType(stored.type)} to ${formatColumnType(type)}`;
    if (FIXED_COLUMNS.test(name)) refuse("keeps its type", "Leave --type out.");
    if (!canWiden(stored.type, type)) refuse(change, "Choose a wider type; varchar(max) holds every value.");
    const outcome = await widenColumn(sql, target, { column: stored.name, from: stored.type, to: type });
    if (outcome !== "widened") refuse(`${change}: ${WHY_NOT_WIDENED[outcome]}`, "Nothing was changed.");
  }
  return { name: stored?.name ?? name, type };
}

/** Each text is judged as a load would judge it now. */
async function* fitting(
  texts: AsyncIterable<unknown[][]>,
  { name, type }: Column,
  guard: (text: string) => string,
): AsyncGenerator<Vectors> {
  const plan = new ColumnPlan(name, type, false, "", "fixed");
  for await (const rows of texts) {
    const fit = rows
      .map(([text]) => ({ text: text as string, ...plan.place(guard(text as string)) }))
      .filter(({ discard }) => !discard);
    const vectors = [
      vectorOf(
        TEXT,
        fit.map(({ text }) => text),
      ),
      vectorOf(
        type,
        fit.map(({ cell }) => cell ?? null),
      ),
    ];
    if (fit.length > 0) yield { vectors, rowCount: fit.length };
  }
}

async function countLeft(sql: SqlRunner, target: TableName, names: SqlParameters): Promise<number> {
  return Number((await sql.query<{ count: string }>(countDiscards(target), names))[0]?.count);
}

/** Moves a column's discarded values into their rows, in one transaction. It is safe to repeat, and beside a load. */
export async function restoreDiscards(context: RuntimeContext, options: RestoreOptions): Promise<Restored> {
  const stream = pickStream(context.manifest.events, options.stream);
  const type = options.type === undefined ? undefined : parseColumnType(options.type);
  const warehouse = await warehouseOf(context, stream);
  const { sql } = warehouse;
  const target = { schema: stream.namespace, table: options.table };
  const names = { table: options.table, column: options.column };
  const all = await readColumns(sql, target);
  if (!all || !isEventTable(all)) {
    const problem = `${displayTableName(target)} is not a table of events.`;
    throw new FabdestError("SETTINGS_INVALID", problem, "Name it as `fabdest discards list` does, without its schema.");
  }
  const guard = guardOf(stream, options.column);
  refuseRowFilter(await readRowFilters(sql), target);
  // Without a discard, a mistyped name must not add a column.
  const hasDiscards =
    (await readColumns(sql, { ...target, table: DISCARDS_TABLE })) && (await countLeft(sql, target, names)) > 0;
  if (!hasDiscards) return { restored: 0, left: 0 };
  const column = await mendColumn(sql, target, all, options.column, type);
  return warehouse.withStages(async (stages) => {
    const reader = await sql.openSession();
    const columns = [
      { name: "text", type: TEXT },
      { name: "value", type: column.type },
    ];
    const { table: stage } = await streamRows(reader, selectTexts(target), names)
      .then(({ chunks }) => stages.add({ columns, rows: { batches: fitting(chunks, column, guard) } }))
      .finally(() => reader.close());
    const restoring = { target, id: columnFinder(all)("id") as Column, column, stage };
    const [result] = await stages.commit([{ target, advances: [oneOffStep()] }], async (session) => {
      await checkColumns(session, target, [restoring.id, column]);
      const restored = await session.execute(fillRows(restoring), { ...names, now: loadTimes().now });
      await session.execute(deleteRestored(restoring), names);
      return [{ restored, left: await countLeft(session, target, names) }];
    });
    return result as Restored;
  });
}
