/** Rows from CSV and TSV. */
import { displayCountOf } from "../../../core/display.js";
import { excerpt, type FabdestError } from "../../../core/errors.js";
import type { FileFormat } from "../../../core/manifest/sources.js";
import { type Input, peek, unreadable } from "../../io/input.js";
import { checkColumnNames } from "../../sources/column-names.js";
import type { RowBatch, Rows } from "../../sources/source.js";
import { countOf, decodeText, ENCODING_REMEDY, MAX_RECORD_CHARS, recordTooLong } from "../text.js";
import { type CsvRows, type Field, FieldReader, isBlankField, isEmptyRow } from "./fields.js";
import { findLayout, type Layout, startOfLine } from "./header.js";

const SAMPLE_CHARS = 2 ** 18;
const BYTE_ORDER_MARK = 0xfeff;
const QUOTE_REMEDY =
  'Put the field in quotes and write each quote in it as "". If the file writes \\" instead, give --escape \'\\\'.';

/** Yields only batches that have rows. */
async function* fieldRows(
  label: string,
  pieces: AsyncIterable<string>,
  { dialect, line }: Layout,
): AsyncGenerator<CsvRows> {
  const reader = new FieldReader(dialect, line);
  function* checked(read: CsvRows): Generator<CsvRows> {
    if (read.rows.length > 0) yield read;
    if (read.strayQuoteLine === undefined) return;
    throw unreadable(
      `${label}, line ${read.strayQuoteLine}: a quote is not closed, or text follows a closing quote.`,
      QUOTE_REMEDY,
    );
  }
  let linesToSkip = line - 1;
  for await (const piece of pieces) {
    const start = startOfLine(piece, dialect.lineBreak, linesToSkip + 1);
    linesToSkip -= countOf(piece.slice(0, start), dialect.lineBreak);
    yield* checked(reader.push(piece.slice(start)));
    if (reader.unfinished.length > MAX_RECORD_CHARS) yield* checked(reader.flush());
    if (reader.unfinished.length > MAX_RECORD_CHARS - 2 ** 17)
      throw recordTooLong(label, reader.line, "Look there for a quote that is not closed.");
  }
  yield* checked(reader.end());
  if (reader.unfinished === "") return;
  const remedy = `If the file was cut off, get it again. ${QUOTE_REMEDY}`;
  throw unreadable(
    `${label}, line ${reader.line}: the file ends inside a quoted field that starts in this row.`,
    remedy,
  );
}

/** Holds each row to the header. */
class Table {
  readonly names: string[];
  /** The fields that have a name. */
  private readonly named: number[];
  private readonly isDense: boolean;
  /** Set by the first row, as some programs end each row but the header with a delimiter. */
  private width: number | undefined;

  constructor(
    private readonly label: string,
    private readonly header: Field[],
    private readonly headerLine: number,
  ) {
    this.named = [...header.keys()].filter((index) => !isBlankField(header[index]));
    this.names = this.named.map((index) => (header[index] as string).trim());
    this.isDense = this.named.length === header.length;
    const where = `${label}, line ${headerLine}`;
    if (this.names.some((name) => name.includes("\0")))
      throw unreadable(`${where}: the header holds NUL bytes.`, ENCODING_REMEDY);
    checkColumnNames(where, this.names);
  }

  batch({ rows, lines, isAscii }: CsvRows): RowBatch {
    const { header, isDense } = this;
    const kept: Field[][] = [];
    const keptLines: number[] = [];
    for (let index = 0; index < rows.length; index++) {
      const row = rows[index] as Field[];
      const line = lines[index] as number;
      if (line <= this.headerLine || isEmptyRow(row)) continue;
      if (this.repeatsHeader(row)) {
        throw unreadable(`${this.label}, line ${line}: the header is repeated.`, "Remove that line.");
      }
      this.width ??= Math.max(row.length, header.length);
      kept.push(
        isDense && row.length === header.length && row.length === this.width ? row : this.namedFields(row, line),
      );
      keptLines.push(line);
    }
    return { rows: kept, isAscii: () => isAscii === true, locate: (index) => `line ${keptLines[index]}` };
  }

  /** Where files were joined. Each may have brought its byte-order mark, which also keeps quotes in the field. */
  private repeatsHeader(row: Field[]): boolean {
    const { header } = this;
    const first = row[0];
    const isMarked = first?.charCodeAt(0) === BYTE_ORDER_MARK;
    const startsAlike = isMarked
      ? first.slice(1).replace(/^"(.*)"$/s, "$1") === (header[0] ?? "")
      : first === header[0] && header.length > 1;
    return startsAlike && header.every((name, at) => at === 0 || name === row[at]);
  }

  private namedFields(row: Field[], line: number): Field[] {
    const { header, named, width } = this;
    const fits =
      width === header.length ? row.length <= width && row.length > (named.at(-1) ?? 0) : row.length === width;
    if (!fits) throw this.ragged(row, line, width);
    let next = 0;
    for (const [index, field] of row.entries()) {
      if (index === named[next]) next++;
      else if (!isBlankField(field)) {
        if (index >= header.length) throw this.ragged(row, line, header.length);
        const problem = `${this.label}, line ${line}: field ${index + 1} holds ${excerpt(field as string)}, and has no name in the header on line ${this.headerLine}.`;
        throw unreadable(
          problem,
          "Name that column or remove it. If the header is on another line, give --header-line.",
        );
      }
    }
    return named.map((index) => row[index] as Field);
  }

  private ragged(row: Field[], line: number, width: number | undefined): FabdestError {
    const other = width === this.header.length ? `the header on line ${this.headerLine}` : "the first row";
    const fields = displayCountOf(row.length, "field");
    const cause =
      row.length < this.header.length
        ? "If the file was cut off, get it again; else complete or remove the row."
        : "Put a value that holds the delimiter in quotes.";
    const remedy = `${cause} If the file was misread, give --delimiter, --header-line or --escape.`;
    return unreadable(`${this.label}, line ${line}: the row has ${fields}, and ${other} has ${width}.`, remedy);
  }
}

export async function readCsv(input: Input, format: FileFormat, expectedColumns: string[]): Promise<Rows> {
  const { label } = input;
  const isEnough = (read: string[]): boolean => read.reduce((sum, piece) => sum + piece.length, 0) >= SAMPLE_CHARS;
  const [sample, pieces] = await peek(decodeText(input, format.encoding), isEnough);
  const layout = findLayout(sample.join(""), !isEnough(sample), format, expectedColumns);
  const batches = fieldRows(label, pieces, layout);
  let first: CsvRows | undefined;
  let table: Table | undefined;
  while (!table) {
    const next = await batches.next();
    if (next.done) break;
    first = next.value;
    const at = first.rows.findIndex((row) => !row.every(isBlankField));
    if (at >= 0) table = new Table(label, first.rows[at] as Field[], first.lines[at] as number);
  }
  if (!table && format.headerLine !== undefined) {
    throw unreadable(`${label} has no header on line ${format.headerLine}.`, "Correct --header-line (headerLine).");
  }
  async function* rows(): AsyncGenerator<RowBatch> {
    if (!table || !first) return;
    yield table.batch(first);
    for await (const read of batches) yield table.batch(read);
  }
  return { columns: table?.names.map((name) => ({ name })) ?? [], batches: rows() };
}
