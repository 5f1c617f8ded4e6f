/** The one interface through which syncs and mirrors read rows. */
import type { SourceColumn } from "../../core/batch/batch.js";
import { parseSettings } from "../../core/manifest/fields.js";
import { type FileSource, fileSourceSchema, type PostgresSource } from "../../core/manifest/sources.js";
import type { Spelling } from "../../core/values/cell.js";
import type { InputOptions } from "../io/input.js";
import { folderAt } from "../io/listing.js";
import type { Snapshot, SnapshotOptions } from "../io/snapshot.js";
import { bothWays } from "./row-batches.js";

export type { SourceColumn };

export interface RowBatch {
  /** Each row has one value for each column, in a form that `converterFor` takes. Null and undefined are NULL. */
  rows: unknown[][];
  /** True where each value of a column is known to be ASCII text or NULL, so that its length is its size in bytes. */
  isAscii?(column: number): boolean;
  /** Where a row came from, for messages: `line 12`, `row 12`. */
  locate(index: number): string;
}

export interface RowSource {
  /** For messages: a path, `standard input`. Never holds a secret. */
  label: string;
  /** All of them, known before the first row. */
  columns: SourceColumn[];
  /** How its text spells dates and numbers, where the format or the user says so. */
  spelling: Spelling;
  /** Can be read once. It throws if the input breaks off, so an end means that the source was complete. */
  // biome-ignore lint/suspicious/noExplicitAny: a Batch or a RowBatch
  batches: AsyncIterable<any>;
  /** Throws if the input is no longer what was read. Call it last before a commit. */
  verify?(): Promise<void>;
  close(): Promise<void>;
}

/** What the reader of one format makes of its input. */
export type Rows = Pick<RowSource, "columns" | "batches">;

/** Rows from a program: plain objects, with a property for each column. */
export interface ObjectSource extends Spelling {
  kind: "objects";
  rows: AsyncIterable<object> | Iterable<object>;
  /**
   * Every column, as names or as T-SQL types by name. With it, rows stream straight through and any other property is
   * refused. Without it, they are first written to a scratch file while their columns and types are found.
   */
  columns?: string[] | Record<string, string> | undefined;
}

export type SourceSettings = FileSource | PostgresSource | ObjectSource;

export interface SourceOptions extends InputOptions, SnapshotOptions {
  /** Columns that the source should have, such as the key. They tell a CSV header from a title above it. */
  expectedColumns?: string[] | undefined;
  /** Holds a stream that must be read twice. Default: the system's folder for temporary files. */
  scratchDir?: string | undefined;
  /** The file, where the caller has opened it already. It is left open. */
  snapshot?: Snapshot | undefined;
}

/** Reads as far as it must to know the columns. An input with nothing in it has none. Close what it gives. */
export async function openSource(settings: SourceSettings, options: SourceOptions = {}): Promise<RowSource> {
  const source = await openByKind(settings, options);
  async function* batches(): AsyncGenerator<RowBatch> {
    for await (const batch of source.batches) yield bothWays(source.label, source.columns, batch);
  }
  return { ...source, batches: batches() };
}

/** One file, or the parts that a folder or a pattern names. */
async function openPath(settings: FileSource, options: SourceOptions): Promise<RowSource> {
  const folder = options.snapshot ? undefined : await folderAt(settings, options);
  if (folder) return (await import("./parts.js")).openParts(folder, settings, options);
  return (await import("./file.js")).openFile(settings, options);
}

async function openByKind(settings: SourceSettings, options: SourceOptions): Promise<RowSource> {
  switch (settings.kind) {
    case "file":
      return openPath(parseSettings(fileSourceSchema, settings, "the source"), options);
    case "postgres":
      return (await import("./postgres/query.js")).openPostgres(settings, options);
    case "objects":
      return (await import("./objects.js")).openObjects(settings, options);
  }
}
