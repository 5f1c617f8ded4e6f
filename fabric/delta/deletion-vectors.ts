/** A deletion vector lists the rows of a data file that are no longer in the table. */
import { posix } from "node:path";
import { crc32 } from "node:zlib";
import type { DeletionVector } from "./actions.js";
import { RowSet } from "./roaring.js";

const Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
const UUID_CHARACTERS = 20;
/** In a file, a vector has its length before it and its checksum after it. */
const FRAME_BYTES = 8;

/** Gives these bytes of the file at this URI, which is relative to the table's folder or absolute. */
export type RangeReader = (uri: string, offset: number, bytes: number) => Promise<Buffer>;

function fromZ85(text: string): Buffer {
  const bytes = Buffer.alloc(Math.ceil(text.length / 5) * 4);
  for (let word = 0; word * 5 < text.length; word++) {
    const digits = Array.from(text.slice(word * 5, word * 5 + 5), (character) => Z85.indexOf(character));
    if (digits.length < 5 || digits.includes(-1)) throw new Error("its text is not Z85");
    const value = digits.reduce((sum, digit) => sum * 85 + digit);
    bytes.writeUInt32BE(value, word * 4);
  }
  return bytes;
}

function uriOf({ storageType, pathOrInlineDv: text }: DeletionVector): string {
  if (storageType === "p") return text;
  if (storageType !== "u") throw new Error(`its storage type ${storageType} is unknown`);
  const hex = fromZ85(text.slice(-UUID_CHARACTERS)).toString("hex");
  const uuid = hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  return encodeURI(posix.join(text.slice(0, -UUID_CHARACTERS), `deletion_vector_${uuid}.bin`));
}

async function bitmapOf(vector: DeletionVector, read: RangeReader): Promise<Buffer> {
  const { storageType, pathOrInlineDv, offset, sizeInBytes } = vector;
  if (storageType === "i") return fromZ85(pathOrInlineDv).subarray(0, sizeInBytes);
  const framed = await read(uriOf(vector), offset ?? 0, sizeInBytes + FRAME_BYTES);
  const bitmap = framed.subarray(4, -4);
  const isWhole = bitmap.length === sizeInBytes && framed.readUInt32BE(0) === sizeInBytes;
  if (!isWhole || framed.readUInt32BE(4 + sizeInBytes) !== crc32(bitmap)) throw new Error("it fails its checksum");
  return bitmap;
}

/** Rows count from 0, across the whole file. Throws where the vector is damaged. */
export async function deletedRows(vector: DeletionVector, read: RangeReader): Promise<RowSet> {
  const rows = new RowSet(await bitmapOf(vector, read));
  if (rows.size !== vector.cardinality) throw new Error(`it lists ${rows.size} of its ${vector.cardinality} rows`);
  return rows;
}
