/** Rows from CSV and TSV. */
import type { Batch } from "../../../core/batch/batch.js";
import type { FileFormat } from "../../../core/manifest/sources.js";
import { checkColumnCount } from "../../../core/mapping/names.js";
import { type Input, unreadable } from "../../io/input.js";
import type { Rows } from "../rows.js";
import { isBlankRow, nameFields } from "../table/header.js";
import { ENCODING_REMEDY } from "../text.js";
import { TextWindow } from "../text-window.js";
import { CsvCursor, NO_QUOTES_REMEDY } from "./cursor.js";
import { findStructure, type Structure, textRow, wideGrid } from "./structure.js";
import { CsvTable, type Header } from "./table.js";

const SAMPLE_BYTES = 2 ** 18;
/** Programs that write these often quote nothing, so a quote in their files may be plain text. */
const SELDOM_QUOTED = ["\t", "|"];

async function readHeader(cursor: CsvCursor, { line, body, looksLikeData }: Structure): Promise<Header | undefined> {
  const { window, scanner } = cursor;
  const grid = wideGrid();
  await cursor.skipTo(line);
  do {
    while (cursor.next(grid, 0)) {
      const fields = textRow(window.bytes, grid, 0, scanner.fieldCount);
      if (isBlankRow(fields)) continue;
      const where = `${window.label}, line ${cursor.rowLine}`;
      if (fields.some((name) => name?.includes("\0")))
        throw unreadable(`${where}: the header holds NUL bytes.`, ENCODING_REMEDY);
      if (scanner.fieldCount >= grid.width) checkColumnCount(where, scanner.fieldCount);
      if (looksLikeData) {
        const remedy = `Add a line that names the columns. If this is that line, give --header-line ${cursor.rowLine}.`;
        throw unreadable(`${where}: the first row looks like data, not like a header.`, remedy);
      }
      return { fields, line: cursor.rowLine, named: nameFields(fields, body, where) };
    }
  } while (await cursor.advance());
  return undefined;
}

/** `expectedColumns` are names that the header should hold. */
export async function readCsv(input: Input, format: FileFormat, expectedColumns: string[]): Promise<Rows> {
  const window = new TextWindow(
    input,
    format.encoding,
    `Look there for a quote that is not closed. ${NO_QUOTES_REMEDY}`,
  );
  await window.advance(0, 1, SAMPLE_BYTES);
  const likely = /\.tsv(\.gz)?$/i.test(input.label) ? "\t" : ",";
  const structure = findStructure(window.bytes.subarray(0, window.end), window.isLast, format, expectedColumns, likely);
  const cursor = new CsvCursor(window, structure.dialect);
  const header = await readHeader(cursor, structure);
  if (!header && format.headerLine !== undefined) {
    throw unreadable(
      `${input.label} has no header on line ${format.headerLine}.`,
      "Correct --header-line (headerLine).",
    );
  }
  const { delimiter } = structure.dialect;
  const isDoubted = format.quotes === undefined && format.escape === undefined && SELDOM_QUOTED.includes(delimiter);
  const table = header && new CsvTable(cursor, header, isDoubted ? delimiter : undefined, format.totalRow === "keep");
  async function* batches(): AsyncGenerator<Batch> {
    try {
      do for (let batch = table?.nextBatch(); batch; batch = table?.nextBatch()) yield batch;
      while (await cursor.advance());
    } finally {
      await window.close();
    }
  }
  return { columns: table?.columns ?? [], batches: batches() };
}
