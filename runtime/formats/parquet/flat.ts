/** The pages of a flat column: which rows have a value, and those values. */
import type { SchemaTree } from "hyparquet";
import { readDataPage, readDataPageV2 } from "hyparquet/src/datapage.js";
import { readRleBitPackedHybrid } from "hyparquet/src/encoding.js";
import { type Chunk, checkedPages, decoderOf, guarded, type Page } from "./pages.js";
import type { Reading } from "./types.js";
import { decodedValues, plainValues, type Values, viewOf } from "./values.js";

export interface Run {
  rowCount: number;
  /** 0 for each row that is NULL. Absent where none is. */
  levels?: Uint8Array | undefined;
  values: Values;
}

/** The entries of a larger one are seldom used twice. */
const KEPT_DICTIONARY_ENTRIES = 2048;

function readRuns<T extends Uint8Array | Int32Array>(bytes: Uint8Array, offset: number, bitWidth: number, into: T): T {
  if (bitWidth > 0) readRleBitPackedHybrid({ view: viewOf(bytes), offset }, bitWidth, into, 0);
  return into;
}

function kept({ count, isAscii, at }: Values): Values {
  const entries = Array.from({ length: count }, (_, index) => at(index));
  return { count, isAscii, at: (index) => entries[index] };
}

function indexedValues(bytes: Uint8Array, count: number, dictionary: Values): Values {
  const indexes = readRuns(bytes, 1, count > 0 ? viewOf(bytes).getUint8(0) : 0, new Int32Array(count));
  for (let at = 0; at < count; at++) {
    if ((indexes[at] as number) >>> 0 >= dictionary.count) throw new Error("a page lacks a value");
  }
  return { count, isAscii: dictionary.isAscii, at: (index) => dictionary.at(indexes[index] as number) };
}

function countOnes(levels: Uint8Array): number {
  let count = 0;
  for (let row = 0; row < levels.length; row++) if (levels[row] !== 0) count++;
  return count;
}

export function* flatRuns(chunk: Chunk, reading: Reading): Generator<Run> {
  const { element } = chunk.schemaPath.at(-1) as SchemaTree;
  let dictionary = decodedValues([], reading);
  const valuesOf = ({ header, bytes, valuesStart }: Page, encoding: string, count: number): Values => {
    if (encoding === "PLAIN") return plainValues(bytes.subarray(valuesStart), count, element, reading);
    if (encoding.endsWith("_DICTIONARY")) return indexedValues(bytes.subarray(valuesStart), count, dictionary);
    const [v1, decoder] = [header.data_page_header, { ...decoderOf(chunk), codec: "UNCOMPRESSED" as const }];
    const { dataPage } = guarded(count, () =>
      v1 ? readDataPage(bytes, v1, decoder) : readDataPageV2(bytes, header, decoder),
    );
    return decodedValues(dataPage, reading);
  };
  for (const page of checkedPages(chunk)) {
    const { header, bytes, levelsStart } = page;
    const facts = header.data_page_header ?? header.data_page_header_v2;
    if (facts) {
      const rowCount = facts.num_values;
      const levels = levelsStart === undefined ? undefined : readRuns(bytes, levelsStart, 1, new Uint8Array(rowCount));
      const count = levels ? countOnes(levels) : rowCount;
      const values = valuesOf(page, facts.encoding, count);
      if (values.count < count) throw new Error("a page lacks a value");
      yield { rowCount, levels: count < rowCount ? levels : undefined, values };
    } else {
      if (!header.dictionary_page_header) throw new Error(`a page has the unknown type ${header.type}`);
      dictionary = plainValues(bytes, header.dictionary_page_header.num_values, element, reading);
      if (dictionary.count <= KEPT_DICTIONARY_ENTRIES) dictionary = kept(dictionary);
    }
  }
}
