/** A file's footer, and a page's header. */
import { viewOf } from "../../../core/batch/bytes.js";
import type { FabdestError } from "../../../core/errors.js";
import { type FileMetaData, parquetHeader, parquetMetadata } from "../../../fabric/parquet/hyparquet.js";
import { unreadable } from "../../io/input.js";
import type { FileWindow } from "./window.js";

export type PageHeader = ReturnType<typeof parquetHeader>;

/** The footer's length and the magic. */
const TAIL_BYTES = 8;
/** Enough for most footers, so that one read will do. */
const FIRST_READ_BYTES = 2 ** 17;

/** `what` is the file, or one of its columns. */
export function encrypted(what: string): FabdestError {
  return unreadable(`${what} is encrypted, with Parquet's modular encryption.`, "Have it exported without encryption.");
}

export async function readFooter(window: FileWindow, size: number, label: string): Promise<FileMetaData> {
  const tail = await window.bytes(Math.max(size - FIRST_READ_BYTES, 0), size);
  const magic = tail.subarray(-4).toString("latin1");
  if (magic === "PARE") throw encrypted(label);
  if (magic !== "PAR1" || size < TAIL_BYTES) throw new Error("it does not end as a Parquet file does");
  const bytes = await window.bytes(size - TAIL_BYTES - tail.readUInt32LE(tail.length - TAIL_BYTES), size);
  const footer = parquetMetadata(bytes, { geoparquet: false });
  if (footer.schema.some(({ name }) => name === undefined)) throw new Error("a column has no name");
  return footer;
}

/** Throws where the bytes end before the header does. */
export function parsePageHeader(bytes: Uint8Array): { header: PageHeader; length: number } {
  const reader = { view: viewOf(bytes), offset: 0 };
  return { header: parquetHeader(reader), length: reader.offset };
}
