/** The values of one column of one row group. */
import type { SchemaTree } from "hyparquet";
import { assembleNested } from "hyparquet/src/assemble.js";
import { readColumn } from "hyparquet/src/column.js";
import { DEFAULT_PARSERS } from "hyparquet/src/convert.js";
import { LosslessNumber } from "lossless-json";
import { TypedCell } from "../../../core/values/cell.js";
import { textOf } from "../../../core/values/convert.js";
import { flatRuns, type Run } from "./flat.js";
import { type Chunk, checkedPages, type Decoder, decoderOf, guarded } from "./pages.js";
import { readingOf, type Stored, storedValue } from "./types.js";

export function isNestedColumn({ children, element }: SchemaTree): boolean {
  return children.length > 0 || element.repetition_type === "REPEATED";
}

/**
 * The library reads decimals as floats, with no way to replace that. It does let us parse dates, so each value inside a
 * list, map or struct is presented to it as a date, and comes back as something that JSON can write.
 */
function nestedDecoderOf(chunk: Chunk): Decoder {
  const decoder = decoderOf(chunk);
  const reading = readingOf(decoder.element);
  const dateFromDays = (stored: Stored): unknown => {
    const value = storedValue(stored, reading);
    if (value instanceof TypedCell && value.type.name === "decimal") return new LosslessNumber(textOf(value));
    return value instanceof TypedCell || value instanceof Uint8Array ? textOf(value) : value;
  };
  return {
    ...decoder,
    element: { ...decoder.element, converted_type: "DATE" },
    parsers: { ...DEFAULT_PARSERS, dateFromDays },
  };
}

function nestedRun(column: SchemaTree, chunks: Chunk[], rowCount: number): Run {
  const all = { groupStart: 0, selectStart: 0, selectEnd: rowCount, groupRows: rowCount };
  const leaves = new Map(
    chunks.map((chunk) => {
      // The library decodes the whole chunk at once, so its pages are checked in a pass of their own.
      for (const pages = checkedPages(chunk); !pages.next().done; );
      const { data } = readColumn({ view: chunk.view, offset: 0 }, all, nestedDecoderOf(chunk));
      return [chunk.metadata.path_in_schema.join("."), data.flatMap((run) => Array.from<unknown>(run))];
    }),
  );
  assembleNested(leaves, column, DEFAULT_PARSERS);
  const values = leaves.get(column.element.name) ?? [];
  // The library gives undefined for some nulls.
  return { rowCount: values.length, values: { count: values.length, at: (index) => values[index] ?? null } };
}

/** Hands out a column's values in order, whatever the size of its pages. */
export class ColumnCursor {
  private readonly runs: Iterator<Run>;
  private run: Run | undefined;
  private nextRow = 0;
  private nextValue = 0;

  constructor(column: SchemaTree, chunks: Chunk[], rowCount: number) {
    const valueCount = chunks.reduce((sum, { metadata }) => sum + Number(metadata.num_values), 0);
    const flat = isNestedColumn(column) ? undefined : chunks[0];
    this.runs = flat
      ? flatRuns(flat, readingOf(column.element))
      : [guarded(valueCount, () => nestedRun(column, chunks, rowCount))].values();
  }

  /** The rows must hold null at this index. Gives whether the values are known to be ASCII text. */
  fill(rows: unknown[][], index: number): boolean {
    let isAscii = true;
    for (let done = 0; done < rows.length; ) {
      const { rowCount, levels, values } = this.run && this.nextRow < this.run.rowCount ? this.run : this.nextRun();
      let { nextRow, nextValue } = this;
      for (; nextRow < rowCount && done < rows.length; nextRow++, done++) {
        if (levels?.[nextRow] !== 0) (rows[done] as unknown[])[index] = values.at(nextValue++);
      }
      this.nextRow = nextRow;
      this.nextValue = nextValue;
      isAscii &&= values.isAscii === true;
    }
    return isAscii;
  }

  private nextRun(): Run {
    const { done, value } = this.runs.next();
    if (done) throw new Error("a column has fewer values than the file has rows");
    [this.run, this.nextRow, this.nextValue] = [value, 0, 0];
    return value;
  }
}
