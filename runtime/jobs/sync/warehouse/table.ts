/** Reads a sync's table, and makes it what the plan needs. Other syncs may be doing the same. */
import { randomBytes } from "node:crypto";
import { formatColumnType } from "../../../../core/column-types.js";
import { excerpt, FabdestError } from "../../../../core/errors.js";
import { displayTableName, type TableName } from "../../../../core/names.js";
import { ensureSchema, readColumns } from "../../../../fabric/sql/catalog.js";
import type { SqlDatabase } from "../../../../fabric/sql/database.js";
import { hasSqlNumber } from "../../../../fabric/sql/errors.js";
import { addKey, quoteTable } from "../../../../fabric/sql/render.js";
import type { SqlRunner } from "../../../../fabric/sql/session.js";
import { extendTable } from "../../../../fabric/warehouse/extend.js";
import { type Widening, widenColumn } from "../../../../fabric/warehouse/widen.js";
import { changedMeanwhile, missingColumns, type PlannedColumn, type SyncPlan, type TableColumn } from "../plan.js";
import { addNotes, type Notes, readNotes } from "./notes.js";

const KEY_EXISTS = [1779, 2714];
const MAX_KEY_COLUMNS = 32;

export async function readTable(sql: SqlRunner, name: TableName): Promise<TableColumn[] | undefined> {
  const columns = await readColumns(sql, name);
  if (!columns) return undefined;
  const special = await sql.query<{ name: string; isIdentity: boolean; collation: string | null }>(
    "SELECT [name], is_identity AS isIdentity, collation_name AS [collation] FROM sys.columns " +
      "WHERE object_id = OBJECT_ID(@table) AND (is_identity = 1 " +
      "OR collation_name <> CAST(DATABASEPROPERTYEX(DB_NAME(), 'Collation') AS varchar(128)))",
    { table: quoteTable(name) },
  );
  const notes = await readNotes(sql, name);
  const origins = new Map(notes.origins);
  return columns.map((column) => {
    const { isIdentity = false, collation } = special.find((each) => each.name === column.name) ?? {};
    const noted = { origin: origins.get(column.name), isAudience: column.name === notes.audienceColumn };
    return {
      ...column,
      ...noted,
      isHashed: notes.hashed.includes(column.name),
      isIdentity,
      collation: collation ?? undefined,
    };
  });
}

async function addPrimaryKey(sql: SqlRunner, { table, columns, target }: SyncPlan, made: TableColumn[]): Promise<void> {
  const keys = columns.filter(({ isKey }) => isKey).map(({ name }) => made.find((column) => column.name === name));
  const isKeyable = (column: TableColumn | undefined): column is TableColumn =>
    column?.nullable === false && !("length" in column.type && column.type.length === "max");
  if (target.key === "*" || keys.length > MAX_KEY_COLUMNS || !keys.every(isKeyable)) return;
  // Constraint names are unique in a schema, and a renamed table keeps its own.
  const constraint = `PK_${table.table.slice(0, 100)}_${randomBytes(4).toString("hex")}`;
  const names = keys.map(({ name }) => name);
  await sql.execute(addKey(table, constraint, "PRIMARY KEY", names)).catch((error: unknown) => {
    if (!hasSqlNumber(error, ...KEY_EXISTS)) throw error;
  });
}

/** Gives the table's columns, which are another writer's if that one was quicker. */
export async function createTable(sql: SqlRunner, plan: SyncPlan): Promise<TableColumn[]> {
  await ensureSchema(sql, plan.table.schema);
  const made = await extendTable(sql, plan.table, undefined, plan.columns);
  missingColumns(plan, made);
  const notes = notesOf(plan, plan.columns, []);
  await addNotes(sql, plan.table, notes);
  const stored = (await readColumns(sql, plan.table)) ?? [];
  await addPrimaryKey(sql, plan, stored);
  return stored.map((column) => ({
    ...column,
    isAudience: column.name === plan.audience?.name,
    isHashed: notes.hashed.includes(column.name),
  }));
}

function notesOf({ audience, columns }: SyncPlan, changed: PlannedColumn[], current: TableColumn[]): Notes {
  return {
    audienceColumn: (audience ?? current.find(({ isAudience }) => isAudience))?.name,
    hashed: columns.filter(({ isHashed }) => isHashed).map(({ name }) => name),
    origins: changed.map(({ name, origin = "declared" }) => [name, origin]),
  };
}

export function wideningOf({ name, type, widenedFrom }: PlannedColumn): Widening | undefined {
  return widenedFrom && { column: name, from: widenedFrom, to: type };
}

/** Fabric never enforces a key, and cannot give one a column that was added later. */
async function primaryKeyOn(sql: SqlRunner, table: TableName, column: string): Promise<string[]> {
  const keys = await sql.query<{ name: string }>(
    "SELECT i.[name] FROM sys.indexes AS i " +
      "JOIN sys.index_columns AS ic ON ic.object_id = i.object_id AND ic.index_id = i.index_id " +
      "JOIN sys.columns AS c ON c.object_id = ic.object_id AND c.column_id = ic.column_id " +
      "WHERE i.object_id = OBJECT_ID(@table) AND i.is_primary_key = 1 AND c.[name] = @column",
    { table: quoteTable(table), column },
  );
  return keys.map(({ name }) => name);
}

export function cannotWiden({ table }: SyncPlan, { column, to }: Widening, why: string): FabdestError {
  const problem = `The column ${excerpt(column)} of ${displayTableName(table)} cannot become ${formatColumnType(to)}: ${why}.`;
  return new FabdestError("CHANGE_REFUSED", problem, "No row was changed. Sync to a new table.");
}

async function widen(sql: SqlDatabase, plan: SyncPlan, widening: Widening): Promise<void> {
  const constraints = await primaryKeyOn(sql, plan.table, widening.column);
  const outcome = await widenColumn(sql, plan.table, { ...widening, constraints });
  if (outcome === "fixed") throw cannotWiden(plan, widening, "a constraint uses it, or the table is full");
  if (outcome !== "widened") throw changedMeanwhile(plan, widening.column);
}

/** Whether a column that the table has is to name audiences, or to hold hashes, from now on. */
export function hasNewRole({ audience, columns }: SyncPlan, current: TableColumn[]): boolean {
  const hashed = columns.filter(({ isHashed }) => isHashed).map(({ name }) => name);
  const isNewAudience = audience !== undefined && !current.some(({ isAudience }) => isAudience);
  return isNewAudience || current.some(({ name, isHashed }) => !isHashed && hashed.includes(name));
}

/** Adds and widens columns, and notes what is new. It sends nothing where the table is as the plan needs it. */
export async function alterTable(sql: SqlDatabase, plan: SyncPlan, current: TableColumn[]): Promise<void> {
  const missing = missingColumns(plan, current);
  missingColumns(plan, await extendTable(sql, plan.table, current, missing));
  for (const widening of plan.columns.flatMap((column) => wideningOf(column) ?? [])) await widen(sql, plan, widening);
  const changed = plan.columns.filter((column) => missing.includes(column) || column.widenedFrom);
  if (changed.length > 0 || hasNewRole(plan, current)) await addNotes(sql, plan.table, notesOf(plan, changed, current));
}
