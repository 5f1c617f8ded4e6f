/** Carries out a mapping, batch by batch. */
import { type Batch, locate, OPERATIONS } from "../batch/batch.js";
import { constantVector } from "../batch/builder.js";
import { sliceVector } from "../batch/select.js";
import { valueAt } from "../batch/values.js";
import { layoutOf, NULL, VALUE, type Vector } from "../batch/vector.js";
import { type Column, formatColumnType, sameColumnType } from "../column-types.js";
import { excerpt, FabdestError } from "../errors.js";
import { type Cell, type Replaced, UnfitValue } from "../values/cell.js";
import { converterFor, textOf } from "../values/convert.js";
import { conversionOf } from "./conversion.js";
import type { Constant, MappedColumn, Mapping } from "./mapping.js";
import { VectorConverter } from "./vector-converter.js";

const NULL_LIKE = /^(?:\\N|null|none|nil|nan|nat|<?n\/?a>?|-?inf(?:inity)?|#.+|-+)$/i;

/** `where` names the source, the line and the column. */
function valueInvalid(where: string, value: unknown, error: UnfitValue): FabdestError {
  let text: string;
  try {
    text = textOf(value);
  } catch {
    text = String(value);
  }
  const nullRemedy = NULL_LIKE.test(text) ? " If it means NULL in a file, name it with --null (nulls)." : "";
  return new FabdestError(
    "VALUE_INVALID",
    `${where}: the value ${excerpt(text)} ${error.reason}.`,
    error.remedy + nullRemedy,
  );
}

const describe = ({ name, type, readAs }: Omit<MappedColumn, "from">): string =>
  `column ${excerpt(name)} (${formatColumnType(readAs ?? type)})`;

export function constantCell(column: Omit<MappedColumn, "from">, constant: Constant | undefined): Cell {
  try {
    return converterFor(column.readAs ?? column.type, { decimalMark: "." })(constant);
  } catch (error) {
    throw error instanceof UnfitValue
      ? valueInvalid(`The constant for the ${describe(column)}`, constant, error)
      : error;
  }
}

/** `deleted` has the rows of which only the key is read. */
type ColumnMaker = (batch: Batch, deleted: number[]) => Vector;

function deletedRows({ operations, rowCount }: Batch): number[] {
  const rows: number[] = [];
  if (operations) for (let row = 0; row < rowCount; row++) if (operations[row] === OPERATIONS.delete) rows.push(row);
  return rows;
}

function withNulls(vector: Vector, rows: number[]): Vector {
  if (rows.length === 0) return vector;
  const validity = new Uint8Array(vector.length).fill(VALUE);
  if (vector.validity) validity.set(vector.validity.subarray(0, vector.length));
  for (const row of rows) validity[row] = NULL;
  return vector.with({ validity });
}

function constantStep({ type }: Column, cell: Cell): ColumnMaker {
  let filled = constantVector(type, cell, 0);
  return ({ rowCount }) => {
    if (rowCount > filled.length) filled = constantVector(type, cell, rowCount * 2);
    return sliceVector(filled, 0, rowCount);
  };
}

/** Make one for each reading of a source: it remembers how each column's numbers were spelled. */
export class Mapper<C extends MappedColumn = MappedColumn> {
  private readonly steps: ColumnMaker[];

  /** It counts in `replaced` the values that the settings had it store as something else. */
  constructor(
    private readonly mapping: Mapping<C>,
    readonly replaced: Replaced[] = [],
  ) {
    this.steps = mapping.columns.map((column) =>
      "constant" in column.from
        ? constantStep(column, constantCell(column, column.from.constant))
        : this.convertingStep(column, column.from.sourceIndex),
    );
  }

  /**
   * The rows in the mapping's columns, valid until the next call and no longer than `batch`. Of a deleted row only the
   * key is read, and the rest is NULL. It throws VALUE_INVALID for a value that its column cannot hold exactly.
   */
  map(batch: Batch): Batch<C> {
    const { rowCount, operations, origins } = batch;
    const deleted = deletedRows(batch);
    return {
      columns: this.mapping.columns,
      vectors: this.steps.map((step) => step(batch, deleted)),
      rowCount,
      operations,
      origins,
    };
  }

  private convertingStep(column: MappedColumn, sourceIndex: number): ColumnMaker {
    const { name, type, readAs = type, isKey } = column;
    const converter = new VectorConverter(conversionOf({ name, type: readAs, isKey }, this.mapping, this.replaced));
    const isStoredAlike =
      layoutOf(readAs) === layoutOf(type) && (type.name !== "decimal" || sameColumnType(readAs, type));
    const widener = isStoredAlike ? undefined : new VectorConverter(conversionOf({ name, type }, { spelling: {} }, []));
    return (batch, deleted) => {
      const unread = isKey ? [] : deleted;
      const given = withNulls(batch.vectors[sourceIndex] as Vector, unread);
      try {
        // SAP reads NULL as a value, so those rows are made NULL once more.
        const read = withNulls(converter.convert(given), unread);
        return widener?.convert(read) ?? (readAs === type ? read : read.with({}, type));
      } catch (error) {
        if (!(error instanceof UnfitValue)) throw error;
        const where = `${this.mapping.label}, ${locate(batch, converter.row)}, ${describe(column)}`;
        throw valueInvalid(where, valueAt(given, converter.row), error);
      }
    };
  }
}
