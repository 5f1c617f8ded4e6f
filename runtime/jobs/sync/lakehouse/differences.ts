/**
 * Compares rows of a table with the source's rows that have their keys. A table often has long stretches in the source's
 * order, and those are compared at once. Other rows wait on disk, sorted by the section of the source that they need.
 */
import { setImmediate as nextTurn } from "node:timers/promises";
import { intVector } from "../../../../core/batch/builder.js";
import type { Vector } from "../../../../core/batch/vector.js";
import type { ColumnType } from "../../../../core/column-types.js";
import { Buckets } from "../../../spill/buckets.js";
import {
  INT,
  intsOf,
  numbersFrom,
  pickInts,
  RowsBuilder,
  rowsByGroup,
  rowsWhere,
  takeAll,
} from "../../../spill/columns.js";
import { markDifferences } from "./compare-values.js";
import type { Block, SourceRows } from "./source-rows.js";
import type { SpanRows } from "./spans.js";

/** Reading a block of the source costs as much as making this share of its rows wait. */
const WORTHWHILE_SHARE = 1 / 16;

/** Rows of a table, each with its span, its place there, and the number of the source's row with its key. */
export interface Matches {
  spans: Int32Array;
  rows: Int32Array;
  numbers: Int32Array;
}

export interface DifferingRows extends Matches {
  /** The source's. */
  values: Vector[];
  /** The columns in which one of the rows differs. */
  columns: number[];
}

export class Differences {
  /** By section. */
  private readonly waiting: Buckets;
  private readonly sections: Block[][] = [];
  private readonly sectionOfBlock: number[];

  constructor(
    private readonly source: SourceRows,
    private readonly types: ColumnType[],
    private readonly sectionBytes: number,
    private readonly onDifference: (difference: DifferingRows) => void,
  ) {
    this.waiting = new Buckets([INT, INT, INT, ...types]);
    let bytes = sectionBytes;
    this.sectionOfBlock = source.blocks.map((block) => {
      if (bytes >= sectionBytes) {
        this.sections.push([]);
        bytes = 0;
      }
      bytes += block.keys.bytes + block.others.bytes;
      this.sections.at(-1)?.push(block);
      return this.sections.length - 1;
    });
  }

  /** `numbers` has the source's row for each row of the batch, and is negative where there is nothing to compare. */
  add({ span, firstRow, rowCount, vectors }: SpanRows, numbers: Int32Array): void {
    const matches = { spans: new Int32Array(rowCount).fill(span), rows: numbersFrom(firstRow, rowCount), numbers };
    const sections = new Int32Array(rowCount).fill(-1);
    for (const [index, rows] of rowsByGroup(this.source.blocksOf(numbers))) {
      const block = this.source.blocks[index] as Block;
      if (rows.length >= block.rowCount * WORTHWHILE_SHARE)
        this.compare(vectors, matches, rows, this.source.read(block), block);
      else for (const row of rows) sections[row] = this.sectionOfBlock[index] as number;
    }
    const late = rowsWhere(rowCount, (row) => (sections[row] as number) >= 0);
    if (late.length === 0) return;
    const all = [...[matches.spans, matches.rows, numbers].map(intVector), ...vectors];
    this.waiting.add(pickInts(sections, late), late.length === rowCount ? all : takeAll(all, late));
  }

  /** Compares the rows that have waited. Many are gathered first, so that one column of a section stays in the processor's cache. */
  async finish(): Promise<void> {
    const [held, gathered] = [new RowsBuilder(this.types), new RowsBuilder([INT, INT, INT, ...this.types])];
    for (const section of this.waiting.filled()) {
      const blocks = this.sections[section] as Block[];
      held.clear();
      for (const block of blocks) held.add(this.source.read(block));
      const compareGathered = (): void => {
        const [spans, rows, numbers, ...vectors] = gathered.vectors();
        const matches = { spans: intsOf(spans), rows: intsOf(rows), numbers: intsOf(numbers) };
        this.compare(vectors, matches, numbersFrom(0, gathered.length), held.vectors(), blocks[0] as Block);
        gathered.clear();
      };
      for (const piece of this.waiting.read(section)) {
        if (gathered.bufferedBytes >= this.sectionBytes) compareGathered();
        gathered.add(piece);
      }
      compareGathered();
      await nextTurn();
    }
  }

  close(): void {
    this.waiting.close();
  }

  /** Compares these rows of `stored` with the source's, which `given` has from the start of this block on. */
  private compare(stored: Vector[], matches: Matches, rows: Int32Array, given: Vector[], { firstNumber }: Block): void {
    const givenRows = pickInts(matches.numbers, rows);
    for (let at = 0; at < rows.length; at++) givenRows[at] = (givenRows[at] as number) - firstNumber;
    const marks = new Uint8Array(rows.length);
    const columns = [...stored.keys()].filter((at) =>
      markDifferences(stored[at] as Vector, rows, given[at] as Vector, givenRows, marks),
    );
    if (columns.length === 0) return;
    const marked = rowsWhere(rows.length, (at) => marks[at] === 1);
    const changed = pickInts(rows, marked);
    this.onDifference({
      spans: pickInts(matches.spans, changed),
      rows: pickInts(matches.rows, changed),
      numbers: pickInts(matches.numbers, changed),
      values: takeAll(given, pickInts(givenRows, marked)),
      columns,
    });
  }
}
