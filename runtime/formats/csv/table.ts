/** Holds each row of a CSV file to its header, and gathers the rows as vectors over the file's own bytes. */
import type { Batch, SourceColumn } from "../../../core/batch/batch.js";
import { isBlankBytes } from "../../../core/batch/keys.js";
import { NULL } from "../../../core/batch/vector.js";
import { displayCountOf } from "../../../core/display.js";
import type { FabdestError } from "../../../core/errors.js";
import { unreadable } from "../../io/input.js";
import { Grid } from "../grid.js";
import type { NamedField, TextRow } from "../table/header.js";
import { isTotalRow } from "../table/total-row.js";
import { type CsvCursor, NO_QUOTES_REMEDY } from "./cursor.js";
import { textRow } from "./structure.js";

/** The first byte of a byte-order mark. */
const MARK_START = 0xef;

export interface Header {
  fields: TextRow;
  line: number;
  named: NamedField[];
}

export class CsvTable {
  readonly columns: SourceColumn[];
  private readonly grid: Grid;
  private readonly lines: Float64Array;
  /** The fields that are no column. */
  private readonly unnamed: number[];
  /** A repeat of the header has this name in this place. */
  private readonly firstName: { index: number; bytes: Buffer };
  /** Set by the first row, as some programs end each row but the header with a delimiter. */
  private width: number | undefined;
  /** The refusal of a short row of totals, which holds only if another row follows it. */
  private unlessLast: FabdestError | undefined;

  /** `doubtedDelimiter` is that of a file whose quotes may be plain text. */
  constructor(
    private readonly cursor: CsvCursor,
    private readonly header: Header,
    private readonly doubtedDelimiter: string | undefined,
    private readonly keepsTotalRow: boolean,
  ) {
    const { fields, named } = header;
    this.columns = named.map(({ name }) => ({ name }));
    this.grid = Grid.forBatches(fields.length);
    this.lines = new Float64Array(this.grid.height);
    const kept = new Set(named.map(({ field }) => field));
    this.unnamed = [...fields.keys()].filter((field) => !kept.has(field));
    const first = fields.findIndex(Boolean);
    this.firstName = { index: first * this.grid.height, bytes: Buffer.from(fields[first] ?? "") };
  }

  /** The next rows of the window, if it has any. */
  nextBatch(): Batch | undefined {
    const { cursor, grid, lines } = this;
    let rowCount = 0;
    while (rowCount < grid.height && cursor.next(grid, rowCount)) {
      if (this.admits(rowCount)) lines[rowCount++] = cursor.rowLine;
    }
    if (rowCount === 0) return undefined;
    const vectors = this.header.named.map(({ field }) => grid.vector(field, rowCount, cursor.window));
    return { columns: this.columns, vectors, rowCount, origins: { unit: "line", at: lines } };
  }

  /** False for a row that is left out. */
  private admits(row: number): boolean {
    const { scanner } = this.cursor;
    if (this.isBlank(row, 0) && this.isEmpty(row)) return false;
    if (this.unlessLast) throw this.unlessLast;
    if (this.mayBeHeader(row) && this.repeatsHeader(row))
      throw this.refusal("the header is repeated.", "Remove that line.");
    if (scanner.innerBreaks > 0 && this.doubtedDelimiter) this.checkNotJoined(row, this.doubtedDelimiter);
    this.width ??= Math.max(scanner.fieldCount, this.grid.width);
    const isUsual = scanner.fieldCount === this.width && !scanner.hasValueBeyondGrid && this.unnamed.length === 0;
    if (!isUsual) this.checkFields(row, this.width);
    return true;
  }

  private isBlank(row: number, field: number): boolean {
    const { starts, ends, height } = this.grid;
    const index = field * height + row;
    return isBlankBytes(this.cursor.window.bytes, starts[index] as number, ends[index] as number);
  }

  /** A lone `""` is a value: the empty string in a file of one column. */
  private isEmpty(row: number): boolean {
    const { fieldCount, hasValueBeyondGrid } = this.cursor.scanner;
    const { starts, ends, validity, width } = this.grid;
    for (let field = 1; field < Math.min(fieldCount, width); field++) if (!this.isBlank(row, field)) return false;
    return !hasValueBeyondGrid && !(fieldCount === 1 && validity[row] !== NULL && starts[row] === ends[row]);
  }

  private mayBeHeader(row: number): boolean {
    const { starts, ends } = this.grid;
    const { bytes } = this.cursor.window;
    const { index, bytes: name } = this.firstName;
    const start = starts[index + row] as number;
    const isAlike = (ends[index + row] as number) - start === name.length && bytes[start] === name[0];
    return (
      (isAlike && bytes[start + name.length - 1] === name[name.length - 1]) ||
      bytes[starts[row] as number] === MARK_START
    );
  }

  private textsOf(row: number): TextRow {
    return textRow(this.cursor.window.bytes, this.grid, row, this.cursor.scanner.fieldCount);
  }

  /** Where files were joined. Each may have brought its byte-order mark, which also keeps quotes in the field. */
  private repeatsHeader(row: number): boolean {
    const { fields } = this.header;
    const [first, ...others] = this.textsOf(row);
    const startsAlike = first?.startsWith("\ufeff")
      ? first.slice(1).replace(/^"(.*)"$/s, "$1") === (fields[0] ?? "")
      : first === fields[0] && fields.length > 1;
    return startsAlike && fields.every((name, at) => at === 0 || name === others[at - 1]);
  }

  /** A quote that opens one value and another that ends a later one would make one row of all those between them. */
  private checkNotJoined(row: number, delimiter: string): void {
    const lines = this.textsOf(row)
      .join(delimiter)
      .split(/\r\n?|\n/);
    const { fieldCount } = this.cursor.scanner;
    const whole = lines.filter((line) => line.split(delimiter).length >= fieldCount);
    if (whole.length < 2) return;
    const problem = `a quoted value runs over ${lines.length} lines that look like rows themselves.`;
    throw this.refusal(problem, `${NO_QUOTES_REMEDY} If it is one value, give --quotes (quotes: true).`);
  }

  private checkFields(row: number, width: number): void {
    const { fieldCount, hasValueBeyondGrid } = this.cursor.scanner;
    const { fields, named, line } = this.header;
    const fits =
      width === fields.length ? fieldCount <= width && fieldCount > (named.at(-1)?.field ?? 0) : fieldCount === width;
    if (!fits) {
      this.unlessLast = this.ragged(fieldCount, width);
      if (!this.padAsTotalRow(row)) throw this.unlessLast;
    }
    for (const field of this.unnamed) {
      if (field >= fieldCount || this.isBlank(row, field)) continue;
      const problem = `field ${field + 1} has a value, but no name in the header on line ${line}.`;
      throw this.refusal(
        problem,
        "Name that column or remove it. If the header is on another line, give --header-line.",
      );
    }
    if (hasValueBeyondGrid) throw this.ragged(fieldCount, fields.length);
  }

  /** Whoever types a row of totals stops after its last number. It is then refused or left out as any other. */
  private padAsTotalRow(row: number): boolean {
    const { starts, ends, validity, width, height } = this.grid;
    const { fieldCount } = this.cursor.scanner;
    const texts = this.textsOf(row);
    const isTotal = isTotalRow(this.header.named.map(({ field }) => texts[field] ?? null));
    if (this.keepsTotalRow || fieldCount > width || !isTotal) return false;
    for (let index = fieldCount * height + row; index < width * height; index += height) {
      [starts[index], ends[index], validity[index]] = [0, 0, NULL];
    }
    return true;
  }

  private ragged(fieldCount: number, width: number): FabdestError {
    const { fields, line } = this.header;
    const other = width === fields.length ? `the header on line ${line}` : "the first row";
    const cause =
      fieldCount < fields.length
        ? "If the file was cut off, get it again; else complete or remove the row."
        : "Put a value that holds the delimiter in quotes.";
    const remedy = `${cause} If the file was misread, give --delimiter, --header-line, --escape or --no-quotes.`;
    return this.refusal(`the row has ${displayCountOf(fieldCount, "field")}, and ${other} has ${width}.`, remedy);
  }

  private refusal(problem: string, remedy: string): FabdestError {
    return unreadable(`${this.cursor.window.label}, line ${this.cursor.rowLine}: ${problem}`, remedy);
  }
}
