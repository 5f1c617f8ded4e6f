import { type ColumnType, INSTANT } from "../../../core/column-types.js";
import { TypedCell } from "../../../core/values/cell.js";
import { TypeFinder } from "../../../core/values/type-finder.js";
import { type CellValue, DATE, TimeOfDay } from "./formats.js";

/** The type of a column's cells. One with any text has none, as in a CSV file, so a stray word widens no table. */
export class CellTypes {
  /** A number, a truth value or a text. */
  private readonly plain = new TypeFinder();
  private readonly calendar = new Set<"date" | "instant" | "time">();
  /** Excel keeps 15 digits of what is typed, so a longer id has lost its last ones. */
  hasLongNumber = false;

  see(value: CellValue | undefined): void {
    if (value instanceof TimeOfDay) this.calendar.add("time");
    else if (value instanceof TypedCell) this.calendar.add(value.type === DATE ? "date" : "instant");
    else this.plain.see(value);
    if (typeof value === "number" && Math.abs(value) >= 1e15) this.hasLongNumber = true;
  }

  get type(): ColumnType | undefined {
    const { plain, calendar } = this;
    if (calendar.size === 0) return plain.kind === "text" ? undefined : plain.type;
    if (plain.kind !== undefined) return undefined;
    if (calendar.has("time")) return calendar.size === 1 ? { name: "time", scale: 6 } : undefined;
    return calendar.has("instant") ? INSTANT : DATE;
  }
}
