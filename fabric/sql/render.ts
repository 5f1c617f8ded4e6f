/** The one place where names and text are quoted for T-SQL, and the statements that several jobs send. */
import { type Column, type ColumnType, formatColumnType } from "../../core/column-types.js";
import type { TableName } from "../../core/names.js";

/** Compares text by its bytes, also in a warehouse that ignores letter case. */
export const EXACT_COLLATION = "Latin1_General_100_BIN2_UTF8";

/** Of one INSERT. */
export const MAX_VALUES_ROWS = 1000;

export function quoteName(name: string): string {
  return `[${name.replaceAll("]", "]]")}]`;
}

export function quoteTable({ schema, table }: TableName): string {
  return `${quoteName(schema)}.${quoteName(table)}`;
}

/** For where T-SQL takes no parameter. It would drop a backslash before a line break, so that pair is doubled. */
export function quoteText(text: string): string {
  return `'${text.replaceAll("'", "''").replace(/\\(\r?\n)/g, "\\\\$1$1")}'`;
}

/** `[a], [b]`, or with an alias `s.[a], s.[b]`. */
export function nameList(names: string[], alias?: string): string {
  return names.map((name) => (alias ? `${alias}.${quoteName(name)}` : quoteName(name))).join(", ");
}

export function cast(expression: string, type: ColumnType): string {
  return `CAST(${expression} AS ${formatColumnType(type)})`;
}

/** NULL where the value does not fit. */
export function tryCast(expression: string, type: ColumnType): string {
  return `TRY_${cast(expression, type)}`;
}

export interface ColumnDefinition extends Column {
  /** Default true. */
  nullable?: boolean;
}

export function columnDefinition({ name, type, nullable = true }: ColumnDefinition): string {
  return `${quoteName(name)} ${formatColumnType(type)} ${nullable ? "NULL" : "NOT NULL"}`;
}

/** CREATE SCHEMA must be alone in its batch, hence the EXEC. */
export function createSchemaIfMissing(schema: string): string {
  const exists = `SELECT 1 FROM sys.schemas WHERE name = N${quoteText(schema)}`;
  return `IF NOT EXISTS (${exists}) EXEC(N${quoteText(`CREATE SCHEMA ${quoteName(schema)}`)})`;
}

export function createTable(name: TableName, columns: ColumnDefinition[], clusterBy: string[] = []): string {
  const clustering = clusterBy.length > 0 ? ` WITH (CLUSTER BY (${nameList(clusterBy)}))` : "";
  return `CREATE TABLE ${quoteTable(name)} (${columns.map(columnDefinition).join(", ")})${clustering}`;
}

export function ifTableMissing(name: TableName, statement: string): string {
  return `IF OBJECT_ID(N${quoteText(quoteTable(name))}, 'U') IS NULL ${statement}`;
}

/** Fabric adds nullable columns only. */
export function addColumns(name: TableName, columns: Column[]): string {
  const definitions = columns.map((column) => columnDefinition({ ...column, nullable: true }));
  return `ALTER TABLE ${quoteTable(name)} ADD ${definitions.join(", ")}`;
}

/** Fabric takes a key only by ALTER TABLE, and never enforces it. */
export function addKey(name: TableName, constraint: string, kind: "PRIMARY KEY" | "UNIQUE", columns: string[]): string {
  const key = `${kind} NONCLUSTERED (${nameList(columns)}) NOT ENFORCED`;
  return `ALTER TABLE ${quoteTable(name)} ADD CONSTRAINT ${quoteName(constraint)} ${key}`;
}

export function dropTable(...names: TableName[]): string {
  return `DROP TABLE IF EXISTS ${names.map(quoteTable).join(", ")}`;
}

export function countRows(name: TableName): string {
  return `SELECT COUNT_BIG(*) AS [count] FROM ${quoteTable(name)}`;
}

/** Fabric documents binding both by name and by position, so the list must match the files in both. */
export function copyInto(name: TableName, columns: string[], urls: string[]): string {
  const from = urls.map(quoteText).join(", ");
  return `COPY INTO ${quoteTable(name)} (${nameList(columns)}) FROM ${from} WITH (FILE_TYPE = 'PARQUET')`;
}
