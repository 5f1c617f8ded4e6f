/** Works out the state of a folder that another tool wrote. */

import { type ColumnType, INSTANT, TEXT } from "../../core/column-types.js";
import { excerpt, FabdestError, hasCode } from "../../core/errors.js";
import { type MirroredColumn, REBUILD, ROW_MARKER } from "../../core/mirror/shape.js";
import type { SchemaElement } from "../parquet/hyparquet.js";
import { dataFileNumber, highestNumber, METADATA } from "./layout.js";
import { EMPTY_TABLE, type TableState } from "./state.js";
import type { Entry, TableStore } from "./store.js";

function refuse(store: TableStore, reason: string, remedy = `Stop the other tool, and ${REBUILD}.`): never {
  throw new FabdestError("CHANGE_REFUSED", `The folder of ${store.label} cannot be taken over: ${reason}.`, remedy);
}

/** The type whose files Fabric reads as it reads this column, if we can write one. */
function writableType({ type, converted_type, logical_type, precision, scale }: SchemaElement): ColumnType | undefined {
  const annotation =
    logical_type?.type === "INTEGER"
      ? `${logical_type.isSigned ? "" : "U"}INT_${logical_type.bitWidth}`
      : (logical_type?.type ?? converted_type);
  if (logical_type?.type === "DECIMAL") {
    return { name: "decimal", precision: logical_type.precision, scale: logical_type.scale };
  }
  if (annotation === "DECIMAL") return { name: "decimal", precision: precision ?? 38, scale: scale ?? 0 };
  if (annotation?.startsWith("TIMESTAMP") || type === "INT96") return INSTANT;
  const types: Record<string, ColumnType> = {
    BOOLEAN: { name: "bit" },
    INT_16: { name: "smallint" },
    INT_32: { name: "int" },
    INT32: { name: "int" },
    INT_64: { name: "bigint" },
    INT64: { name: "bigint" },
    FLOAT: { name: "real" },
    DOUBLE: { name: "float" },
    DATE: { name: "date" },
    STRING: TEXT,
    UTF8: TEXT,
    BYTE_ARRAY: { name: "varbinary", length: "max" },
  };
  return types[annotation ?? type ?? ""];
}

/** Undefined where Fabric has moved the file meanwhile. */
async function columnsOf(store: TableStore, path: string, byteLength: number): Promise<MirroredColumn[] | undefined> {
  const { parquetMetadataAsync } = await import("../parquet/hyparquet.js");
  let isGone = false;
  const slice = async (offset: number, end = byteLength): Promise<ArrayBuffer> => {
    const read = await store.files.read(path, { offset, bytes: end - offset });
    isGone ||= !read;
    return new Uint8Array(read?.content ?? []).buffer;
  };
  const metadata = await parquetMetadataAsync({ byteLength, slice }).catch((error: unknown) => {
    if (error instanceof FabdestError) throw error;
    return isGone ? undefined : refuse(store, `${path} is not a complete Parquet file`);
  });
  return metadata?.schema
    .slice(1)
    .filter(({ name }) => name !== ROW_MARKER)
    .map((element) => ({
      name: element.name,
      type: writableType(element) ?? refuse(store, `we cannot write the type of its column ${excerpt(element.name)}`),
      inUse: true,
      required: element.repetition_type === "REQUIRED" || undefined,
      withoutZone: (element.logical_type?.type === "TIMESTAMP" && !element.logical_type.isAdjustedToUTC) || undefined,
    }));
}

/** The columns of the oldest and the newest file, and the highest number. Undefined where a file moved meanwhile. */
export async function readDataFiles(
  store: TableStore,
  folder: string,
  entries: Entry[],
): Promise<{ columns: MirroredColumn[]; highest: number } | undefined> {
  // Files only move out of the table's folder, so listing it first misses none.
  const waiting = entries.map((entry) => ({ ...entry, path: `${folder}/${entry.name}` }));
  const files = [...waiting, ...(await store.processedFiles(folder, entries))]
    .filter(({ name }) => dataFileNumber(name) !== undefined)
    .sort((a, b) => a.name.localeCompare(b.name));
  const columns = new Map<string, MirroredColumn>();
  for (const { path, bytes } of new Set([...files.slice(0, 1), ...files.slice(-1)])) {
    const found = await columnsOf(store, path, bytes);
    if (!found) return undefined;
    for (const column of found) columns.set(column.name, column);
  }
  return { columns: [...columns.values()], highest: highestNumber(files) };
}

/** The folder's `_metadata.json`. Writers spell its keys in either case. */
export async function readMetadata(
  store: TableStore,
  folder: string,
): Promise<{ settings: Record<string, unknown>; key: string[]; etag: string } | undefined> {
  const stored = await store.files.read(`${folder}/${METADATA}`);
  if (!stored) return undefined;
  try {
    const { keyColumns, KeyColumns, ...settings } = JSON.parse(new TextDecoder().decode(stored.content));
    return { settings, key: (keyColumns ?? KeyColumns ?? []).map(String), etag: stored.etag };
  } catch {
    return refuse(store, `its ${METADATA} is not valid`);
  }
}

/** `nextFile` is the user's word, for a folder whose files have all gone. Undefined where it must be listed again. */
export async function takeOver(
  store: TableStore,
  folder: string,
  entries: Entry[],
  nextFile: number | undefined,
): Promise<TableState | undefined> {
  const { settings = {}, key = [] } = (await readMetadata(store, folder)) ?? {};
  if (settings.fileDetectionStrategy === "LastUpdateTimeFileDetection") {
    refuse(store, "Fabric reads its files by time, which keeps no order among changes");
  }
  if (settings.SchemaDefinition) refuse(store, "it holds delimited text, and we write Parquet");
  const data = await readDataFiles(store, folder, entries);
  if (!data) return undefined;
  const replicated = await store.replicated().catch((error: unknown) => {
    // An identity may be allowed OneLake only.
    if (!hasCode(error, "SIGN_IN_FAILED", "TENANT_SETTING_OFF")) throw error;
    return undefined;
  });
  const rowsBefore = replicated?.metrics?.processedRows ?? 0;
  const wasUsed = rowsBefore > 0 || entries.some(({ name }) => /^_(Processed|FilesReadyToDelete)/.test(name));
  if (data.highest === 0 && wasUsed && nextFile === undefined) {
    const remedy = `Give the number with --next-file, and the table's types with --column; or ${REBUILD}.`;
    refuse(store, "Fabric has removed all its files, so the next file number is not known", remedy);
  }
  const next = data.highest > 0 ? data.highest + 1 : (nextFile ?? 1);
  return { ...EMPTY_TABLE, key, columns: data.columns, folder, nextFile: next, ...(next > 1 && { rowsBefore }) };
}
