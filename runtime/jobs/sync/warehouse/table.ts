/** Reads, creates and widens a sync's table. Other syncs may be doing the same, and no step minds being repeated. */
import { randomBytes } from "node:crypto";
import type { TableName } from "../../../../core/names.js";
import { ensureSchema, ensureTable, readColumns } from "../../../../fabric/sql/catalog.js";
import { hasSqlNumber } from "../../../../fabric/sql/errors.js";
import { addColumns, addKey, quoteTable } from "../../../../fabric/sql/render.js";
import type { SqlRunner } from "../../../../fabric/sql/session.js";
import { missingColumns, type Plan, type TableColumn } from "../plan.js";

const COLUMN_EXISTS = 2705;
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
  return columns.map((column) => {
    const { isIdentity = false, collation } = special.find((each) => each.name === column.name) ?? {};
    return { ...column, isIdentity, collation: collation ?? undefined };
  });
}

/** Gives the table's columns, which are another writer's if that one was quicker. */
export async function createTable(sql: SqlRunner, plan: Plan): Promise<TableColumn[]> {
  const { table, columns, target } = plan;
  await ensureSchema(sql, table.schema);
  await ensureTable(sql, table, columns);
  const made = (await readColumns(sql, table)) ?? [];
  const keys = columns.filter(({ isKey }) => isKey).map(({ name }) => made.find((column) => column.name === name));
  const isKeyable = (column: TableColumn | undefined): column is TableColumn =>
    column?.nullable === false && !("length" in column.type && column.type.length === "max");
  if (target.key === "*" || keys.length > MAX_KEY_COLUMNS || !keys.every(isKeyable)) return made;
  // Constraint names are unique in a schema, and a renamed table keeps its own.
  const constraint = `PK_${table.table.slice(0, 100)}_${randomBytes(4).toString("hex")}`;
  const names = keys.map(({ name }) => name);
  await sql.execute(addKey(table, constraint, "PRIMARY KEY", names)).catch((error: unknown) => {
    if (!hasSqlNumber(error, ...KEY_EXISTS)) throw error;
  });
  return made;
}

export async function addMissingColumns(sql: SqlRunner, plan: Plan, current: TableColumn[]): Promise<void> {
  const missing = missingColumns(plan, current);
  if (missing.length === 0) return;
  try {
    await sql.execute(addColumns(plan.table, missing));
  } catch (error) {
    const now = hasSqlNumber(error, COLUMN_EXISTS) ? await readColumns(sql, plan.table) : undefined;
    if (!now || missingColumns(plan, now).length === missing.length) throw error;
    await addMissingColumns(sql, plan, now);
  }
}
