/** A whole source, held so that a table's rows can be looked up in it. Rows here are in the order of the plan's columns. */
import { type Cell, type CellBatch, forEachRow } from "../../../../core/values/cell.js";
import type { AddFile } from "../../../../fabric/delta/actions.js";
import type { DeltaColumn } from "../../../../fabric/delta/schema.js";
import { isOrdered, WantedValues } from "../../../../fabric/delta/statistics.js";
import type { Plan } from "../plan.js";
import { constantCell } from "../rows.js";
import { comparable, KeyedRows, sameCell } from "./keyed-rows.js";

export class SourceIndex {
  readonly rows: KeyedRows;
  private readonly audience: { position: number; cell: Cell } | undefined;
  /** By position. A mirror deletes whatever keys it lacks, so only its audience rules files out. */
  private readonly wanted = new Map<number, WantedValues>();

  /** Without `skipsFiles` no file is ruled out, which saves noting the keys where the table has no file. */
  constructor(
    private readonly plan: Plan,
    scratchDir: string,
    skipsFiles: boolean,
  ) {
    const { columns, audience, effects, target } = plan;
    const key = [...columns.keys()].filter((position) => columns[position]?.isKey);
    this.rows = new KeyedRows(columns.length, key, scratchDir);
    this.audience = audience && { position: columns.indexOf(audience), cell: constantCell(audience, target.audience) };
    for (const [position, column] of columns.entries()) {
      const narrows = effects.deletesOthers ? column === audience : column.isKey;
      if (skipsFiles && narrows && isOrdered(column)) this.wanted.set(position, new WantedValues());
    }
    if (this.audience) this.wanted.get(this.audience.position)?.add(this.audience.cell);
  }

  add(batch: CellBatch): void {
    forEachRow(batch, (row) => this.rows.add(row));
    for (const [position, values] of this.wanted) {
      for (const cell of batch.columns[position] as Cell[]) values.add(comparable(cell));
    }
  }

  equals(number: number, row: Cell[]): boolean {
    return this.rows.row(number).every((cell, position) => sameCell(cell, row[position] as Cell));
  }

  /** Whether the row is in the sync's audience, if it has one. */
  covers(row: Cell[]): boolean {
    return !this.audience || comparable(row[this.audience.position] as Cell) === this.audience.cell;
  }

  /** False only where the sync is sure to leave every row of the file as it is. */
  concerns(file: AddFile, tableColumns: DeltaColumn[]): boolean {
    return [...this.wanted].every(([position, values]) => {
      const column = tableColumns.find(({ name }) => name === this.plan.columns[position]?.name);
      return values.mayBeIn(file, column as DeltaColumn);
    });
  }
}
