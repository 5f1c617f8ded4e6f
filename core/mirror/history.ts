/** A table that keeps history has a row for each change, with three more columns. */
import { type Batch, OPERATIONS } from "../batch/batch.js";
import { constantVector, VectorBuilder } from "../batch/builder.js";
import type { Vector } from "../batch/vector.js";
import { type Column, INSTANT } from "../column-types.js";
import { excerpt, FabdestError } from "../errors.js";
import { Mapper } from "../mapping/mapper.js";
import type { Mapping } from "../mapping/mapping.js";
import { findChangeColumn, TIME_COLUMN } from "./change-columns.js";

const OPERATION: Column = { name: "fabdest_operation", type: { name: "varchar", length: 8 } };
/** Rises from 1, in the order of the changes. */
const ORDER: Column = { name: "fabdest_order", type: { name: "bigint" } };
const TIME: Column = { name: "fabdest_time", type: INSTANT };
export const HISTORY_COLUMNS: Column[] = [OPERATION, ORDER, TIME];

/** The key that Fabric is told. A history's rows are known by their order, so that some can be erased. */
export function fabricKey(table: { key: string[]; keepsHistory?: boolean | undefined } | undefined): string[] {
  return table?.keepsHistory ? [ORDER.name] : (table?.key ?? []);
}

const OPERATION_NAMES = Object.keys(OPERATIONS);

export function refuseHistoryNames(label: string, columns: Column[]): void {
  const taken = columns.find(({ name }) => HISTORY_COLUMNS.some((own) => own.name === name));
  if (!taken) return;
  const problem = `${label} has a column ${excerpt(taken.name)}, which a table that keeps history needs for itself.`;
  throw new FabdestError("CHANGE_REFUSED", problem, "Rename it, or leave it out.");
}

type SourceBatch = Batch & { times?: Float64Array | undefined };

/** Make one for each reading of a change set. A change that does not say when it was made gets `nowMs`. */
export class HistoryWriter {
  private readonly builders = HISTORY_COLUMNS.map(({ type }) => new VectorBuilder(type));
  private timeReader: { columns: unknown; mapper: Mapper | undefined } | undefined;

  constructor(
    private readonly source: Omit<Mapping, "columns">,
    private lastOrder: number,
    private readonly nowMs: number,
  ) {}

  /** `batch` has the table's columns, and `changes` is the same rows as the source gave them. */
  record<C extends Column>(batch: Batch<C>, changes: SourceBatch): Batch<C> {
    const [operations, orders, times] = this.cleared();
    const stated = this.statedTimes(changes);
    for (let row = 0; row < batch.rowCount; row++) {
      operations.addText(OPERATION_NAMES[batch.operations?.[row] ?? OPERATIONS.load] as string);
      orders.addFixed(++this.lastOrder);
      const micros = changes.times?.[row] ?? Number.NaN;
      if (stated && !stated.isNull(row)) times.addRow(stated, row);
      else times.addFixed(Math.round(Number.isNaN(micros) ? this.nowMs * 1000 : micros));
    }
    return this.placed(batch);
  }

  /** A row that says that all earlier rows have gone from the source. */
  truncation<C extends Column>(columns: C[]): Batch<C> {
    const [operations, orders, times] = this.cleared();
    operations.addText("truncate");
    orders.addFixed(++this.lastOrder);
    times.addFixed(this.nowMs * 1000);
    const vectors = columns.map(({ type }) => constantVector(type, null, 1));
    return this.placed({ columns, vectors, rowCount: 1, origins: { unit: "row", at: 0 } });
  }

  private cleared(): [VectorBuilder, VectorBuilder, VectorBuilder] {
    for (const builder of this.builders) builder.clear();
    return this.builders as [VectorBuilder, VectorBuilder, VectorBuilder];
  }

  private placed<C extends Column>(batch: Batch<C>): Batch<C> {
    const vectors = batch.columns.map(({ name }, index) => {
      const own = this.builders[HISTORY_COLUMNS.findIndex((column) => column.name === name)];
      return own?.vector() ?? (batch.vectors[index] as Vector);
    });
    return { ...batch, vectors, operations: undefined };
  }

  private statedTimes(changes: SourceBatch): Vector | undefined {
    const { columns } = changes;
    if (this.timeReader?.columns !== columns) {
      const sourceIndex = findChangeColumn(columns, TIME_COLUMN);
      const time = { name: TIME_COLUMN, type: INSTANT, from: { sourceIndex } };
      this.timeReader = {
        columns,
        mapper: sourceIndex < 0 ? undefined : new Mapper({ ...this.source, columns: [time] }),
      };
    }
    return this.timeReader.mapper?.map({ ...changes, operations: undefined }).vectors[0];
  }
}
