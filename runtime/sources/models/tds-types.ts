/** The column type that holds each of SQL Server's. */
import { type ColumnType, INSTANT, TEXT } from "../../../core/column-types.js";
import { type DriverType, isUtf8Text } from "../../../fabric/sql/exact-values.js";

const MAX_SIZED_BYTES = 8000;
const MONEY: ColumnType = { name: "decimal", precision: 19, scale: 4 };

const sized = (name: "varchar" | "varbinary", bytes: number): ColumnType => ({
  name,
  length: bytes >= 1 && bytes <= MAX_SIZED_BYTES ? bytes : "max",
});

/** Undefined for `sql_variant`, whose numbers the driver rounds. */
export function columnTypeOf(described: DriverType): ColumnType | undefined {
  const { type, dataLength = 0, precision = 38, scale = 0 } = described;
  // A type's nullable form ends in N, and tells its size by `dataLength`.
  switch (type.name.replace(/N$/, "")) {
    case "Bit":
      return { name: "bit" };
    case "TinyInt":
    case "SmallInt":
      return { name: "smallint" };
    case "Int":
      return { name: dataLength === 8 ? "bigint" : dataLength === 1 || dataLength === 2 ? "smallint" : "int" };
    case "BigInt":
      return { name: "bigint" };
    case "Real":
      return { name: "real" };
    case "Float":
      return { name: dataLength === 4 ? "real" : "float" };
    case "Decimal":
    case "Numeric":
      return { name: "decimal", precision, scale };
    case "Money":
    case "SmallMoney":
      return MONEY;
    case "Date":
      return { name: "date" };
    case "Time":
      return { name: "time", scale: Math.min(scale, 6) };
    case "DateTime2":
    case "DateTimeOffset":
      return { name: "datetime2", scale: Math.min(scale, 6) };
    case "DateTime":
    case "SmallDateTime":
      return INSTANT;
    case "UniqueIdentifier":
      return { name: "uniqueidentifier" };
    // A byte of a code page, or a unit of UTF-16, takes up to three bytes in UTF-8.
    case "Char":
    case "VarChar":
      return sized("varchar", isUtf8Text(described) ? dataLength : dataLength * 3);
    case "NChar":
    case "NVarChar":
      return sized("varchar", (dataLength / 2) * 3);
    case "Binary":
    case "VarBinary":
      return sized("varbinary", dataLength);
    case "Image":
    case "UDT":
      return { name: "varbinary", length: "max" };
    case "Variant":
      return undefined;
    default:
      return TEXT;
  }
}
