/**
 * The rows of one stage, which several tables share. Each of its columns holds one name in one type, so a value is
 * encoded as it comes, and stays as it is when its table's column later widens.
 */
import { Buffer } from "node:buffer";
import { SparseBuilder, type VectorBuilder } from "../../../../core/batch/builder.js";
import { type Column, type ColumnType, MAX_COLUMNS, TEXT } from "../../../../core/column-types.js";
import type { ColumnPlan, Lane } from "../../../../core/events/column.js";
import { foldCase } from "../../../../core/events/names.js";
import { BIGINT, BIT } from "../../../../core/events/values.js";
import { type ColumnChunk, ColumnEncoder } from "../../../../fabric/parquet/column-encoder.js";
import { chunkBytes, type RowGroup } from "../../../../fabric/parquet/writer.js";
import type { ScratchFile } from "../../../io/scratch.js";
import { IN_TRACKS, MESSAGE_ID, ROW_ORDER, ROW_TABLE } from "./staged-sql.js";

/** What the stage's own four leave. */
export const MAX_STAGED_VALUES = MAX_COLUMNS - 4;
/** Encoding goes column by column, once this many rows are there: few enough to be still in the processor's cache. */
const BATCH_ROWS = 256;
const PAGE_BYTES = 32 * 1024;
/** About what a column's builder and encoder take when they are empty. */
const OPEN_COLUMN_BYTES = 1024;
const KEPT_BUILDER_BYTES = 128 * 1024;
/** It leaves room for a number that tells two columns of one name apart. */
const NAME_LENGTH = 120;

export class StagedColumn implements Column {
  builder: SparseBuilder | undefined = undefined;
  encoder: ColumnEncoder | undefined = undefined;
  /** The column of `tracks` that reads it too. */
  tracksPlan: ColumnPlan | undefined = undefined;

  constructor(
    readonly name: string,
    readonly type: ColumnType,
    readonly lane: Lane,
  ) {}
}

/** A row group whose pages lie one after another in the scratch file. */
interface StoredGroup {
  position: number;
  rowCount: number;
  chunks: ((Omit<ColumnChunk, "pages"> & { bytes: number }) | undefined)[];
}

export class StageRows {
  /** Columns may be added at any time; earlier rows hold NULL in them. */
  readonly columns: StagedColumn[] = [];
  private readonly byKey = new Map<string, StagedColumn>();
  private readonly names = new Set<string>();
  readonly order: StagedColumn = this.addColumn(ROW_ORDER, BIGINT);
  readonly table: StagedColumn = this.addColumn(ROW_TABLE, { name: "int" });
  readonly inTracks: StagedColumn = this.addColumn(IN_TRACKS, BIT);
  readonly messageId: StagedColumn = this.addColumn(MESSAGE_ID, TEXT);
  /** In the builders, and in the encoders. */
  private batchRows = 0;
  private encodedRows = 0;
  private readonly stored: StoredGroup[] = [];
  private lastGroup: RowGroup | undefined;

  constructor(private readonly scratch: ScratchFile) {}

  /** Whether some of its rows are in the scratch file. */
  get isLarge(): boolean {
    return this.stored.length > 0;
  }

  get bufferedBytes(): number {
    let bytes = 0;
    for (const { builder, encoder } of this.columns) {
      if (builder || encoder) bytes += OPEN_COLUMN_BYTES;
      bytes += (builder?.values.bufferedBytes ?? 0) + (encoder?.bufferedBytes ?? 0);
    }
    return bytes;
  }

  /** The column that is known by this key, or undefined where the stage has no room for it. */
  column(key: string, name: string, type: ColumnType, lane: Lane = "none"): StagedColumn | undefined {
    const known = this.byKey.get(key);
    if (known || this.columns.length === MAX_COLUMNS) return known;
    const column = this.addColumn(name, type, lane);
    this.byKey.set(key, column);
    return column;
  }

  /** Until the next one is started, the row can be given one value for each column. */
  startRow(): void {
    if (this.batchRows === BATCH_ROWS) this.encodeBatch();
    this.batchRows++;
  }

  at(column: StagedColumn): VectorBuilder {
    column.builder ??= new SparseBuilder(column.type);
    return column.builder.at(this.batchRows - 1);
  }

  moveToDisk(): void {
    const { rowCount, chunks } = this.finishGroup();
    if (rowCount === 0) return;
    const position = this.scratch.append(Buffer.concat(chunks.flatMap((chunk) => chunk?.pages ?? [])));
    const sizes = chunks.map((chunk) => chunk && { ...chunk, pages: undefined, bytes: chunkBytes(chunk) });
    this.stored.push({ position, rowCount, chunks: sizes });
  }

  /** Lets go of the buffers that would serve the next row group. It has no open rows. */
  release(): void {
    for (const column of this.columns) column.builder = column.encoder = undefined;
  }

  /** After the last row, so that the encoders' memory is free for the uploads. */
  end(): void {
    this.lastGroup = this.finishGroup();
    this.release();
  }

  /** Can be read once. Asking for a group overwrites the pages of the last. */
  *groups(): Generator<RowGroup> {
    let buffer = Buffer.alloc(0);
    for (const { position, rowCount, chunks } of this.stored) {
      const length = chunks.reduce((sum, chunk) => sum + (chunk?.bytes ?? 0), 0);
      if (length > buffer.length) buffer = Buffer.allocUnsafeSlow(Math.ceil(length * 1.25));
      this.scratch.read(buffer, position, length);
      let end = 0;
      const withPages = chunks.map((chunk) => {
        end += chunk?.bytes ?? 0;
        return chunk && { ...chunk, pages: [buffer.subarray(end - chunk.bytes, end)] };
      });
      yield { rowCount, chunks: withPages };
    }
    if (this.lastGroup?.rowCount) yield this.lastGroup;
    this.lastGroup = undefined;
  }

  private addColumn(wanted: string, type: ColumnType, lane: Lane = "none"): StagedColumn {
    const isFree = !this.names.has(foldCase(wanted));
    const name = isFree ? wanted : `${wanted.slice(0, NAME_LENGTH).toWellFormed()}-${this.columns.length}`;
    const column = new StagedColumn(name, type, lane);
    this.names.add(foldCase(name));
    this.columns.push(column);
    return column;
  }

  private encodeBatch(): void {
    for (const column of this.columns) {
      const { builder } = column;
      if (!builder?.values.length) continue;
      column.encoder ??= new ColumnEncoder(column.type, { pageBytes: PAGE_BYTES });
      column.encoder.putSparse(this.encodedRows, builder.vector());
      if (builder.values.bufferedBytes > KEPT_BUILDER_BYTES) column.builder = undefined;
      else builder.values.clear();
    }
    this.encodedRows += this.batchRows;
    this.batchRows = 0;
  }

  private finishGroup(): RowGroup {
    this.encodeBatch();
    const rowCount = this.encodedRows;
    this.encodedRows = 0;
    return { rowCount, chunks: rowCount === 0 ? [] : this.columns.map(({ encoder }) => encoder?.finish(rowCount)) };
  }
}
