/**
 * The warehouse's own record of what it has been given.
 *
 * The ledger is insert-only, so loads of different tables never conflict on it. The fence is the target table: each
 * commit writes it by MERGE, UPDATE or DELETE, and of two such transactions that overlap Fabric commits only one. The
 * other runs again, reads the ledger, and finds its rows already there.
 */
import { randomUUID } from "node:crypto";
import { parseColumnType } from "../../core/column-types.js";
import { FabdestError } from "../../core/errors.js";
import type { TableName } from "../../core/names.js";
import { ensureTable } from "../sql/catalog.js";
import type { SqlDatabase } from "../sql/database.js";
import { quoteTable, quoteText } from "../sql/render.js";
import type { SqlRunner } from "../sql/session.js";

/** Holds the ledger and the staging tables. */
export const OWN_SCHEMA = "fabdest";
/** The format's version is in the name. */
export const LEDGER: TableName = { schema: OWN_SCHEMA, table: "ledger_v1" };

const COLUMNS = Object.entries({
  target_schema: "varchar(512)",
  target_table: "varchar(512)",
  writer: "varchar(1024)",
  position: "bigint",
  batch_id: "varchar(36)",
  result: "varchar(8000)",
  committed_at: "datetime2(6)",
}).map(([name, type]) => ({ name, type: parseColumnType(type), nullable: false }));

/** A writer is one ordered input: a spool, a file, a Kafka partition, one run of a sync. */
export interface Advance {
  writer: string;
  /** The writer's position for this table when the rows were read; 0 where it had none. */
  from: bigint;
  to: bigint;
}

const ONE_OFF = "once:";

/** For an input that is never resumed. Its entry only answers for a lost reply, and is pruned in time. */
export function oneOffAdvance(): Advance {
  return { writer: ONE_OFF + randomUUID(), from: 0n, to: 1n };
}

export interface LedgerPosition {
  table: string;
  writer: string;
  position: bigint;
}

const textList = (texts: string[]): string => texts.map((text) => `N${quoteText(text)}`).join(", ");

/** The schema must exist. */
export function ensureLedger(sql: SqlRunner): Promise<void> {
  return ensureTable(sql, LEDGER, COLUMNS);
}

/** How far these writers have got in each table of a schema. */
export async function readPositions(sql: SqlRunner, schema: string, writers: string[]): Promise<LedgerPosition[]> {
  const rows = await sql.query<{ target_table: string; writer: string; position: string }>(
    `SELECT target_table, writer, MAX([position]) AS [position] FROM ${quoteTable(LEDGER)} ` +
      `WHERE target_schema = @schema AND writer IN (${textList(writers)}) GROUP BY target_table, writer`,
    { schema },
  );
  return rows.map((row) => ({ table: row.target_table, writer: row.writer, position: BigInt(row.position) }));
}

/**
 * Runs `apply` and records the advances, in one transaction that takes effect exactly once.
 *
 * `apply` must write the target by MERGE, UPDATE or DELETE: Fabric lets plain inserts overlap. Its result is kept as
 * JSON. Throws WRITER_FENCED, with nothing changed, if a writer is no longer where `from` says.
 */
export function commitOnce<Result extends object>(
  database: SqlDatabase,
  target: TableName,
  advances: Advance[],
  apply: (session: SqlRunner) => Promise<Result>,
): Promise<Result> {
  const batchId = randomUUID();
  const names = { schema: target.schema, table: target.table };
  return database.transaction(async (session) => {
    const entries = await session.query<{ writer: string; position: string; result: string | null }>(
      "SELECT writer, MAX([position]) AS [position], MAX(CASE WHEN batch_id = @batchId THEN result END) AS result " +
        `FROM ${quoteTable(LEDGER)} WHERE target_schema = @schema AND target_table = @table ` +
        `AND writer IN (${textList(advances.map(({ writer }) => writer))}) GROUP BY writer`,
      { ...names, batchId },
    );
    // An earlier attempt committed, and only its reply was lost.
    const recorded = entries.find(({ result }) => result !== null)?.result;
    if (recorded) return JSON.parse(recorded) as Result;

    for (const { writer, from } of advances) {
      const position = BigInt(entries.find((entry) => entry.writer === writer)?.position ?? 0);
      if (position === from) continue;
      const problem = `Another process has moved ${writer} from ${from} to ${position} in ${quoteTable(target)}.`;
      throw new FabdestError("WRITER_FENCED", problem, "Nothing was loaded twice; run again to continue from there.");
    }

    // A crash anywhere before COMMIT leaves neither the rows nor their entry.
    const result = await apply(session);
    const values = advances.map(
      ({ writer, to }) =>
        `(@schema, @table, N${quoteText(writer)}, ${to}, @batchId, @result, CAST(@now AS datetime2(6)))`,
    );
    await session.execute(`INSERT INTO ${quoteTable(LEDGER)} VALUES ${values.join(", ")}`, {
      ...names,
      batchId,
      result: JSON.stringify(result),
      now: new Date().toISOString().slice(0, -1),
    });
    return result;
  });
}

const HISTORY_DAYS = 30;

/**
 * Deletes old entries that were one-off, or that a later one has passed. A delete does not conflict with inserts, but
 * it does with another process's delete, so there is none unless something is to go.
 */
export async function pruneLedger(sql: SqlRunner): Promise<void> {
  const ledger = quoteTable(LEDGER);
  const spent =
    `FROM ${ledger} AS e WHERE e.committed_at < CAST(@before AS datetime2(6)) AND (e.writer LIKE '${ONE_OFF}%' ` +
    `OR EXISTS (SELECT 1 FROM ${ledger} AS later WHERE later.target_schema = e.target_schema ` +
    "AND later.target_table = e.target_table AND later.writer = e.writer AND later.[position] > e.[position]))";
  const parameters = { before: new Date(Date.now() - HISTORY_DAYS * 86_400_000).toISOString().slice(0, -1) };
  const found = await sql.query(`SELECT TOP 1 1 AS found ${spent}`, parameters);
  if (found.length > 0) await sql.execute(`DELETE e ${spent}`, parameters);
}
