/** A load: events from any input into their tables, each table exactly once and on its own. */
import pLimit from "p-limit";
import type { Column } from "../../../../core/column-types.js";
import { FabdestError, hasCode, messageOf } from "../../../../core/errors.js";
import { DISCARDS_TABLE, foldCase, REJECTED_TABLE } from "../../../../core/events/names.js";
import { ensureSchema, isCaseSensitive, readTables } from "../../../../fabric/sql/catalog.js";
import type { SqlDatabase } from "../../../../fabric/sql/database.js";
import { type Advance, readPositions } from "../../../../fabric/warehouse/ledger.js";
import type { Stages } from "../../../../fabric/warehouse/stages.js";
import type { Warehouse } from "../../../../fabric/warehouse/warehouse.js";
import type { RuntimeContext } from "../../../context.js";
import type { InputRecord } from "../input.js";
import { type Stream, warehouseOf } from "../settings.js";
import { commitTable, DISCARD_COLUMNS, type TableCounts } from "./commit.js";
import { addMissing } from "./evolve.js";
import { type EventCounts, Pass, type PassState } from "./pass.js";
import { Spill } from "./spill.js";
import type { TableRows } from "./table-rows.js";

export interface LoadInput {
  /** All that its records name. */
  writers: string[];
  /** Called for each pass. It must give the same records, but for those that every table has. */
  read(): AsyncIterable<InputRecord[]>;
  /**
   * A writer that counts the loads of all inputs that may share events with this one. If there was one, only the ids
   * that a table lacks are added.
   */
  family?: string;
  onRejected?: PassState["onRejected"];
}

export interface LoadSummary extends EventCounts {
  /** The tables that this load committed to. */
  tables: ({ table: string } & TableCounts)[];
}

/** A further pass is needed when a column turns out to need another type, or another process got to a table first. */
const MAX_PASSES = 10;
const MAX_TABLES_AT_ONCE = 8;

async function readCatalog({ sql }: Warehouse, schema: string): Promise<Map<string, Column[]>> {
  const tables = await readTables(sql, schema);
  if ([...tables.keys()].every((name) => name === foldCase(name)) || (await isCaseSensitive(sql))) return tables;
  return new Map([...tables].map(([name, columns]) => [foldCase(name), columns]));
}

/** Loads one input after another. A table that fails is left out from then on, and the others carry on. */
export class Loader {
  readonly summary: LoadSummary = { events: 0, filtered: 0, rejected: 0, tables: [] };
  readonly failed = new Map<string, unknown>();
  private readonly findings: PassState["findings"] = new Map();

  constructor(
    private readonly context: RuntimeContext,
    private readonly stream: Stream,
    private readonly signal: AbortSignal | undefined,
  ) {}

  async load(input: LoadInput): Promise<void> {
    const { stream, findings, failed, summary } = this;
    const { writers, family } = input;
    const warehouse = await warehouseOf(this.context, stream);
    await warehouse.prepare();
    let merges = stream.mode === "merge";
    for (let number = 1, isDone = false; !isDone; number++) {
      const [positions, catalog] = await Promise.all([
        readPositions(warehouse.sql, stream.namespace, family ? [...writers, family] : writers),
        readCatalog(warehouse, stream.namespace),
      ]);
      const isFirst = number === 1;
      merges ||= isFirst && positions.some(({ writer }) => writer === family);
      const onRejected = isFirst ? input.onRejected : undefined;
      const spill = new Spill();
      try {
        const pass = new Pass(stream, {
          catalog,
          positions,
          findings,
          failed,
          workspace: { spill, openColumns: 0 },
          onRejected,
        });
        await pass.read(input.read(), this.signal);
        if (isFirst) for (const key of ["events", "filtered", "rejected"] as const) summary[key] += pass.counts[key];
        const how = { catalog, family, merges, isLast: number === MAX_PASSES };
        isDone = await warehouse.withStages((stages) => this.commit(warehouse.sql, stages, pass, how));
      } finally {
        await spill.close();
      }
    }
  }

  /** Throws if any table failed, with the code and remedy of the first. */
  check(): void {
    const [first] = this.failed;
    if (!first) return;
    const [table, cause] = first;
    const others = this.failed.size > 1 ? ` and ${this.failed.size - 1} more` : "";
    const lead = `The table ${this.stream.namespace}.${table}${others} did not load, and the next run catches up.`;
    if (!(cause instanceof FabdestError)) throw new Error(`${lead} ${messageOf(cause)}`, { cause });
    throw new FabdestError(cause.code, `${lead} ${cause.problem}`, cause.remedy, { cause });
  }

  /** Gives whether every table has either committed or failed. */
  private async commit(
    sql: SqlDatabase,
    stages: Stages,
    pass: Pass,
    how: { catalog: Map<string, Column[]>; family: string | undefined; merges: boolean; isLast: boolean },
  ): Promise<boolean> {
    const { namespace: schema, deleteStagedFiles } = this.stream;
    const { catalog, family, merges, isLast } = how;
    // The largest goes first, as it ends last.
    const tables = pass.tables.sort((a, b) => b.table.rows.rowCount - a.table.rows.rowCount);
    if (tables.length > 0 && catalog.size === 0) await ensureSchema(sql, schema);
    let discardsReady: Promise<unknown> | undefined;
    let isDone = true;

    const commitOne = async ({ table, advances }: { table: TableRows; advances: Advance[] }): Promise<void> => {
      const startedMs = Date.now();
      if (table.discards.rowCount > 0) {
        discardsReady ??= addMissing(
          sql,
          { schema, table: DISCARDS_TABLE },
          catalog.get(DISCARDS_TABLE),
          DISCARD_COLUMNS,
        );
        await discardsReady;
      }
      const loads = BigInt(family ? pass.positionOf(family, table.name) : 0);
      const counts = await commitTable({
        sql,
        stages,
        target: { schema, table: table.name },
        table,
        advances: family ? [...advances, { writer: family, from: loads, to: loads + 1n }] : advances,
        // Another version of the input may have got here since the first pass.
        skipsKnownIds: merges || loads > 0n || table.name === REJECTED_TABLE,
        keepFiles: !deleteStagedFiles,
      });
      this.report(table, counts, Date.now() - startedMs);
    };
    await pLimit(Math.min(sql.maxConnections, MAX_TABLES_AT_ONCE)).map(tables, async (each) => {
      if (this.signal?.aborted) return;
      await commitOne(each).catch((error: unknown) => {
        if (hasCode(error, "WRITER_FENCED") && !isLast) isDone = false;
        else this.fail(each.table.name, error);
      });
    });
    this.signal?.throwIfAborted();
    return isDone;
  }

  private fail(table: string, error: unknown): void {
    const { name: job, namespace } = this.stream;
    // The first failure is thrown at the end.
    if (this.failed.size > 0) this.context.log.warn({ job, table }, `${namespace}.${table}: ${messageOf(error)}`);
    this.failed.set(table, error);
  }

  private report({ name: table, discardCounts }: TableRows, counts: TableCounts, durationMs: number): void {
    const { report } = this.context;
    const { name: job, namespace } = this.stream;
    this.summary.tables.push({ table, ...counts });
    if (table === REJECTED_TABLE) report({ kind: "rejected", job, count: counts.rows });
    else
      report({ kind: "loaded", jobKind: "events", job, table: `${namespace}.${table}`, rows: counts.rows, durationMs });
    if (counts.discards === 0) return;
    for (const [reason, count] of discardCounts) report({ kind: "discarded", job, reason, count });
  }
}
