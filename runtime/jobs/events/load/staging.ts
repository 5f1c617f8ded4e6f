/** The stages of one pass, and the memory that they share. */

import { layoutOf } from "../../../../core/batch/vector.js";
import { type Column, INSTANT, MAX_COLUMNS, TEXT } from "../../../../core/column-types.js";
import type { Cell } from "../../../../core/values/cell.js";
import { ScratchFile } from "../../../io/scratch.js";
import { type StagedColumn, StageRows } from "./stage-rows.js";

/** A trade: each stage costs two statements and an upload, but each table scans the whole of its stage. */
const TABLES_PER_STAGE = 16;
const USUAL_STAGES = 8;
/** Each stage that is being uploaded holds one row group in memory. */
const ROW_GROUP_BYTES = 4 * 2 ** 20;
/** Over all stages. Past it, the largest go to disk. */
const MEMORY_BYTES = 24 * 2 ** 20;

export const STAGED_DISCARD_COLUMNS: Column[] = [
  ...["row_id", "column_name", "column_value", "reason"].map((name) => ({ name, type: TEXT })),
  { name: "received_at", type: INSTANT },
];

export class Staging {
  private readonly scratch = new ScratchFile();
  private readonly stages: StageRows[] = [];
  /** The discards of all tables share one stage. */
  readonly discards: StageRows = new StageRows(this.scratch);
  private readonly discardColumns = STAGED_DISCARD_COLUMNS.map(
    ({ name, type }) => this.discards.column(name, name, type) as StagedColumn,
  );
  tableCount = 0;
  /** Over all stages. A row's order lies below it. */
  rowCount = 0;
  /** The last row, if each value that `tracks` takes of it went in as it was, and the column of each such value. */
  readonly sharable: { rowNumber: number; stage: StageRows; columns: StagedColumn[] } = {
    rowNumber: 0,
    stage: this.discards,
    columns: [],
  };

  /** Where the table of this number starts. */
  stageOf(table: number): StageRows {
    return this.stages[Math.floor(table / TABLES_PER_STAGE) % USUAL_STAGES] ?? this.newStage();
  }

  /** For a table whose stage is full. */
  stageWithRoom(columns: number): StageRows {
    const newest = this.stages.at(-1) as StageRows;
    return newest.columns.length + columns <= MAX_COLUMNS ? newest : this.newStage();
  }

  /** The cells are those of `STAGED_DISCARD_COLUMNS`. */
  addDiscard(table: number, cells: NonNullable<Cell>[]): void {
    const { discards } = this;
    discards.startRow();
    discards.log.addInteger(discards.table.index, table);
    for (const [index, column] of this.discardColumns.entries())
      discards.log.addCell(column.index, layoutOf(column.type), cells[index] as NonNullable<Cell>);
  }

  freeMemory(): void {
    const holders = [...this.stages, this.discards]
      .map((stage) => ({ stage, bytes: stage.bufferedBytes }))
      .sort((a, b) => b.bytes - a.bytes);
    let total = holders.reduce((sum, { bytes }) => sum + bytes, 0);
    for (const { stage, bytes } of holders) {
      if (total <= MEMORY_BYTES && bytes < ROW_GROUP_BYTES) return;
      stage.moveToDisk();
      if (total > MEMORY_BYTES) stage.release();
      total -= bytes;
    }
  }

  end(): void {
    for (const stage of [...this.stages, this.discards]) stage.end();
  }

  close(): void {
    this.scratch.close();
  }

  private newStage(): StageRows {
    const stage = new StageRows(this.scratch);
    this.stages.push(stage);
    return stage;
  }
}
