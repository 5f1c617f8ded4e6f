/** Gets the rows of one pass into the warehouse. */
import pLimit, { type LimitFunction } from "p-limit";
import { DISCARDS_TABLE, isEventTable } from "../../../../core/events/names.js";
import type { TableName } from "../../../../core/names.js";
import { refuseRowFilter } from "../../../../fabric/access/row-filters.js";
import { readColumns } from "../../../../fabric/sql/catalog.js";
import type { SqlDatabase } from "../../../../fabric/sql/database.js";
import type { SqlRunner } from "../../../../fabric/sql/session.js";
import { fenceOf } from "../../../../fabric/warehouse/fences.js";
import type { TableAdvances } from "../../../../fabric/warehouse/ledger.js";
import type { Stages } from "../../../../fabric/warehouse/stages.js";
import { checkColumns, evolveDiscards, evolveTable, LOAD_TIME, tableChanged } from "./evolve.js";
import type { Pass } from "./pass.js";
import { findRefused, refusesRow } from "./refused.js";
import type { StageRows } from "./stage-rows.js";
import { selectDiscards, selectStaged } from "./staged-sql.js";
import { insertDiscards, loadTimes, type Move, mergeRows } from "./statements.js";
import type { TableRows } from "./table-rows.js";

/** It keeps a transaction short enough for other writers to get their turn at its fence. */
const TABLES_PER_COMMIT = 64;
const STAGES_PER_STATEMENT = 16;
/** Each holds several blocks in memory. */
const LARGE_UPLOADS_AT_ONCE = 2;

export interface TableLoad extends TableAdvances {
  table: TableRows;
  repeats: Move["repeats"];
}

export interface TableCounts {
  /** Added or changed. */
  rows: number;
  discards: number;
}

/** Called once for each table that is tried. */
export interface Outcomes {
  committed(table: TableRows, counts: TableCounts, durationMs: number): void;
  failed(table: TableRows, error: unknown): void;
}

interface Ready extends TableLoad {
  moves: Move[];
  insertDiscards: string | undefined;
}

function inRunsOf<T>(length: number, items: T[]): T[][] {
  return Array.from({ length: Math.ceil(items.length / length) }, (_, run) =>
    items.slice(run * length, (run + 1) * length),
  );
}

/** Fabric charges for the time that it is kept busy, so all that can overlap does, and tables share their statements. */
export class Commits {
  private readonly uploads = new Map<StageRows, Promise<TableName>>();
  private readonly largeUpload = pLimit(LARGE_UPLOADS_AT_ONCE);
  private readonly connection: LimitFunction;
  private discardsReady: Promise<void> | undefined;

  constructor(
    private readonly sql: SqlDatabase,
    private readonly stages: Stages,
    private readonly pass: Pass,
    private readonly outcomes: Outcomes,
    private readonly signal: AbortSignal | undefined,
  ) {
    this.connection = pLimit(sql.maxConnections);
  }

  /** Tables that share a fence could not commit at the same time anyway, so they commit together. */
  async run(loads: TableLoad[]): Promise<void> {
    const fences = new Set(loads.map(({ target }) => fenceOf(target)));
    const groups = [...fences].map((fence) => loads.filter(({ target }) => fenceOf(target) === fence));
    await Promise.all(
      groups.map(async (group) => {
        for (const some of inRunsOf(TABLES_PER_COMMIT, group)) {
          const startedMs = Date.now();
          const prepared = some.map((load) =>
            this.prepare(load).catch((error: unknown) => this.outcomes.failed(load.table, error)),
          );
          await this.commit(
            (await Promise.all(prepared)).filter((ready) => ready !== undefined),
            startedMs,
          );
        }
      }),
    );
    await Promise.allSettled(this.uploads.values());
  }

  private staged(rows: StageRows): Promise<TableName> {
    const keepFiles = !this.pass.stream.deleteStagedFiles;
    const upload = async (): Promise<TableName> => {
      this.signal?.throwIfAborted();
      return (await this.stages.add({ columns: rows.columns, rows: { groups: rows.groups() }, keepFiles })).table;
    };
    const staged = this.uploads.get(rows) ?? (rows.isLarge ? this.largeUpload(upload) : upload());
    this.uploads.set(rows, staged);
    return staged;
  }

  private async stagedDiscards(target: TableName): Promise<TableName> {
    const { state } = this.pass;
    this.discardsReady ??= evolveDiscards(this.sql, target, state.catalog.get(DISCARDS_TABLE));
    return (await Promise.all([this.staged(state.staging.discards), this.discardsReady]))[0];
  }

  /** A crash here leaves at most new columns, and stages that the next run removes. */
  private async prepare(load: TableLoad): Promise<Ready> {
    const { table, target, repeats } = load;
    const { plans, kinds, state } = table;
    refuseRowFilter(this.pass.state.rowFilters, target);
    const stale = plans.filter(({ isStale }) => isStale);
    for (const { name, type } of stale) state.findings.set(name, type);
    if (stale.length > 0) throw tableChanged(target);

    const discardsTable = { ...target, table: DISCARDS_TABLE };
    const [parts, discards, history] = await Promise.all([
      Promise.all(
        [...table.sources].map(async ([rows, byPlan]) => ({
          stage: await this.staged(rows),
          sources: plans.map((plan) => byPlan.get(plan) ?? []),
        })),
      ),
      table.discardCounts.size > 0 ? this.stagedDiscards(discardsTable) : undefined,
      kinds.has("user") ? readColumns(this.sql, { ...target, table: "identifies" }) : undefined,
      this.connection(() => (this.signal?.aborted ? undefined : evolveTable(this.sql, target, plans, state))),
    ]);
    const filled = new Set([LOAD_TIME, ...plans].map(({ name }) => name));
    const absent = (state.stored ?? []).map(({ name }) => name).filter((name) => !filled.has(name));
    const move = {
      target,
      columns: plans,
      absent,
      kinds,
      repeats,
      history: history && isEventTable(history) ? history : [],
    };
    return {
      ...load,
      moves: inRunsOf(STAGES_PER_STATEMENT, parts).map((some) => ({
        ...move,
        incoming: selectStaged(table, plans, some),
      })),
      insertDiscards: discards && insertDiscards(selectDiscards(table, discards), discardsTable, repeats),
    };
  }

  /**
   * The rows, their discards and the writers' positions commit together, so a crash leaves all or none. A table whose
   * own statement fails is left out, and the others commit without it.
   */
  private async commit(group: Ready[], startedMs: number): Promise<void> {
    if (group.length === 0 || this.signal?.aborted) return;
    let running: Ready | undefined;
    let results: TableCounts[];
    try {
      results = await this.stages.commit(group, async (session) => {
        await this.pass.state.erased.verify();
        const counts: TableCounts[] = [];
        for (running of group) counts.push(await apply(session, running));
        running = undefined;
        return counts;
      });
    } catch (error) {
      for (const each of running ? [running] : group) {
        this.outcomes.failed(each.table, await this.explain(each, error).catch((cause: unknown) => cause));
      }
      return (
        running &&
        this.commit(
          group.filter((each) => each !== running),
          startedMs,
        )
      );
    }
    for (const [index, { table }] of group.entries()) {
      this.outcomes.committed(table, results[index] as TableCounts, Date.now() - startedMs);
    }
  }

  /** Where rows are to blame, it notes their events for the next pass, and gives the error that asks for one. */
  private async explain({ table, target, moves }: Ready, error: unknown): Promise<unknown> {
    if (!refusesRow(error)) return error;
    // Another process may have changed a type.
    await checkColumns(this.sql, target, table.plans);
    const { refused, staging } = this.pass.state;
    const known = refused.get(table.name) ?? new Map<string, string>();
    const { size } = known;
    refused.set(table.name, known);
    for (const move of moves) {
      for (const [id, reason] of await findRefused(this.sql, move, table.state.stored ?? [], staging.rowCount))
        known.set(id, reason);
    }
    return known.size > size ? tableChanged(target) : error;
  }
}

async function apply(session: SqlRunner, { table, target, moves, insertDiscards }: Ready): Promise<TableCounts> {
  const times = loadTimes();
  let rows = 0;
  for (const statement of moves.flatMap(mergeRows)) rows += await session.execute(statement, times);
  // Had another process made one of these a float, the MERGE rounded it. Its lock now keeps the types as they are.
  const longIntegers = table.plans.filter(({ hasLongInteger }) => hasLongInteger);
  if (longIntegers.length > 0) await checkColumns(session, target, longIntegers);
  const discards = insertDiscards ? await session.execute(insertDiscards, { table: target.table, ...times }) : 0;
  return { rows, discards };
}
