/** What is granted and denied in a warehouse. Workspace roles and shares are not among it. */
import type { TableName } from "../../core/names.js";
import { nameList, quoteName, quoteTable } from "../sql/render.js";
import type { SqlRunner } from "../sql/session.js";

/** The whole database, a schema, a table or a view, or one of its columns. */
export interface Securable {
  schema?: string | undefined;
  object?: string | undefined;
  column?: string | undefined;
}

export interface Right extends Securable {
  /** `REVOKE` is a column that is excepted from its table's right. */
  state: "GRANT" | "GRANT_WITH_GRANT_OPTION" | "DENY" | "REVOKE";
  /** Such as `SELECT`. */
  permission: string;
  grantee: string;
}

type RightRow = { [Key in keyof Right]-?: Right[Key] | null };

const RIGHTS = `SELECT p.state_desc AS [state], p.permission_name AS [permission], g.[name] AS [grantee],
s.[name] AS [schema], o.[name] AS [object], c.[name] AS [column]
FROM sys.database_permissions AS p
JOIN sys.database_principals AS g ON g.principal_id = p.grantee_principal_id
LEFT JOIN sys.objects AS o ON p.class = 1 AND o.object_id = p.major_id
LEFT JOIN sys.columns AS c ON c.object_id = o.object_id AND c.column_id = p.minor_id
LEFT JOIN sys.schemas AS s ON s.schema_id = CASE WHEN p.class = 3 THEN p.major_id ELSE o.schema_id END
WHERE (p.class = 0 OR s.[name] IS NOT NULL)`;

async function readRights(sql: SqlRunner, condition: string, name: string): Promise<Right[]> {
  const rows = await sql.query<RightRow>(`${RIGHTS} AND ${condition} ORDER BY 3, 4, 5, 6, 2`, { name });
  return rows.map(
    (row) => Object.fromEntries(Object.entries(row).filter(([, value]) => value !== null)) as unknown as Right,
  );
}

/** On the table and on its columns. */
export function rightsOnTable(sql: SqlRunner, table: TableName): Promise<Right[]> {
  return readRights(sql, "o.object_id = OBJECT_ID(@name)", quoteTable(table));
}

export function rightsOfRole(sql: SqlRunner, role: string): Promise<Right[]> {
  return readRights(sql, "g.[name] = @name", role);
}

function onClause({ schema, object, column }: Securable): string {
  if (schema === undefined) return "";
  if (object === undefined) return ` ON SCHEMA::${quoteName(schema)}`;
  return ` ON OBJECT::${quoteTable({ schema, table: object })}${column === undefined ? "" : ` (${nameList([column])})`}`;
}

export function revokeRight(right: Right): string {
  const cascade = right.state === "GRANT_WITH_GRANT_OPTION" ? " CASCADE" : "";
  return `REVOKE ${right.permission}${onClause(right)} FROM ${quoteName(right.grantee)}${cascade}`;
}

function giveRight(right: Right): string {
  const { state, permission, grantee } = right;
  if (state === "REVOKE") return revokeRight(right);
  const option = state === "GRANT_WITH_GRANT_OPTION" ? " WITH GRANT OPTION" : "";
  return `${state === "DENY" ? "DENY" : "GRANT"} ${permission}${onClause(right)} TO ${quoteName(grantee)}${option}`;
}

/** For one transaction. Columns come last, as a statement about a table replaces what was said of its columns. */
export function giveRights(rights: Right[]): string[] {
  return rights.toSorted((a, b) => Number(a.column !== undefined) - Number(b.column !== undefined)).map(giveRight);
}
