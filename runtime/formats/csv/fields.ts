/** Cuts CSV text into rows of fields with Papa Parse, and adds what it does not tell: lines, and which were quoted. */
import Papa from "papaparse";
import { isBlankText } from "../../../core/values/convert.js";
import { countOf } from "../text.js";

export interface Dialect {
  delimiter: string;
  /** A carriage return before a line feed belongs to the line break. */
  lineBreak: "\n" | "\r";
  escape: string | undefined;
  /** Blanks before a field are not part of it. */
  isPadded?: boolean;
}

/** An empty field is null, unless it was quoted. */
export type Field = string | null;

export interface CsvRows {
  rows: Field[][];
  /** The line on which each row starts. */
  lines: number[];
  /** The line of a row in which text follows a closing quote. `rows` stops before it. */
  strayQuoteLine?: number | undefined;
  isAscii?: boolean;
}

/** Escaped characters pass through the parser as lone surrogates, which strictly decoded text never holds. */
const FIRST_STAND_IN = 0xdc00;
const STAND_INS = /[\udc00-\udc04]/gu;

export class FieldReader {
  /** Text that does not yet make a whole row. It starts on `line`. */
  unfinished = "";
  private readonly parser: Papa.Parser;
  private readonly escapable: string[];
  private readonly escapes: RegExp | undefined;
  /** Also matches each quoted field, so that nothing inside one is taken for padding. */
  private readonly padding: RegExp | undefined;
  /** Waiting for a long row's text to double keeps the work linear. */
  private retryLength = 0;

  constructor(
    private readonly dialect: Dialect,
    public line: number,
  ) {
    const { delimiter, lineBreak } = dialect;
    this.parser = new Papa.Parser({ delimiter, newline: lineBreak, fastMode: false });
    this.escapable = [lineBreak, dialect.escape ?? "", '"', delimiter, "\r"];
    const coded = this.escapable.map((char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
    const [newLine, mark, , between] = coded;
    if (dialect.escape) this.escapes = new RegExp(`${mark}([${coded.join("")}])`, "g");
    if (dialect.isPadded) this.padding = new RegExp(`(${newLine}|${between}|^) *("[^"]*(?:""[^"]*)*"?)?`, "g");
  }

  push(piece: string): CsvRows {
    this.unfinished += piece;
    return this.unfinished.length < this.retryLength ? { rows: [], lines: [] } : this.flush();
  }

  /** Text that is still `unfinished` after this has a quote that is never closed. */
  end(): CsvRows {
    this.unfinished += this.dialect.lineBreak;
    return this.flush();
  }

  /** Takes every whole row that is waiting. */
  flush(): CsvRows {
    const end = this.unfinished.lastIndexOf(this.dialect.lineBreak) + 1;
    let text = this.unfinished.slice(0, end);
    const isAscii = Buffer.byteLength(this.unfinished) === this.unfinished.length;
    if (this.escapes) text = text.replace(this.escapes, (_, char: string) => this.standIn(char));
    if (this.padding) text = text.replace(this.padding, "$1$2");
    // The parser leaves this last row out. It would otherwise read past the end, which slows all its comparisons.
    const { data, errors, meta } = this.parser.parse(`${text}-`, 0, true) as Papa.ParseResult<string[]>;
    const rows = errors[0] ? data.slice(0, errors[0].row) : data;
    const lines = this.finishRows(rows, text);
    this.unfinished = text.slice(meta.cursor) + this.unfinished.slice(end);
    this.retryLength = data.length === 0 ? this.unfinished.length * 2 : 0;
    return { rows, lines, isAscii, strayQuoteLine: errors[0] && this.line };
  }

  private standIn(char: string): string {
    return String.fromCharCode(FIRST_STAND_IN + this.escapable.indexOf(char));
  }

  private finishRows(rows: Field[][], text: string): number[] {
    const lines: number[] = [];
    const hasStandIns = this.escapes !== undefined && !text.isWellFormed();
    let nextQuote = text.indexOf('"');
    let start = 0;
    for (const row of rows) {
      lines.push(this.line++);
      let end = text.indexOf(this.dialect.lineBreak, start);
      if (nextQuote >= 0 && nextQuote < end) {
        end = this.finishQuotedRow(row, text, start, end);
        nextQuote = text.indexOf('"', end);
      } else {
        if (text.charCodeAt(end - 1) === 13 && end > start) row.push((row.pop() as string).slice(0, -1));
        for (let index = 0; index < row.length; index++) if ((row[index] as string).length === 0) row[index] = null;
      }
      if (hasStandIns) this.restoreEscaped(row);
      start = end + 1;
    }
    return lines;
  }

  /** Follows the row's fields through its text, and gives the position of the line break that ends it. */
  private finishQuotedRow(row: Field[], text: string, start: number, firstBreak: number): number {
    const { delimiter, lineBreak } = this.dialect;
    let end = firstBreak;
    let at = start;
    for (let index = 0; index < row.length; index++) {
      const field = row[index] as string;
      if (text.charCodeAt(at) !== 34) {
        at += field.length;
        row[index] = (at === end && field.endsWith("\r") ? field.slice(0, -1) : field) || null;
      } else {
        at += field.length + 2 + countOf(field, '"');
        for (; end < at; end = text.indexOf(lineBreak, end + 1)) this.line++;
        // Blanks may follow a closing quote.
        if (index < row.length - 1 && text[at] !== delimiter) at = text.indexOf(delimiter, at);
      }
      at++;
    }
    return end;
  }

  private restoreEscaped(row: Field[]): void {
    for (const [index, field] of row.entries()) {
      if (field === null || field.isWellFormed()) continue;
      row[index] = field.replace(STAND_INS, (standIn) => {
        const kind = standIn.charCodeAt(0) - FIRST_STAND_IN;
        if (kind === 0) this.line++;
        return this.escapable[kind] as string;
      });
    }
  }
}

export function isBlankField(field: Field | undefined): boolean {
  return !field || isBlankText(field);
}

/** A lone `""` is a value: the empty string in a file of one column. */
export function isEmptyRow(row: Field[]): boolean {
  return isBlankField(row[0]) && row.every(isBlankField) && !(row.length === 1 && row[0] === "");
}
