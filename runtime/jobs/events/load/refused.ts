/** Finds the rows for which Fabric refuses a table's load, so that the next pass can set their events aside. */
import type { CatalogColumn } from "../../../../fabric/sql/catalog.js";
import type { SqlDatabase } from "../../../../fabric/sql/database.js";
import { hasSqlNumber, type SqlError } from "../../../../fabric/sql/errors.js";
import { quoteName } from "../../../../fabric/sql/render.js";
import { ROW_ORDER } from "./staged-sql.js";
import { leavesNull, loadTimes, type Move, mergeRows, onlyRows, selectEventIds } from "./statements.js";

const NULL_REFUSED = [515, 24709];
const TOO_LONG = [511, 611, 2628, 8152];
const UNCONVERTIBLE = [220, 232, 241, 242, 245, 248, 8114, 8115, 8169, 24762, 24789];
/** Enough to single out about 20 rows in a million. Past it, each run of rows that fails is set aside whole. */
const MAX_TRIALS = 700;

/** Whether the error is about a value, and not about the table or the service. */
export function refusesRow(error: unknown): error is SqlError {
  return hasSqlNumber(error, ...NULL_REFUSED, ...TOO_LONG, ...UNCONVERTIBLE);
}

/** Runs the move and takes it back. */
async function refusalOf(sql: SqlDatabase, move: Move): Promise<SqlError | undefined> {
  const takeBack = new Error("A trial is never committed.");
  try {
    return await sql.transaction(async (session) => {
      for (const statement of mergeRows(move)) await session.execute(statement, loadTimes());
      throw takeBack;
    });
  } catch (error) {
    if (error === takeBack) return undefined;
    if (refusesRow(error)) return error;
    throw error;
  }
}

/** Gives a reason for each event's id. None means that no row is to blame. Row orders lie below `endOrder`. */
export async function findRefused(
  sql: SqlDatabase,
  move: Move,
  stored: CatalogColumn[],
  endOrder: number,
): Promise<Map<string, string>> {
  const refused = new Map<string, string>();
  const blame = async (rows: Move, reason: string): Promise<void> => {
    for (const { id } of await sql.query<{ id: string }>(selectEventIds(rows))) refused.set(id, reason);
  };
  for (const { name, nullable } of stored) {
    if (nullable || name === "uuid_ts") continue;
    const reason = `The column ${name} of ${move.target.table} is NOT NULL, and the event has no value that fits it.`;
    await blame(onlyRows(move, leavesNull(move, name)), reason);
  }
  const order = `p.${quoteName(ROW_ORDER)}`;
  const between = (start: number, end: number): Move => onlyRows(move, `${order} >= ${start} AND ${order} < ${end}`);
  if (refused.size > 0 || (await refusalOf(sql, between(0, 0)))) return refused;

  // Breadth first, so that the runs are equally short when the trials are spent.
  const runs: [start: number, end: number][] = [[0, endOrder]];
  for (const [start, end] of runs) {
    const error = await refusalOf(sql, between(start, end));
    if (!error) continue;
    const middle = Math.floor((start + end) / 2);
    if (middle > start && runs.length < MAX_TRIALS) runs.push([start, middle], [middle, end]);
    else {
      const which = middle > start ? "its row, or one near it" : "its row";
      await blame(between(start, end), `The table ${move.target.table} did not take ${which}. ${error.problem}`);
    }
  }
  return refused;
}
