/**
 * The rows for one stage, in no order.
 *
 * A busy table's rows are encoded as they come. Hundreds of tables cannot all keep a page open for each column, so
 * the others note their rows, and encode them when it is their turn to load.
 */
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Column } from "../../../../core/column-types.js";
import type { Cell } from "../../../../core/values/cell.js";
import { ColumnEncoder } from "../../../../fabric/parquet/column-encoder.js";
import type { RowGroup } from "../../../../fabric/parquet/writer.js";
import { Notes, notedRows, type SparseRow } from "./notes.js";
import { type Extent, packGroup, type Spill, unpackGroup } from "./spill.js";

/** Each table that is being uploaded holds one row group in memory. */
export const ROW_GROUP_BYTES = 4 * 2 ** 20;
/** Over all busy tables. */
const MAX_OPEN_COLUMNS = 3000;
const PAGE_BYTES = 32 * 1024;
const BUSY_AFTER_ROWS = 64;
/** Encoding goes column by column, as each is then fetched into the cache once for many rows. More would outlive the young heap. */
const BATCH_ROWS = 48;
const BATCH_CHARS = 128 * 1024;
const BYTES_BETWEEN_PAUSES = 256 * 1024;

/** What the tables of one pass share. */
export interface Workspace {
  spill: Spill;
  openColumns: number;
}

/** Fills `cells` from one column of the rows. False where it has no value. */
function gather(rows: SparseRow[], column: number, cells: Cell[]): boolean {
  let hasValues = false;
  for (let index = 0; index < rows.length; index++) {
    const row = rows[index] as SparseRow;
    const cell = column < row.length ? row[column] : undefined;
    cells[index] = cell ?? null;
    if (cell !== undefined) hasValues = true;
  }
  return hasValues;
}

export class RowGroups {
  rowCount = 0;
  private isBusy = false;
  private batch: SparseRow[] = [];
  private batchChars = 0;
  private encoders: (ColumnEncoder | undefined)[] = [];
  private encodedRows = 0;
  private lastGroup: RowGroup | undefined;
  private readonly notes = new Notes();
  private readonly spilledGroups: Extent[] = [];
  /** Each with the lengths of its blocks. */
  private readonly spilledNotes: (Extent & { blocks: number[] })[] = [];

  /** Columns may be added at any time; earlier rows hold NULL in them. */
  constructor(
    readonly columns: Column[],
    private readonly workspace: Workspace,
  ) {}

  get bufferedBytes(): number {
    let bytes = this.notes.bytes + this.batchChars;
    for (const encoder of this.encoders) bytes += encoder?.bufferedBytes ?? 0;
    return bytes;
  }

  /** It keeps the row. `chars` is about the length of its texts. */
  add(row: SparseRow, chars: number): void {
    this.rowCount++;
    if (this.isBusy) {
      this.addToBatch(row, chars);
      return;
    }
    const { workspace, columns } = this;
    this.notes.add(row);
    this.isBusy = this.rowCount === BUSY_AFTER_ROWS && workspace.openColumns + columns.length <= MAX_OPEN_COLUMNS;
    if (this.isBusy) workspace.openColumns += columns.length;
  }

  /** Forgets the rows that are not yet encoded. */
  dropBatch(): void {
    this.batch = [];
    this.batchChars = 0;
  }

  /** The encoders keep their buffers for the next row group, but only while rows keep coming. */
  releaseIfIdle(): void {
    if (!this.hasOpenGroup) this.encoders = [];
  }

  /** After the last row, so that the encoders' memory is free for the uploads. */
  end(): void {
    if (this.hasOpenGroup) this.lastGroup = this.finish();
    this.releaseIfIdle();
  }

  async moveToDisk(): Promise<void> {
    const { spill } = this.workspace;
    if (this.hasOpenGroup) this.spilledGroups.push(await spill.write(packGroup(this.finish())));
    const blocks = this.notes.take();
    if (blocks.length === 0) return;
    this.spilledNotes.push({ ...(await spill.write(blocks)), blocks: blocks.map(({ length }) => length) });
  }

  /** Can be read once. */
  groups(): AsyncIterable<RowGroup> {
    const spilledBytes = [...this.spilledGroups, ...this.spilledNotes].reduce((sum, { length }) => sum + length, 0);
    return spilledBytes < ROW_GROUP_BYTES ? this.readBack() : this.workspace.spill.inTurn(this.readBack());
  }

  private get hasOpenGroup(): boolean {
    return this.encodedRows + this.batch.length > 0;
  }

  private async *readBack(): AsyncGenerator<RowGroup> {
    for (const extent of this.spilledGroups) yield unpackGroup(await this.workspace.spill.read(extent));
    if (this.lastGroup) yield this.lastGroup;
    this.lastGroup = undefined;
    let bytes = 0;
    for await (const block of this.noteBlocks()) {
      const rows = notedRows(block, this.columns.length);
      for (const row of rows) this.addToBatch(row, block.length / rows.length);
      bytes += block.length;
      if (bytes < BYTES_BETWEEN_PAUSES) continue;
      bytes = 0;
      if (this.bufferedBytes >= ROW_GROUP_BYTES) yield this.finish();
      await nextTurn();
    }
    if (this.hasOpenGroup) yield this.finish();
    this.releaseIfIdle();
  }

  private async *noteBlocks(): AsyncGenerator<Buffer> {
    yield* this.notes.take();
    for (const extent of this.spilledNotes) {
      let rest = await this.workspace.spill.read(extent);
      for (const length of extent.blocks) {
        yield rest.subarray(0, length);
        rest = rest.subarray(length);
      }
    }
  }

  private addToBatch(row: SparseRow, chars: number): void {
    this.batchChars += Math.ceil(chars);
    if (this.batch.push(row) >= BATCH_ROWS || this.batchChars >= BATCH_CHARS) this.encodeBatch();
  }

  private encodeBatch(): void {
    const { batch } = this;
    const cells: Cell[] = batch.map(() => null);
    for (let column = 0; column < this.columns.length; column++) {
      if (!gather(batch, column, cells)) continue;
      (this.encoders[column] ?? this.startColumn(column)).put(this.encodedRows, cells);
    }
    this.encodedRows += batch.length;
    this.dropBatch();
  }

  private startColumn(column: number): ColumnEncoder {
    const encoder = new ColumnEncoder((this.columns[column] as Column).type, { pageBytes: PAGE_BYTES });
    while (this.encoders.length < column) this.encoders.push(undefined);
    this.encoders[column] = encoder;
    return encoder;
  }

  private finish(): RowGroup {
    this.encodeBatch();
    const rowCount = this.encodedRows;
    this.encodedRows = 0;
    return { rowCount, chunks: this.encoders.map((encoder) => encoder?.finish(rowCount)) };
  }
}
