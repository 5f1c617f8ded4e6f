import type { TableName } from "../../core/names.js";
import { SqlError } from "../sql/errors.js";
import { quoteTable, quoteText } from "../sql/render.js";
import type { SqlRunner } from "../sql/session.js";

const VIEWS = `SELECT SCHEMA_NAME(v.schema_id) AS [schema], v.[name] AS [table], m.definition
FROM sys.views AS v JOIN sys.sql_modules AS m ON m.object_id = v.object_id`;
type ViewRow = TableName & { definition: string };

const NAME_PART = String.raw`(?:\[(?:[^\]]|\]\])+\]|"[^"]+"|[^\s.(]+)`;
const HEADER = new RegExp(String.raw`^.*?\bVIEW\s+${NAME_PART}(?:\.${NAME_PART})?\s+AS\b`, "is");

/** Unlike a drop and a create, this keeps the rights on the view. */
export function defineView(name: TableName, query: string): string {
  return `CREATE OR ALTER VIEW ${quoteTable(name)} AS\n${query.trim()}`;
}

export function dropView(name: TableName): string {
  return `DROP VIEW IF EXISTS ${quoteTable(name)}`;
}

/** Without its header, which Fabric respells. */
export async function readViewQuery(sql: SqlRunner, name: TableName): Promise<string | undefined> {
  const [view] = await sql.query<ViewRow>(`${VIEWS} WHERE v.object_id = OBJECT_ID(@name)`, { name: quoteTable(name) });
  return view?.definition.replace(HEADER, "").trim();
}

/**
 * A view of `SELECT *` names its table's columns by position, and so shows values under the wrong names once a column
 * has moved or gone. These statements mend each such view that works now. Not for use in a transaction.
 */
export async function starViewRefreshes(sql: SqlRunner, { table }: TableName): Promise<string[]> {
  const statements: string[] = [];
  for (const view of await sql.query<ViewRow>(`${VIEWS} WHERE m.definition LIKE '%*%'`)) {
    if (!view.definition.toLowerCase().includes(table.toLowerCase())) continue;
    try {
      await sql.query(`SELECT TOP 0 * FROM ${quoteTable(view)}`);
      statements.push(`EXEC sp_refreshview N${quoteText(quoteTable(view))}`);
    } catch (error) {
      if (!(error instanceof SqlError) || error.code !== "SQL_FAILED" || error.transient) throw error;
    }
  }
  return statements;
}
