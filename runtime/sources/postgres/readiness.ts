/** What a server and a table need before they can be captured, and the SQL that gives it to them. */
import type pg from "pg";
import { FabdestError } from "../../../core/errors.js";
import { displayTableName } from "../../../core/names.js";
import { type CatalogTable, identityIndex, keyIndex, type Relation } from "./catalog.js";
import { quoteName, quoteTable } from "./session.js";

export interface Server {
  version: number;
  user: string;
  database: string;
}

export function notReady(problem: string, sql: string): FabdestError {
  return new FabdestError("SOURCE_NOT_READY", problem, `Have an administrator run: ${sql}`);
}

export async function checkServer(client: pg.Client): Promise<Server> {
  const { rows } = await client.query(
    `SELECT current_setting('server_version_num')::int / 10000 AS version, current_setting('wal_level') AS level,
      current_user AS user, current_database() AS database, pg_is_in_recovery() AS standby,
      EXISTS(SELECT FROM pg_roles WHERE rolname = current_user AND (rolsuper OR rolreplication)
        OR rolname = 'rds_replication' AND pg_has_role(oid, 'MEMBER')) AS replicates`,
  );
  const { version, level, user, database, standby, replicates } = rows[0];
  if (version < 13 || standby) {
    const problem = `The server is ${standby ? "a standby" : `PostgreSQL ${version}`}.`;
    throw new FabdestError("SOURCE_NOT_READY", problem, "Changes are read from a primary of version 13 or later.");
  }
  if (level !== "logical") {
    const hosted = "and restart the server. On Azure, set the parameter wal_level; on RDS, rds.logical_replication.";
    throw notReady(`PostgreSQL's wal_level is ${level}.`, `ALTER SYSTEM SET wal_level = logical; ${hosted}`);
  }
  if (!replicates) throw notReady(`${user} may not replicate.`, `ALTER ROLE ${quoteName(user)} WITH REPLICATION;`);
  return { version, user, database };
}

function identitySql(parts: Relation[]): string {
  const statement = (part: Relation): string => {
    const index = part.indexes.find(({ isDeferrable }) => !isDeferrable);
    const identity = !index ? "FULL" : index.isPrimary ? "DEFAULT" : `USING INDEX ${quoteName(index.name)}`;
    return `ALTER TABLE ${quoteTable(part)} REPLICA IDENTITY ${identity};`;
  };
  return parts.map(statement).join(" ");
}

/** Why the application's own updates and deletes would fail while the table is published, if they would. */
export function harmOfPublishing(table: CatalogTable, { version }: Server): FabdestError | undefined {
  const name = displayTableName(table);
  const bare = table.leaves.filter((leaf) => leaf.identity !== "f" && !identityIndex(leaf));
  if (bare.length > 0) {
    const problem = `${name} has no primary key or other replica identity that can be used, so publishing it would make its updates and deletes fail.`;
    return notReady(problem, identitySql(bare));
  }
  const generated = table.columns.filter(({ isGenerated }) => isGenerated).map((column) => column.name);
  const holdsGenerated = (leaf: Relation): boolean =>
    generated.some((each) => leaf.identity === "f" || identityIndex(leaf)?.columns.includes(each));
  if (version < 18 || !table.leaves.some(holdsGenerated)) return undefined;
  const problem = `The replica identity of ${name} has a generated column, so publishing it would make its updates fail.`;
  return new FabdestError("SOURCE_NOT_READY", problem, "Give it a replica identity without one.");
}

/** Why the table's rows or changes cannot be read whole, if they cannot. */
export function obstacleTo(table: CatalogTable, server: Server, keepsHistory: boolean): FabdestError | undefined {
  const [name, user] = [displayTableName(table), quoteName(server.user)];
  if (table.isPartition) {
    return new FabdestError("SETTINGS_INVALID", `${name} is a partition.`, "Name the table that it is a part of.");
  }
  const unlogged = table.leaves.find(({ kind, isLogged }) => kind !== "r" || !isLogged);
  if (unlogged) {
    const problem = `${displayTableName(unlogged)} is unlogged or foreign, so its changes are not in the log.`;
    return new FabdestError("SOURCE_NOT_READY", problem, `Make it an ordinary table, or leave it out with !${name}.`);
  }
  if (!table.isReadable) {
    const grants = `GRANT USAGE ON SCHEMA ${quoteName(table.schema)} TO ${user}; GRANT SELECT ON ${quoteTable(table)} TO ${user};`;
    return notReady(`${server.user} may not read ${name}.`, grants);
  }
  if (table.hidesRows) return notReady(`Row-level security hides rows of ${name}.`, `ALTER ROLE ${user} BYPASSRLS;`);
  const partial = table.leaves.filter(({ identity, hasLargeValues }) => identity !== "f" && hasLargeValues);
  if (!keepsHistory || partial.length === 0 || !keyIndex(table)) return undefined;
  const sql = partial.map((leaf) => `ALTER TABLE ${quoteTable(leaf)} REPLICA IDENTITY FULL;`).join(" ");
  return notReady(`Updates of ${name} leave out large values that stay the same, which its history needs.`, sql);
}
