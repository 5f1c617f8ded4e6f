/** The one shape in which rows travel, from a format through the mapping to Parquet. */
import type { ColumnType } from "../column-types.js";
import type { Vector } from "./vector.js";

export interface SourceColumn {
  name: string;
  /** The source's own type, which a new table takes. CSV has none. A batch's vector may hold the values as another. */
  type?: ColumnType | undefined;
  /** For a column without a type: what its first values look like. */
  looksLike?: ColumnType | undefined;
}

/** What a row asks for. `load` is a row that says nothing, as in a full extract. */
export const OPERATIONS = { load: 0, insert: 1, update: 2, delete: 3 } as const;

/** Where rows came from, for messages. */
export interface Origins {
  /** What is counted: `line`, `row`, `offset`. */
  unit: string;
  /** That of the first row, where the others follow by ones. Else that of each. */
  at: number | ArrayLike<number>;
}

/**
 * A batch is lent: whoever made it may write over its memory once asked for the next. To hold rows for longer, add them
 * to a `VectorBuilder` or pack them.
 */
export interface Batch<C extends SourceColumn = SourceColumn> {
  /** The same array for as long as the columns stay the same. */
  columns: C[];
  /** One for each column, each of `rowCount` rows. */
  vectors: Vector[];
  rowCount: number;
  /** One of `OPERATIONS` for each row, where the rows are changes. */
  operations?: Uint8Array | undefined;
  origins: Origins;
}

/** All that a writer needs of a batch. */
export type Vectors = Pick<Batch, "vectors" | "rowCount">;

export function originOf({ at }: Origins, row: number): number {
  return typeof at === "number" ? at + row : (at[row] as number);
}

/** Such as `line 12`. */
export function locate({ origins }: Pick<Batch, "origins">, row: number): string {
  return `${origins.unit} ${originOf(origins, row)}`;
}
