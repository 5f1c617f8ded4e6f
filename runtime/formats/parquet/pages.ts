/** A column's pages, decompressed and checked. The library trusts a page's counts, and would fill memory on a wrong one. */
import { createContext, Script } from "node:vm";
import { crc32 } from "node:zlib";
import type { ColumnMetaData, Compressors, SchemaTree } from "hyparquet";
import { parquetHeader, type readPage } from "hyparquet/src/column.js";
import { DEFAULT_PARSERS } from "hyparquet/src/convert.js";
import { decompressPage } from "hyparquet/src/datapage.js";
import { getMaxDefinitionLevel, getMaxRepetitionLevel } from "hyparquet/src/schema.js";
import { readVarInt } from "hyparquet/src/thrift.js";
import { compressors, decompressLz4Raw } from "hyparquet-compressors";
import { uncompressSync } from "snappy";
import { viewOf } from "./values.js";

export interface Chunk {
  metadata: ColumnMetaData;
  schemaPath: SchemaTree[];
  view: DataView;
}

export interface Page {
  header: ReturnType<typeof parquetHeader>;
  bytes: Uint8Array;
  /** Where the definition levels start, if it has any. */
  levelsStart?: number | undefined;
  valuesStart: number;
}

export type Decoder = Parameters<typeof readPage>[2];

const MAX_PAGE_BYTES = 256 * 2 ** 20;
const MAX_PAGE_VALUES = 2 ** 24;
const CODECS: Compressors = {
  ...compressors,
  SNAPPY: (bytes) => uncompressSync(bytes) as Buffer,
  // The library fails on an empty page, such as the dictionary of a column that is all null.
  LZ4_RAW: (bytes, length) => (length === 0 ? new Uint8Array() : decompressLz4Raw(bytes, length)),
};

const CALL = new Script("work()");
const caller = createContext();

/**
 * Damaged bytes can send the library round a loop for ever, and only this interrupts code that never yields. Sound work
 * on `size` values or bytes takes a small part of the time, also on a busy machine.
 */
export function guarded<T>(size: number, work: () => T): T {
  try {
    return CALL.runInContext(Object.assign(caller, { work }), { timeout: 10_000 + Math.ceil(size / 50) }) as T;
  } catch (error) {
    const timedOut = (error as NodeJS.ErrnoException).code === "ERR_SCRIPT_EXECUTION_TIMEOUT";
    throw timedOut ? new Error("decoding a page did not end") : error;
  } finally {
    caller.work = undefined;
  }
}

export function decoderOf({ metadata, schemaPath }: Chunk): Decoder {
  const { path_in_schema: pathInSchema, type, codec } = metadata;
  const { element } = schemaPath.at(-1) as SchemaTree;
  return { pathInSchema, type, codec, element, schemaPath, compressors: CODECS, parsers: DEFAULT_PARSERS };
}

export function* checkedPages(chunk: Chunk): Generator<Page> {
  const { view, metadata } = chunk;
  for (const reader = { view, offset: 0 }; reader.offset < view.byteLength; ) {
    const header = parquetHeader(reader);
    const { data_page_header: v1, data_page_header_v2: v2, uncompressed_page_size: size } = header;
    const valueCount = (v1 ?? v2 ?? header.dictionary_page_header)?.num_values ?? 0;
    const largestCount = Math.max(valueCount, valueCount - (v2?.num_nulls ?? 0));
    if (!(size <= MAX_PAGE_BYTES && largestCount <= MAX_PAGE_VALUES)) throw new Error("a page is too large");
    const stored = new Uint8Array(view.buffer, view.byteOffset + reader.offset, header.compressed_page_size);
    reader.offset += stored.length;
    if (header.crc !== undefined && header.crc >>> 0 !== crc32(stored)) throw new Error("a page fails its checksum");
    // A version 2 page starts with levels that are never compressed.
    const levelBytes = v2 ? v2.repetition_levels_byte_length + v2.definition_levels_byte_length : 0;
    const codec = v2?.is_compressed === false ? "UNCOMPRESSED" : metadata.codec;
    const decompress = (): Uint8Array => decompressPage(stored.subarray(levelBytes), size - levelBytes, codec, CODECS);
    // Snappy is native and always ends, and each guard starts a thread.
    const rest = codec === "SNAPPY" || codec === "UNCOMPRESSED" ? decompress() : guarded(size, decompress);
    const bytes = levelBytes === 0 ? rest : Buffer.concat([stored.subarray(0, levelBytes), rest]);
    yield checkedPage(header, bytes, chunk);
  }
}

/** Walks the run-length encoded parts of a page, as the library will. */
function checkedPage(header: Page["header"], bytes: Uint8Array, { metadata, schemaPath }: Chunk): Page {
  const { data_page_header: v1, data_page_header_v2: v2 } = header;
  const facts = v1 ?? v2;
  if (!facts) return { header, bytes, valuesStart: 0 };
  const view = viewOf(bytes);
  const walk = (offset: number, bitWidth: number): void => {
    if (bitWidth > 32) throw new Error("a page has values of no possible width");
    const reader = { view, offset };
    for (let seen = 0; seen < facts.num_values && reader.offset < bytes.length; ) {
      const run = readVarInt(reader) >>> 0;
      const [isPacked, length] = [(run & 1) === 1, run >>> 1];
      seen += isPacked ? length * 8 : length;
      if (seen > MAX_PAGE_VALUES + facts.num_values) throw new Error("a run is longer than its page");
      reader.offset += isPacked ? length * bitWidth : Math.ceil(bitWidth / 8);
    }
  };
  let offset = 0;
  let levelsStart: number | undefined;
  for (const [maxLevel, length] of [
    [getMaxRepetitionLevel(schemaPath), v2?.repetition_levels_byte_length],
    [getMaxDefinitionLevel(schemaPath), v2?.definition_levels_byte_length],
  ] as const) {
    levelsStart = maxLevel > 0 ? offset + (v2 ? 0 : 4) : undefined;
    if (levelsStart !== undefined) walk(levelsStart, 32 - Math.clz32(maxLevel));
    offset += length ?? (maxLevel > 0 ? 4 + view.getUint32(offset, true) : 0);
  }
  if (/^RLE|_DICTIONARY$/.test(facts.encoding) && offset < bytes.length) {
    if (facts.encoding === "RLE" && metadata.type === "BOOLEAN") walk(offset + 4, 1);
    else walk(offset + 1, view.getUint8(offset));
  }
  return { header, bytes, levelsStart, valuesStart: offset };
}
