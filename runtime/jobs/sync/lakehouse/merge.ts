/** Copy-on-write against one version of a table: find the files with a row to change, and write them anew. */
import { type Cell, type CellBatch, forEachRow, pickRows } from "../../../../core/values/cell.js";
import type { AddFile } from "../../../../fabric/delta/actions.js";
import type { DataFileWriter } from "../../../../fabric/delta/data-files.js";
import type { DeltaColumn } from "../../../../fabric/delta/schema.js";
import type { DeltaTable } from "../../../../fabric/delta/table.js";
import { type Comparison, NO_MATCHES } from "../modes.js";
import type { Plan } from "../plan.js";
import { fileCells } from "./file-cells.js";
import { RowFile } from "./row-file.js";
import type { SourceIndex } from "./source-index.js";

const MATCHED = 1;
const CHANGED = 2;
const DELETED = -1;
const BATCH_CELLS = 8192;

/** A row of a touched file: its number among all rows of those files, and the source's row that it gets, or DELETED. */
type Edit = [place: number, match: number];

export class Merge {
  /** The files that hold a row to update or delete. */
  readonly touched: AddFile[] = [];
  /** For each of the source's rows: 0, MATCHED or CHANGED. */
  private readonly found: Uint8Array;
  /** Each an `Edit`, in order. */
  private readonly edits: RowFile;
  private nextEdit = 0;
  /** Where each planned column is in the table. */
  private readonly positions: number[];

  /** `columns` are the table's, with those that this sync adds. */
  constructor(
    private readonly table: DeltaTable,
    private readonly columns: DeltaColumn[],
    private readonly plan: Plan,
    private readonly source: SourceIndex,
    scratchDir: string,
  ) {
    this.edits = new RowFile(2, scratchDir);
    this.found = new Uint8Array(source.rows.rowCount);
    this.positions = plan.columns.map(({ name }) => columns.findIndex((column) => column.name === name));
  }

  async compare(files: AddFile[]): Promise<Comparison> {
    const { source, found, edits } = this;
    const comparison = { read: source.rows.rowCount, keys: source.rows.keyCount, ...NO_MATCHES };
    const updates = this.plan.effects.matched === "update";
    const planned = this.positions.map((position) => this.columns[position] as DeltaColumn);
    let place = 0;
    const compareRow = (row: Cell[]): void => {
      place++;
      if (!source.covers(row)) return;
      const match = source.rows.find(row);
      const fate = this.fateOf(match, updates && match >= 0 && !source.equals(match, row));
      if (fate !== "keep") edits.add([place - 1, fate === "update" ? match : DELETED] satisfies Edit);
      comparison.heldRows++;
      if (match < 0) return;
      comparison.matchedRows++;
      found[match] = Math.max(found[match] as number, fate === "update" ? CHANGED : MATCHED);
    };
    for (const file of files.filter((each) => source.concerns(each, this.columns))) {
      const before = { place, edits: edits.rowCount };
      for await (const batch of fileCells(this.table, file, planned)) forEachRow(batch, compareRow);
      if (edits.rowCount > before.edits) this.touched.push(file);
      else place = before.place;
    }
    for (const state of found) {
      if (state >= MATCHED) comparison.matchedKeys++;
      if (state === CHANGED) comparison.changedKeys++;
    }
    return comparison;
  }

  /** After `compare`: the rows that stay of each touched file, and then the new rows in the source's order. */
  async write(writer: DataFileWriter): Promise<void> {
    let place = 0;
    for (const file of this.touched) {
      for await (const batch of fileCells(this.table, file, this.columns)) {
        await writer.write(this.edited(batch, place));
        place += batch.rowCount;
      }
    }
    if (!this.plan.effects.inserts) return;
    const { rows } = this.source;
    for (let number = 0; number < rows.rowCount; ) {
      const numbers: number[] = [];
      for (; number < rows.rowCount && numbers.length * this.columns.length < BATCH_CELLS; number++) {
        if (this.found[number] === 0 && rows.isLatest(number)) numbers.push(number);
      }
      await writer.write(this.inserted(numbers));
    }
  }

  close(): void {
    this.edits.close();
  }

  /** For a row of the audience. `match` is the source's row with its key, or -1. */
  private fateOf(match: number, differs: boolean): "keep" | "update" | "delete" {
    const { matched, deletesOthers } = this.plan.effects;
    if (match < 0) return deletesOthers ? "delete" : "keep";
    return matched === "update" && !differs ? "keep" : matched;
  }

  /** `firstPlace` is that of the batch's first row. */
  private edited(batch: CellBatch, firstPlace: number): CellBatch {
    const deleted = new Set<number>();
    for (; this.nextEdit < this.edits.rowCount; this.nextEdit++) {
      const [place, match] = this.edits.row(this.nextEdit) as Edit;
      const index = place - firstPlace;
      if (index >= batch.rowCount) break;
      if (match === DELETED) deleted.add(index);
      else this.putValues(batch, index, match);
    }
    if (deleted.size === 0) return batch;
    const kept = [...new Array(batch.rowCount).keys()].filter((index) => !deleted.has(index));
    return pickRows(batch, kept);
  }

  private inserted(numbers: number[]): CellBatch {
    const rowCount = numbers.length;
    const batch = { rowCount, columns: this.columns.map(() => new Array<Cell>(rowCount).fill(null)) };
    for (let index = 0; index < rowCount; index++) this.putValues(batch, index, numbers[index] as number);
    return batch;
  }

  /** Writes the source's row of this number over a row of the batch. */
  private putValues({ columns }: CellBatch, index: number, number: number): void {
    const values = this.source.rows.row(number);
    for (let at = 0; at < values.length; at++)
      (columns[this.positions[at] as number] as Cell[])[index] = values[at] as Cell;
  }
}
