/** Finds the header among the first rows of a table that a person may have laid out, and names the columns. */
import { checkColumnNames, looseName } from "../../../core/mapping/names.js";
import { isBlankText } from "../../../core/values/convert.js";

/** As text. An empty one is null. */
export type TextRow = (string | null)[];

/** A title and notes may take up to this many rows. */
export const SAMPLE_ROWS = 50;

export function isBlankField(field: string | null | undefined): boolean {
  return !field || isBlankText(field);
}

export const isBlankRow = (row: TextRow): boolean => row.every(isBlankField);
export const filledCount = (row: TextRow): number => row.filter((field) => !isBlankField(field)).length;

type Look = "blank" | "year" | "number" | "date" | "address" | "text";

const LONGEST_PLAIN = 254;

export function lookOf(field: string | null | undefined): Look {
  const text = field?.trim() ?? "";
  if (text === "" || text.length > LONGEST_PLAIN) return text === "" ? "blank" : "text";
  if (/^(1[89]|20)\d\d$/.test(text)) return "year";
  if (/^\d{1,4}([-/.])\d\d?\1\d{1,4}(?:$|[T ]\d)/.test(text)) return "date";
  if (/^(?:[^\s@]+@[^\s@]+|\d+(?:\.\d+){3})$/.test(text)) return "address";
  return /^[-+(]?[$\xa2-\xa5\u20a0-\u20c0]? ?-?[.,]?\d[\d.,' \u00a0]*(?:e[+-]?\d+)? ?[%$\xa2-\xa5\u20a0-\u20c0]?[-)]?$/i.test(
    text,
  )
    ? "number"
    : "text";
}

/** By whether a name stands above numbers, dates or addresses, or else one of those above its like. Text tells nothing. */
function roleOf(rows: TextRow[], index: number): "header" | "data" | "unknown" {
  const body = rows.slice(index + 1, index + 21);
  let role: "data" | "unknown" = "unknown";
  for (const [column, field] of (rows[index] ?? []).entries()) {
    const below = new Set(body.map((row) => lookOf(row[column])));
    below.delete("blank");
    const look = lookOf(field);
    if (below.size === 0 || below.has("text")) continue;
    if (look === "text" || (look === "blank" && column === 0)) return "header";
    if (below.has(look)) role = "data";
  }
  return role;
}

/** Whether a row above this one is as full, and is not set apart from it. Then this one is in that row's table. */
function continuesTable(rows: TextRow[], index: number): boolean {
  const row = rows[index] as TextRow;
  const above = rows[index - 1];
  if (!above || isBlankRow(above) || row.length === 1 || above.length !== row.length) return false;
  return isBlankField(above[0]) ? filledCount(above) >= filledCount(row) - 1 : filledCount(above) >= filledCount(row);
}

function rowWithNames(rows: TextRow[], expected: string[]): number {
  const holdsNames = (row: TextRow): boolean => {
    const names = new Set(row.map((field) => looseName(field ?? "")));
    return expected.length > 0 && expected.every((name) => names.has(looseName(name)));
  };
  const isHeader = (index: number): boolean =>
    holdsNames(rows[index] as TextRow) && (!continuesTable(rows, index) || roleOf(rows, index) === "header");
  const [first = -1, second = -1] = [...rows.keys()].filter(isHeader);
  // A title may be the same word as the key column.
  const isTitle = filledCount(rows[first] ?? []) === 1 && filledCount(rows[second] ?? []) > 1;
  return isTitle && !isBlankField(rows[first]?.[0]) && roleOf(rows, second) !== "data" ? second : first;
}

/**
 * With no names to look for, a lone cell is a title only where it is set apart from a wider row, or is padded to the
 * width of one that is plainly a header. Otherwise it may be the header itself.
 */
function firstAfterTitles(rows: TextRow[]): number {
  const first = rows.findIndex((row) => !isBlankRow(row));
  const wide = rows.findIndex((row) => filledCount(row) > 1);
  const above = rows.slice(first, Math.max(wide, 0));
  if (above.length === 0) return first;
  const role = roleOf(rows, wide);
  return (above.some(isBlankRow) ? role !== "data" : above.every((row) => row.length > 1) && role === "header")
    ? wide
    : first;
}

export interface HeaderChoice {
  /** Among the rows, or -1 where all are blank. */
  index: number;
  hasExpected: boolean;
  /** It is like the rows below it, so the table may have no header. Refuse it, unless the user has named it. */
  looksLikeData: boolean;
}

/** `expected` are names that the header should hold, such as the key's. */
export function chooseHeader(rows: TextRow[], expected: string[]): HeaderChoice {
  const named = rowWithNames(rows, expected);
  const index = named >= 0 ? named : firstAfterTitles(rows);
  return { index, hasExpected: named >= 0, looksLikeData: named < 0 && roleOf(rows, index) === "data" };
}

export interface NamedField {
  name: string;
  /** Its place in each row. */
  field: number;
}

/**
 * The fields that become columns. pandas and R write their index first, under no name: such a field that has values in
 * `body`, the rows after the header, is named `column_1`. `where` is the header's place, for messages.
 */
export function nameFields(header: TextRow, body: TextRow[], where: string): NamedField[] {
  const firstNamed = header.findIndex((field) => !isBlankField(field));
  const taken = new Set(header.map((field) => looseName(field ?? "")));
  const named = header.flatMap((text, field) => {
    if (!isBlankField(text)) return [{ name: (text as string).trim(), field }];
    if (field > firstNamed || body.every((row) => isBlankField(row[field]))) return [];
    let number = field + 1;
    while (taken.has(`column${number}`)) number++;
    taken.add(`column${number}`);
    return [{ name: `column_${number}`, field }];
  });
  checkColumnNames(
    where,
    named.map(({ name }) => name),
  );
  return named;
}
