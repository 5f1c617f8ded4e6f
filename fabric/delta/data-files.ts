/** Writes a table's new data files into a private folder, each with its entry for the log. */
import { randomUUID } from "node:crypto";
import type { Vectors } from "../../core/batch/batch.js";
import { cellAt } from "../../core/batch/cells.js";
import { sameValue } from "../../core/batch/keys.js";
import { takeVector } from "../../core/batch/select.js";
import type { Vector } from "../../core/batch/vector.js";
import type { OneLakeItem } from "../onelake.js";
import { ColumnEncoder } from "../parquet/column-encoder.js";
import { type AnyIterable, parquetFile, type RowGroup } from "../parquet/writer.js";
import { Slabs } from "../slabs.js";
import type { AddFile } from "./actions.js";
import { Bounds } from "./bounds.js";
import { partitionFolder, partitionValue } from "./partitions.js";
import type { DeltaColumn } from "./schema.js";
import { formatStatistics, isOrdered, statisticsOf } from "./statistics.js";

/** One changed row has its whole file rewritten, so files stay small. */
const BUFFERED_BYTES = 32 * 2 ** 20;
/** A later sync fetches a row group with one request. */
const GROUP_BYTES = 4 * 2 ** 20;
const GROUP_ROWS = 100_000;
const MAX_OPEN_FILES = 500;

export interface NewFile {
  scratchPath: string;
  add: AddFile;
}

class GrowingFile {
  readonly groups: RowGroup[] = [];
  readonly bounds: (Bounds | undefined)[];
  private readonly encoders: ColumnEncoder[];
  private groupRows = 0;
  private finishedBytes = 0;

  constructor(
    readonly partitionValues: AddFile["partitionValues"],
    columns: DeltaColumn[],
    keys: string[],
    readonly slabs: Slabs,
  ) {
    this.encoders = columns.map(({ type }) => new ColumnEncoder(type, { slabs }));
    this.bounds = columns.map((column) => (keys.includes(column.name) && isOrdered(column) ? new Bounds() : undefined));
  }

  /** `positions` says where each of the file's columns is in the batch. */
  add({ rowCount, vectors }: Vectors, positions: number[]): void {
    for (const [index, position] of positions.entries()) {
      const vector = vectors[position] as Vector;
      (this.encoders[index] as ColumnEncoder).put(this.groupRows, vector);
      this.bounds[index]?.add(vector);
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
  private readonly open = new Map<string, GrowingFile>();
  private readonly written: NewFile[] = [];
  /** Those of the last file, for the next. */
  private spareSlabs: Slabs | undefined;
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
  async write(batch: Vectors): Promise<void> {
    for (const [file, own] of this.byFile(batch)) file.add(own, this.dataPositions);
    const sized = [...this.open].map(([id, file]) => ({ id, bytes: file.settle() })).sort((a, b) => b.bytes - a.bytes);
    let held = sized.reduce((sum, { bytes }) => sum + bytes, 0);
    for (const { id, bytes } of sized) {
      if (held < BUFFERED_BYTES && this.open.size <= MAX_OPEN_FILES) break;
      await this.upload(id);
      held -= bytes;
    }
  }

  /** Gives the files since the last call. */
  async finish(): Promise<NewFile[]> {
    for (const id of [...this.open.keys()]) await this.upload(id);
    return this.written.splice(0);
  }

  /** Writes a file that has the keys and the partition of the original. Its groups lack the columns that partition the table. */
  writeCopy(original: AddFile, groups: AnyIterable<RowGroup>): Promise<void> {
    const bounded = this.dataColumns.filter(({ name }) => this.keys.includes(name));
    return this.writeFile(groups, original.partitionValues, statisticsOf(original, bounded));
  }

  private async writeFile(
    groups: AnyIterable<RowGroup>,
    partitionValues: AddFile["partitionValues"],
    stats: string | undefined,
  ): Promise<void> {
    const name = `part-${randomUUID()}.snappy.parquet`;
    const scratchPath = `${this.scratch}/${name}`;
    const stored = this.dataColumns.map((column) => column.stored);
    const size = await this.files.upload(scratchPath, parquetFile(stored, groups));
    const path = encodeURI(partitionFolder(partitionValues) + name);
    const add = { path, partitionValues, size, modificationTime: Date.now(), dataChange: true, stats: stats ?? null };
    this.written.push({ scratchPath, add });
  }

  private byFile(batch: Vectors): [GrowingFile, Vectors][] {
    const { vectors, rowCount } = batch;
    if (rowCount === 0) return [];
    if (this.partitions.length === 0) return [[this.fileFor(batch, 0), batch]];
    const dividing = this.partitions.map(([at]) => vectors[at] as Vector);
    const sorted = new Map<GrowingFile, number[]>();
    let rows: number[] = [];
    for (let row = 0; row < rowCount; row++) {
      if (row === 0 || !dividing.every((vector) => sameValue(vector, row, vector, row - 1))) {
        const file = this.fileFor(batch, row);
        rows = sorted.get(file) ?? [];
        sorted.set(file, rows);
      }
      rows.push(row);
    }
    return [...sorted].map(([file, own]) => [
      file,
      { rowCount: own.length, vectors: vectors.map((vector) => takeVector(vector, own)) },
    ]);
  }

  private fileFor({ vectors }: Vectors, row: number): GrowingFile {
    const values = this.partitions.map(([at, column]) => [
      column.stored.name,
      partitionValue(column, cellAt(vectors[at] as Vector, row)),
    ]);
    const id = JSON.stringify(values);
    let file = this.open.get(id);
    if (!file) {
      file = new GrowingFile(Object.fromEntries(values), this.dataColumns, this.keys, this.spareSlabs ?? new Slabs());
      this.spareSlabs = undefined;
      this.open.set(id, file);
    }
    return file;
  }

  private async upload(id: string): Promise<void> {
    const file = this.open.get(id) as GrowingFile;
    this.open.delete(id);
    file.settle(true);
    const stats = formatStatistics(
      file.groups.reduce((sum, { rowCount }) => sum + rowCount, 0),
      this.dataColumns.flatMap(({ stored }, index) => (file.bounds[index] ? [[stored, file.bounds[index]]] : [])),
    );
    await this.writeFile(file.groups, file.partitionValues, stats);
    file.slabs.empty();
    this.spareSlabs = file.slabs;
  }
}
