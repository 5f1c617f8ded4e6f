/** Copy-on-write against one version of a table: find the files with a row to change, and write them anew. */
import { displayTableName } from "../../../core/names.js";
import type { Cell } from "../../../core/values/cell.js";
import type { AddFile } from "../../../fabric/delta/actions.js";
import type { DataFileWriter } from "../../../fabric/delta/data-files.js";
import { checkReadable } from "../../../fabric/delta/features.js";
import type { DeltaColumn } from "../../../fabric/delta/schema.js";
import type { DeltaTable } from "../../../fabric/delta/table.js";
import { type Comparison, NO_MATCHES } from "../modes.js";
import type { Plan } from "../plan.js";
import { fileRows } from "./file-rows.js";
import type { SourceIndex } from "./source-index.js";

const MATCHED = 1;
const CHANGED = 2;
const BATCH_CELLS = 8192;

export class Merge {
  /** The files that hold a row to update or delete. */
  readonly touched: AddFile[] = [];
  /** For each of the source's rows: 0, MATCHED or CHANGED. */
  private readonly found: Uint8Array;
  /** Where each planned column is in the table. */
  private readonly positions: number[];

  /** `columns` are the table's, with those that this sync adds. */
  constructor(
    private readonly table: DeltaTable,
    private readonly columns: DeltaColumn[],
    private readonly plan: Plan,
    private readonly source: SourceIndex,
  ) {
    this.found = new Uint8Array(source.rows.rowCount);
    this.positions = plan.columns.map(({ name }) => columns.findIndex((column) => column.name === name));
  }

  async compare(files: AddFile[]): Promise<Comparison> {
    const { source, found } = this;
    const comparison = { read: source.rows.rowCount, keys: source.rows.keyCount, ...NO_MATCHES };
    const updates = this.plan.effects.matched === "update";
    const planned = this.positions.map((position) => this.columns[position] as DeltaColumn);
    for (const file of files.filter((each) => source.concerns(each, this.columns))) {
      checkReadable(displayTableName(this.plan.table), file);
      let isTouched = false;
      for await (const rows of fileRows(this.table, file, planned)) {
        for (const row of rows.filter((each) => source.covers(each))) {
          const match = source.rows.find(row);
          const fate = this.fateOf(match, updates && match >= 0 && !source.equals(match, row));
          isTouched ||= fate !== "keep";
          comparison.heldRows++;
          if (match < 0) continue;
          comparison.matchedRows++;
          found[match] = Math.max(found[match] as number, fate === "update" ? CHANGED : MATCHED);
        }
      }
      if (isTouched) this.touched.push(file);
    }
    for (const state of found) {
      if (state >= MATCHED) comparison.matchedKeys++;
      if (state === CHANGED) comparison.changedKeys++;
    }
    return comparison;
  }

  /** After `compare`: the rows that stay of each touched file, and then the new rows in the source's order. */
  async write(writer: DataFileWriter): Promise<void> {
    const { source } = this;
    for (const file of this.touched) {
      for await (const rows of fileRows(this.table, file, this.columns)) {
        await writer.write(rows.flatMap((row) => this.rewritten(row)));
      }
    }
    if (!this.plan.effects.inserts) return;
    const blank = this.columns.map((): Cell => null);
    const isInOrder = blank.length === this.positions.length && this.positions.every((at, index) => at === index);
    let inserted: Cell[][] = [];
    for (let number = 0; number < source.rows.rowCount; number++) {
      if (this.found[number] !== 0 || !source.rows.isLatest(number)) continue;
      inserted.push(isInOrder ? source.rows.row(number) : this.withValues(blank.slice(), number));
      if (inserted.length * this.columns.length < BATCH_CELLS) continue;
      await writer.write(inserted);
      inserted = [];
    }
    await writer.write(inserted);
  }

  /** For a row of the audience. `match` is the source's row with its key, or -1. */
  private fateOf(match: number, differs: boolean): "keep" | "update" | "delete" {
    const { matched, deletesOthers } = this.plan.effects;
    if (match < 0) return deletesOthers ? "delete" : "keep";
    return matched === "update" && !differs ? "keep" : matched;
  }

  private rewritten(row: Cell[]): Cell[][] {
    const planned = this.positions.map((position) => row[position] as Cell);
    if (!this.source.covers(planned)) return [row];
    const match = this.source.rows.find(planned);
    const fate = this.fateOf(match, this.found[match] === CHANGED);
    return fate === "delete" ? [] : [fate === "update" ? this.withValues(row, match) : row];
  }

  private withValues(row: Cell[], number: number): Cell[] {
    const values = this.source.rows.row(number);
    for (let index = 0; index < values.length; index++) row[this.positions[index] as number] = values[index] as Cell;
    return row;
  }
}
