/** Walks through the rows of a CSV file, and knows the line of each. */
import { unreadable } from "../../io/input.js";
import type { Grid } from "../grid.js";
import type { TextWindow } from "../text-window.js";
import { CsvScanner, type Dialect, TEXT_AFTER_QUOTE, UNFINISHED } from "./scanner.js";

export const NO_QUOTES_REMEDY = "If quotes are plain text in this file, give --no-quotes (quotes: false).";
const QUOTE_REMEDY = `Put the field in quotes and write each quote in it as "". If the file writes \\" instead, give --escape '\\'. ${NO_QUOTES_REMEDY}`;

export class CsvCursor {
  readonly scanner: CsvScanner;
  /** The line on which the last row starts. */
  rowLine = 0;
  private line = 1;
  private at = 0;
  private readonly lineBreak: number;

  /** The window is at the start of its text. */
  constructor(
    readonly window: TextWindow,
    dialect: Dialect,
  ) {
    this.scanner = new CsvScanner(dialect);
    this.lineBreak = dialect.lineBreak.charCodeAt(0);
    this.enterWindow();
  }

  /** Passes over lines without scanning them. */
  async skipTo(line: number): Promise<void> {
    while (this.line < line) {
      const { bytes, end } = this.window;
      const next = bytes.subarray(0, end).indexOf(this.lineBreak, this.at) + 1;
      if (next > 0) [this.at, this.line] = [next, this.line + 1];
      else if (!(await this.advance())) return;
    }
  }

  /** Puts the next row in the grid. False where the window has no more whole rows. */
  next(grid: Grid, row: number): boolean {
    const after = this.scanner.scanRow(this.at, grid, row);
    if (after === UNFINISHED) return false;
    if (after === TEXT_AFTER_QUOTE) {
      throw unreadable(
        `${this.window.label}, line ${this.line}: a quote is not closed, or text follows a closing quote.`,
        QUOTE_REMEDY,
      );
    }
    this.at = after;
    this.rowLine = this.line;
    this.line += 1 + this.scanner.innerBreaks;
    return true;
  }

  /** Reads on, over the rows so far. False at the end of the file. */
  async advance(): Promise<boolean> {
    const { window } = this;
    if (window.isLast) {
      if (this.at === window.end) return false;
      const problem = `${window.label}, line ${this.line}: the file ends inside a quoted field that starts in this row.`;
      throw unreadable(problem, `If the file was cut off, get it again. ${QUOTE_REMEDY}`);
    }
    await window.advance(this.at, this.line);
    this.at = 0;
    this.enterWindow();
    return true;
  }

  private enterWindow(): void {
    const { window } = this;
    if (window.isLast) window.endWith(this.lineBreak);
    this.scanner.use(window.bytes, window.end);
  }
}
