/** Finds the header of a CSV file, and with it the delimiter, in a sample from the file's start. */
import type { FileFormat } from "../../../core/manifest/sources.js";
import { Grid } from "../grid.js";
import {
  chooseHeader,
  filledCount,
  type HeaderChoice,
  isBlankRow,
  SAMPLE_ROWS,
  type TextRow,
} from "../table/header.js";
import { CsvScanner, type Dialect, TEXT_AFTER_QUOTE, UNFINISHED } from "./scanner.js";

const DELIMITERS = [",", "\t", ";", "|"];
/** A spreadsheet may pad each row to its own width, and one more shows that there are too many. */
const MAX_FIELDS = 16_385;

export interface Structure extends Omit<HeaderChoice, "index"> {
  dialect: Dialect;
  /** Reading starts here: on the header, or on empty rows above it. */
  line: number;
  /** The first rows after the header that are not blank. */
  body: TextRow[];
}

interface Candidate extends Structure {
  names: number;
  /** The rows after the header have its number of fields. */
  isRegular: boolean;
  /** Typed by hand, with a blank after the delimiters of the header and of the rows. */
  looksPadded: boolean;
  /** One cell above a regular table. It is chosen so that it is refused, not loaded as a single column. */
  mayBeTitle: boolean;
}

/** A grid for one row of any width. */
export const wideGrid = (): Grid => new Grid(MAX_FIELDS, 1);

export function textRow(
  bytes: Buffer,
  { starts, ends, validity, width, height }: Grid,
  row: number,
  fieldCount: number,
): TextRow {
  return Array.from({ length: Math.min(fieldCount, width) }, (_, column) => {
    const index = column * height + row;
    return validity[index] === 0 ? null : bytes.toString("utf8", starts[index], ends[index]);
  });
}

function paddedShare(rows: TextRow[]): number {
  const fields = rows.flatMap((row) => row.slice(1)).filter(Boolean);
  return fields.filter((field) => field?.startsWith(" ")).length / fields.length;
}

/** The position after this many line breaks, or the end of the text. */
function afterLines(text: Buffer, lineBreak: string, from: number, count: number): number {
  let position = from;
  for (let passed = 0; passed < count; passed++) position = text.indexOf(lineBreak, position) + 1 || text.length;
  return position;
}

function sampleRows(sample: Buffer, dialect: Dialect, firstLine: number): { rows: TextRow[]; lines: number[] } {
  const start = afterLines(sample, dialect.lineBreak, 0, firstLine - 1);
  const end = afterLines(sample, dialect.lineBreak, start, SAMPLE_ROWS * 2);
  // The scanner rewrites bytes, and reads whole words.
  const bytes = Buffer.concat([sample.subarray(start, end)], end - start + 4);
  const [scanner, grid] = [new CsvScanner(dialect), wideGrid()];
  scanner.use(bytes, end - start);
  const rows: TextRow[] = [];
  const lines: number[] = [];
  for (let at = 0, line = firstLine; rows.length < SAMPLE_ROWS; line++) {
    const next = scanner.scanRow(at, grid, 0);
    if (next === UNFINISHED) break;
    lines.push(line);
    // A title such as `"Gold" members` is not CSV, and counts as one cell.
    const isStray = next === TEXT_AFTER_QUOTE;
    rows.push(isStray ? ['"'] : textRow(bytes, grid, 0, scanner.fieldCount));
    at = isStray ? afterLines(bytes, dialect.lineBreak, at, 1) : next;
    if (!isStray) line += scanner.innerBreaks;
  }
  return { rows, lines };
}

function candidate(sample: Buffer, dialect: Dialect, line: number, isFixed: boolean, expected: string[]): Candidate {
  const { rows, lines } = sampleRows(sample, dialect, line);
  const { index, hasExpected, looksLikeData } = chooseHeader(isFixed ? rows.slice(0, 1) : rows, expected);
  const header = rows[index] ?? [];
  const body = rows.slice(Math.max(index, 0) + 1).filter((row) => !isBlankRow(row));
  return {
    dialect,
    line: lines[index] ?? line,
    body,
    hasExpected,
    looksLikeData,
    names: Math.max(filledCount(header), header.findLastIndex(Boolean) + 1),
    isRegular: body.every((row) => row.length === header.length),
    looksPadded: paddedShare([header]) === 1 && paddedShare(body) > 0.5,
    mayBeTitle: !hasExpected && header.length === 1 && body.length > 1 && body.every((row) => row.length > 1),
  };
}

/**
 * `text` is the start of the file, or the whole of it. `expected` are names that the header should hold. `likely` is
 * the delimiter that wins where none fits better.
 */
export function findStructure(
  text: Buffer,
  isWhole: boolean,
  format: FileFormat,
  expected: string[],
  likely: string,
): Structure {
  const start = text.toString("utf8", 0, 2 ** 17);
  const hasQuotes = format.quotes !== false;
  const endsInReturn = hasQuotes ? /^(?:[^"\r\n]|"[^"]*")*\r(?![\r\n]*\n)/ : /^[^\r\n]*\r(?![\r\n]*\n)/;
  const lineBreak = endsInReturn.test(start) ? "\r" : "\n";
  const sample = isWhole ? Buffer.concat([text, Buffer.from(lineBreak)]) : text;
  // Excel's way to name the delimiter.
  const declared = /^"?sep=([^"\r\n])"?[,;\t]*(?:[\r\n]|$)/i.exec(start)?.[1];
  const given = format.delimiter ?? declared ?? (format.format === "tsv" ? "\t" : undefined);
  const tryDelimiter = (delimiter: string): Candidate =>
    candidate(
      sample,
      { delimiter, lineBreak, escape: format.escape, hasQuotes, isPadded: false },
      format.headerLine ?? (declared ? 2 : 1),
      format.headerLine !== undefined,
      expected,
    );
  if (given !== undefined) return tryDelimiter(given);
  const rank = ({ hasExpected, names, isRegular, mayBeTitle }: Candidate): number =>
    (hasExpected ? 4e6 : 0) + (isRegular && names > 1 ? 2e6 : 0) + Math.min(names, 1e6) + (mayBeTitle ? 0.5 : 0);
  const all = [...new Set([likely, ...DELIMITERS])];
  // Those that the sample lacks all read it alike.
  const absent = all.find((delimiter) => !sample.includes(delimiter));
  const best = all
    .filter((delimiter) => delimiter === absent || sample.includes(delimiter))
    .map(tryDelimiter)
    .reduce((a, b) => (rank(b) > rank(a) ? b : a));
  return { ...best, dialect: { ...best.dialect, isPadded: best.looksPadded } };
}
