/**
 * Where the next run of a model starts. A row gets its cursor's value before it is committed, so the greatest value
 * that a run sees is no safe start: a lower one may still appear. It waits as `pending` until a run has read the range
 * after every transaction that was open at the time has ended.
 */
import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { type Column, formatColumnType } from "../../../core/column-types.js";
import { excerpt, FabdestError } from "../../../core/errors.js";
import { requireColumn } from "../../../core/mapping/names.js";
import { isTime, type Model, type Range } from "./model.js";

const DEFAULT_LOOKBACK_SECONDS = 600;
/** Most transactions end within this, which spares the next run from reading the same rows. */
const [POLLS, POLL_MS] = [10, 100];
/** The state must fit a ledger entry. */
const [MAX_TRANSACTIONS, MAX_VALUE_LENGTH] = [200, 200];

const stateSchema = z.object({
  version: z.literal(1),
  /** A digest of the query's columns: a new one needs every row again. */
  columns: z.string(),
  from: z.string().optional(),
  /** Without `transactions`, any that was open is taken to have ended after the lookback. */
  pending: z.object({ value: z.string(), seenMs: z.number(), transactions: z.array(z.string()).optional() }).optional(),
});
type State = z.output<typeof stateSchema>;
type Pending = NonNullable<State["pending"]>;

export async function findCursor(model: Model, name: string): Promise<{ cursor: Column; columns: Column[] }> {
  const columns = await model.describe();
  const cursor = columns[requireColumn({ label: model.label, columns }, name, "cursor column")] as Column;
  if (!["bit", "uniqueidentifier", "time"].includes(cursor.type.name)) return { cursor, columns };
  const problem = `The cursor ${excerpt(cursor.name)} is a ${formatColumnType(cursor.type)}, which does not grow.`;
  throw new FabdestError("SETTINGS_INVALID", problem, "Name a time or a number that rises whenever a row changes.");
}

/** A state that is not understood, as a later release's, only costs a full read. */
function stateOf(stored: string | undefined, columns: Column[]): State {
  const digest = createHash("sha256").update(JSON.stringify(columns)).digest("hex").slice(0, 16);
  const { data } = stateSchema.safeParse(JSON.parse(stored ?? "null"));
  return data?.columns === digest ? data : { version: 1, columns: digest };
}

async function lastingTransactions(model: Model): Promise<string[] | undefined> {
  let open = await model.openTransactions();
  for (let poll = 0; poll < POLLS && open?.length; poll++) {
    await sleep(POLL_MS);
    const now = await model.openTransactions();
    open = open.filter((id) => now?.includes(id));
  }
  return open;
}

/** Gives the range to read now, and the state to commit with its rows. Read only after this has returned. */
export async function advanceCursor(
  model: Model,
  {
    cursor: name,
    lookbackSeconds = DEFAULT_LOOKBACK_SECONDS,
  }: { cursor: string; lookbackSeconds?: number | undefined },
  stored: string | undefined,
): Promise<{ range: Range; next: string }> {
  const { cursor, columns } = await findCursor(model, name);
  const { pending: earlier, ...state } = stateOf(stored, columns);
  const range = { cursor, from: state.from };
  const value = await model.top(range, lookbackSeconds);
  if (value !== undefined && value.length > MAX_VALUE_LENGTH) {
    const problem = `The cursor ${excerpt(cursor.name)} has a value of over ${MAX_VALUE_LENGTH} characters.`;
    throw new FabdestError("LIMIT_EXCEEDED", problem, "Name a time or a number that rises whenever a row changes.");
  }
  // Whoever holds a lower value is among these, or has committed and will be read.
  const open = await lastingTransactions(model);
  const isSettled = ({ transactions, seenMs }: Pending): boolean =>
    transactions && open
      ? !transactions.some((id) => open.includes(id))
      : Date.now() - seenMs >= lookbackSeconds * 1000;

  const transactions = open && open.length <= MAX_TRANSACTIONS ? open : undefined;
  const latest = value === undefined ? undefined : { value, seenMs: Date.now(), transactions };
  let next: State = { ...state, pending: earlier ?? latest };
  if (earlier && isSettled(earlier)) next = { ...state, from: earlier.value, pending: latest };
  // A time has had the lookback taken off already.
  if (latest && (open ? open.length === 0 : isTime(cursor) || lookbackSeconds === 0))
    next = { ...state, from: latest.value };
  return { range, next: JSON.stringify(next) };
}
