/** One pass over a change set's rows: what goes to the table, and what was learned of them on the way. */
import { type Batch, locate, OPERATIONS } from "../../../core/batch/batch.js";
import { cellAt } from "../../../core/batch/cells.js";
import { sliceRows } from "../../../core/batch/select.js";
import type { Vector } from "../../../core/batch/vector.js";
import { findColumn } from "../../../core/mapping/names.js";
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
import { withoutErased } from "../../privacy/erased-rows.js";
import type { ChangeBatch, ChangeRows, ChangeSet } from "../../sources/change-source.js";
import { Conformer, type Conforming } from "./conform.js";
import { checkRules, repeatedKey } from "./guards.js";
import { drops, type Mode } from "./mode.js";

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

export interface ReadingPlan extends Omit<Conforming, "dropping"> {
  current: TableState | undefined;
  mode: Mode;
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
  private readonly history: HistoryWriter | undefined;

  constructor(
    readonly plan: ReadingPlan,
    private readonly set: ChangeSet,
    readonly rows: ChangeRows,
  ) {
    const { label, table, settings, current, mode, lessons } = plan;
    this.conformer = new Conformer({ ...plan, dropping: drops(mode) }, rows);
    const before = mode === "add" ? current : undefined;
    const [file, part] = set.files ?? [];
    const assumesRising = file !== undefined && !lessons.isOutOfSequence;
    this.sequence = new Sequence({ label, table, published: before?.sequence, assumesRising });
    // Any other file is an extract, which does no harm if it is upserted whole.
    const mayDouble = this.onlyAppends || hasOperations(rows.columns) || rows.columns.length === 0;
    if (file && !part && mayDouble && !lessons.start)
      this.printer = new RowPrinter(before?.files ?? [], nameId(file.name));
    if (settings.history) {
      const source = { label, spelling: { ...rows.spelling, cutFractions: true }, sap: this.conformer.sap };
      this.history = new HistoryWriter(source, (!drops(mode) && current?.sentRows) || 0, Date.now());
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
    let hasCheckedRules = false;
    let published = this.plan.lessons.start?.publishedRows ?? 0;
    if (history && this.plan.mode === "restate") {
      counts.deletes++;
      yield { ...history.truncation(conformer.shape.columns), isKeyed: false };
    }
    for await (const batch of this.rows.batches) {
      this.plan.signal?.throwIfAborted();
      const all = conformer.changesIn(batch);
      const changes = published > 0 ? after(all, Math.min(published, all.rowCount)) : all;
      published -= all.rowCount - changes.rowCount;
      if (changes.rowCount === 0 && all.rowCount > 0) continue;
      // Deletes may lack any column but the key.
      if (!hasCheckedRules && !changes.operations?.every((operation) => operation === OPERATIONS.delete)) {
        checkRules(this, changes.columns);
        hasCheckedRules = true;
      }
      const conformed = conformer.conform(changes);
      const dates = datingColumns(changes.columns).map((index) => changes.vectors[index] as Vector);
      this.printer?.add({ ...conformed, vectors: [...dates, ...conformed.vectors] });
      if (this.isOnlyLooking) continue;
      const given = this.ofRemainingUsers(changes, conformed);
      const allowed = given === changes ? conformed : conformer.conform(given);
      this.sampleKeys(allowed);
      const newest = this.inSequence(allowed, given);
      counts.skipped += batch.rowCount - all.rowCount + conformed.rowCount - newest.rowCount;
      this.count(newest);
      if (newest.rowCount > 0) yield { ...(history?.record(newest, given) ?? newest), isKeyed: !this.onlyAppends };
    }
    counts.skipped += this.rows.skipped?.() ?? 0;
  }

  private ofRemainingUsers(changes: ChangeBatch, { columns, vectors }: Batch<MirroredColumn>): ChangeBatch {
    const { erased, settings } = this.plan;
    const place = erased ? findColumn(columns, settings.userColumn as string) : -1;
    const [column, users] = [columns[place], vectors[place]];
    if (!erased || !column || !users) return changes;
    const deletesUpdates = !settings.history && !this.conformer.shape.key.includes(column.name);
    return withoutErased(changes, { users, isHashed: column.hashedWith !== undefined, deletesUpdates }, erased);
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
