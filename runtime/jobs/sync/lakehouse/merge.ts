/**
 * Copy-on-write against one version of a table. It reads the keys to match rows, the matched rows to find what differs,
 * and the files with a change to write them anew.
 */
import { constantVector } from "../../../../core/batch/builder.js";
import type { AddFile } from "../../../../fabric/delta/actions.js";
import type { DataFileWriter } from "../../../../fabric/delta/data-files.js";
import type { DeltaColumn } from "../../../../fabric/delta/schema.js";
import type { DeltaTable } from "../../../../fabric/delta/table.js";
import { numbersFrom, pickInts, rowsWhere, takeAll } from "../../../spill/columns.js";
import { type Comparison, NO_MATCHES } from "../modes.js";
import type { SyncPlan } from "../plan.js";
import { Differences, type DifferingRows } from "./differences.js";
import { Edits } from "./edits.js";
import { DELETE, Fates, KEEP } from "./fates.js";
import { KeyJoin, type TableKeys } from "./key-join.js";
import { patchFile } from "./patch.js";
import type { FileFilter } from "./scope.js";
import type { SourceRows } from "./source-rows.js";
import { type ExaminedFile, type SpanRows, Spans } from "./spans.js";

/** What is known of a row of the source. */
const [NEW, REPEATED, MATCHED, CHANGED] = [0, 1, 2, 3];
/** About the most that one step holds of keys, of the source's rows, or of edits. */
const WORKING_BYTES = 6 * 2 ** 20;
const MAX_SPAN_ROWS = 2 ** 16;

export interface MergeInput {
  table: DeltaTable;
  plan: SyncPlan;
  source: SourceRows;
  scope: FileFilter;
}

export class Merge {
  private readonly comparison: Comparison;
  private readonly states: Uint8Array;
  /** The plan's columns, as the table has them. */
  private readonly planned: DeltaColumn[];
  private readonly spans: Spans;
  private readonly fates: Fates;
  private readonly edits: Edits;

  /** `columns` are the table's, with those that this sync adds. */
  constructor(
    private readonly input: MergeInput,
    private readonly columns: DeltaColumn[],
    private readonly workingBytes: number = WORKING_BYTES,
  ) {
    const { table, plan, source } = input;
    const rowsPerSpan = Math.min(Math.ceil((workingBytes * (source.rowCount + 1)) / (source.bytes + 1)), MAX_SPAN_ROWS);
    this.comparison = { read: source.rowCount, keys: source.rowCount, ...NO_MATCHES };
    this.states = new Uint8Array(source.rowCount);
    this.planned = plan.columns.map(({ name }) => columns.find((column) => column.name === name) as DeltaColumn);
    this.spans = new Spans(table, rowsPerSpan);
    this.fates = new Fates(rowsPerSpan);
    this.edits = new Edits(
      this.planned.map(({ type }) => type),
      rowsPerSpan,
    );
  }

  /** After `compare`: the files that hold a row to update or delete. */
  get touched(): ExaminedFile[] {
    return this.spans.files.filter(({ hasDeletes, changedColumns }) => hasDeletes || changedColumns.size > 0);
  }

  async compare(files: AddFile[]): Promise<Comparison> {
    const { plan, source } = this.input;
    const keyColumns = this.planned.filter((_, at) => plan.columns[at]?.isKey);
    const keyTypes = keyColumns.map(({ type }) => type);
    const join = new KeyJoin(source, keyTypes, this.workingBytes, {
      onRepeat: (number) => {
        this.states[number] = REPEATED;
        this.comparison.keys--;
      },
      isRepeat: (number) => this.states[number] === REPEATED,
      onRows: (spans, rows, numbers) => this.decide(spans, rows, numbers),
    });
    await join.run(this.tableKeys(files, keyColumns));
    await this.findDifferences();
    return this.comparison;
  }

  /** After `compare`: the rows that stay of each touched file, and then the new rows in the source's order. */
  async write(writer: DataFileWriter): Promise<void> {
    const { plan, source } = this.input;
    for (const state of this.touched) await this.rewrite(state, writer);
    const origins = this.columns.map((column) => this.planned.indexOf(column));
    for (const block of plan.effects.inserts ? source.blocks : []) {
      const rows = rowsWhere(block.rowCount, (row) => this.states[block.firstNumber + row] === NEW);
      if (rows.length === 0) continue;
      const given = rows.length === block.rowCount ? source.read(block) : takeAll(source.read(block), rows);
      const vectors = this.columns.map(
        ({ type }, at) => given[origins[at] as number] ?? constantVector(type, null, rows.length),
      );
      await writer.write({ vectors, rowCount: rows.length });
    }
  }

  close(): void {
    this.fates.close();
    this.edits.close();
  }

  private async *tableKeys(files: AddFile[], keyColumns: DeltaColumn[]): AsyncGenerator<TableKeys> {
    const { scope } = this.input;
    for (const file of files.filter((each) => scope.includes(each, this.planned))) {
      for await (const batch of this.spans.read(this.spans.add(file), keyColumns)) {
        const [all, own] = [numbersFrom(batch.firstRow, batch.rowCount), scope.rowsInAudience(batch)];
        const [keys, rows] = own ? [takeAll(batch.vectors, own), pickInts(all, own)] : [batch.vectors, all];
        yield { keys, rows, spans: new Int32Array(rows.length).fill(batch.span) };
      }
    }
  }

  /** For rows of the audience. `numbers` has the source's row with the key of each, or -1. */
  private decide(spans: Int32Array, rows: Int32Array, numbers: Int32Array): void {
    const { comparison, states } = this;
    const { matched, deletesOthers } = this.input.plan.effects;
    const fates = new Int32Array(rows.length).fill(deletesOthers ? DELETE : KEEP);
    const buckets = new Int32Array(rows.length).fill(-1);
    comparison.heldRows += rows.length;
    for (let at = 0; at < rows.length; at++) {
      const number = numbers[at] as number;
      if (number >= 0) {
        comparison.matchedRows++;
        if (states[number] === NEW) comparison.matchedKeys++;
        states[number] = MATCHED;
        fates[at] = matched === "update" ? number : matched === "delete" ? DELETE : KEEP;
      }
      if (fates[at] === KEEP) continue;
      buckets[at] = spans[at] as number;
      const file = this.spans.fileOf(spans[at] as number);
      if (fates[at] === DELETE) file.hasDeletes = true;
      else file.hasMatches = true;
    }
    this.fates.add(buckets, rows, fates);
  }

  private async findDifferences(): Promise<void> {
    const types = this.planned.map(({ type }) => type);
    const differences = new Differences(this.input.source, types, this.workingBytes, (found) => this.note(found));
    try {
      for (const state of this.spans.files.filter(({ hasMatches }) => hasMatches)) {
        for await (const batch of this.spans.read(state, this.planned)) differences.add(batch, this.fates.of(batch));
      }
      await differences.finish();
    } finally {
      differences.close();
    }
  }

  private note({ spans, rows, numbers, values, columns }: DifferingRows): void {
    for (const number of numbers) {
      if (this.states[number] !== CHANGED) this.comparison.changedKeys++;
      this.states[number] = CHANGED;
    }
    for (const span of new Set(spans)) for (const column of columns) this.spans.fileOf(span).changedColumns.add(column);
    this.edits.add(spans, rows, values);
  }

  private async rewrite(state: ExaminedFile, writer: DataFileWriter): Promise<void> {
    const { table, plan } = this.input;
    const changed = this.planned.filter((_, at) => state.changedColumns.has(at));
    const keepsItsRows =
      !state.hasDeletes && !state.file.deletionVector && !changed.some(({ isPartition }) => isPartition);
    const keepsItsKeys = ![...state.changedColumns].some((at) => plan.columns[at]?.isKey);
    if (keepsItsRows && keepsItsKeys) {
      const patch = { file: state.file, columns: changed, rows: this.edited(state, changed) };
      if (await patchFile(table, this.columns, patch, writer)) return;
    }
    for await (const batch of this.edited(state, this.columns)) {
      const fates = state.hasDeletes ? this.fates.of(batch) : undefined;
      const kept = fates?.includes(DELETE) && rowsWhere(batch.rowCount, (row) => fates[row] !== DELETE);
      await writer.write(kept ? { vectors: takeAll(batch.vectors, kept), rowCount: kept.length } : batch);
    }
  }

  private async *edited(state: ExaminedFile, columns: DeltaColumn[]): AsyncGenerator<SpanRows> {
    const planned = columns
      .map((column) => this.planned.indexOf(column))
      .map((at) => (state.changedColumns.has(at) ? at : -1));
    for await (const batch of this.spans.read(state, columns))
      yield { ...batch, vectors: this.edits.applyTo(batch, planned) };
  }
}
