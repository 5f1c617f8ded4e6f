/** SQL that gives a stored value as another type. CAST alone would cut a float to six digits, and round in silence. */
import { type ColumnType, TEXT } from "../../core/column-types.js";
import { cast, tryCast } from "../sql/render.js";

const SHORT_TEXT: ColumnType = { name: "varchar", length: 60 };
/** A float with more decimals than this is written with an exponent. */
const MAX_FLOAT_DECIMALS = 24;

const trimEnd = (text: string, char: string): string =>
  `REPLACE(RTRIM(REPLACE(${text}, '${char}', ' ')), ' ', '${char}')`;

/** With the fewest decimals that read back as the same number. */
function floatText(column: string, type: ColumnType): string {
  const spellings = Array.from({ length: MAX_FLOAT_DECIMALS + 1 }, (_, scale) => {
    const text = cast(tryCast(column, { name: "decimal", precision: 38, scale }), SHORT_TEXT);
    return `WHEN ${tryCast(text, type)} = ${column} THEN ${text}`;
  });
  return `CASE ${spellings.join(" ")} ELSE CONVERT(varchar(60), ${column}, 3) END`;
}

/** ISO 8601 in UTC, with six decimals where three would lose something. */
function instantText(column: string): string {
  const full = `REPLACE(CONVERT(varchar(26), CAST(${column} AS datetime2(6)), 121), ' ', 'T')`;
  return `REPLACE(${full} + 'Z', '000Z', 'Z')`;
}

/** As the runtime spells the same value in a text column. */
function textOf(column: string, type: ColumnType): string {
  switch (type.name) {
    case "bit":
      return `CASE ${column} WHEN 1 THEN 'true' WHEN 0 THEN 'false' END`;
    case "real":
    case "float":
      return floatText(column, type);
    case "decimal":
      return type.scale === 0 ? cast(column, TEXT) : trimEnd(trimEnd(cast(column, SHORT_TEXT), "0"), ".");
    case "date":
      return `CONVERT(varchar(10), ${column}, 23)`;
    case "datetime2":
      return instantText(column);
    case "uniqueidentifier":
      return `LOWER(${cast(column, SHORT_TEXT)})`;
    default:
      return cast(column, TEXT);
  }
}

const isFloat = ({ name }: ColumnType): boolean => name === "float" || name === "real";

/** NULL where the value does not fit. A float becomes the decimal that it is written as, not its binary expansion. */
export function converted(column: string, from: ColumnType, to: ColumnType): string {
  if (to.name === "varchar" && to.length === "max") return textOf(column, from);
  return tryCast(isFloat(from) && to.name === "decimal" ? floatText(column, from) : column, to);
}

/** The condition under which `converted` does not keep a value. Text keeps every one. */
export function conversionChanges(column: string, from: ColumnType, to: ColumnType): string | undefined {
  if (to.name === "varchar" && to.length === "max") return undefined;
  if (from.name === "bigint" && to.name === "float") {
    // Some larger numbers are floats too, but would be shown with other digits.
    return `${column} > ${Number.MAX_SAFE_INTEGER} OR ${column} < -${Number.MAX_SAFE_INTEGER}`;
  }
  const there = converted(column, from, to);
  const back = tryCast(isFloat(from) ? cast(there, SHORT_TEXT) : there, from);
  return `${column} IS NOT NULL AND COALESCE(CASE WHEN ${back} = ${column} THEN 0 END, 1) = 1`;
}
