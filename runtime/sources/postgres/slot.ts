/** Replication slots, and the server that they are on. */
import pRetry from "p-retry";
import type pg from "pg";
import { FabdestError, messageOf } from "../../../core/errors.js";
import type { Log } from "../../../core/log.js";
import { sqlState } from "./connection.js";
import { type Lsn, parseLsn } from "./lsn.js";
import { quoteName } from "./session.js";

const [IN_USE, NONE_LEFT] = ["55006", "53400"];
const NOTICE_AFTER_MS = 3000;

export interface Slot {
  /** All before it has been acknowledged. */
  confirmed: Lsn;
  retainedBytes: number;
  /** What the server lets it retain, where there is a limit. */
  limitBytes: number | undefined;
  isLost: boolean;
}

export async function findSlot(client: pg.Client, name: string): Promise<Slot | undefined> {
  const { rows } = await client.query(
    `SELECT coalesce(confirmed_flush_lsn, '0/0') AS confirmed, wal_status = 'lost' OR restart_lsn IS NULL AS lost,
      coalesce(pg_current_wal_lsn() - restart_lsn, 0)::float8 AS retained,
      pg_size_bytes(current_setting('max_slot_wal_keep_size'))::float8 AS limit
    FROM pg_replication_slots WHERE slot_name = $1`,
    [name],
  );
  const [row] = rows;
  if (!row) return undefined;
  const limitBytes = row.limit < 0 ? undefined : row.limit;
  return { confirmed: parseLsn(row.confirmed), retainedBytes: row.retained, limitBytes, isLost: row.lost };
}

/** Names the server's history and the database. A restore, a promotion or another server gives another. */
export async function identifyDatabase(replication: pg.Client): Promise<string> {
  const [{ systemid, timeline, dbname }] = (await replication.query("IDENTIFY_SYSTEM")).rows;
  return `database ${dbname} of system ${systemid} on timeline ${timeline}`;
}

/** The server takes a moment to free the slot of a reader that has gone. */
export async function onceFree<T>(name: string, work: () => Promise<T>): Promise<T> {
  const shouldRetry = ({ error }: { error: unknown }): boolean => sqlState(error) === IN_USE;
  return pRetry(work, { retries: 8, minTimeout: 25, shouldRetry }).catch((error: unknown) => {
    if (!shouldRetry({ error })) throw error;
    const problem = `Something else is reading the slot ${name}: ${messageOf(error)}.`;
    throw new FabdestError(
      "SLOT_UNUSABLE",
      problem,
      "Stop that reader. A run that was cut off lets go within a minute.",
    );
  });
}

export async function dropSlot(client: pg.Client, name: string): Promise<void> {
  const sql = "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1";
  await onceFree(name, () => client.query(sql, [name]));
}

/** A view of the database that has exactly the transactions that committed before `lsn`. */
export interface ExportedSnapshot {
  name: string;
  lsn: Lsn;
}

/** The snapshot can be used until the connection's next command. Without a name the slot ends with the connection. */
export async function createSlot(
  replication: pg.Client,
  name: string | undefined,
  log: Log,
): Promise<ExportedSnapshot> {
  const slot = name ? quoteName(name) : `fabdest_load_${crypto.randomUUID().replaceAll("-", "")} TEMPORARY`;
  const notice = "Waiting for PostgreSQL's open transactions to end, as a load must. pg_stat_activity shows them.";
  const timer = setTimeout(() => log.info({}, notice), NOTICE_AFTER_MS);
  try {
    await replication.query("SET lock_timeout = 0");
    const [made] = (await replication.query(`CREATE_REPLICATION_SLOT ${slot} LOGICAL pgoutput EXPORT_SNAPSHOT`)).rows;
    return { name: made.snapshot_name, lsn: parseLsn(made.consistent_point) };
  } catch (error) {
    if (sqlState(error) !== NONE_LEFT) throw error;
    const remedy =
      "Drop an unused one, or raise max_replication_slots. A mirror keeps one, and borrows one to load a table.";
    throw new FabdestError("SOURCE_NOT_READY", "PostgreSQL has no replication slot left.", remedy);
  } finally {
    clearTimeout(timer);
  }
}

/** The end of the log, and which transactions a query could see then. */
export interface Present {
  lsn: Lsn;
  shows(xid: number): boolean;
}

export async function readPresent(client: pg.Client): Promise<Present> {
  // Only what is on disk is sent. A commit of our own, which changes nothing, has the rest written there soon.
  const { rows } = await client.query(
    `SELECT lsn, pg_current_snapshot()::text AS snapshot,
      CASE WHEN lsn > pg_current_wal_flush_lsn() THEN pg_current_xact_id() END
    FROM pg_current_wal_insert_lsn() lsn`,
  );
  const [, next = 0, ...running] = (rows[0].snapshot as string)
    .split(/[:,]/)
    .filter(Boolean)
    .map((xid) => Number(BigInt.asUintN(32, BigInt(xid))));
  // Transaction ids wrap around.
  return { lsn: parseLsn(rows[0].lsn), shows: (xid) => ((xid - next) | 0) < 0 && !running.includes(xid) };
}
