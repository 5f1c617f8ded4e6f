/** Rows as INSERT statements, for a warehouse that has no staging lakehouse. */

import type { Vectors } from "../../core/batch/batch.js";
import { cellAt } from "../../core/batch/cells.js";
import type { Vector } from "../../core/batch/vector.js";
import type { Column } from "../../core/column-types.js";
import type { TableName } from "../../core/names.js";
import type { Cell } from "../../core/values/cell.js";
import { formatCell } from "../../core/values/convert.js";
import type { AnyIterable } from "../parquet/writer.js";
import { MAX_VALUES_ROWS, nameList, quoteTable } from "../sql/render.js";
import type { SqlParameters } from "../sql/session.js";

/** A request takes 2,100 parameters, and the driver spends two. */
const MAX_PARAMETERS = 2098;

export interface Filling {
  sql: string;
  parameters?: SqlParameters;
  rowCount: number;
}

function parameterOf({ type }: Column, cell: Exclude<Cell, null>): string | Uint8Array {
  // The batch is only lent, and a statement may take rows of several.
  if (cell instanceof Uint8Array) return Uint8Array.from(cell);
  if (typeof cell === "boolean") return cell ? "1" : "0";
  return type.name === "datetime2" ? formatCell(type, cell).slice(0, -1) : formatCell(type, cell);
}

export async function* insertStatements(
  table: TableName,
  columns: Column[],
  batches: AnyIterable<Vectors>,
): AsyncGenerator<Filling> {
  const head = `INSERT INTO ${quoteTable(table)} (${nameList(columns.map(({ name }) => name))}) VALUES `;
  const rowsEach = Math.min(MAX_VALUES_ROWS, Math.floor(MAX_PARAMETERS / columns.length));
  let rows: string[] = [];
  let parameters: SqlParameters = {};
  const take = (): Filling => {
    const statement = { sql: head + rows.join(", "), parameters, rowCount: rows.length };
    [rows, parameters] = [[], {}];
    return statement;
  };
  for await (const batch of batches) {
    for (let row = 0; row < batch.rowCount; row++) {
      const values = columns.map((column, index) => {
        const cell = cellAt(batch.vectors[index] as Vector, row);
        if (cell === null) return "NULL";
        const name = `p${rows.length * columns.length + index}`;
        parameters[name] = parameterOf(column, cell);
        return `@${name}`;
      });
      if (rows.push(`(${values.join(", ")})`) === rowsEach) yield take();
    }
  }
  if (rows.length > 0) yield take();
}
