/** Changes that come as objects, from a program or from Debezium, as a batch. */
import { OPERATIONS } from "../../core/batch/batch.js";
import type { ColumnType } from "../../core/column-types.js";
import { batchOfRows } from "../../core/mapping/rows.js";
import type { ChangeBatch } from "./change-rows.js";
import { RecordColumns } from "./records.js";

export interface RecordChange {
  operation: keyof typeof OPERATIONS;
  /** The whole row, or for a delete at least its key. */
  row: object;
  /** Where it came from, counted in the batch's `unit`. */
  at: number;
  /** When it was made. */
  timeMs?: number | undefined;
}

export interface RecordOrigin {
  label: string;
  /** What `at` counts: `line`, `offset`. */
  unit: string;
  /** The types that the source states. Other columns take theirs from their first values. */
  types?: Map<string, ColumnType> | undefined;
}

export function recordBatch(changes: RecordChange[], { label, unit, types }: RecordOrigin): ChangeBatch {
  const found = new RecordColumns(label, unit);
  const rows = changes.map(({ row: record, at }) => {
    const row = found.rowOf(record, at);
    found.seeTypes(row);
    return row;
  });
  const columns = found.close("").map(({ name, type }) => {
    const stated = types?.get(name);
    return { name, type: stated ?? type, isStated: stated !== undefined, awaitsType: (stated ?? type) === undefined };
  });
  return {
    ...batchOfRows(label, columns, rows, { unit, at: changes.map(({ at }) => at) }),
    operations: new Uint8Array(changes.map(({ operation }) => OPERATIONS[operation])),
    times: new Float64Array(changes.map(({ timeMs = Number.NaN }) => timeMs * 1000)),
  };
}
