import type { SqlRunner } from "../sql/session.js";

/** Holds the ledger, the fences and the staging tables. */
export const OWN_SCHEMA = "fabdest";

export async function listOwnTables(sql: SqlRunner): Promise<string[]> {
  const tables = await sql.query<{ name: string }>(
    "SELECT TABLE_NAME AS [name] FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = @schema",
    { schema: OWN_SCHEMA },
  );
  return tables.map(({ name }) => name);
}
