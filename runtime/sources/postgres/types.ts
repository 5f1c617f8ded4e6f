/** The column type that holds each of PostgreSQL's. */
import pg from "pg";
import { type ColumnType, INSTANT, TEXT } from "../../../core/column-types.js";

export const OID: typeof pg.types.builtins = pg.types.builtins;
const TYPES = new Map<number, ColumnType>([
  [OID.BOOL, { name: "bit" }],
  [OID.INT2, { name: "smallint" }],
  [OID.INT4, { name: "int" }],
  [OID.INT8, { name: "bigint" }],
  [OID.FLOAT4, { name: "real" }],
  [OID.FLOAT8, { name: "float" }],
  [OID.DATE, { name: "date" }],
  [OID.TIME, { name: "time", scale: 6 }],
  [OID.TIMESTAMP, INSTANT],
  [OID.TIMESTAMPTZ, INSTANT],
  [OID.UUID, { name: "uniqueidentifier" }],
  [OID.BYTEA, { name: "varbinary", length: "max" }],
]);

/** Any type without a match is text, in PostgreSQL's own spelling. */
export function columnTypeOf(oid: number, typeModifier: number): ColumnType {
  const modifier = typeModifier - 4;
  if (oid === OID.NUMERIC) {
    if (modifier < 0) return { name: "decimal", precision: 38, scale: 18 };
    // The scale is a signed number of 11 bits, and may exceed the precision.
    const [digits, scale] = [modifier >> 16, (modifier << 21) >> 21];
    const precision = Math.max(digits - Math.min(scale, 0), scale);
    return precision <= 38 ? { name: "decimal", precision, scale: Math.max(scale, 0) } : TEXT;
  }
  // PostgreSQL counts characters, and Fabric counts bytes, of which one character takes up to four.
  const isBounded = (oid === OID.VARCHAR || oid === OID.BPCHAR) && modifier > 0 && modifier <= 2000;
  return isBounded ? { name: "varchar", length: modifier * 4 } : (TYPES.get(oid) ?? TEXT);
}
