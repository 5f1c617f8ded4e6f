/**
 * The warehouse's own record of what it has been given.
 *
 * The ledger is insert-only, so loads of different tables never conflict on it. Of two commits to one table that
 * overlap, the fence lets only one through. The other runs again, reads the ledger, and finds its rows already there.
 */
import { randomUUID } from "node:crypto";
import { parseColumnType } from "../../core/column-types.js";
import { FabdestError } from "../../core/errors.js";
import { displayTableName, type TableName } from "../../core/names.js";
import { ensureTable } from "../sql/catalog.js";
import { hasSqlNumber, NO_SUCH_OBJECT } from "../sql/errors.js";
import { createTable, MAX_VALUES_ROWS, quoteTable, quoteText } from "../sql/render.js";
import type { SqlParameters, SqlRunner } from "../sql/session.js";
import type { Fences } from "./fences.js";
import { OWN_SCHEMA } from "./own-schema.js";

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

/** An advance by one from wherever the writer is, for a writer that only keeps its latest result. */
export type NextAdvance = Pick<Advance, "writer">;

const ONE_OFF = "once:";

/** For an input that is never resumed. Its entry only answers for a lost reply, and is pruned in time. */
export function oneOffStep(): NextAdvance {
  return { writer: ONE_OFF + randomUUID() };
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

function ledgerLost(): FabdestError {
  return new FabdestError(
    "STATE_UNREADABLE",
    `The ledger ${displayTableName(LEDGER)} is gone, so it is not known which input each table already has.`,
    "Nothing was loaded. Restore the warehouse to a point that has it. Or go on with an empty one, which may load " +
      `again what is read again: ${createTable(LEDGER, COLUMNS)}`,
  );
}

function readLedger<Row>(sql: SqlRunner, statement: string, parameters: SqlParameters): Promise<Row[]> {
  return sql.query<Row>(statement, parameters).catch((error: unknown) => {
    throw hasSqlNumber(error, NO_SUCH_OBJECT) ? ledgerLost() : error;
  });
}

/** How far these writers have got in each table of a schema. */
export async function readPositions(sql: SqlRunner, schema: string, writers: string[]): Promise<LedgerPosition[]> {
  const rows = await readLedger<{ target_table: string; writer: string; position: string }>(
    sql,
    `SELECT target_table, writer, MAX([position]) AS [position] FROM ${quoteTable(LEDGER)} ` +
      `WHERE target_schema = @schema AND writer IN (${textList(writers)}) GROUP BY target_table, writer`,
    { schema },
  );
  return rows.map((row) => ({ table: row.target_table, writer: row.writer, position: BigInt(row.position) }));
}

/** That of a writer's latest commit to a table. */
export async function readLastResult<Result>(
  sql: SqlRunner,
  { schema, table }: TableName,
  writer: string,
): Promise<Result | undefined> {
  const [entry] = await readLedger<{ result: string }>(
    sql,
    `SELECT TOP 1 result FROM ${quoteTable(LEDGER)} ` +
      "WHERE target_schema = @schema AND target_table = @table AND writer = @writer ORDER BY [position] DESC",
    { schema, table, writer },
  );
  return entry && (JSON.parse(entry.result) as Result);
}

/** One table's part in a commit. */
export interface TableAdvances {
  target: TableName;
  advances: (Advance | NextAdvance)[];
}

interface NewPosition {
  target: TableName;
  writer: string;
  to: bigint;
}

interface Entry {
  /** The index of its change. */
  change: number;
  writer: string;
  position: string;
  /** Only from the commit that is asked about. */
  result: string | null;
}

function readEntries(sql: SqlRunner, changes: TableAdvances[], batchId: string): Promise<Entry[]> {
  const targets = changes.map(({ target }, index) => `(${index}, ${textList([target.schema, target.table])})`);
  const writers = new Set(changes.flatMap(({ advances }) => advances.map(({ writer }) => writer)));
  return readLedger<Entry>(
    sql,
    "SELECT c.[change], writer, MAX([position]) AS [position], " +
      `MAX(CASE WHEN batch_id = @batchId THEN result END) AS result FROM ${quoteTable(LEDGER)} ` +
      `JOIN (VALUES ${targets.join(", ")}) AS c ([change], [schema], [table]) ` +
      `ON target_schema = c.[schema] AND target_table = c.[table] WHERE writer IN (${textList([...writers])}) ` +
      "GROUP BY c.[change], writer",
    { batchId },
  );
}

/** Where each writer gets to. */
function checkedMoves({ target, advances }: TableAdvances, entries: Entry[]): NewPosition[] {
  return advances.map((advance) => {
    const { writer } = advance;
    const position = BigInt(entries.find((entry) => entry.writer === writer)?.position ?? 0);
    const { from, to } = "from" in advance ? advance : { from: position, to: position + 1n };
    if (position === from) return { target, writer, to };
    const problem = `Another process has moved ${writer} from ${from} to ${position} in ${quoteTable(target)}.`;
    throw new FabdestError("WRITER_FENCED", problem, "Nothing was loaded twice; run again to continue from there.");
  });
}

async function addEntries(sql: SqlRunner, moves: NewPosition[][], results: object[], batchId: string): Promise<void> {
  const rows = moves.flatMap((ofChange, index) =>
    ofChange.map(
      ({ target, writer, to }) =>
        `(${textList([target.schema, target.table, writer])}, ${to}, @batchId, ` +
        `${textList([JSON.stringify(results[index])])}, CAST(@now AS datetime2(6)))`,
    ),
  );
  const parameters = { batchId, now: new Date().toISOString().slice(0, -1) };
  for (let start = 0; start < rows.length; start += MAX_VALUES_ROWS) {
    const values = rows.slice(start, start + MAX_VALUES_ROWS).join(", ");
    await sql.execute(`INSERT INTO ${quoteTable(LEDGER)} VALUES ${values}`, parameters);
  }
}

/**
 * Runs `apply` and records the advances, in one transaction that takes effect exactly once.
 *
 * `apply` gives a result for each change, which is kept as JSON. Throws WRITER_FENCED, with nothing changed, if a
 * writer is no longer where `from` says.
 */
export function commitOnce<Result extends object>(
  fences: Fences,
  changes: TableAdvances[],
  apply: (session: SqlRunner) => Promise<Result[]>,
): Promise<Result[]> {
  const batchId = randomUUID();
  const targets = changes.map(({ target }) => target);
  return fences.transaction(targets, async (session) => {
    const entries = await readEntries(session, changes, batchId);
    const entriesOf = (index: number): Entry[] => entries.filter(({ change }) => change === index);

    // An earlier attempt committed, and only its reply was lost.
    const recorded = changes.flatMap((_, index) => entriesOf(index).find(({ result }) => result)?.result ?? []);
    if (recorded.length > 0) return recorded.map((result) => JSON.parse(result) as Result);
    const moves = changes.map((change, index) => checkedMoves(change, entriesOf(index)));

    // A crash anywhere before COMMIT leaves neither the rows nor their entries.
    const results = await apply(session);
    await addEntries(session, moves, results, batchId);
    return results;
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
  const found = await readLedger(sql, `SELECT TOP 1 1 AS found ${spent}`, parameters);
  if (found.length > 0) await sql.execute(`DELETE e ${spent}`, parameters);
}
