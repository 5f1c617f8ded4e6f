/** The types that columns of text could have, with no value changed. */
import type { Batch, SourceColumn } from "../../../core/batch/batch.js";
import type { Vector } from "../../../core/batch/vector.js";
import { type ColumnType, INSTANT } from "../../../core/column-types.js";
import { findColumn } from "../../../core/mapping/names.js";
import { NO_DAY } from "../../../core/values/calendar.js";
import type { Spelling } from "../../../core/values/cell.js";
import { NumberReader } from "../../../core/values/numbers.js";
import { PlainMoment, plainDayAt } from "../../../core/values/plain-dates.js";
import { PlainNumber } from "../../../core/values/plain-number.js";
import { BIGINT_DIGITS, MAX_PRECISION } from "../../../core/values/type-finder.js";
import { peek } from "../../io/input.js";
import type { Rows } from "../rows.js";

const HINT_ROWS = 1000;
const [BLANK, MINUS, ZERO] = [32, 45, 48];

class TextTypeFinder {
  private kind: "number" | "date" | "instant" | "text" | undefined;
  private wholeDigits = 0;
  private scale = 0;
  /** Whether a number has shown which mark is the decimal one, as `1.234` does not. */
  private isMarkKnown: boolean;
  private mark: Spelling["decimalMark"];
  private readonly number = new PlainNumber();
  private readonly numbers: NumberReader;
  private readonly moment = new PlainMoment(6);

  constructor(private readonly spelling: Spelling) {
    this.numbers = new NumberReader(spelling.decimalMark, Number.POSITIVE_INFINITY);
    this.isMarkKnown = spelling.decimalMark !== undefined;
  }

  see(vector: Vector, rowCount: number): void {
    const { bytes, starts, ends } = vector;
    if (vector.layout !== "text") this.kind = "text";
    for (let row = 0; row < rowCount && this.kind !== "text"; row++) {
      if (vector.isNull(row) || starts[row] === ends[row]) continue;
      const kind = this.kindOf(bytes, starts[row] as number, ends[row] as number);
      this.kind = this.kind === undefined || this.kind === kind ? kind : "text";
    }
  }

  /** In a key, `1.1` and `1.10` must stay apart. */
  typeFor(isKey: boolean): ColumnType | undefined {
    if (this.kind === "date") return { name: "date" };
    if (this.kind !== "number") return this.kind === "instant" ? INSTANT : undefined;
    if (this.scale === 0 && this.wholeDigits <= BIGINT_DIGITS) return { name: "bigint" };
    const isExact =
      this.wholeDigits + this.scale <= MAX_PRECISION && (this.scale === 0 || (this.isMarkKnown && !isKey));
    return isExact ? { name: "decimal", precision: MAX_PRECISION, scale: this.scale } : undefined;
  }

  private kindOf(bytes: Buffer, start: number, end: number): NonNullable<TextTypeFinder["kind"]> {
    const { moment, spelling } = this;
    if (end - start === 10 && plainDayAt(bytes, start, end, spelling.dateOrder) !== NO_DAY) return "date";
    if (this.seesNumber(bytes, start, end)) return "number";
    // An offset would be lost.
    return moment.readInstant(bytes, start, end, spelling.dateOrder) && !moment.isCut && moment.offset === 0
      ? "instant"
      : "text";
  }

  private seesNumber(bytes: Buffer, start: number, end: number): boolean {
    const { number } = this;
    if (!number.read(bytes, start, end) || !this.numbers.admits(number)) return false;
    const { count, places, mark, sign } = number;
    const first = bytes[start] === MINUS ? start + 1 : start;
    // Codes such as 007 would lose their zeros.
    const hasLeadingZero = bytes[first] === ZERO && first + 1 < end && ((bytes[first + 1] as number) - ZERO) >>> 0 <= 9;
    const isPadded = bytes[start] === BLANK || bytes[end - 1] === BLANK;
    if (hasLeadingZero || isPadded || (count === 0 && sign < 0 && places === 0)) return false;
    if (mark !== undefined) {
      this.mark ??= mark;
      if (places === 0 || mark !== this.mark) return false;
      this.isMarkKnown ||= !number.mayBeThousands;
    }
    this.wholeDigits = Math.max(this.wholeDigits, count - places);
    this.scale = Math.max(this.scale, places);
    return true;
  }
}

/** By column. It reads at most `rowLimit` rows of each batch. `key` has the names of the key's columns. */
async function findTypes(
  columns: SourceColumn[],
  batches: AsyncIterable<Batch> | Batch[],
  spelling: Spelling,
  key: string[],
  rowLimit: number,
): Promise<(ColumnType | undefined)[]> {
  const finders = columns.map(({ type }) => (type ? undefined : new TextTypeFinder(spelling)));
  for await (const { vectors, rowCount } of batches) {
    for (const [index, vector] of vectors.entries()) finders[index]?.see(vector, Math.min(rowCount, rowLimit));
  }
  const keyIndexes = key.map((name) => findColumn(columns, name));
  return finders.map((finder, index) => finder?.typeFor(keyIndexes.includes(index)));
}

function withColumns(batches: AsyncIterable<Batch>, columns: SourceColumn[]): Rows {
  async function* retyped(): AsyncGenerator<Batch> {
    for await (const batch of batches) yield { ...batch, columns };
  }
  return { columns, batches: retyped() };
}

/** Says what the first values of each column without a type look like. */
export async function withTypeHints(rows: Rows, spelling: Spelling, key: string[]): Promise<Rows> {
  if (rows.columns.every(({ type }) => type)) return rows;
  const [first, batches] = await peek(rows.batches, (read) => read.length > 0);
  const types = await findTypes(rows.columns, first, spelling, key, HINT_ROWS);
  const columns = rows.columns.map((column, index) => (types[index] ? { ...column, looksLike: types[index] } : column));
  return withColumns(batches, columns);
}

/** Reads the rows through, and then opens them again, with a type for each column that every value of it allows. */
export async function withFoundTypes(open: () => Promise<Rows>, spelling: Spelling, key: string[]): Promise<Rows> {
  const first = await open();
  if (first.columns.every(({ type }) => type)) return first;
  const types = await findTypes(first.columns, first.batches, spelling, key, Number.POSITIVE_INFINITY);
  const columns = first.columns.map((column, index) => ({ ...column, type: column.type ?? types[index] }));
  return withColumns((await open()).batches, columns);
}
