/** Finds the header of a CSV file, and with it the delimiter, in a sample from the file's start. */
import type { FileFormat } from "../../../core/manifest/sources.js";
import { looseName } from "../../sources/column-names.js";
import { type CsvRows, type Dialect, type Field, FieldReader, isBlankField, isEmptyRow } from "./fields.js";

const DELIMITERS = [",", "\t", ";", "|"];
/** A title and notes may take up to this many rows. */
const SAMPLE_ROWS = 50;

export interface Layout {
  dialect: Dialect;
  /** Reading starts here: on the header, or on empty rows above it. */
  line: number;
}

interface Candidate extends Layout {
  hasExpected: boolean;
  names: number;
  /** The rows after the header have its number of fields. */
  isRegular: boolean;
  /** Typed by hand, with a blank after the delimiters of the header and of the rows. */
  looksPadded: boolean;
  /** One cell above a regular table. It is chosen so that it is refused, not loaded as a single column. */
  mayBeTitle: boolean;
}

const filled = (row: Field[]): number => row.filter((field) => !isBlankField(field)).length;

function paddedShare(rows: Field[][]): number {
  const fields = rows.flatMap((row) => row.slice(1)).filter(Boolean);
  return fields.filter((field) => field?.startsWith(" ")).length / fields.length;
}

/** The position at which a line starts, or the end of the text. */
export function startOfLine(text: string, lineBreak: string, line: number): number {
  let position = 0;
  for (let passed = 1; passed < line; passed++) position = text.indexOf(lineBreak, position) + 1 || text.length;
  return position;
}

function sampleRows(sample: string, dialect: Dialect, line: number): CsvRows {
  const [start, end] = [line, line + SAMPLE_ROWS].map((each) => startOfLine(sample, dialect.lineBreak, each));
  const { rows, lines, strayQuoteLine } = new FieldReader(dialect, line).push(sample.slice(start, end));
  if (strayQuoteLine === undefined || strayQuoteLine > SAMPLE_ROWS) return { rows, lines };
  // A title such as `"Gold" members` is not CSV, and counts as one cell.
  const rest = sampleRows(sample, dialect, strayQuoteLine + 1);
  return { rows: [...rows, ['"'], ...rest.rows], lines: [...lines, strayQuoteLine, ...rest.lines] };
}

/**
 * With no names to look for, a lone cell is a title only where it is padded to a table's width or set apart from a
 * wider row. Otherwise it may be the header of a single column.
 */
function firstAfterTitles(rows: Field[][]): number {
  const first = rows.findIndex((row) => !isEmptyRow(row));
  const wide = rows.findIndex((row) => filled(row) > 1);
  const above = rows.slice(first, Math.max(wide, 0));
  const isTitle = above.some(isEmptyRow) || above.every((row) => row.length > 1);
  return above.length > 0 && isTitle ? wide : first;
}

function candidate(sample: string, dialect: Dialect, line: number, isFixed: boolean, expected: string[]): Candidate {
  const { rows, lines } = sampleRows(sample, dialect, line);
  const holdsExpected = (row: Field[]): boolean => {
    const names = new Set(row.map((field) => looseName(field ?? "")));
    return expected.length > 0 && expected.every((name) => names.has(looseName(name)));
  };
  const named = rows.slice(0, isFixed ? 1 : undefined).flatMap((row, index) => (holdsExpected(row) ? [index] : []));
  // A title may be the same word as the key column.
  const [found] =
    filled(rows[named[1] ?? -1] ?? []) > 1 && filled(rows[named[0] ?? -1] ?? []) === 1 ? named.slice(1) : named;
  const index = isFixed ? 0 : (found ?? firstAfterTitles(rows));
  const header = rows[index] ?? [];
  const body = rows.slice(index + 1).filter((row) => !isEmptyRow(row));
  return {
    dialect,
    line: lines[index] ?? line,
    hasExpected: found !== undefined,
    names: filled(header),
    isRegular: body.every((row) => row.length === header.length),
    looksPadded: paddedShare([header]) === 1 && paddedShare(body) > 0.5,
    mayBeTitle: found === undefined && header.length === 1 && body.length > 1 && body.every((row) => row.length > 1),
  };
}

/** `text` is the start of the file, or the whole of it. `expected` are names that the header should hold. */
export function findLayout(text: string, isWhole: boolean, format: FileFormat, expected: string[]): Layout {
  const lineBreak = /^(?:[^"\r\n]|"[^"]*")*\r(?![\r\n]*\n)/.test(text.slice(0, 2 ** 17)) ? "\r" : "\n";
  const sample = isWhole ? text + lineBreak : text;
  // Excel's way to name the delimiter.
  const declared = /^"?sep=([^"\r\n])"?[,;\t]*[\r\n]/i.exec(sample)?.[1];
  const given = format.delimiter ?? declared ?? (format.format === "tsv" ? "\t" : undefined);
  const tryDelimiter = (delimiter: string): Candidate =>
    candidate(
      sample,
      { delimiter, lineBreak, escape: format.escape },
      format.headerLine ?? (declared ? 2 : 1),
      format.headerLine !== undefined,
      expected,
    );
  if (given !== undefined) return tryDelimiter(given);
  const rank = ({ hasExpected, names, isRegular, mayBeTitle }: Candidate): number =>
    (hasExpected ? 4e6 : 0) + (isRegular && names > 1 ? 2e6 : 0) + Math.min(names, 1e6) + (mayBeTitle ? 0.5 : 0);
  const best = DELIMITERS.map(tryDelimiter).reduce((a, b) => (rank(b) > rank(a) ? b : a));
  return { line: best.line, dialect: { ...best.dialect, isPadded: best.looksPadded } };
}
