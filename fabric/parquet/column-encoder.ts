/** Encodes one flat column as pages. Text goes by a dictionary for as long as it repeats. */

import { type Layout, layoutOf, type SparseVector, type Vector } from "../../core/batch/vector.js";
import type { ColumnType } from "../../core/column-types.js";
import type { Slabs } from "../slabs.js";
import { ByteWriter } from "./hyparquet.js";
import { emptied, type Page, pageOf } from "./page.js";
import { PlainValues } from "./plain-values.js";
import { Presence } from "./presence.js";
import { TextDictionary } from "./text-dictionary.js";

/** One column of one row group. It holds no offsets, so it can be stored and placed in a file later. */
export interface ColumnChunk {
  /** The bytes of its pages, cut anywhere. */
  pages: Uint8Array[];
  uncompressedBytes: number;
  /** Of the dictionary's page, which comes first, or 0. */
  dictionaryBytes: number;
}

/** Small enough to stay in the processor's cache until it is compressed. */
const PAGE_BYTES = 128 * 1024;
/** Snappy is slowest where it gains least, as on random ids. After such a page, this many go as they are. */
const STORED_PAGES = 15;
const WORTHWHILE_RATIO = 0.8;

/** Pages are closed one at a time, so they can share this. */
const sharedBody = new ByteWriter(PAGE_BYTES * 2);

const emptyChunk = (): ColumnChunk => ({ pages: [], uncompressedBytes: 0, dictionaryBytes: 0 });

export interface EncoderOptions {
  /** The column has no definition levels, so every row must be put. */
  required?: boolean | undefined;
  pageBytes?: number;
  /** Holds the pages. Without it, each has a buffer of its own. */
  slabs?: Slabs;
}

export class ColumnEncoder {
  private readonly layout: Layout;
  private readonly required: boolean;
  private readonly pageBytes: number;
  private readonly slabs: Slabs | undefined;
  private readonly ownDictionary: TextDictionary | undefined;
  /** While the chunk uses it. */
  private dictionary: TextDictionary | undefined;
  private readonly presence = new Presence();
  private readonly plain: PlainValues;
  private pageStartRow = 0;
  private chunk = emptyChunk();
  private compressedBytes = 0;
  private pagesToStore = 0;

  constructor(type: ColumnType, { required = false, pageBytes = PAGE_BYTES, slabs }: EncoderOptions = {}) {
    this.required = required;
    this.pageBytes = pageBytes;
    this.slabs = slabs;
    this.layout = layoutOf(type);
    this.plain = new PlainValues(pageBytes);
    this.ownDictionary = this.layout === "text" ? new TextDictionary() : undefined;
    this.dictionary = this.ownDictionary;
  }

  /** Memory held for the open row group. */
  get bufferedBytes(): number {
    return this.compressedBytes + this.plain.length + (this.dictionary?.bufferedBytes ?? 0);
  }

  /** Rows must come in rising order. A row that is never put is NULL. It copies the values. */
  put(firstRow: number, vector: Vector): void {
    this.putValues(firstRow, vector, undefined);
  }

  /** The vector's rows count from `firstRow`. */
  putSparse(firstRow: number, { rows, values }: SparseVector): void {
    this.putValues(firstRow, values, rows);
  }

  /** Ends the row group, and starts the next at row 0. */
  finish(rowCount: number): ColumnChunk {
    this.closePage(rowCount);
    this.closeDictionary(rowCount);
    const { chunk } = this;
    this.chunk = emptyChunk();
    this.dictionary = this.ownDictionary?.emptied();
    this.compressedBytes = 0;
    this.pageStartRow = 0;
    return chunk;
  }

  private putValues(firstRow: number, vector: Vector, rows: Int32Array | undefined): void {
    if (vector.layout !== this.layout) throw new Error(`A column of ${this.layout} was given ${vector.layout}.`);
    for (let from = 0; from < vector.length; ) {
      const row = firstRow + (rows ? (rows[from] as number) : from);
      if (this.isPageFull) this.closePage(row);
      const to = (this.dictionary ?? this.plain).put(vector, from);
      if (to === from) this.closeDictionary(row);
      else if (rows) this.presence.markRows(firstRow - this.pageStartRow, rows, from, to);
      else this.presence.markRun(firstRow - this.pageStartRow, vector.validity, from, to);
      from = to;
    }
  }

  private get isPageFull(): boolean {
    return (this.dictionary ? this.dictionary.count * 2 : this.plain.length) >= this.pageBytes;
  }

  /** The rest of the chunk is plain. */
  private closeDictionary(endRow: number): void {
    const { dictionary, chunk } = this;
    if (dictionary?.count) this.closePage(endRow);
    this.dictionary = undefined;
    if (!dictionary?.closedCount) return;
    const page = pageOf("dictionary", dictionary.textCount, dictionary.texts());
    chunk.pages.unshift(...this.keep(page));
    chunk.dictionaryBytes = page.bytes;
  }

  private closePage(endRow: number): void {
    const rowCount = endRow - this.pageStartRow;
    if (rowCount === 0) return;
    const { dictionary, plain } = this;
    // A long value must not leave the shared buffer at its size.
    const body = plain.length < PAGE_BYTES * 2 ? emptied(sharedBody) : new ByteWriter();
    if (!this.required) this.presence.write(body, rowCount);
    const kind = dictionary?.count ? "indexes" : "plain";
    if (kind === "plain") body.appendBytes(plain.take());
    else dictionary?.writeIndexes(body);
    const compresses = this.pagesToStore === 0;
    const page = pageOf(kind, rowCount, body.getBytes(), compresses);
    const gainedLittle = body.offset * 2 >= this.pageBytes && page.bytes > body.offset * WORTHWHILE_RATIO;
    this.pagesToStore = compresses ? (gainedLittle ? STORED_PAGES : 0) : this.pagesToStore - 1;
    this.chunk.pages.push(...this.keep(page));
    this.pageStartRow = endRow;
  }

  private keep({ parts, bytes, uncompressedBytes }: Page): Uint8Array[] {
    this.chunk.uncompressedBytes += uncompressedBytes;
    this.compressedBytes += bytes;
    return this.slabs?.keep(parts) ?? [Buffer.concat(parts)];
  }
}
