/** The publication that names a capture's tables. It lists each one, so that no other table is ever affected. */
import type pg from "pg";
import { FabdestError } from "../../../core/errors.js";
import { displayTableName, type TableName } from "../../../core/names.js";
import { sqlState } from "./connection.js";
import { notReady } from "./readiness.js";
import { quoteName, quoteTable } from "./session.js";

const OPTIONS = "(publish = 'insert, update, delete, truncate', publish_via_partition_root = true)";
const NOT_ALLOWED = "42501";

export interface Publication {
  oid: number;
  /** The OIDs of its tables. */
  tables: number[];
}

/** Runs the statement or, where only an administrator may, prints it. */
async function administer(client: pg.Client, what: string, sql: string, printed: string = sql): Promise<void> {
  await client.query(sql).catch((error: unknown) => {
    throw sqlState(error) === NOT_ALLOWED ? notReady(`${client.user} may not ${what}.`, printed) : error;
  });
}

export async function findPublication(client: pg.Client, name: string): Promise<Publication | undefined> {
  // Filters of rows and columns came with version 15, so they are looked for by name.
  const { rows } = await client.query(
    `SELECT p.oid, p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate AND p.pubviaroot AS whole,
      p.puballtables OR EXISTS(SELECT FROM pg_publication_rel m WHERE m.prpubid = p.oid
        AND coalesce(to_json(m) ->> 'prqual', to_json(m) ->> 'prattrs') IS NOT NULL) AS foreign,
      ARRAY(SELECT m.prrelid FROM pg_publication_rel m WHERE m.prpubid = p.oid) AS tables
    FROM pg_publication p WHERE p.pubname = $1`,
    [name],
  );
  const [found] = rows;
  if (found?.foreign) {
    const problem = `The publication ${name} is for all tables, or filters rows or columns.`;
    throw new FabdestError(
      "SOURCE_NOT_READY",
      problem,
      "Give the mirror another name for its own, with --slot (slot).",
    );
  }
  if (!found || found.whole) return found;
  throw notReady(
    `The publication ${name} leaves out some changes.`,
    `ALTER PUBLICATION ${quoteName(name)} SET ${OPTIONS};`,
  );
}

/** It starts empty, so that a table that cannot be added does not stop the others. An administrator gets all at once. */
export async function createPublication(client: pg.Client, name: string, tables: TableName[]): Promise<void> {
  const create = `CREATE PUBLICATION ${quoteName(name)}`;
  const list = tables.map((table) => `ONLY ${quoteTable(table)}`).join(", ");
  await administer(
    client,
    "create a publication",
    `${create} WITH ${OPTIONS};`,
    `${create} FOR TABLE ${list} WITH ${OPTIONS};`,
  );
}

export function publishTable(client: pg.Client, name: string, table: TableName): Promise<void> {
  const sql = `ALTER PUBLICATION ${quoteName(name)} ADD TABLE ONLY ${quoteTable(table)};`;
  return administer(client, `publish ${displayTableName(table)}`, sql);
}

export function unpublishTable(client: pg.Client, name: string, table: TableName): Promise<void> {
  const sql = `ALTER PUBLICATION ${quoteName(name)} DROP TABLE ONLY ${quoteTable(table)};`;
  return administer(client, `stop publishing ${displayTableName(table)}`, sql);
}

export function dropPublication(client: pg.Client, name: string): Promise<void> {
  return administer(client, "drop the publication", `DROP PUBLICATION IF EXISTS ${quoteName(name)};`);
}
