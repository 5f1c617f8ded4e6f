/** The one interface through which syncs and mirrors read rows. */

import { parseSettings } from "../../core/manifest/fields.js";
import type { ModelSource } from "../../core/manifest/models.js";
import { type FileSource, fileSourceSchema } from "../../core/manifest/sources.js";
import type { Spelling } from "../../core/values/cell.js";
import type { Rows } from "../formats/rows.js";
import type { InputOptions } from "../io/input.js";
import { folderAt } from "../io/listing.js";
import type { Snapshot, SnapshotOptions } from "../io/snapshot.js";

export interface RowSource extends Rows {
  /** For messages: a path, `standard input`. Never holds a secret. */
  label: string;
  /** How its text spells dates and numbers, where the format or the user says so. */
  spelling: Spelling;
  /** Throws if the input is no longer what was read. Call it last before a commit. */
  verify?(): Promise<void>;
  close(): Promise<void>;
}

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

export type SourceSettings = FileSource | ModelSource | ObjectSource;

export interface SourceOptions extends InputOptions, SnapshotOptions {
  /** Columns that the source should have, such as the key. They tell a CSV header from a title above it. */
  expectedColumns?: string[] | undefined;
  /** The file, where the caller has opened it already. It is left open. */
  snapshot?: Snapshot | undefined;
}

/** One file, or the parts that a folder or a pattern names. */
async function openPath(settings: FileSource, given: SourceOptions): Promise<RowSource> {
  const options = { ...given, settleSeconds: settings.settleSeconds ?? given.settleSeconds };
  const folder = options.snapshot ? undefined : await folderAt(settings, options);
  if (folder) return (await import("./parts.js")).openParts(folder, settings, options);
  return (await import("./file.js")).openFile(settings, options);
}

/** Reads as far as it must to know the columns. An input with nothing in it has none. Close what it gives. */
export async function openSource(settings: SourceSettings, options: SourceOptions = {}): Promise<RowSource> {
  switch (settings.kind) {
    case "file":
      return openPath(parseSettings(fileSourceSchema, settings, "the source"), options);
    case "postgres":
    case "sqlserver":
    case "fabric":
      return (await import("./models/open.js")).openModel(settings, options);
    case "objects":
      return (await import("./objects.js")).openObjects(settings, options);
  }
}
