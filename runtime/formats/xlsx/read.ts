/** Rows from one sheet of an Excel workbook. It is read once, and waits in a scratch file while its types are found. */
import type { Batch, SourceColumn } from "../../../core/batch/batch.js";
import { excerpt } from "../../../core/errors.js";
import type { Log } from "../../../core/log.js";
import type { FileFormat } from "../../../core/manifest/sources.js";
import { batchOfRows } from "../../../core/mapping/rows.js";
import { valueUnreadable } from "../../../core/values/cell.js";
import { isBlankText, textOf } from "../../../core/values/convert.js";
import { HeldBatches } from "../../io/held-batches.js";
import { type InputOptions, peek, unreadable } from "../../io/input.js";
import type { Snapshot } from "../../io/snapshot.js";
import type { Rows } from "../rows.js";
import { chooseHeader, type NamedField, nameFields, SAMPLE_ROWS, type TextRow } from "../table/header.js";
import { withoutTotalRow } from "../table/total-row.js";
import { Archive } from "./archive.js";
import { chooseSheet } from "./choose-sheet.js";
import { type CellValue, TimeOfDay } from "./formats.js";
import { BadCell, columnLetters, SheetReader, type SheetRow } from "./sheet.js";
import { CellTypes } from "./types.js";
import { readWorkbook } from "./workbook.js";

export interface WorkbookOptions extends InputOptions {
  /** Names that the header should hold. */
  expectedColumns?: string[] | undefined;
  context?: { log: Log } | undefined;
}

interface Header {
  row: SheetRow;
  named: NamedField[];
}

type Cells = (CellValue | undefined)[];

const BATCH_CELLS = 2 ** 15;

const plainValue = (cell: SheetRow["cells"][number]): unknown =>
  cell instanceof TimeOfDay || cell instanceof BadCell ? cell.text : cell;
const isBlank = (cell: unknown): boolean => cell === undefined || (typeof cell === "string" && isBlankText(cell));

/** `first` has the sheet's first rows that are not empty. */
function findHeader(
  first: SheetRow[],
  label: string,
  { headerLine }: FileFormat,
  expected: string[],
): Header | undefined {
  const width = Math.max(0, ...first.map(({ cells }) => cells.length));
  const textsOf = ({ cells }: Pick<SheetRow, "cells">): TextRow =>
    Array.from({ length: width }, (_, column) =>
      cells[column] === undefined ? null : textOf(plainValue(cells[column])),
    );
  const sample = first.filter(({ number }) => number >= (headerLine ?? 1)).slice(0, SAMPLE_ROWS);
  // An empty row sets a title apart from its table.
  const laidOut = sample.flatMap((row, at) =>
    row.number > (sample[at - 1]?.number ?? row.number) + 1 ? [undefined, row] : [row],
  );
  const texts = laidOut.map((row) => textsOf(row ?? { cells: [] }));
  const { index, looksLikeData } =
    headerLine === undefined ? chooseHeader(texts, expected) : { index: 0, looksLikeData: false };
  const row = laidOut[index];
  if (headerLine !== undefined && row?.number !== headerLine)
    throw unreadable(`${label} has no header in row ${headerLine}.`, "Correct --header-line (headerLine).");
  if (!row) return undefined;
  const where = `${label}, row ${row.number}`;
  if (looksLikeData) {
    const remedy = `Add a row that names the columns. If this is that row, give --header-line ${row.number}.`;
    throw unreadable(`${where}: the first row looks like data, not like a header.`, remedy);
  }
  return { row, named: nameFields(textsOf(row), texts.slice(index + 1), where) };
}

/** Gives a row's cells in the header's columns, or undefined where the row is empty. */
function rowReader(
  { row: header, named }: Header,
  label: string,
  nulls: string[],
): (row: SheetRow) => Cells | undefined {
  const fields = new Set(named.map(({ field }) => field));
  return ({ number, cells }) => {
    const where = (field: number): string => `${label}, cell ${columnLetters(field)}${number}`;
    if (number <= header.number || cells.every(isBlank)) return undefined;
    const stray = cells.findIndex((cell, field) => !fields.has(field) && !isBlank(cell));
    if (stray >= 0)
      throw unreadable(`${where(stray)}: the value is under no name.`, "Name its column, or empty the cell.");
    if (named.length > 1 && named.every(({ field }) => cells[field] === header.cells[field]))
      throw unreadable(`${label}, row ${number}: the header comes a second time.`, "Remove that row.");
    return named.map(({ field }) => {
      const cell = cells[field];
      if (nulls.includes((cell instanceof BadCell ? cell.text : cell) as string)) return undefined;
      if (cell instanceof BadCell) throw valueUnreadable(where(field), cell.unfit);
      return cell;
    });
  };
}

export async function readXlsx(snapshot: Snapshot, format: FileFormat, options: WorkbookOptions): Promise<Rows> {
  const { signal, onProgress } = options;
  const archive = await Archive.open(await snapshot.ranges(options), snapshot.label);
  const workbook = await readWorkbook(archive);
  const sheet = await chooseSheet(workbook, format.sheet);
  const none: Rows = { columns: [], batches: (async function* () {})() };
  if (!sheet) return none;
  const label = `${snapshot.label}, sheet ${excerpt(sheet.name)}`;
  const reader = new SheetReader(workbook, label);
  async function* scanned(part: string): AsyncGenerator<SheetRow[]> {
    for await (const done of archive.scan(part, reader)) {
      signal?.throwIfAborted();
      onProgress?.({ done, total: archive.sizeOf(part), unit: "bytes" });
      yield reader.rows.splice(0);
    }
  }
  const wanted = SAMPLE_ROWS + (format.headerLine ?? 0);
  const [first, all] = await peek(scanned(sheet.part), (read) => read.flat().length >= wanted);
  const header = findHeader(first.flat().slice(0, wanted), label, format, options.expectedColumns ?? []);
  if (!header) return none;

  const columns: SourceColumn[] = header.named.map(({ name }) => ({ name }));
  const types = columns.map(() => new CellTypes());
  const cellsOf = rowReader(header, label, format.nulls ?? []);
  const see = (cells: Cells): void => types.forEach((each, column) => void each.see(cells[column]));
  const batchOf = (rows: { number: number; cells: Cells }[]): Batch =>
    batchOfRows(
      label,
      columns,
      rows.map(({ cells }) => cells.map(plainValue)),
      { unit: "row", at: rows.map(({ number }) => number) },
    );
  let waiting: { number: number; cells: Cells }[] = [];
  let last: Batch | undefined;
  // The last row is a batch of its own, as it has no say in the types if it turns out to hold totals.
  async function* batches(): AsyncGenerator<Batch> {
    const takeAllButLast = (): Batch => {
      const rows = waiting.slice(0, -1);
      waiting = waiting.slice(-1);
      for (const { cells } of rows) see(cells);
      return batchOf(rows);
    };
    for await (const rows of all) {
      for (const row of rows) {
        const cells = cellsOf(row);
        if (cells && waiting.push({ number: row.number, cells }) * columns.length >= BATCH_CELLS)
          yield takeAllButLast();
      }
    }
    if (waiting.length > 1) yield takeAllButLast();
    if (waiting.length === 0) return;
    last = batchOf(waiting);
    yield last;
  }
  const held = new HeldBatches(snapshot.scratchFile());
  for await (const batch of withoutTotalRow({ columns, batches: batches() }, label, format).batches) {
    if (batch === last) see(waiting[0]?.cells ?? []);
    held.add(batch);
  }
  if (reader.lowestMerge && reader.lowestMerge.lastRow > header.row.number) {
    const problem = `${label}: the cells ${reader.lowestMerge.range} are merged, so only the first of those rows has their value.`;
    throw unreadable(problem, "Unmerge them, and fill the value down.");
  }
  for (const [index, { type, hasLongNumber }] of types.entries()) {
    const column = columns[index] as SourceColumn;
    column.type = type;
    if (!hasLongNumber) continue;
    const message = `${label}, column ${excerpt(column.name)}: Excel keeps 15 digits of a number. If these are ids, enter them again as text.`;
    options.context?.log.warn({ column: column.name }, message);
  }
  return { columns, batches: held.read(columns, signal) };
}
