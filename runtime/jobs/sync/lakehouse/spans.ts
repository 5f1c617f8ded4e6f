/**
 * A span is a stretch of one data file, short enough for its changes to fit in memory. A row of the table is known by its
 * span's number and its place in that span.
 */
import type { Vectors } from "../../../../core/batch/batch.js";
import { sliceVector } from "../../../../core/batch/select.js";
import type { AddFile } from "../../../../fabric/delta/actions.js";
import type { DeltaColumn } from "../../../../fabric/delta/schema.js";
import type { DeltaTable } from "../../../../fabric/delta/table.js";
import { fileRows } from "./file-rows.js";

/** A data file, with what a sync has found in it. */
export interface ExaminedFile {
  file: AddFile;
  firstSpan: number;
  hasDeletes: boolean;
  /** It has rows to compare with the source's. */
  hasMatches: boolean;
  /** Those of the plan's columns in which a row of it differs from the source's. */
  changedColumns: Set<number>;
}

export interface SpanRows extends Vectors {
  span: number;
  /** The place of the first row in its span. */
  firstRow: number;
}

export class Spans {
  readonly files: ExaminedFile[] = [];
  private readonly owners: ExaminedFile[] = [];

  constructor(
    private readonly table: DeltaTable,
    readonly rowsPerSpan: number,
  ) {}

  /** The file must be read to its end before another is added. */
  add(file: AddFile): ExaminedFile {
    const state = {
      file,
      firstSpan: this.owners.length,
      hasDeletes: false,
      hasMatches: false,
      changedColumns: new Set<number>(),
    };
    this.files.push(state);
    return state;
  }

  fileOf(span: number): ExaminedFile {
    return this.owners[span] as ExaminedFile;
  }

  /** No batch runs past the end of a span. */
  async *read(state: ExaminedFile, columns: DeltaColumn[]): AsyncGenerator<SpanRows> {
    const { rowsPerSpan } = this;
    let done = 0;
    for await (const { vectors, rowCount } of fileRows(this.table, state.file, columns)) {
      for (let from = 0; from < rowCount; ) {
        const span = state.firstSpan + Math.floor(done / rowsPerSpan);
        const firstRow = done % rowsPerSpan;
        const to = Math.min(rowCount, from + rowsPerSpan - firstRow);
        this.owners[span] = state;
        const own = to - from === rowCount ? vectors : vectors.map((vector) => sliceVector(vector, from, to));
        yield { span, firstRow, vectors: own, rowCount: to - from };
        done += to - from;
        from = to;
      }
    }
  }
}
