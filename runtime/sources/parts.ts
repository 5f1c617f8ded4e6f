/** A folder whose files are together one table, as Spark, UNLOAD and export jobs write it. */
import type { Batch, SourceColumn } from "../../core/batch/batch.js";
import { constantVector } from "../../core/batch/builder.js";
import { type ColumnType, sameColumnType, TEXT } from "../../core/column-types.js";
import { excerpt } from "../../core/errors.js";
import type { FileSource } from "../../core/manifest/sources.js";
import { shownPath } from "../../core/manifest/stores.js";
import { checkColumnCount, matchNames } from "../../core/mapping/names.js";
import { holds, widerTypes } from "../../core/mapping/widening.js";
import { MAX_PRECISION } from "../../core/values/type-finder.js";
import { unreadable } from "../io/input.js";
import { type Folder, type ListedFile, listParts } from "../io/listing.js";
import { sourceChanged } from "../io/origin.js";
import { settled } from "../io/settle.js";
import { Snapshot } from "../io/snapshot.js";
import { type OpenFile, openFile, spellingOf } from "./file.js";
import type { RowSource, SourceOptions } from "./source.js";

interface Part {
  file: ListedFile;
  columns: SourceColumn[];
  /** As in JSON, where a column that is absent, or has no type, is NULL throughout. */
  isSparse: boolean;
}

function commonType(a: ColumnType, b: ColumnType): ColumnType {
  if (a.name === "decimal" && b.name === "decimal") {
    const scale = Math.max(a.scale, b.scale);
    const wholeDigits = Math.max(a.precision - a.scale, b.precision - b.scale);
    return { name: "decimal", precision: Math.min(wholeDigits + scale, MAX_PRECISION), scale };
  }
  const takes = (wide: ColumnType, narrow: ColumnType): boolean =>
    holds(wide, narrow) || widerTypes(narrow, wide).some((type) => sameColumnType(type, wide));
  return takes(a, b) ? a : takes(b, a) ? b : TEXT;
}

const namesOf = (columns: SourceColumn[]): string[] => columns.map(({ name }) => name);

/** A part that lacked a column would blank it in its rows, so only JSON may leave one out. */
function joinColumns(parts: Part[], label: string): SourceColumn[] {
  const all: { name: string; first: Part; found: SourceColumn[] }[] = [];
  for (const part of parts) {
    const matches = matchNames(namesOf(part.columns), namesOf(all));
    for (const [index, column] of part.columns.entries()) {
      const joined = all[matches[index] as number] ?? all[all.push({ name: column.name, first: part, found: [] }) - 1];
      if (column.type || !part.isSparse) joined?.found.push(column);
    }
    checkColumnCount(label, all.length);
  }
  for (const { file, columns } of parts.filter(({ isSparse }) => !isSparse)) {
    const lacking = all[matchNames(namesOf(all), namesOf(columns)).indexOf(-1)];
    if (!lacking) continue;
    const problem = `${label}: ${excerpt(file.name)} lacks the column ${excerpt(lacking.name)}, which ${excerpt(lacking.first.file.name)} has.`;
    throw unreadable(problem, "Give every part the same header, or name the parts with a pattern, such as part-*.csv.");
  }
  return all.map(({ name, found }) => {
    const types = found.flatMap(({ type }) => type ?? []);
    const isTyped = types.length > 0 && types.length === found.length;
    return isTyped ? { name, type: types.reduce(commonType) } : { name, looksLike: found[0]?.looksLike };
  });
}

/** The folder is one still thing: a part that comes, goes or changes during the run fails it. */
export async function openParts(folder: Folder, settings: FileSource, options: SourceOptions): Promise<RowSource> {
  const label = shownPath(folder.path);
  const look = async (): Promise<{ files: ListedFile[]; version: string; modifiedMs: number }> => {
    const files = await listParts(folder, options);
    const version = files.map((file) => `${file.name} ${file.version}`).join("\n");
    return { files, version, modifiedMs: files.reduce((latest, file) => Math.max(latest, file.modifiedMs), 0) };
  };
  const { files, version } = await settled(label, look, options);
  const verify = async (): Promise<void> => {
    if ((await look()).version !== version) throw sourceChanged(label, "gained, lost or changed a file");
  };
  async function* opened(file: ListedFile, onProgress?: SourceOptions["onProgress"]): AsyncGenerator<OpenFile> {
    const part = { ...settings, path: file.path };
    const snapshot = await Snapshot.open(part, { ...options, settleSeconds: 0 });
    try {
      if (snapshot.version !== file.version) throw sourceChanged(snapshot.label, "was replaced");
      yield await openFile(part, { ...options, snapshot, onProgress });
    } finally {
      await snapshot.close();
    }
  }

  const parts: Part[] = [];
  for (const file of files) {
    for await (const { columns, format } of opened(file))
      if (columns.length > 0) parts.push({ file, columns, isSparse: format.startsWith("json") });
  }
  const columns = joinColumns(parts, label);
  const total = parts.reduce((sum, { file }) => sum + file.size, 0);
  async function* batches(): AsyncGenerator<Batch> {
    let before = 0;
    for (const { file, columns: own } of parts) {
      const places = matchNames(namesOf(columns), namesOf(own));
      const onProgress: SourceOptions["onProgress"] = ({ done, total: ofPart }) =>
        options.onProgress?.({ done: before + (ofPart ? (done / ofPart) * file.size : 0), total, unit: "bytes" });
      for await (const source of opened(file, onProgress)) {
        for await (const { vectors, rowCount, origins } of source.batches) {
          const placed = places.map((place) => vectors[place] ?? constantVector(TEXT, null, rowCount));
          yield { columns, vectors: placed, rowCount, origins: { ...origins, unit: `${file.name}, ${origins.unit}` } };
        }
      }
      before += file.size;
    }
    await verify();
  }
  const all = batches();
  return {
    label,
    columns,
    spelling: spellingOf(settings),
    batches: all,
    verify,
    close: async () => void (await all.return(undefined)),
  };
}
