/** Which changes of key and columns a mirrored table survives. */
import { type Column, type ColumnType, formatColumnType, MAX_COLUMNS, sameColumnType } from "../column-types.js";
import { excerpt, FabdestError } from "../errors.js";
import { checkName } from "../names.js";
import type { Cell } from "../values/cell.js";

export const ROW_MARKER = "__rowMarker__";
export const REBUILD = "rebuild the table from a full load, with `fabdest mirror --rebuild`";

export interface MirroredColumn extends Column {
  /** A source has supplied it, so rows may hold values that a source without it would erase. */
  inUse?: boolean | undefined;
  /** The fingerprint of the hash key, once its values are hashes. */
  hashedWith?: string | undefined;
  /** It has had an array of a size that Debezium may send as NULL when an update leaves it unchanged. */
  hasLargeArrays?: boolean | undefined;
  /** As another tool wrote it: it cannot be NULL. */
  required?: boolean | undefined;
  /** As another tool wrote it: a timestamp without the UTC flag. */
  withoutZone?: boolean | undefined;
}

export interface Shape {
  key: string[];
  columns: MirroredColumn[];
}

/** What Fabric sees of a type. Lengths and fractional digits are only checked by us, so they may change. */
function storedType(type: ColumnType): string {
  if (["char", "varchar", "time", "uniqueidentifier"].includes(type.name)) return "text";
  return type.name === "decimal" ? formatColumnType(type) : type.name;
}

const listed = (names: string[]): string => names.map(excerpt).join(", ");

/** The table's shape once it has taken `wanted`. Columns are added, and never removed. */
export function evolve(label: string, current: Shape | undefined, wanted: Shape): Shape {
  const { key: oldKey = [], columns: oldColumns = [] } = current ?? {};
  const sameKey = oldKey.length === wanted.key.length && oldKey.every((name) => wanted.key.includes(name));
  if (oldKey.length > 0 && wanted.key.length > 0 && !sameKey) {
    const problem = `The key of ${label} is ${listed(oldKey)}, and Fabric cannot change it to ${listed(wanted.key)}.`;
    throw new FabdestError("CHANGE_REFUSED", problem, `Keep the key, or ${REBUILD}.`);
  }
  const columns = new Map(oldColumns.map((column) => [column.name.toLowerCase(), column]));
  for (const column of wanted.columns) {
    const old = columns.get(checkName("column", column.name).toLowerCase());
    if (column.name.toLowerCase() === ROW_MARKER.toLowerCase() || (old && old.name !== column.name)) {
      const problem = `${label} cannot have a column ${excerpt(column.name)} beside ${excerpt(old?.name ?? ROW_MARKER)}.`;
      throw new FabdestError("CHANGE_REFUSED", problem, "Rename one: Fabric takes no notice of their case.");
    }
    if (old && storedType(old.type) !== storedType(column.type)) {
      const [from, to] = [old.type, column.type].map(formatColumnType);
      const problem = `The column ${excerpt(column.name)} of ${label} is ${from}, and sending ${to} would stop the table.`;
      throw new FabdestError("CHANGE_REFUSED", problem, `Keep ${from}, or ${REBUILD}.`);
    }
    const inUse = old?.inUse || column.inUse;
    const hashedWith = column.hashedWith ?? old?.hashedWith;
    const hasLargeArrays = old?.hasLargeArrays || column.hasLargeArrays;
    columns.set(column.name.toLowerCase(), {
      ...(old ?? column),
      type: column.type,
      inUse,
      hashedWith,
      hasLargeArrays,
    });
  }
  if (columns.size > MAX_COLUMNS) {
    const problem = `${label} would have ${columns.size} columns, and Fabric shows at most ${MAX_COLUMNS}.`;
    throw new FabdestError("LIMIT_EXCEEDED", problem, "Send fewer columns.");
  }
  return { key: oldKey.length > 0 ? oldKey : wanted.key, columns: [...columns.values()] };
}

export function sameShape(a: Shape, b: Shape): boolean {
  const sameColumn = (column: Column, index: number): boolean => {
    const other = b.columns[index];
    return other?.name === column.name && sameColumnType(other.type, column.type);
  };
  return a.key.length === b.key.length && a.columns.length === b.columns.length && a.columns.every(sameColumn);
}

/** What a delete holds in a column that cannot be NULL. Fabric reads only its key. */
export function filler({ name }: ColumnType): Cell {
  return name === "bit" ? false : name === "varchar" ? "" : name === "varbinary" ? new Uint8Array(0) : 0;
}
