/** The one CSV scanner. It finds where each field of a row lies, and makes no string. An empty field is NULL, unless it is quoted. */
import { NO_BYTES, viewOf } from "../../../core/batch/bytes.js";
import { isBlankBytes } from "../../../core/batch/keys.js";
import { NULL, VALUE } from "../../../core/batch/vector.js";
import type { Grid } from "../grid.js";

export interface Dialect {
  delimiter: string;
  /** A carriage return before a line feed belongs to the line break. */
  lineBreak: "\n" | "\r";
  escape: string | undefined;
  /** Without it, a quote is text like any other. */
  hasQuotes: boolean;
  /** Blanks before a field are not part of it. */
  isPadded: boolean;
}

/** What `scanRow` gives in place of a position. */
export const UNFINISHED = -1;
export const TEXT_AFTER_QUOTE = -2;

const TAB = 9;
const RETURN = 13;
const BLANK = 32;
const QUOTE = 34;
const ONES = 0x01010101;
const HIGH_BITS = 0x80808080 | 0;
/** The validity of a field until its doubled quotes or escapes are taken out. */
const QUOTED_RAW = 2;
const BARE_RAW = 3;

/** The next of two bytes, each given in all four places of a word. One must come, with three bytes of room after it. */
function nextOf(view: DataView, from: number, a: number, b: number): number {
  for (let at = from; ; at += 4) {
    // Taking one from a zero byte sets its high bit. Only the lowest such bit is sure, and it is the one wanted.
    const word = view.getInt32(at, true);
    const x = word ^ a;
    const y = word ^ b;
    const found = (((x - ONES) & ~x) | ((y - ONES) & ~y)) & HIGH_BITS;
    if (found !== 0) return at + ((31 - Math.clz32(found & -found)) >> 3);
  }
}

export class CsvScanner {
  /** Of the last row. Those beyond the grid's width are not kept. */
  fieldCount = 0;
  hasValueBeyondGrid = false;
  /** The line breaks within its fields. */
  innerBreaks = 0;
  private bytes: Buffer = NO_BYTES;
  private view: DataView = viewOf(NO_BYTES);
  private limit = 0;
  private readonly delimiter: Buffer;
  private readonly escape: Buffer;
  private readonly lineBreak: number;
  private readonly quote: number;
  /** A bare field then ends at the first of two bytes. */
  private readonly isSimple: boolean;
  /** What `specialField` found. */
  private start = 0;
  private end = 0;
  private validity = NULL;

  constructor(private readonly dialect: Dialect) {
    this.delimiter = Buffer.from(dialect.delimiter);
    this.escape = Buffer.from(dialect.escape ?? "");
    this.lineBreak = dialect.lineBreak.charCodeAt(0);
    this.quote = dialect.hasQuotes ? QUOTE : -1;
    this.isSimple = this.delimiter.length === 1 && this.escape.length === 0 && !dialect.isPadded;
  }

  /** Rows are then scanned up to the last line break before `end`. The bytes go on for at least three more. */
  use(bytes: Buffer, end: number): void {
    this.bytes = bytes;
    this.view = viewOf(bytes);
    this.limit = end === 0 ? 0 : bytes.lastIndexOf(this.lineBreak, end - 1) + 1;
  }

  /** Puts the row that starts at `from` in the grid, and gives the position after it. It may rewrite the row's bytes. */
  scanRow(from: number, grid: Grid, row: number): number {
    if (from >= this.limit) return UNFINISHED;
    const { bytes, view, lineBreak, quote, isSimple } = this;
    const { starts, ends, validity, width, height } = grid;
    const step = this.delimiter.length;
    const delimiters = Math.imul(this.delimiter[0] as number, ONES);
    const lineBreaks = lineBreak * ONES;
    this.innerBreaks = 0;
    this.hasValueBeyondGrid = false;
    let hasRaw = false;
    for (let at = from, column = 0, index = row; ; at += step, column++, index += height) {
      let start = at;
      let end: number;
      let kind: number;
      if (isSimple && bytes[at] !== quote) {
        at = nextOf(view, at, delimiters, lineBreaks);
        end = bytes[at] === lineBreak && at > start && bytes[at - 1] === RETURN ? at - 1 : at;
        kind = (start - end) >>> 31;
      } else {
        at = this.specialField(at);
        if (at < 0) return at;
        start = this.start;
        end = this.end;
        kind = this.validity;
        hasRaw ||= kind > VALUE;
      }
      if (column < width) {
        starts[index] = start;
        ends[index] = end;
        validity[index] = kind;
      } else this.hasValueBeyondGrid ||= !isBlankBytes(bytes, start, end);
      if (bytes[at] !== lineBreak) continue;
      this.fieldCount = column + 1;
      if (hasRaw) this.unescapeRow(grid, row);
      return at + 1;
    }
  }

  private spells(mark: Buffer, at: number): boolean {
    for (let index = 0; index < mark.length; index++) if (this.bytes[at + index] !== mark[index]) return false;
    return mark.length > 0;
  }

  /** The length of the character that an escape at this position makes plain text, or 0. */
  private escapedAt(at: number): number {
    const { bytes, escape: mark, delimiter } = this;
    if (!this.spells(mark, at)) return 0;
    const next = at + mark.length;
    if (bytes[next] === this.lineBreak || bytes[next] === RETURN || bytes[next] === QUOTE) return 1;
    return this.spells(mark, next) ? mark.length : this.spells(delimiter, next) ? delimiter.length : 0;
  }

  /** Gives the position of the delimiter or line break after the field. */
  private specialField(from: number): number {
    let at = from;
    if (this.dialect.isPadded) while (this.bytes[at] === BLANK) at++;
    return this.bytes[at] === this.quote ? this.quotedField(at + 1) : this.bareField(at);
  }

  private bareField(start: number): number {
    const { bytes, lineBreak } = this;
    let at = start;
    let escapedEnd = start;
    while (at < this.limit && bytes[at] !== lineBreak && !this.spells(this.delimiter, at)) {
      const escaped = this.escapedAt(at);
      at += escaped === 0 ? 1 : this.escape.length + escaped;
      if (escaped === 0) continue;
      escapedEnd = at;
      if (bytes[at - 1] === lineBreak) this.innerBreaks++;
    }
    this.start = start;
    this.end = bytes[at] === lineBreak && at > escapedEnd && bytes[at - 1] === RETURN ? at - 1 : at;
    this.validity = escapedEnd > start ? BARE_RAW : this.end > start ? VALUE : NULL;
    return at < this.limit ? at : UNFINISHED;
  }

  private quotedField(start: number): number {
    const { bytes, view, lineBreak, limit } = this;
    const hasEscapes = this.escape.length > 0;
    this.start = start;
    this.validity = VALUE;
    for (let at = start; at < limit; at++) {
      if (!hasEscapes) at = nextOf(view, at, QUOTE * ONES, lineBreak * ONES);
      else if (this.escapedAt(at) > 0) {
        at += this.escape.length + this.escapedAt(at) - 1;
        this.validity = QUOTED_RAW;
        if (bytes[at] !== lineBreak) continue;
      }
      if (bytes[at] === lineBreak) this.innerBreaks++;
      else if (bytes[at] === QUOTE) {
        if (bytes[at + 1] !== QUOTE) return this.afterQuote(at);
        this.validity = QUOTED_RAW;
        at++;
      }
    }
    return UNFINISHED;
  }

  /** Blanks may follow a closing quote. */
  private afterQuote(quoteAt: number): number {
    this.end = quoteAt;
    for (let at = quoteAt + 1; ; at++) {
      const byte = this.bytes[at];
      if (byte === this.lineBreak || this.spells(this.delimiter, at)) return at;
      if (byte !== BLANK && byte !== RETURN && byte !== TAB) return TEXT_AFTER_QUOTE;
    }
  }

  /** In place, and so only once the row is known to be whole. */
  private unescapeRow({ starts, ends, validity, width, height }: Grid, row: number): void {
    const { bytes } = this;
    for (let column = 0, index = row; column < Math.min(width, this.fieldCount); column++, index += height) {
      const kind = validity[index] as number;
      if (kind <= VALUE) continue;
      let to = starts[index] as number;
      for (let at = to; at < (ends[index] as number); ) {
        const escaped = this.escapedAt(at);
        if (escaped > 0) at += this.escape.length;
        else if (kind === QUOTED_RAW && bytes[at] === QUOTE) at++;
        for (let left = Math.max(escaped, 1); left > 0; left--) bytes[to++] = bytes[at++] as number;
      }
      ends[index] = to;
      validity[index] = VALUE;
    }
  }
}
