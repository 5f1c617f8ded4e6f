/**
 * For arrays of some types, PostgreSQL's connector has no placeholder, and sends NULL for a large value that an update
 * left unchanged. So a NULL is in doubt in any column that has ever had a large array, and the table remembers which.
 */
import { looseName } from "../../../core/mapping/names.js";
import type { ChangeColumn, TargetTable } from "../change-rows.js";
import type { RowImage } from "./shapes.js";
import { type FieldSchema, hasPlaceholder } from "./values.js";

/** PostgreSQL moves values out of a row from about 2,000 bytes, which is this many of the widest numbers. */
const LARGE_ARRAY = 125;

const isLarge = (value: unknown): boolean => Array.isArray(value) && value.length >= LARGE_ARRAY;

export class LargeArrays {
  private readonly columns: Set<string>;

  constructor({ columns, rebuilding }: TargetTable) {
    const known = rebuilding ? [] : columns.filter(({ hasLargeArrays }) => hasLargeArrays);
    this.columns = new Set(known.map(({ name }) => looseName(name)));
  }

  see(row: RowImage): void {
    for (const name in row) if (isLarge(row[name])) this.columns.add(looseName(name));
  }

  marked(column: ChangeColumn): ChangeColumn {
    return this.has(column.name) ? { ...column, hasLargeArrays: true } : column;
  }

  /** The column of a NULL that may stand for a value. `former` is what is known of the row before this change. */
  doubtfulNull(row: RowImage, former: RowImage | undefined, fields: FieldSchema[] | undefined): string | undefined {
    if (this.columns.size === 0) return undefined;
    return Object.keys(row).find((name) => {
      if (row[name] !== null || !this.has(name)) return false;
      const schema = fields?.find(({ field }) => field === name);
      const mayHaveBeenLarge = former === undefined || !(name in former) || isLarge(former[name]);
      return mayHaveBeenLarge && !(schema && hasPlaceholder(schema));
    });
  }

  private has(name: string): boolean {
    return this.columns.has(looseName(name));
  }
}
