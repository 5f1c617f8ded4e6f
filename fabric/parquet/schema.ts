import { type Layout, layoutOf } from "../../core/batch/vector.js";
import type { Column, ColumnType } from "../../core/column-types.js";
import type { SchemaElement } from "./hyparquet.js";

const PHYSICAL: Record<Layout, Partial<SchemaElement>> = {
  boolean: { type: "BOOLEAN" },
  int32: { type: "INT32" },
  int64: { type: "INT64" },
  int128: { type: "FIXED_LEN_BYTE_ARRAY", type_length: 16 },
  float32: { type: "FLOAT" },
  float64: { type: "DOUBLE" },
  text: { type: "BYTE_ARRAY", converted_type: "UTF8", logical_type: { type: "STRING" } },
  bytes: { type: "BYTE_ARRAY" },
};

function annotation(type: ColumnType): Partial<SchemaElement> {
  switch (type.name) {
    case "smallint":
      // The library writes the INTEGER logical type in a form that other readers refuse.
      return { converted_type: "INT_16" };
    case "date":
      return { converted_type: "DATE", logical_type: { type: "DATE" } };
    case "datetime2":
      // Without the UTC flag Fabric reads the column as a bigint, or leaves it out.
      return {
        converted_type: "TIMESTAMP_MICROS",
        logical_type: { type: "TIMESTAMP", isAdjustedToUTC: true, unit: "MICROS" },
      };
    case "decimal": {
      const { precision, scale } = type;
      return { converted_type: "DECIMAL", precision, scale, logical_type: { type: "DECIMAL", precision, scale } };
    }
    default:
      return {};
  }
}

/** Open mirroring stops a table whose types or nullability change, so one that another tool began keeps its ways. */
export interface ParquetColumn extends Column {
  /** It must then have a value in every row. */
  required?: boolean | undefined;
  /** A timestamp without the UTC flag. */
  withoutZone?: boolean | undefined;
  /** For a Delta table that maps its columns. */
  fieldId?: number | undefined;
}

export function schemaElement({ name, type, required, withoutZone, fieldId }: ParquetColumn): SchemaElement {
  const logical: Partial<SchemaElement> = withoutZone
    ? { logical_type: { type: "TIMESTAMP", isAdjustedToUTC: false, unit: "MICROS" } }
    : annotation(type);
  const repetition = required ? "REQUIRED" : "OPTIONAL";
  return { name, repetition_type: repetition, field_id: fieldId, ...PHYSICAL[layoutOf(type)], ...logical };
}
