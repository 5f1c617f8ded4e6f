/**
 * The rows for one stage, in no order.
 *
 * A busy table's rows are encoded as they come. Hundreds of tables cannot all keep a page open for each column, so
 * the others note their rows as JSON, and encode them when it is their turn to load.
 */
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Column } from "../../../core/column-types.js";
import type { Cell } from "../../../core/values/cell.js";
import { ColumnEncoder } from "../../../fabric/parquet/column-encoder.js";
import type { RowGroup } from "../../../fabric/parquet/writer.js";
import { type Extent, packGroup, type Spill, unpackGroup } from "./spill.js";

/** Each table that is being uploaded holds one row group in memory. */
export const ROW_GROUP_BYTES = 4 * 2 ** 20;
/** Over all busy tables. */
const MAX_OPEN_COLUMNS = 3000;
const PAGE_BYTES = 32 * 1024;
const NOTE_BLOCK_BYTES = 16 * 1024;
const LINE_FEED = 10;
const BUSY_AFTER_ROWS = 64;
const CHARS_BETWEEN_PAUSES = 256 * 1024;

/** What the tables of one pass share. */
export interface Workspace {
  spill: Spill;
  openColumns: number;
}

type Filled = Exclude<Cell, null>;
/** JSON has neither bigints nor bytes. */
type Noted = string | number | boolean | { integer: string } | { bytes: number[] };

function noted(cell: Filled): Noted {
  if (typeof cell === "bigint") return { integer: String(cell) };
  return typeof cell === "object" ? { bytes: [...cell] } : cell;
}

function cellOf(value: Noted): Filled {
  if (typeof value !== "object") return value;
  return "integer" in value ? BigInt(value.integer) : Uint8Array.from(value.bytes);
}

export class RowGroups {
  rowCount = 0;
  private encoders: (ColumnEncoder | undefined)[] = [];
  private encodedRows = 0;
  /** Each column's number, followed by its cell. Undefined once rows are encoded as they come. */
  private openNote: Noted[] | undefined = [];
  /** One on each line. As strings they would outlive the young heap, and swell the old one. */
  private notes: Buffer[] = [];
  private lastBlockBytes = 0;
  private noteBytes = 0;
  private readonly spilledGroups: Extent[] = [];
  private readonly spilledNotes: Extent[] = [];

  /** Columns may be added at any time; earlier rows hold NULL in them. */
  constructor(
    readonly columns: Column[],
    private readonly workspace: Workspace,
  ) {}

  get bufferedBytes(): number {
    let bytes = this.noteBytes;
    for (const encoder of this.encoders) bytes += encoder?.bufferedBytes ?? 0;
    return bytes;
  }

  put(column: number, cell: Filled): void {
    if (this.openNote) this.openNote.push(column, noted(cell));
    else (this.encoders[column] ?? this.startColumn(column)).put(this.encodedRows, cell);
  }

  endRow(): void {
    this.rowCount++;
    if (this.openNote) this.endNote(this.openNote);
    else this.encodedRows++;
  }

  async moveToDisk(): Promise<void> {
    const { spill } = this.workspace;
    if (this.encodedRows > 0) this.spilledGroups.push(await spill.write(packGroup(this.finish())));
    if (this.notes.length > 0) this.spilledNotes.push(await spill.write(this.takeNotes()));
  }

  /** Can be read once. */
  groups(): AsyncIterable<RowGroup> {
    const spilledBytes = [...this.spilledGroups, ...this.spilledNotes].reduce((sum, { length }) => sum + length, 0);
    return spilledBytes < ROW_GROUP_BYTES ? this.readBack() : this.workspace.spill.inTurn(this.readBack());
  }

  private endNote(note: Noted[]): void {
    const { workspace, columns } = this;
    this.keepNote(`${JSON.stringify(note)}\n`);
    const isBusy = this.rowCount === BUSY_AFTER_ROWS && workspace.openColumns + columns.length <= MAX_OPEN_COLUMNS;
    if (isBusy) workspace.openColumns += columns.length;
    this.openNote = isBusy ? undefined : [];
  }

  private keepNote(line: string): void {
    const bytes = Buffer.byteLength(line);
    let block = this.notes.at(-1);
    if (!block || this.lastBlockBytes + bytes > block.length) {
      this.trimLastBlock();
      block = Buffer.allocUnsafeSlow(Math.max(bytes, NOTE_BLOCK_BYTES));
      this.notes.push(block);
      this.noteBytes += block.length;
    }
    this.lastBlockBytes += block.write(line, this.lastBlockBytes);
  }

  private trimLastBlock(): void {
    const block = this.notes.pop();
    if (block) this.notes.push(block.subarray(0, this.lastBlockBytes));
    this.lastBlockBytes = 0;
  }

  private takeNotes(): Buffer[] {
    this.trimLastBlock();
    const { notes } = this;
    [this.notes, this.noteBytes] = [[], 0];
    return notes;
  }

  private async *readBack(): AsyncGenerator<RowGroup> {
    const { spill } = this.workspace;
    this.openNote = undefined;
    for (const extent of this.spilledGroups) yield unpackGroup(await spill.read(extent));
    for (const block of this.takeNotes()) await this.encode(block);
    for (const extent of this.spilledNotes) {
      if (this.bufferedBytes >= ROW_GROUP_BYTES) yield this.finish();
      await this.encode(await spill.read(extent));
    }
    if (this.encodedRows > 0) yield this.finish();
  }

  private async encode(notes: Buffer): Promise<void> {
    let chars = 0;
    for (
      let start = 0, end = notes.indexOf(LINE_FEED);
      end >= 0;
      start = end + 1, end = notes.indexOf(LINE_FEED, start)
    ) {
      const text = notes.toString("utf8", start, end);
      const note = JSON.parse(text) as Noted[];
      for (let at = 0; at < note.length; at += 2) this.put(note[at] as number, cellOf(note[at + 1] as Noted));
      this.encodedRows++;
      chars += text.length;
      if (chars < CHARS_BETWEEN_PAUSES) continue;
      chars = 0;
      await nextTurn();
    }
  }

  private startColumn(column: number): ColumnEncoder {
    const encoder = new ColumnEncoder((this.columns[column] as Column).type, false, PAGE_BYTES);
    while (this.encoders.length < column) this.encoders.push(undefined);
    this.encoders[column] = encoder;
    return encoder;
  }

  /** The encoders go too, or each column of each table would keep its largest buffer. */
  private finish(): RowGroup {
    const { encodedRows: rowCount, encoders } = this;
    [this.encoders, this.encodedRows] = [[], 0];
    return { rowCount, chunks: encoders.map((encoder) => encoder?.finish(rowCount)) };
  }
}
