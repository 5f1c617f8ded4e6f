/** A catalog view as a relation. */
import type { Catalog, SchemaObject } from "../catalog.js";
import type { Caller, SqlDatabase } from "../contract.js";
import { duckType, isText, type Type } from "../types.js";
import { quote } from "../values.js";
import type { Relation } from "./scope.js";

type Cell = string | number | boolean | null;
export type Columns<Row> = Record<string, [Type, (row: Row) => Cell]>;

export interface Contents {
  database: SqlDatabase;
  catalog: Catalog;
  caller: Caller;
  objects: SchemaObject[];
  /** The query can only match the rows of tables with this name. */
  pinnedTable: string | undefined;
}

/** Rows travel as one JSON literal, which DuckDB reads much faster than a long VALUES list. */
export function view<Row>({ database }: Contents, rows: Row[], columns: Columns<Row>): Relation {
  const entries = Object.entries(columns);
  const json = (cell: (column: Columns<Row>[string]) => Cell): Record<string, Cell> =>
    Object.fromEntries(entries.map(([name, column]) => [name, cell(column)]));
  const data = JSON.stringify(rows.map((row) => json(([, read]) => read(row))));
  const shape = JSON.stringify([json(([type]) => duckType(type))]);
  const collation = { name: database.collation, explicit: false };
  return {
    sql: `SELECT unnest(from_json(${quote(data)}, ${quote(shape)}), recursive := true)`,
    columns: entries.map(([name, [type]]) => ({
      name,
      type,
      nullable: true,
      collation: isText(type) ? collation : undefined,
    })),
  };
}
