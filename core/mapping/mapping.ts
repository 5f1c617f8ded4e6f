/** The one plan from a source's columns to a table's. It is plain data, which a `Mapper` carries out. */
import type { SourceColumn } from "../batch/batch.js";
import { type Column, type ColumnType, formatColumnType, parseColumnType, TEXT } from "../column-types.js";
import { excerpt } from "../errors.js";
import type { SapSettings } from "../manifest/mirror.js";
import type { Spelling } from "../values/cell.js";
import { matchNames } from "./names.js";

export type Constant = string | number | boolean | null;

/** A column of the table. A source's column that none of these reads is omitted, and one under another name renamed. */
export interface MappedColumn extends Column {
  from: { sourceIndex: number } | { constant: Constant };
  /** What values must fit, where that is narrower than `type`. */
  readAs?: ColumnType | undefined;
  /** A deleted row keeps only its key, and SAP's values are read more strictly in one. */
  isKey?: boolean | undefined;
}

export interface Mapping<C extends MappedColumn = MappedColumn> {
  /** Of the source, for messages. */
  label: string;
  spelling: Spelling;
  /** With these, SAP's spellings of dates, times and flags are read. */
  sap?: SapSettings | undefined;
  columns: C[];
}

export interface BoundColumn extends Column {
  sourceIndex: number;
  /** Set where the column is text only because nothing gave it a type. */
  looksLike?: ColumnType | undefined;
}

export interface BindOptions {
  /** T-SQL types by column name. */
  declared?: Record<string, string> | undefined;
  /** The columns of the table, if it exists. */
  existing?: Column[] | undefined;
  /** Other names that the user has spelled, such as the key's. */
  names?: string[] | undefined;
}

/**
 * One target column for each source column, in the source's order. Its name is spelled as in the table, else as the
 * user spelled it, else as in the source. Its type is the declared one, else the table's, else the source's, else text.
 */
export function bindColumns(
  columns: SourceColumn[],
  { declared = {}, existing = [], names = [] }: BindOptions,
): BoundColumn[] {
  const inTable = matchNames(
    columns.map(({ name }) => name),
    existing.map(({ name }) => name),
  ).map((index) => existing[index]);
  const known = columns.map(({ name }, index) => inTable[index]?.name ?? name);
  const declarations = Object.entries(declared);
  const declaredAs = matchNames(known, Object.keys(declared)).map((index) => declarations[index]);
  const namedAs = matchNames(known, [...new Set(names)]).map((index) => [...new Set(names)][index]);
  return columns.map((column, sourceIndex) => {
    const [declaredName, declaredType] = declaredAs[sourceIndex] ?? [];
    const stored = inTable[sourceIndex];
    const type = declaredType === undefined ? (stored?.type ?? column.type) : parseColumnType(declaredType);
    return {
      name: stored?.name ?? declaredName ?? namedAs[sourceIndex] ?? column.name,
      type: type ?? TEXT,
      sourceIndex,
      ...(type || !column.looksLike ? {} : { looksLike: column.looksLike }),
    };
  });
}

const HINTED_COLUMNS = 12;

/** What to tell the user of a run that makes these columns, if any is text and looks like more. */
export function typeHint(columns: Pick<BoundColumn, "name" | "looksLike">[]): string | undefined {
  const hints = columns.flatMap(({ name, looksLike }) =>
    looksLike ? [`${excerpt(name)} (${formatColumnType(looksLike)})`] : [],
  );
  if (hints.length === 0) return undefined;
  const list = `${hints.slice(0, HINTED_COLUMNS).join(", ")}${hints.length > HINTED_COLUMNS ? " and more" : ""}`;
  return `These new columns are text, but look like numbers or dates: ${list}. To type them, make the table with --infer-types (inferTypes) or --column.`;
}
