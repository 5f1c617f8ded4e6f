/** A table's rows and changes, as a mirror reads them. Each reading has its own connection, for as long as it takes. */
import { isDeepStrictEqual } from "node:util";
import type pg from "pg";
import { OPERATIONS } from "../../../core/batch/batch.js";
import { type Column, formatColumnType } from "../../../core/column-types.js";
import { FabdestError } from "../../../core/errors.js";
import type { SecretSetting } from "../../../core/manifest/fields.js";
import { displayTableName, type TableName } from "../../../core/names.js";
import type { ChangeBatch, ChangeRows } from "../change-source.js";
import { type CatalogTable, describeTables, listTables, type Relation } from "./catalog.js";
import { ChangeDecoder } from "./changes.js";
import { sqlState } from "./connection.js";
import { copyRows } from "./copy.js";
import { noSuchTable } from "./selection.js";
import { openSession, quoteText, sessionFailure, withSession } from "./session.js";
import { fromClause, type SourceTable, sourceTable } from "./table.js";

export interface Database {
  url: SecretSetting;
  signal: AbortSignal | undefined;
}

export function changeRows({ columns, key }: SourceTable, batches: AsyncIterable<ChangeBatch>): ChangeRows {
  return { columns, batches, spelling: { decimalMark: "." }, key: () => key, hasOwnKey: true };
}

/** Ends the connection with the last row, which lets go of the table's lock. */
export async function* allRows(
  client: pg.Client,
  table: SourceTable,
  signal: AbortSignal | undefined,
): AsyncGenerator<ChangeBatch> {
  try {
    // With operations, no column is taken to tell them, whatever its name.
    for await (const batch of copyRows(client, table)) yield { ...batch, operations: new Uint8Array(batch.rowCount) };
  } catch (error) {
    throw sessionFailure(error, signal);
  } finally {
    await client.end();
  }
}

/**
 * Locks the table in the snapshot. Undefined where it has been altered since, as it might then read as empty.
 * `present` is a connection that sees the catalog as it is now.
 */
export async function lockInSnapshot(
  client: pg.Client,
  present: pg.Client,
  snapshot: string,
  oid: number,
  publication: string,
): Promise<CatalogTable | undefined> {
  await client.query(
    `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT ${quoteText(snapshot)}`,
  );
  const [then] = await describeTables(client, [oid], publication);
  if (!then) return undefined;
  await client.query(`LOCK TABLE ${fromClause(then)} IN ACCESS SHARE MODE`);
  return isDeepStrictEqual([then], await describeTables(present, [oid], publication)) ? then : undefined;
}

/** As SQL on its table, because a right to read a table is no right to read its partitions. */
async function rowsOfPartition(client: pg.Client, oid: number): Promise<string> {
  const { rows } = await client.query("SELECT pg_get_partition_constraintdef($1) AS bounds", [oid]);
  return rows[0].bounds ?? "true";
}

/** The changes in `messages`, and then the present rows of these partitions. */
export async function* changedRows(
  { url, signal }: Database,
  table: SourceTable,
  messages: Iterable<Buffer>,
  newPartitions: Relation[],
): AsyncGenerator<ChangeBatch> {
  const decoder = new ChangeDecoder(table);
  let client: pg.Client | undefined;
  const connected = async (): Promise<pg.Client> => {
    client ??= await openSession(url, { signal });
    return client;
  };
  async function* presentRows(where: string): AsyncGenerator<ChangeBatch> {
    for await (const batch of copyRows(await connected(), table, where)) {
      yield { ...batch, operations: new Uint8Array(batch.rowCount).fill(OPERATIONS.update) };
    }
  }
  try {
    for (const run of messages) {
      yield* decoder.decode(run);
      const doubtful = decoder.takeDoubtful();
      if (doubtful) yield* presentRows(doubtful);
    }
    for (const { oid } of newPartitions) yield* presentRows(await rowsOfPartition(await connected(), oid));
  } catch (error) {
    // PostgreSQL's own message would quote the key, which may be private.
    if (!sqlState(error)?.startsWith("22")) throw sessionFailure(error, signal);
    throw new FabdestError("CHANGE_REFUSED", `A key of ${table.label} no longer fits its column.`, "Load it again.");
  } finally {
    await client?.end();
  }
}

/** All rows of one table as they are now, spelled for the mirrored table that has these columns. Close what it gives. */
export async function openTable(database: Database, name: TableName, columns: Column[]): Promise<ChangeRows> {
  const { url, signal } = database;
  const [catalog] = await withSession(url, { signal }, async (client) => {
    const found = (await listTables(client)).filter(
      ({ schema, table }) => schema === name.schema && table === name.table,
    );
    return describeTables(
      client,
      found.map(({ oid }) => oid),
    );
  });
  if (!catalog) throw noSuchTable(displayTableName(name));
  const table = sourceTable(catalog, new Map(columns.map((column) => [column.name, formatColumnType(column.type)])));
  const client = await openSession(url, { signal });
  return { ...changeRows(table, allRows(client, table, signal)), close: () => client.end() };
}
