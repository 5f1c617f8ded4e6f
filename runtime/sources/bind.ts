/** From a source's columns and values to a table's columns and cells. */
import { type Column, formatColumnType, maxBytesOf, parseColumnType, TEXT } from "../../core/column-types.js";
import { excerpt, FabdestError } from "../../core/errors.js";
import { type Cell, type CellBatch, UnfitValue } from "../../core/values/cell.js";
import { type Converter, converterFor, isBlankText, textOf } from "../../core/values/convert.js";
import { matchNames } from "./column-names.js";
import type { RowBatch, RowSource, SourceColumn } from "./source.js";

/** A column of the target, and where its values are in each row of the source. */
export interface BoundColumn extends Column {
  sourceIndex: number;
}

export interface Target {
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
  { declared = {}, existing = [], names = [] }: Target,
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
    return {
      name: stored?.name ?? declaredName ?? namedAs[sourceIndex] ?? column.name,
      type: declaredType === undefined ? (stored?.type ?? column.type ?? TEXT) : parseColumnType(declaredType),
      sourceIndex,
    };
  });
}

/** The cells, beside the rows that they came from. */
export interface ConvertedBatch extends CellBatch, RowBatch {}

/** Replaces or wraps the standard converter of a column. It may throw `UnfitValue`. */
export type ConverterOverride = (column: BoundColumn, standard: Converter) => Converter | undefined;

/** `where` names the source, the line and the column. */
export function valueInvalid(where: string, value: unknown, error: UnfitValue): FabdestError {
  let text: string;
  try {
    text = textOf(value);
  } catch {
    text = String(value);
  }
  return new FabdestError("VALUE_INVALID", `${where}: the value ${excerpt(text)} ${error.reason}.`, error.remedy);
}

/** One column of ASCII text as it is, or undefined where a value is too long. */
function fittingTexts(rows: unknown[][], index: number, maxLength: number): Cell[] | undefined {
  const cells: Cell[] = new Array(rows.length);
  for (let row = 0; row < rows.length; row++) {
    const text = ((rows[row] as unknown[])[index] ?? null) as string | null;
    if (text !== null && text.length > maxLength) return undefined;
    cells[row] = text;
  }
  return cells;
}

/** Make one for each reading of a source. It throws VALUE_INVALID for a value that its column cannot hold exactly. */
export function batchConverter(
  { label, spelling }: Pick<RowSource, "label" | "spelling">,
  columns: BoundColumn[],
  override?: ConverterOverride,
): (batch: RowBatch) => ConvertedBatch {
  const converters = columns.map((column) => {
    const { type } = column;
    const standard = converterFor(type, spelling);
    const convert = override?.(column, standard) ?? standard;
    const takesText = convert === standard && (type.name === "varchar" || type.name === "char");
    return (batch: RowBatch): Cell[] =>
      (takesText &&
        batch.isAscii?.(column.sourceIndex) &&
        fittingTexts(batch.rows, column.sourceIndex, maxBytesOf(type))) ||
      convertColumn(batch, column, convert);
  });
  const convertColumn = (batch: RowBatch, column: BoundColumn, convert: Converter): Cell[] => {
    const { rows } = batch;
    const { sourceIndex } = column;
    const cells: Cell[] = new Array(rows.length);
    let row = 0;
    try {
      for (; row < rows.length; row++) cells[row] = convert((rows[row] as unknown[])[sourceIndex]);
    } catch (error) {
      if (!(error instanceof UnfitValue)) throw error;
      const where = `${label}, ${batch.locate(row)}, column ${excerpt(column.name)} (${formatColumnType(column.type)})`;
      throw valueInvalid(where, rows[row]?.[sourceIndex], error);
    }
    return cells;
  };
  return (batch) => ({
    rows: batch.rows,
    locate: (index) => batch.locate(index),
    rowCount: batch.rows.length,
    columns: converters.map((convert) => convert(batch)),
  });
}

const isBlank = (cell: Cell | undefined): boolean => typeof cell === "string" && isBlankText(cell);

/**
 * The first row whose key is blank throughout, or -1. Such a key names no row: it is how a file that quotes every
 * field spells a missing one. One part of a key may be blank, as SAP's often are.
 */
export function findBlankKey(keyColumns: Cell[][]): number {
  const [first = []] = keyColumns;
  return first.findIndex((cell, row) => isBlank(cell) && keyColumns.every((cells) => isBlank(cells[row])));
}

export async function* convertBatches(
  source: RowSource,
  columns: BoundColumn[],
  override?: ConverterOverride,
): AsyncGenerator<ConvertedBatch> {
  const convert = batchConverter(source, columns, override);
  for await (const batch of source.batches) yield convert(batch);
}
