/** The connections that a capture uses. All spell values alike, so that a loaded row and a changed one agree. */
import pg from "pg";
import type { SecretSetting } from "../../../core/manifest/fields.js";
import type { TableName } from "../../../core/names.js";
import { connectPostgres, fixSpellings, type PostgresOptions, postgresFailure } from "./connection.js";

/**
 * A role's own time-outs would end a long load, and row-level security would hide rows in silence. A wait for a lock
 * is bounded, as the application's statements queue behind it. Keepalives free the slot of a runtime that vanished.
 * Compiling a query of the catalog would take longer than running it.
 */
const SETTINGS = `${fixSpellings("SESSION")}; SET row_security = off; SET lock_timeout = '30s';
  SET tcp_keepalives_idle = 60; SET jit = off; SELECT set_config(name, '0', false) FROM pg_settings
  WHERE name IN ('statement_timeout', 'transaction_timeout', 'idle_session_timeout', 'idle_in_transaction_session_timeout')`;

export const quoteName: (name: string) => string = pg.escapeIdentifier;
export const quoteText: (text: string) => string = pg.escapeLiteral;
export const quoteTable = ({ schema, table }: TableName): string => `${quoteName(schema)}.${quoteName(table)}`;

/** End it when the work is done. */
export async function openSession(url: SecretSetting, options: PostgresOptions): Promise<pg.Client> {
  const client = await connectPostgres(url, options);
  try {
    await client.query(SETTINGS);
    return client;
  } catch (error) {
    await client.end();
    throw sessionFailure(error, options.signal);
  }
}

export function sessionFailure(error: unknown, signal: AbortSignal | undefined): unknown {
  if (signal?.aborted) return signal.reason;
  // `pg` reports a lost connection as a plain error.
  const isPostgres = error instanceof pg.DatabaseError || (error instanceof Error && error.constructor === Error);
  return isPostgres ? postgresFailure(error, "PostgreSQL failed", "Remove the cause, and run it again.") : error;
}

export async function withSession<T>(
  url: SecretSetting,
  options: PostgresOptions,
  work: (client: pg.Client) => Promise<T>,
): Promise<T> {
  const client = await openSession(url, options);
  try {
    return await work(client);
  } catch (error) {
    throw sessionFailure(error, options.signal);
  } finally {
    await client.end();
  }
}
