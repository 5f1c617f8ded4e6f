/** Which type holds which, and what a column may widen to. */

import { type ColumnType, INSTANT, parquetColumnType, sameColumnType, TEXT } from "../column-types.js";
import { MAX_PRECISION } from "../values/type-finder.js";

const INTEGER_DIGITS: Partial<Record<ColumnType["name"], number>> = { smallint: 5, int: 10, bigint: 19 };
/** Delta widens no whole number to a decimal with fewer. */
const LEAST_WHOLE_DIGITS = 10;

export const isNumberType = ({ name }: ColumnType): boolean =>
  name in INTEGER_DIGITS || name === "decimal" || name === "real" || name === "float";

/** Whether ALTER COLUMN makes this change. Fabric does so only where every value stays as it is. */
export function widensInPlace(from: ColumnType, to: ColumnType): boolean {
  const digits = INTEGER_DIGITS[from.name];
  if (digits !== undefined) {
    if (to.name in INTEGER_DIGITS) return (INTEGER_DIGITS[to.name] ?? 0) >= digits;
    if (from.name === "bigint") return false;
    return to.name === "float" || (to.name === "decimal" && to.precision - to.scale >= LEAST_WHOLE_DIGITS);
  }
  if (from.name === "real" && to.name === "float") return true;
  if (from.name !== to.name) return false;
  if (from.name === "decimal" && to.name === "decimal") {
    return to.scale >= from.scale && to.precision - to.scale >= from.precision - from.scale;
  }
  if ("scale" in from && "scale" in to) return to.scale >= from.scale;
  return !("length" in from && "length" in to) || to.length === "max" || Number(from.length) <= to.length;
}

/** Whether every cell of the type `narrow` is the same cell in a column of the type `wide`. */
export function holds(wide: ColumnType, narrow: ColumnType): boolean {
  if (sameColumnType(wide, narrow)) return true;
  const cells: ColumnType = narrow.name === "char" ? { ...narrow, name: "varchar" } : narrow;
  if (wide.name === "varchar") return widensInPlace(parquetColumnType(cells), wide);
  if (wide.name === "decimal" && narrow.name === "decimal" && wide.scale !== narrow.scale) return false;
  const isAlike = wide.name === cells.name || (wide.name in INTEGER_DIGITS && cells.name in INTEGER_DIGITS);
  return isAlike && widensInPlace(cells, wide);
}

/** Whether a column can take the new type, given that the values in it fit. */
export function canWiden(from: ColumnType, to: ColumnType): boolean {
  if (widensInPlace(from, to)) return true;
  if (sameColumnType(to, TEXT)) return from.name !== "varbinary";
  if (from.name === "date") return to.name === "datetime2";
  return isNumberType(from) && (to.name === "float" || to.name === "decimal");
}

/**
 * What to try, in order, for a column whose type was found from its first values. `incoming` is the source's own type.
 * Only a source that says it has more than numbers makes text of them: a stray word in a CSV file does not.
 */
export function widerTypes(stored: ColumnType, incoming: ColumnType | undefined): ColumnType[] {
  const decimal = (scale: number): ColumnType => ({ name: "decimal", precision: MAX_PRECISION, scale });
  const scales = [stored, incoming].flatMap((type) => (type?.name === "decimal" ? [type.scale] : []));
  const numbers: ColumnType[] = [
    { name: "bigint" },
    ...(scales.length > 0 ? [Math.max(...scales), ...scales].map(decimal) : [{ name: "float" } as const, decimal(0)]),
    decimal(18),
  ];
  const others: ColumnType[] = stored.name === "date" ? [INSTANT] : [];
  const sameKind = incoming?.name === stored.name && widensInPlace(stored, incoming) ? [incoming] : [];
  const text = incoming || stored.name === "varchar" ? [TEXT] : [];
  return [...sameKind, ...(isNumberType(stored) ? numbers : others), ...text].filter(
    (type) => !sameColumnType(type, stored) && canWiden(stored, type),
  );
}
