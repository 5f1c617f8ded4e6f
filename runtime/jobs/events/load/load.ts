/** A load: events from any input into their tables, each table exactly once and on its own. */
import pLimit from "p-limit";
import { FabdestError, hasCode, messageOf } from "../../../../core/errors.js";
import { DISCARDS_TABLE, foldCase, REJECTED_TABLE } from "../../../../core/events/names.js";
import { type CatalogColumn, ensureSchema, isCaseSensitive, readTables } from "../../../../fabric/sql/catalog.js";
import type { SqlDatabase } from "../../../../fabric/sql/database.js";
import { hasSqlNumber } from "../../../../fabric/sql/errors.js";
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
  /** Called once for each event. */
  onRejected?: (record: InputRecord, reason: string) => void;
}

export interface LoadSummary extends EventCounts {
  rejected: number;
  /** The tables that this load committed to. */
  tables: ({ table: string } & TableCounts)[];
}

/** A further pass is needed when a column turns out to need another type, or another process got to a table first. */
const MAX_PASSES = 10;
const NAME_TAKEN = 2714;
const MAX_TABLES_AT_ONCE = 8;

async function readCatalog({ sql }: Warehouse, schema: string): Promise<Map<string, CatalogColumn[]>> {
  const tables = await readTables(sql, schema);
  if ([...tables.keys()].every((name) => name === foldCase(name)) || (await isCaseSensitive(sql))) return tables;
  return new Map([...tables].map(([name, columns]) => [foldCase(name), columns]));
}

/** Loads one input after another. A table that fails is left out from then on, and the others carry on. */
export class Loader {
  readonly summary: LoadSummary = { events: 0, filtered: 0, rejected: 0, tables: [] };
  readonly failed = new Map<string, unknown>();
  private readonly findings: PassState["findings"] = new Map();
  /** Names of what is not a table, such as a view. */
  private readonly takenNames = new Set<string>();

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
    const refused: PassState["refused"] = new Map();
    const setAside = new Set<string>();
    for (let number = 1, isDone = false; !isDone; number++) {
      const [positions, catalog] = await Promise.all([
        readPositions(warehouse.sql, stream.namespace, family ? [...writers, family] : writers),
        readCatalog(warehouse, stream.namespace),
      ]);
      const isFirst = number === 1;
      merges ||= isFirst && positions.some(({ writer }) => writer === family);
      for (const name of this.takenNames) catalog.set(name, []);
      const onRejected: PassState["onRejected"] = (record, reason, place) => {
        const key = place && `${record.writer} ${record.position} ${place.index}`;
        if (key ? setAside.has(key) : !isFirst) return;
        if (key) setAside.add(key);
        summary.rejected++;
        input.onRejected?.(record, reason);
      };
      const spill = new Spill();
      try {
        const pass = new Pass(stream, {
          catalog,
          positions,
          findings,
          failed,
          refused,
          workspace: { spill, openColumns: 0 },
          onRejected,
        });
        await pass.read(input.read(), this.signal);
        if (isFirst) for (const key of ["events", "filtered"] as const) summary[key] += pass.counts[key];
        const how = { catalog, family, merges, refused, isLast: number === MAX_PASSES };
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
    how: Pick<PassState, "catalog" | "refused"> & { family: string | undefined; merges: boolean; isLast: boolean },
  ): Promise<boolean> {
    const { namespace: schema, deleteStagedFiles } = this.stream;
    const { catalog, family, merges, refused, isLast } = how;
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
      const refusedHere = refused.get(table.name) ?? new Map<string, string>();
      refused.set(table.name, refusedHere);
      const counts = await commitTable({
        sql,
        stages,
        target: { schema, table: table.name },
        table,
        advances: family ? [...advances, { writer: family, from: loads, to: loads + 1n }] : advances,
        // Another version of the input may have got here since the first pass.
        repeats: merges || loads > 0n || table.name === REJECTED_TABLE ? "all" : "recent",
        refused: refusedHere,
        keepFiles: !deleteStagedFiles,
      });
      this.report(table, counts, Date.now() - startedMs);
    };
    const limit = pLimit(Math.min(sql.maxConnections, MAX_TABLES_AT_ONCE));
    const commits = new Map<string, Promise<boolean>>();
    /** Gives whether the table has all that this pass has for it. */
    const commitInTurn = async (name: string): Promise<boolean> => {
      const each = tables.find(({ table }) => table.name === name);
      if (!each) return !this.failed.has(name);
      // A table must not pass an event that it refused before that is kept. `users` dates its traits by `identifies`.
      for (const first of [
        ...(refused.get(name)?.size ? [REJECTED_TABLE] : []),
        ...(name === "users" ? ["identifies"] : []),
      ]) {
        if (first === name || (await committed(first))) continue;
        if (this.failed.has(first)) this.failed.set(name, this.failed.get(first));
        return false;
      }
      try {
        await limit(() => (this.signal?.aborted ? undefined : commitOne(each)));
        return true;
      } catch (error) {
        const isTaken = hasSqlNumber(error, NAME_TAKEN) && name !== REJECTED_TABLE;
        if (isTaken) this.takenNames.add(name);
        if ((isTaken || hasCode(error, "WRITER_FENCED")) && !isLast) isDone = false;
        else this.fail(name, error);
        return false;
      }
    };
    const committed = (name: string): Promise<boolean> => {
      if (!commits.has(name)) commits.set(name, commitInTurn(name));
      return commits.get(name) as Promise<boolean>;
    };
    await Promise.all(tables.map(({ table }) => committed(table.name)));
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
    for (const counted of discardCounts.values()) report({ kind: "discarded", job, table, ...counted });
  }
}
