/** The pages of one leaf of the schema in one row group. They are fetched as they are needed, so a group may have any size. */
import { crc32 } from "node:zlib";
import { vectorOf } from "../../../core/batch/builder.js";
import { ByteSink } from "../../../core/batch/bytes.js";
import type { Vector } from "../../../core/batch/vector.js";
import { TEXT } from "../../../core/column-types.js";
import type { ColumnMetaData } from "../../../fabric/parquet/hyparquet.js";
import { decompress } from "./codecs.js";
import { storedValues } from "./encodings.js";
import { type PageHeader, parsePageHeader } from "./metadata.js";
import { DataPage } from "./page.js";
import { Runs } from "./runs.js";
import type { Leaf } from "./schema.js";
import type { FileWindow } from "./window.js";

export interface Chunk {
  leaf: Leaf;
  metadata: ColumnMetaData;
  window: FileWindow;
  /** How much to fetch at once. */
  readBytes: number;
}

const MAX_PAGE_BYTES = 256 * 2 ** 20;
const MAX_PAGE_VALUES = 2 ** 24;
/** A header is as long as its statistics make it. */
const USUAL_HEADER_BYTES = 1024;
const MAX_HEADER_BYTES = 2 ** 26;

export function rangeOf(metadata: ColumnMetaData): [start: number, end: number] {
  const start = Number(metadata.dictionary_page_offset || metadata.data_page_offset);
  return [start, start + Number(metadata.total_compressed_size)];
}

/** Each is valid until the next is asked for. */
async function* storedPages({ metadata, window, readBytes }: Chunk): AsyncGenerator<[PageHeader, Buffer]> {
  const [start, end] = rangeOf(metadata);
  const read = (from: number, length: number): Promise<Buffer> =>
    window.bytes(from, Math.min(from + length, end), Math.min(from + length + readBytes, end));
  const headerAt = async (position: number, length: number): Promise<ReturnType<typeof parsePageHeader>> => {
    const bytes = await read(position, length);
    try {
      return parsePageHeader(bytes);
    } catch (error) {
      if (position + length >= end || length >= MAX_HEADER_BYTES) throw error;
      return headerAt(position, length * 16);
    }
  };
  for (let position = start; position < end; ) {
    const { header, length } = await headerAt(position, USUAL_HEADER_BYTES);
    const { compressed_page_size: storedBytes, uncompressed_page_size: bytes, crc } = header;
    const count =
      (header.data_page_header ?? header.data_page_header_v2 ?? header.dictionary_page_header)?.num_values ?? 0;
    if (!(Math.max(bytes, storedBytes) <= MAX_PAGE_BYTES && count >>> 0 <= MAX_PAGE_VALUES))
      throw new Error("a page is too large");
    const stored = await read(position + length, storedBytes);
    if (stored.length !== storedBytes) throw new Error("a page runs past its column");
    if (crc !== undefined && crc >>> 0 !== crc32(stored)) throw new Error("a page fails its checksum");
    yield [header, stored];
    position += length + storedBytes;
  }
}

type Sections = [repetitions: Buffer | undefined, definitions: Buffer | undefined, values: Buffer];

/** In a version 1 page, each kind of level has its length before it, and all is compressed together. */
async function sectionsV1({ leaf, metadata }: Chunk, header: PageHeader, stored: Buffer): Promise<Sections> {
  let rest = await decompress(metadata.codec, stored, header.uncompressed_page_size);
  const levels = (highest: number, encoding: string | undefined): Buffer | undefined => {
    if (highest === 0) return undefined;
    if (encoding !== "RLE") throw new Error(`its levels have the encoding ${encoding}, which is not supported`);
    const section = rest.subarray(4, 4 + rest.readUInt32LE(0));
    rest = rest.subarray(4 + section.length);
    return section;
  };
  const repetitions = levels(leaf.repetition, header.data_page_header?.repetition_level_encoding);
  const definitions = levels(leaf.definition, header.data_page_header?.definition_level_encoding);
  return [repetitions, definitions, rest];
}

/** A version 2 page starts with levels that are never compressed. */
async function sectionsV2({ metadata }: Chunk, header: PageHeader, stored: Buffer): Promise<Sections> {
  const facts = header.data_page_header_v2 as NonNullable<PageHeader["data_page_header_v2"]>;
  const middle = facts.repetition_levels_byte_length;
  const end = middle + facts.definition_levels_byte_length;
  const levels = Buffer.from(stored.subarray(0, end));
  const codec = facts.is_compressed ? metadata.codec : "UNCOMPRESSED";
  const values = await decompress(codec, stored.subarray(end), header.uncompressed_page_size - end);
  return [levels.subarray(0, middle), levels.subarray(middle), values];
}

function levelRuns(bytes: Buffer | undefined, highest: number): Runs | undefined {
  return bytes && highest > 0 ? new Runs(bytes, 32 - Math.clz32(highest)) : undefined;
}

/** Each page keeps its values in memory of its own. */
export async function* dataPages(chunk: Chunk): AsyncGenerator<DataPage, undefined> {
  const { leaf, metadata } = chunk;
  const valuesOf = (bytes: Buffer, encoding: string, count: number): Vector =>
    leaf.reading.read(storedValues(bytes, encoding, count, leaf.element));
  const room = new ByteSink();
  let dictionary = vectorOf(leaf.reading.type ?? TEXT, []);
  for await (const [header, stored] of storedPages(chunk)) {
    const facts = header.data_page_header ?? header.data_page_header_v2;
    if (facts) {
      const { encoding, num_values: count } = facts;
      const sections = header.data_page_header ? sectionsV1 : sectionsV2;
      const [repetitions, definitions, bytes] = await sections(chunk, header, stored);
      const isIndexed = /_DICTIONARY$/.test(encoding);
      const runs = {
        repetitions: levelRuns(repetitions, leaf.repetition),
        definitions: levelRuns(definitions, leaf.definition),
        indexes: isIndexed ? new Runs(bytes.subarray(1), bytes[0] ?? 0) : undefined,
      };
      yield new DataPage(count, isIndexed ? dictionary : valuesOf(bytes, encoding, count), leaf.definition, runs, room);
    } else if (header.dictionary_page_header) {
      const bytes = await decompress(metadata.codec, stored, header.uncompressed_page_size);
      dictionary = valuesOf(bytes, "PLAIN", header.dictionary_page_header.num_values);
    } else throw new Error(`a page has the unknown type ${header.type}`);
  }
}
