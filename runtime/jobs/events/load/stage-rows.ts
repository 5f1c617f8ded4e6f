/**
 * The rows of one stage, which several tables share. Each of its columns holds one name in one type, so a value is
 * encoded as it comes, and stays as it is when its table's column later widens.
 */
import { Buffer } from "node:buffer";
import { type Column, type ColumnType, MAX_COLUMNS, TEXT } from "../../../../core/column-types.js";
import type { ColumnPlan, Lane } from "../../../../core/events/column.js";
import { foldCase } from "../../../../core/events/names.js";
import type { Row } from "../../../../core/events/row.js";
import { BIGINT, BIT } from "../../../../core/events/values.js";
import { type ColumnChunk, ColumnEncoder } from "../../../../fabric/parquet/column-encoder.js";
import { chunkBytes, type RowGroup } from "../../../../fabric/parquet/writer.js";
import type { ScratchFile } from "../../../io/scratch.js";
import { RowLog } from "./row-log.js";
import { IN_TRACKS, MESSAGE_ID, ROW_ORDER, ROW_TABLE } from "./staged-sql.js";

/** Four of a stage's columns are its own: see `staged-sql.ts`. */
export const MAX_STAGED_VALUES = MAX_COLUMNS - 4;
/** Encoding goes column by column, once this much is there: little enough to be still in the processor's cache. */
const BATCH_BYTES = 256 * 1024;
const PAGE_BYTES = 64 * 1024;
/** About what an encoder takes when it is empty. */
const ENCODER_BYTES = 1024;
/** It leaves room for a number that tells two columns of one name apart. */
const NAME_LENGTH = 120;

export interface StagedColumn extends Column {
  index: number;
  lane: Lane;
  encoder: ColumnEncoder | undefined;
  /** The column of `tracks` that reads it too. */
  tracksPlan: ColumnPlan | undefined;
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
  log: RowLog = new RowLog();
  private readonly byKey = new Map<string, StagedColumn>();
  private readonly names = new Set<string>();
  readonly order: StagedColumn = this.addColumn(ROW_ORDER, BIGINT);
  readonly table: StagedColumn = this.addColumn(ROW_TABLE, BIGINT);
  readonly inTracks: StagedColumn = this.addColumn(IN_TRACKS, BIT);
  readonly messageId: StagedColumn = this.addColumn(MESSAGE_ID, TEXT);
  private encodedRows = 0;
  private readonly stored: StoredGroup[] = [];
  private lastGroup: RowGroup | undefined;

  constructor(private readonly scratch: ScratchFile) {}

  /** Whether some of its rows are in the scratch file. */
  get isLarge(): boolean {
    return this.stored.length > 0;
  }

  get bufferedBytes(): number {
    return this.columns.reduce(
      (sum, { encoder }) => sum + (encoder ? ENCODER_BYTES + encoder.bufferedBytes : 0),
      this.log.bufferedBytes,
    );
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
  startRow(event?: Row): void {
    if (this.log.bufferedBytes > BATCH_BYTES) this.encodeBatch();
    this.log.startRow(event?.json.view, event?.from, event?.to);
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
    for (const column of this.columns) column.encoder = undefined;
    this.log = new RowLog();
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
    const column = { name, type, index: this.columns.length, lane, encoder: undefined, tracksPlan: undefined };
    this.names.add(foldCase(name));
    this.columns.push(column);
    return column;
  }

  private encodeBatch(): void {
    const firstRow = this.encodedRows;
    this.encodedRows += this.log.row + 1;
    this.log.drain(this.columns, (column, vector) => {
      column.encoder ??= new ColumnEncoder(column.type, { pageBytes: PAGE_BYTES });
      column.encoder.putSparse(firstRow, vector);
    });
  }

  private finishGroup(): RowGroup {
    this.encodeBatch();
    const rowCount = this.encodedRows;
    this.encodedRows = 0;
    return { rowCount, chunks: rowCount === 0 ? [] : this.columns.map(({ encoder }) => encoder?.finish(rowCount)) };
  }
}
