/** One version 1 page: its header, and its body in Snappy's format. */

import { compressSync } from "snappy";
import { ByteWriter, Encodings, PageTypes, serializeTCompactProtocol, ThriftStruct } from "./hyparquet.js";

/** Values as they are, the distinct values of a chunk, or indexes into those. */
export type PageKind = "plain" | "dictionary" | "indexes";

export interface Page {
  /** Valid until the next page is made. */
  parts: Uint8Array[];
  bytes: number;
  uncompressedBytes: number;
}

const [I32, STRUCT] = [5, 12];
const [PLAIN, PLAIN_DICTIONARY, RLE] = (["PLAIN", "PLAIN_DICTIONARY", "RLE"] as const).map((name) =>
  Encodings.indexOf(name),
) as [number, number, number];
const [DATA_PAGE, DICTIONARY_PAGE] = [PageTypes.indexOf("DATA_PAGE"), PageTypes.indexOf("DICTIONARY_PAGE")];
/** Snappy's tag for a run of bytes as they are, whose length takes the next four bytes. */
const LITERAL = 0xfc;
/** Below this, the call costs more than sending the bytes. */
const SMALLEST_COMPRESSED = 256;

type ThriftObject = Parameters<typeof serializeTCompactProtocol>[1];

/** Snappy's own buffer would be freed only after a collection and a turn of the event loop. */
const COPIED = { copyOutputData: true };

const head = new ByteWriter();

export function emptied(writer: ByteWriter): ByteWriter {
  writer.offset = 0;
  writer.index = 0;
  return writer;
}

const integers = (values: number[]): ThriftStruct["fields"] => values.map((value, at) => [at + 1, I32, value]);

/** The library's `writePageHeader` finds each field by parsing its name, which costs more than a small page does. */
function writeHeader(kind: PageKind, valueCount: number, bodyBytes: number, storedBytes: number): void {
  const isDictionary = kind === "dictionary";
  const encoding = kind === "plain" ? PLAIN : PLAIN_DICTIONARY;
  const own = new ThriftStruct(integers(isDictionary ? [valueCount, encoding] : [valueCount, encoding, RLE, RLE]));
  const fields = integers([isDictionary ? DICTIONARY_PAGE : DATA_PAGE, bodyBytes, storedBytes]);
  fields.push([isDictionary ? 7 : 5, STRUCT, own]);
  serializeTCompactProtocol(emptied(head), new ThriftStruct(fields) as object as ThriftObject);
}

/** `body` is never empty. Without `compresses` it is stored as Snappy stores what it cannot shorten. */
export function pageOf(kind: PageKind, valueCount: number, body: Uint8Array, compresses = true): Page {
  const { length } = body;
  const compressed = compresses && length >= SMALLEST_COMPRESSED ? compressSync(body, COPIED) : undefined;
  const lengthBytes = Math.ceil((32 - Math.clz32(length)) / 7);
  writeHeader(kind, valueCount, length, compressed?.length ?? lengthBytes + 5 + length);
  const uncompressedBytes = head.offset + length;
  if (!compressed) {
    head.appendVarInt(length);
    head.appendUint8(LITERAL);
    head.appendUint32(length - 1);
  }
  const stored = compressed ?? body;
  return { parts: [head.getBytes(), stored], bytes: head.offset + stored.length, uncompressedBytes };
}
