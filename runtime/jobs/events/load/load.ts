/** A load: events from any input into their tables, each table exactly once and whether or not the others fail. */
import { FabdestError, hasCode, messageOf } from "../../../../core/errors.js";
import { REJECTED_TABLE } from "../../../../core/events/names.js";
import { type CountedViolation, ViolationCounts } from "../../../../core/plan/violations.js";
import { hasherOf } from "../../../../core/privacy/hash.js";
import { ensureSchema } from "../../../../fabric/sql/catalog.js";
import { hasSqlNumber, NAME_TAKEN } from "../../../../fabric/sql/errors.js";
import { KEPT_FOLDER, type Stages } from "../../../../fabric/warehouse/stages.js";
import type { Warehouse } from "../../../../fabric/warehouse/warehouse.js";
import type { RuntimeContext } from "../../../context.js";
import type { InputRecord } from "../input.js";
import { privacyOf } from "../rules.js";
import { type Stream, warehouseOf } from "../settings.js";
import { Commits, type Outcomes, type TableCounts, type TableLoad } from "./commit.js";
import { type EventCounts, Pass, type PassState } from "./pass.js";
import { Staging } from "./staging.js";
import type { TableRows } from "./table-rows.js";
import { readWarehouse } from "./warehouse-state.js";

export interface LoadInput {
  /** All that its records name. */
  writers: string[];
  /** Called for each pass. It must give the same records, but for those that every table has. */
  read(): AsyncIterable<InputRecord[]>;
  /**
   * By writer: another, which counts the loads of all inputs that may share events with that one. If there was one,
   * only the ids that a table lacks are added.
   */
  families?: ReadonlyMap<string, string>;
  /** Called once for each event. */
  onRejected?: (record: InputRecord, reason: string) => void;
}

export interface LoadSummary extends EventCounts {
  rejected: number;
  /** Only where events differed from the stream's tracking plan. */
  violations?: CountedViolation[];
  /** The tables that this load committed to. */
  tables: ({ table: string } & TableCounts)[];
}

/** A further pass is needed when a table refuses rows or a type, or another process got to it first. */
const MAX_PASSES = 10;

/**
 * The tables that must commit first. A refused event must be in the rejected ones before its table moves past it, and
 * `users` dates its traits by `identifies`.
 */
function tablesBefore(table: string, { refused }: PassState): string[] {
  const refuses = table !== REJECTED_TABLE && (refused.get(table)?.size ?? 0) > 0;
  return [...(refuses ? [REJECTED_TABLE] : []), ...(table === "users" ? ["identifies"] : [])];
}

/** Removes this pass's kept files if an erasure ran meanwhile, as it may have missed them. */
async function dropIfErased({ staging }: Warehouse, { tables }: Stages, { erased }: PassState): Promise<void> {
  await erased.verify().catch(async (error: unknown) => {
    if (!hasCode(error, "WRITER_FENCED")) throw error;
    for (const stage of tables) await staging?.files.remove(`${KEPT_FOLDER}/${stage}`, { recursive: true });
  });
}

/** Loads one input after another. A table that fails is left out from then on, and the others carry on. */
export class Loader {
  readonly summary: LoadSummary = { events: 0, filtered: 0, rejected: 0, tables: [] };
  readonly failed: Map<string, unknown> = new Map();
  private readonly violations = new ViolationCounts();
  private readonly findings: PassState["findings"] = new Map();
  /** Names that no table can take, as a view or another object has them. */
  private readonly takenNames = new Set<string>();

  constructor(
    private readonly context: RuntimeContext,
    private readonly stream: Stream,
    private readonly signal: AbortSignal | undefined,
  ) {}

  async load(input: LoadInput): Promise<void> {
    const { stream, findings, failed, summary } = this;
    const { families = new Map<string, string>() } = input;
    const writers = [...new Set([...input.writers, ...families.values()])];
    const warehouse = await warehouseOf(this.context, stream);
    const privacy = privacyOf(stream, () => hasherOf(this.context.manifest, process.env));
    const refused: PassState["refused"] = new Map();
    const setAside = new Set<string>();
    let violations: CountedViolation[] | undefined;
    let loadedBefore: Set<string> | undefined;
    for (let number = 1, isDone = false; !isDone; number++) {
      const found = await readWarehouse(this.context, warehouse, stream.namespace, writers);
      const { positions, catalog } = found;
      loadedBefore ??= new Set(positions.map(({ writer }) => writer));
      for (const name of this.takenNames) catalog.set(name, []);
      const onRejected: PassState["onRejected"] = (record, reason, place) => {
        const key = place && `${record.writer} ${record.position} ${place.index}`;
        if (key ? setAside.has(key) : number > 1) return;
        if (key) setAside.add(key);
        summary.rejected++;
        input.onRejected?.(record, reason);
      };
      const staging = new Staging();
      try {
        const pass = new Pass(stream, { ...found, privacy, findings, failed, refused, staging, onRejected });
        await pass.read(input.read(), this.signal);
        violations ??= pass.violations.all;
        if (number === 1) for (const key of ["events", "filtered"] as const) summary[key] += pass.counts[key];
        isDone = await this.commit(warehouse, pass, this.loadsOf(pass, families, loadedBefore), number === MAX_PASSES);
      } finally {
        staging.close();
      }
    }
    // After a failure the same events are read again, and would count twice.
    for (const { count, ...violation } of failed.size === 0 ? (violations ?? []) : []) {
      this.context.report({ kind: "violated", job: stream.name, violation, count });
      this.violations.add(violation, count);
    }
    if (violations?.length) summary.violations = this.violations.all;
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

  private loadsOf(pass: Pass, families: ReadonlyMap<string, string>, loadedBefore: Set<string>): TableLoad[] {
    const { namespace: schema, mode } = this.stream;
    return pass.tables.map(({ table, advances }) => {
      const counters = [...new Set(advances.flatMap(({ writer }) => families.get(writer) ?? []))].map((writer) => {
        const from = BigInt(pass.positionOf(writer, table.name));
        return { writer, from, to: from + 1n };
      });
      // Another version of the input may have got here since the first pass.
      const isKnown = counters.some(({ writer, from }) => from > 0n || loadedBefore.has(writer));
      const repeats = mode === "merge" || isKnown || table.name === REJECTED_TABLE ? "all" : "recent";
      return { table, target: { schema, table: table.name }, advances: [...advances, ...counters], repeats };
    });
  }

  /** Gives whether every table has either committed or failed. */
  private async commit(warehouse: Warehouse, pass: Pass, loads: TableLoad[], isLast: boolean): Promise<boolean> {
    const { failed, signal } = this;
    if (loads.length > 0 && pass.state.catalog.size === 0) await ensureSchema(warehouse.sql, this.stream.namespace);
    const postponed = new Set<string>();
    const outcomes: Outcomes = {
      committed: (table, counts, durationMs) => this.report(table, counts, durationMs),
      failed: ({ name }, error) => {
        const isTaken = hasSqlNumber(error, NAME_TAKEN) && name !== REJECTED_TABLE;
        if (isTaken) this.takenNames.add(name);
        if ((isTaken || hasCode(error, "WRITER_FENCED")) && !isLast) postponed.add(name);
        else if (!signal?.aborted) this.fail(name, error);
      },
    };
    const before = new Map(loads.map(({ table: { name } }) => [name, tablesBefore(name, pass.state)]));
    await warehouse.withStages(async (stages) => {
      const commits = new Commits(warehouse.sql, stages, pass, outcomes, signal);
      while (before.size > 0) {
        const due = loads.filter(({ table }) => before.get(table.name)?.every((name) => !before.has(name)));
        const free = due.filter(({ table: { name } }) => {
          const blocker = before.get(name)?.find((other) => failed.has(other) || postponed.has(other));
          before.delete(name);
          if (blocker && failed.has(blocker)) failed.set(name, failed.get(blocker));
          else if (blocker) postponed.add(name);
          return !blocker;
        });
        await commits.run(free);
      }
      if (!this.stream.deleteStagedFiles && postponed.size > 0) await dropIfErased(warehouse, stages, pass.state);
    });
    signal?.throwIfAborted();
    return postponed.size === 0;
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
    const earlier = this.summary.tables.find((each) => each.table === table);
    if (earlier) [earlier.rows, earlier.discards] = [earlier.rows + counts.rows, earlier.discards + counts.discards];
    else this.summary.tables.push({ table, ...counts });
    if (table === REJECTED_TABLE) report({ kind: "rejected", job, count: counts.rows });
    else
      report({ kind: "loaded", jobKind: "events", job, table: `${namespace}.${table}`, rows: counts.rows, durationMs });
    if (counts.discards === 0) return;
    for (const counted of discardCounts.values()) report({ kind: "discarded", job, table, ...counted });
  }
}
