/** One pass over a change set's rows: what goes to the table, and what was learned of them on the way. */
import { type Batch, locate, OPERATIONS } from "../../../core/batch/batch.js";
import { cellAt } from "../../../core/batch/cells.js";
import { sliceRows, takeRows } from "../../../core/batch/select.js";
import type { Vector } from "../../../core/batch/vector.js";
import { findColumn, requireColumn } from "../../../core/mapping/names.js";
import {
  datingColumns,
  findChangeColumn,
  hasOperations,
  SEQUENCE_COLUMNS,
} from "../../../core/mirror/change-columns.js";
import { RowPrinter } from "../../../core/mirror/growth.js";
import { HistoryWriter } from "../../../core/mirror/history.js";
import { KeySample } from "../../../core/mirror/key-sample.js";
import { nameId, type RowPrint } from "../../../core/mirror/published-files.js";
import { Sequence } from "../../../core/mirror/sequence.js";
import type { MirroredColumn } from "../../../core/mirror/shape.js";
import { formatCell } from "../../../core/values/convert.js";
import type { TableBatch } from "../../../fabric/landing-zone/data-files.js";
import type { TableState } from "../../../fabric/landing-zone/state.js";
import type { ErasedUsers } from "../../privacy/erased-list.js";
import type { ChangeBatch, ChangeRows, ChangeSet } from "../../sources/change-source.js";
import { Conformer, type Conforming } from "./conform.js";
import { cannotErase, repeatedKey } from "./guards.js";
import { withoutErased } from "./rules.js";

export interface Counts {
  /** Rows that were added or replaced. */
  upserts: number;
  deletes: number;
  /** Before images, records that are no changes of rows, and rows that were overtaken or are of erased users. */
  skipped: number;
}

/** What an earlier pass over the same file found. */
export interface Lessons {
  /** The file starts with this many rows that the table has. */
  start?: { publishedRows: number; print: RowPrint | undefined };
  isOutOfSequence?: boolean;
}

export interface ReadingPlan extends Conforming {
  current: TableState | undefined;
  /** The rows come after those that the table has, and not in their place. */
  follows: boolean;
  /** A history first records that the source's earlier rows have gone. */
  truncates: boolean;
  lessons: Lessons;
  erased: ErasedUsers | undefined;
  signal: AbortSignal | undefined;
}

export class Reading {
  readonly counts: Counts = { upserts: 0, deletes: 0, skipped: 0 };
  readonly conformer: Conformer;
  /** Those that some row had. */
  readonly operations: Set<number> = new Set();
  readonly sequence: Sequence;
  /** Set for a file that may later come again with more rows. */
  readonly printer: RowPrinter | undefined;
  sample: KeySample | undefined;
  private hasCheckedRules = false;
  private readonly history: HistoryWriter | undefined;

  constructor(
    readonly plan: ReadingPlan,
    private readonly set: ChangeSet,
    readonly rows: ChangeRows,
  ) {
    const { label, table, settings, current, follows, lessons } = plan;
    this.conformer = new Conformer(plan, rows);
    const [file, part] = set.files ?? [];
    const assumesRising = file !== undefined && !lessons.isOutOfSequence;
    this.sequence = new Sequence({ label, table, published: follows ? current?.sequence : undefined, assumesRising });
    // Any other file is an extract, which does no harm if it is upserted whole.
    const mayDouble = this.onlyAppends || hasOperations(rows.columns) || rows.columns.length === 0;
    if (file && !part && mayDouble && !lessons.start)
      this.printer = new RowPrinter((follows && current?.files) || [], nameId(file.name));
    if (settings.history) {
      const source = { label, spelling: { ...rows.spelling, cutFractions: true }, sap: this.conformer.sap };
      this.history = new HistoryWriter(source, (!plan.dropping && current?.sentRows) || 0, Date.now());
    }
  }

  get onlyAppends(): boolean {
    return this.plan.settings.history || this.conformer.shape.key.length === 0;
  }

  /** Whether these are all the rows of the source. */
  get isExtract(): boolean {
    return this.set.isExtract ?? [...this.operations].every((operation) => operation === OPERATIONS.load);
  }

  /** Whether the rows are held back, until a second pass knows how many of them the table has. */
  get isOnlyLooking(): boolean {
    return this.printer?.startsAsPublished === true;
  }

  async *batches(): AsyncGenerator<TableBatch> {
    const { conformer, counts, history } = this;
    let published = this.plan.lessons.start?.publishedRows ?? 0;
    if (history && this.plan.truncates) {
      counts.deletes++;
      yield { ...history.truncation(conformer.shape.columns), isKeyed: false };
    }
    for await (const batch of this.rows.batches) {
      this.plan.signal?.throwIfAborted();
      const all = conformer.changesIn(batch);
      const changes = published > 0 ? after(all, Math.min(published, all.rowCount)) : all;
      published -= all.rowCount - changes.rowCount;
      if (changes.rowCount === 0 && all.rowCount > 0) continue;
      this.checkRules(changes);
      const conformed = conformer.conform(changes);
      const dates = datingColumns(changes.columns).map((index) => changes.vectors[index] as Vector);
      this.printer?.add({ ...conformed, vectors: [...dates, ...conformed.vectors] });
      if (this.isOnlyLooking) continue;
      const [allowed, given] = this.ofRemainingUsers(conformed, changes);
      this.sampleKeys(allowed);
      const newest = this.inSequence(allowed, given);
      counts.skipped += batch.rowCount - all.rowCount + conformed.rowCount - newest.rowCount;
      this.count(newest);
      if (newest.rowCount > 0) yield { ...(history?.record(newest, given) ?? newest), isKeyed: !this.onlyAppends };
    }
    counts.skipped += this.rows.skipped?.() ?? 0;
  }

  /** A mistyped name must not let a private column through. Deletes and sparse records may lack any column. */
  private checkRules({ columns, operations }: ChangeBatch): void {
    if (this.hasCheckedRules || operations?.every((operation) => operation === OPERATIONS.delete)) return;
    this.hasCheckedRules = true;
    const { label, table, settings, rules, current, follows } = this.plan;
    const { sparse, isMessages, hasOwnKey } = this.rows;
    const { shape } = this.conformer;
    const { userColumn } = settings;
    // A database's rules are for all its tables, so a name may be another's.
    if (!hasOwnKey && (!sparse || isMessages || !(follows && current?.sentRows))) {
      rules.ofColumns.check({ label, columns });
      if (userColumn !== undefined)
        requireColumn({ label, columns: rules.ofColumns.columnsOf(columns) }, userColumn, "user column");
    }
    const hasUsers = userColumn !== undefined && findColumn(shape.columns, userColumn) >= 0;
    if (hasUsers && shape.key.length === 0 && !settings.history) throw cannotErase(table);
  }

  /** The table's rows and the source's, without those of erased users. */
  private ofRemainingUsers(batch: Batch<MirroredColumn>, changes: ChangeBatch): [Batch<MirroredColumn>, ChangeBatch] {
    const { erased, settings } = this.plan;
    if (!erased || erased.isEmpty) return [batch, changes];
    const place = findColumn(batch.columns, settings.userColumn as string);
    const isInKey = this.conformer.shape.key.includes(batch.columns[place]?.name as string);
    const left = withoutErased(batch, place, erased, !this.onlyAppends && !isInKey);
    if (!left) return [batch, changes];
    const times = changes.times && Float64Array.from(left.rows, (row) => changes.times?.[row] as number);
    const kept = { ...takeRows({ ...changes, operations: left.operations }, left.rows), times };
    // A row that has become a delete must lose its values.
    return [this.conformer.conform(kept), kept];
  }

  private count({ operations, rowCount }: Batch): void {
    let deletes = 0;
    for (let row = 0; operations && row < rowCount; row++) if (operations[row] === OPERATIONS.delete) deletes++;
    for (const operation of Object.values(OPERATIONS)) {
      if (operations?.includes(operation) ?? (operation === OPERATIONS.load && rowCount > 0))
        this.operations.add(operation);
    }
    this.counts.deletes += deletes;
    this.counts.upserts += rowCount - deletes;
  }

  private inSequence(batch: Batch<MirroredColumn>, { columns, vectors }: ChangeBatch): Batch<MirroredColumn> {
    const index = this.onlyAppends ? -1 : findChangeColumn(columns, ...SEQUENCE_COLUMNS);
    // A source whose numbers begin anew in each file is read without them.
    if (index < 0 || this.plan.settings.omit.includes(columns[index]?.name ?? "")) return batch;
    return this.sequence.newest(
      batch,
      this.conformer.keyOf(batch),
      vectors[index] as Vector,
      columns[index]?.name ?? "",
    );
  }

  private sampleKeys(batch: Batch): void {
    const { settings, label } = this.plan;
    const { isMessages, hasOwnKey } = this.rows;
    if (isMessages || hasOwnKey || this.set.isExtract === false) return;
    const refusesRepeats = !this.onlyAppends && !settings.allowRepeats;
    if (!refusesRepeats && settings.fullExtracts !== "replace") return;
    const key = this.conformer.keyOf(batch);
    // Some sources mark the rows of their initial load as changes.
    const isAllLoad = this.set.isExtract && !batch.operations?.includes(OPERATIONS.delete);
    this.sample ??= new KeySample();
    const row = this.sample.add(
      isAllLoad ? { ...batch, operations: undefined } : batch,
      key.length > 0 ? key : batch.vectors,
    );
    if (row < 0 || !refusesRepeats) return;
    const values = key.map((vector) => formatCell(vector.type, cellAt(vector, row) ?? ""));
    const shown = this.conformer.shape.key.map((name, index) => [name, values[index]]);
    throw repeatedKey(`${label}, ${locate(batch, row)}`, Object.fromEntries(shown));
  }
}

function after(batch: ChangeBatch, count: number): ChangeBatch {
  return { ...sliceRows(batch, count, batch.rowCount), times: batch.times?.subarray(count) };
}
