/** From a source's columns and values to a table's columns and cells. */
import { formatColumnType, maxBytesOf } from "../../core/column-types.js";
import { excerpt } from "../../core/errors.js";
import { valueInvalid } from "../../core/mapping/mapper.js";
import { type BoundColumn, bindColumns } from "../../core/mapping/mapping.js";
import { type Cell, type CellBatch, UnfitValue } from "../../core/values/cell.js";
import { type Converter, converterFor, isBlankText } from "../../core/values/convert.js";
import type { RowBatch, RowSource } from "./source.js";

export { type BoundColumn, bindColumns, valueInvalid };

/** The cells, beside the rows that they came from. */
export interface ConvertedBatch extends CellBatch, RowBatch {}

/** Replaces or wraps the standard converter of a column. It may throw `UnfitValue`. */
export type ConverterOverride = (column: BoundColumn, standard: Converter) => Converter | undefined;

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
