/** A table, a view or a role has no description to carry the name of the stack that manages it. */
import { OwnTable } from "../../fabric/deployment/own-table.js";
import type { SqlDatabase } from "../../fabric/sql/database.js";
import type { SqlRunner } from "../../fabric/sql/session.js";

const OWNERS = new OwnTable("owners_v1", ["table_name", "stack"]);

/** Every stack that has made or adopted it. A table's key is its quoted name; other keys start with their kind. */
export async function ownersOf(sql: SqlRunner, key: string): Promise<string[]> {
  return (await OWNERS.select(sql, { table_name: key })).map(({ stack }) => stack);
}

/** Comes before the object itself, so that a rerun knows one whose CREATE lost its reply. */
export function recordOwner(database: SqlDatabase, key: string, stack: string): Promise<void> {
  return OWNERS.insert(database, { table_name: key, stack });
}
