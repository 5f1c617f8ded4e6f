/** Connections to PostgreSQL, for queries and for replication. */
import pg from "pg";
import { FabdestError, messageOf, printable } from "../../../core/errors.js";
import { readSecret, type SecretSetting } from "../../../core/manifest/fields.js";

const CONNECT_TIMEOUT_MS = 30_000;
/** Fixes how values are spelled, whatever the server's or the role's defaults are. */
const SPELLINGS = `DateStyle = ISO; TimeZone = UTC; IntervalStyle = iso_8601; extra_float_digits = 3; bytea_output = hex`;

/** Statements that fix the spellings. Behind a pooler only `LOCAL` ones, inside a transaction, are sure to hold. */
export function fixSpellings(scope: "LOCAL" | "SESSION"): string {
  return SPELLINGS.replace(/^|; /g, (start) => `${start}SET ${scope} `);
}

/** In any other form, part of the password could be taken for a host or database, and be repeated in an error. */
function readPostgresUrl(setting: SecretSetting): string {
  const url = readSecret(setting, process.env).trim();
  if (/^postgres(?:ql)?:\/\/[^/?#]*(?:\/[^?@]*)?(?:\?(?:[^@]*|(?:[^=@&]+=[^&]*&?)+))?$/.test(url)) return url;
  const remedy = "Write postgres://user:password@host:port/database, and percent-encode / ? # and @ in the password.";
  throw new FabdestError("SETTINGS_INVALID", "The PostgreSQL URL is malformed.", remedy);
}

/** PostgreSQL's five-character code, for an error that the server sent. */
export function sqlState(error: unknown): string | undefined {
  return error instanceof pg.DatabaseError ? error.code : undefined;
}

/** The cause is left out, as it may hold the URL. */
export function postgresFailure(error: unknown, problem: string, remedy: string): FabdestError {
  if (error instanceof FabdestError) return error;
  // A broken connection, a conflict, a lack of resources, a lock or a shutdown may pass.
  const transient = /^(08|40|53|55P03|57|$)/.test(sqlState(error) ?? "");
  return new FabdestError("SOURCE_UNREADABLE", `${problem}: ${printable(messageOf(error))}.`, remedy, { transient });
}

export interface PostgresOptions {
  /** Ends the connection. */
  signal?: AbortSignal | undefined;
  /** Speaks the replication protocol, beside plain SQL. */
  replication?: boolean | undefined;
}

/** End it when the work is done. */
export async function connectPostgres(url: SecretSetting, options: PostgresOptions = {}): Promise<pg.Client> {
  const { signal } = options;
  const connectionString = readPostgresUrl(url);
  signal?.throwIfAborted();
  let client: pg.Client | undefined;
  const end = (): void => void client?.end();
  try {
    client = new pg.Client({
      connectionString,
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      keepAlive: true,
      keepAliveInitialDelayMillis: 30_000,
      fallback_application_name: "fabdest",
      ...(options.replication && { replication: "database" }),
    });
    signal?.addEventListener("abort", end);
    client.once("end", () => signal?.removeEventListener("abort", end));
    // A lost connection also fails the next query, where it is reported.
    client.on("error", () => {});
    await client.connect();
    return client;
  } catch (error) {
    await client?.end();
    signal?.throwIfAborted();
    throw postgresFailure(error, "PostgreSQL could not be reached", "Check the URL, the password and the network.");
  }
}
