import { ignoresCase } from "../collation.js";
import { type Collation, SqlError, type SqlValue } from "../contract.js";
import { int, isText, type Type } from "../types.js";
import { literal } from "../values.js";

/** A translated expression. Its SQL needs no parentheses around it. */
export interface Value {
  sql: string;
  type: Type;
  nullable: boolean;
  /** Absent when the database's default applies and yields to any other. */
  collation?: { name: Collation; explicit: boolean };
  /** Known before the statement runs. */
  constant?: SqlValue;
  /** A bare NULL, which takes the type of whatever it meets. */
  untyped?: boolean;
  /** Read from a table, so it is known to fit its type. */
  stored?: boolean;
  /** An IDENTITY column as it stands, which SELECT INTO carries over. */
  identity?: boolean;
  /** The masking function through which the caller gets it. */
  mask?: string | undefined;
}

export const untypedNull: Value = { sql: "NULL", type: int, nullable: true, constant: null, untyped: true };

export function constantOf(value: SqlValue, type: Type): Value {
  return { sql: literal(value, type), type, nullable: value === null, constant: value };
}

function combinedCollation(inputs: readonly Value[]): Value["collation"] {
  const all = inputs.flatMap(({ collation }) => collation ?? []);
  const explicit = all.filter((collation) => collation.explicit);
  const [first, ...rest] = explicit.length > 0 ? explicit : all;
  const other = rest.find(({ name }) => name !== first?.name);
  if (!other) return first;
  throw new SqlError(468, `Cannot resolve the collation conflict between "${first?.name}" and "${other.name}".`);
}

/** A value computed from `inputs`, which lend it their collation. */
export function derived(sql: string, type: Type, inputs: readonly Value[] = []): Value {
  return { sql, type, nullable: true, collation: isText(type) ? combinedCollation(inputs) : undefined };
}

export function foldsCase(inputs: readonly Value[], databaseDefault: Collation): boolean {
  return ignoresCase(combinedCollation(inputs)?.name ?? databaseDefault);
}

/**
 * SQL that is equal, and sorts, as the value does in T-SQL. It is a plain function of one side, so DuckDB can still
 * hash a join on it. `peers` are all the values in the comparison.
 */
export function comparisonKey(value: Value, databaseDefault: Collation, peers: readonly Value[] = [value]): string {
  if (!isText(value.type)) return value.sql;
  const trimmed = `rtrim(${value.sql}, ' ')`;
  return foldsCase(peers, databaseDefault) ? `lower(${trimmed})` : trimmed;
}

export function sqlList(values: readonly { sql: string }[]): string {
  return values.map(({ sql }) => sql).join(", ");
}
