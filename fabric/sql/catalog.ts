/** Reads what a warehouse holds, and adds what is missing. */
import { type Column, type ColumnType, parseColumnType } from "../../core/column-types.js";
import type { TableName } from "../../core/names.js";
import { hasSqlNumber, NAME_TAKEN } from "./errors.js";
import { type ColumnDefinition, createSchemaIfMissing, createTable, ifTableMissing, quoteTable } from "./render.js";
import type { SqlRunner } from "./session.js";

export interface CatalogColumn extends Column {
  nullable: boolean;
}

interface ColumnRow {
  TABLE_NAME: string;
  COLUMN_NAME: string;
  DATA_TYPE: string;
  IS_NULLABLE: string;
  CHARACTER_MAXIMUM_LENGTH: number | null;
  NUMERIC_PRECISION: number | null;
  NUMERIC_SCALE: number | null;
  DATETIME_PRECISION: number | null;
}

function typeOf(row: ColumnRow): ColumnType {
  const { DATA_TYPE: name, CHARACTER_MAXIMUM_LENGTH: length } = row;
  if (/^(decimal|numeric)$/.test(name))
    return parseColumnType(`${name}(${row.NUMERIC_PRECISION},${row.NUMERIC_SCALE})`);
  if (/^(datetime2|time)$/.test(name)) return parseColumnType(`${name}(${row.DATETIME_PRECISION})`);
  return parseColumnType(/char|binary/.test(name) ? `${name}(${length === -1 ? "max" : length})` : name);
}

/** A view's columns can have types that no table has, such as nvarchar. */
const IS_TABLE =
  "TABLE_NAME IN (SELECT t.TABLE_NAME FROM INFORMATION_SCHEMA.TABLES AS t " +
  "WHERE t.TABLE_SCHEMA = @schema AND t.TABLE_TYPE = 'BASE TABLE')";

/** The columns of each table in a schema, or of one, in one statement. The keys are the names as stored. */
export async function readTables(
  sql: SqlRunner,
  schema: string,
  table?: string,
): Promise<Map<string, CatalogColumn[]>> {
  const rows = await sql.query<ColumnRow>(
    "SELECT TABLE_NAME, COLUMN_NAME, DATA_TYPE, IS_NULLABLE, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, " +
      "NUMERIC_SCALE, DATETIME_PRECISION FROM INFORMATION_SCHEMA.COLUMNS " +
      `WHERE TABLE_SCHEMA = @schema${table === undefined ? "" : " AND TABLE_NAME = @table"} AND ${IS_TABLE} ` +
      "ORDER BY ORDINAL_POSITION",
    table === undefined ? { schema } : { schema, table },
  );
  const tables = new Map<string, CatalogColumn[]>();
  for (const row of rows) {
    const columns = tables.get(row.TABLE_NAME) ?? [];
    columns.push({ name: row.COLUMN_NAME, type: typeOf(row), nullable: row.IS_NULLABLE === "YES" });
    tables.set(row.TABLE_NAME, columns);
  }
  return tables;
}

export async function readColumns(sql: SqlRunner, name: TableName): Promise<CatalogColumn[] | undefined> {
  const [columns] = (await readTables(sql, name.schema, name.table)).values();
  return columns;
}

/** It stays the same through a rename, and is 0 where there is no such table. */
export async function readTableId(sql: SqlRunner, name: TableName): Promise<number> {
  const [row] = await sql.query<{ id: number | null }>("SELECT OBJECT_ID(@table) AS id", { table: quoteTable(name) });
  return row?.id ?? 0;
}

/** The collation decides whether case counts, in names and in data. */
export async function isCaseSensitive(sql: SqlRunner): Promise<boolean> {
  const [row] = await sql.query<{ name: string }>(
    "SELECT CAST(DATABASEPROPERTYEX(DB_NAME(), 'Collation') AS varchar(128)) AS [name]",
  );
  return !row?.name.includes("_CI_");
}

/** Another writer may make the object between the check and the CREATE. If a view has the name, a repeat fails too. */
async function createUnlessRaced(sql: SqlRunner, statement: string): Promise<void> {
  try {
    await sql.execute(statement);
  } catch (error) {
    if (!hasSqlNumber(error, NAME_TAKEN)) throw error;
    await sql.execute(statement);
  }
}

/** Not for use in a transaction, which a lost race would roll back. */
export function ensureSchema(sql: SqlRunner, schema: string): Promise<void> {
  return createUnlessRaced(sql, createSchemaIfMissing(schema));
}

/** Leaves an existing table as it is, whatever its columns. Not for use in a transaction. */
export function ensureTable(sql: SqlRunner, name: TableName, columns: ColumnDefinition[]): Promise<void> {
  return createUnlessRaced(sql, ifTableMissing(name, createTable(name, columns)));
}
