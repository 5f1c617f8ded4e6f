/** Changes that come as objects, from a program or from Debezium, laid out as rows. */
import type { ColumnType } from "../../../core/column-types.js";
import { ROW_MARKER } from "../../../core/mirror/shape.js";
import { RecordColumns } from "../../formats/records.js";
import type { ChangeBatch } from "../../sources/change-source.js";

const CODES = { insert: "0", update: "1", delete: "2" };

export interface RecordChange {
  operation: keyof typeof CODES;
  /** The whole row, or for a delete at least its key. */
  row: object;
  /** Where it came from, counted in the batch's `unit`. */
  at: number;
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
  found.add(ROW_MARKER, 0);
  const rows = changes.map(({ operation, row: record, at }) => {
    const row = found.rowOf(record, at);
    row[0] = CODES[operation];
    found.seeTypes(row);
    return row;
  });
  const columns = found.close("").map(({ name, type }) => {
    const known = types?.get(name) ?? type;
    return { name, type: known, awaitsType: known === undefined };
  });
  return { columns, rows, locate: (index) => `${unit} ${changes[index]?.at}` };
}
