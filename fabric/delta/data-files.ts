/** Writes a table's new data files into a private folder, each with its entry for the log. */
import { randomUUID } from "node:crypto";
import { type Cell, type CellBatch, pickRows } from "../../core/values/cell.js";
import type { OneLakeItem } from "../onelake.js";
import { ColumnEncoder } from "../parquet/column-encoder.js";
import { parquetFile, type RowGroup } from "../parquet/writer.js";
import type { AddFile } from "./actions.js";
import { partitionFolder, partitionValue } from "./partitions.js";
import type { DeltaColumn } from "./schema.js";
import { Bounds, formatStatistics, isOrdered } from "./statistics.js";

/** One changed row has its whole file rewritten, so files stay small. */
const BUFFERED_BYTES = 32 * 2 ** 20;
/** A later sync holds one row group in memory. */
const GROUP_BYTES = 4 * 2 ** 20;
const GROUP_ROWS = 100_000;
const MAX_OPEN_FILES = 500;

export interface NewFile {
  scratchPath: string;
  add: AddFile;
}

class OpenFile {
  readonly groups: RowGroup[] = [];
  readonly bounds: (Bounds | undefined)[];
  private readonly encoders: ColumnEncoder[];
  private groupRows = 0;
  private finishedBytes = 0;

  constructor(
    readonly partitionValues: AddFile["partitionValues"],
    columns: DeltaColumn[],
    keys: string[],
  ) {
    this.encoders = columns.map(({ type }) => new ColumnEncoder(type));
    this.bounds = columns.map((column) => (keys.includes(column.name) && isOrdered(column) ? new Bounds() : undefined));
  }

  /** `positions` says where each of the file's columns is in the batch. */
  add({ rowCount, columns }: CellBatch, positions: number[]): void {
    for (const [index, position] of positions.entries()) {
      const cells = columns[position] as Cell[];
      (this.encoders[index] as ColumnEncoder).put(this.groupRows, cells);
      const bounds = this.bounds[index];
      if (bounds) for (const cell of cells) bounds.add(cell);
    }
    this.groupRows += rowCount;
  }

  /** Ends the open row group if it is full, or if it is the last. Gives the memory that the file holds. */
  settle(isLast = false): number {
    const openBytes = this.encoders.reduce((sum, encoder) => sum + encoder.bufferedBytes, 0);
    const bytes = this.finishedBytes + openBytes;
    if (this.groupRows > 0 && (isLast || openBytes >= GROUP_BYTES || this.groupRows >= GROUP_ROWS)) {
      const rowCount = this.groupRows;
      this.groups.push({ rowCount, chunks: this.encoders.map((encoder) => encoder.finish(rowCount)) });
      this.groupRows = 0;
      this.finishedBytes = bytes;
    }
    return bytes;
  }
}

export class DataFileWriter {
  private readonly open = new Map<string, OpenFile>();
  private readonly written: NewFile[] = [];
  private readonly dataColumns: DeltaColumn[];
  private readonly dataPositions: number[];
  private readonly partitions: [position: number, column: DeltaColumn][];

  /** The files get statistics for the columns named in `keys`. */
  constructor(
    private readonly files: OneLakeItem,
    private readonly scratch: string,
    columns: DeltaColumn[],
    private readonly keys: string[],
  ) {
    this.dataColumns = columns.filter(({ isPartition }) => !isPartition);
    this.dataPositions = this.dataColumns.map((column) => columns.indexOf(column));
    this.partitions = [...columns.entries()].filter(([, { isPartition }]) => isPartition);
  }

  /** The batch has every column of the table. */
  async write(batch: CellBatch): Promise<void> {
    for (const [file, own] of this.byFile(batch)) file.add(own, this.dataPositions);
    const sized = [...this.open].map(([id, file]) => ({ id, bytes: file.settle() })).sort((a, b) => b.bytes - a.bytes);
    let held = sized.reduce((sum, { bytes }) => sum + bytes, 0);
    for (const { id, bytes } of sized) {
      if (held < BUFFERED_BYTES && this.open.size <= MAX_OPEN_FILES) break;
      await this.upload(id);
      held -= bytes;
    }
  }

  async finish(): Promise<NewFile[]> {
    for (const id of [...this.open.keys()]) await this.upload(id);
    return this.written;
  }

  private byFile(batch: CellBatch): [OpenFile, CellBatch][] {
    if (this.partitions.length === 0 && batch.rowCount > 0) return [[this.fileFor(batch, 0), batch]];
    const sorted = new Map<OpenFile, number[]>();
    for (let index = 0; index < batch.rowCount; index++) {
      const file = this.fileFor(batch, index);
      if (!sorted.get(file)?.push(index)) sorted.set(file, [index]);
    }
    return [...sorted].map(([file, indexes]) => [file, pickRows(batch, indexes)]);
  }

  private fileFor({ columns }: CellBatch, index: number): OpenFile {
    const values = this.partitions.map(([at, column]) => [
      column.stored.name,
      partitionValue(column, columns[at]?.[index] as Cell),
    ]);
    const id = values.length === 0 ? "" : JSON.stringify(values);
    let file = this.open.get(id);
    if (!file) {
      file = new OpenFile(Object.fromEntries(values), this.dataColumns, this.keys);
      this.open.set(id, file);
    }
    return file;
  }

  private async upload(id: string): Promise<void> {
    const file = this.open.get(id) as OpenFile;
    this.open.delete(id);
    file.settle(true);
    const name = `part-${randomUUID()}.snappy.parquet`;
    const scratchPath = `${this.scratch}/${name}`;
    const stored = this.dataColumns.map((column) => column.stored);
    const size = await this.files.upload(scratchPath, parquetFile(stored, file.groups));
    const stats = formatStatistics(
      file.groups.reduce((sum, { rowCount }) => sum + rowCount, 0),
      stored.flatMap((column, index) => (file.bounds[index] ? [[column, file.bounds[index]]] : [])),
    );
    const { partitionValues } = file;
    const path = encodeURI(partitionFolder(partitionValues) + name);
    this.written.push({
      scratchPath,
      add: { path, partitionValues, size, modificationTime: Date.now(), dataChange: true, stats },
    });
  }
}
