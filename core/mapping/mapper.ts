/** Carries out a mapping, batch by batch. */
import { type Batch, locate, OPERATIONS } from "../batch/batch.js";
import { constantVector, VectorBuilder } from "../batch/builder.js";
import { sliceVector } from "../batch/select.js";
import { valueAt } from "../batch/values.js";
import type { Vector } from "../batch/vector.js";
import { type Column, formatColumnType } from "../column-types.js";
import { excerpt, FabdestError } from "../errors.js";
import { SapValues } from "../mirror/sap-values.js";
import { type Cell, type Replaced, UnfitValue } from "../values/cell.js";
import { converterFor, textOf } from "../values/convert.js";
import type { Constant, MappedColumn, Mapping } from "./mapping.js";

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

type Step = (batch: Batch) => Vector;

function constantStep({ type }: Column, cell: Cell): Step {
  let filled = constantVector(type, cell, 0);
  return ({ rowCount }) => {
    if (rowCount > filled.length) filled = constantVector(type, cell, rowCount * 2);
    return sliceVector(filled, 0, rowCount);
  };
}

/** Make one for each reading of a source: it remembers how each column's numbers were spelled. */
export class Mapper<C extends MappedColumn = MappedColumn> {
  private readonly steps: Step[];

  /** It counts in `replaced` the values that the settings had it store as something else. */
  constructor(
    private readonly mapping: Mapping<C>,
    readonly replaced: Replaced[] = [],
  ) {
    this.steps = mapping.columns.map((column) =>
      "constant" in column.from
        ? constantStep(column, constantCell(column, column.from.constant))
        : this.conversion(column, column.from.sourceIndex),
    );
  }

  /**
   * The rows in the mapping's columns, valid until the next call and no longer than `batch`. Of a deleted row only the
   * key is read, and the rest is NULL. It throws VALUE_INVALID for a value that its column cannot hold exactly.
   */
  map(batch: Batch): Batch<C> {
    const { rowCount, operations, origins } = batch;
    return {
      columns: this.mapping.columns,
      vectors: this.steps.map((step) => step(batch)),
      rowCount,
      operations,
      origins,
    };
  }

  private conversion(column: MappedColumn, sourceIndex: number): Step {
    const { label, spelling, sap } = this.mapping;
    const standard = converterFor(column.readAs ?? column.type, spelling);
    const sapValues = sap && Object.assign(new SapValues(sap), { replaced: this.replaced });
    const convert = sapValues?.converter(column, standard, column.isKey === true) ?? standard;
    const builder = new VectorBuilder(column.type);
    return (batch) => {
      const vector = batch.vectors[sourceIndex] as Vector;
      builder.clear();
      for (let row = 0; row < batch.rowCount; row++) {
        try {
          const isUnread = !column.isKey && batch.operations?.[row] === OPERATIONS.delete;
          builder.addCell(isUnread ? null : convert(valueAt(vector, row)));
        } catch (error) {
          if (!(error instanceof UnfitValue)) throw error;
          throw valueInvalid(`${label}, ${locate(batch, row)}, ${describe(column)}`, valueAt(vector, row), error);
        }
      }
      return builder.vector();
    };
  }
}
