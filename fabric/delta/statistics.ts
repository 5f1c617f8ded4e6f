/** The smallest and largest keys of each data file, by which a sync leaves most files unread. */
import { parse, stringify } from "lossless-json";
import { cellsOf } from "../../core/batch/cells.js";
import type { Vector } from "../../core/batch/vector.js";
import type { Column } from "../../core/column-types.js";
import { formatDate } from "../../core/values/calendar.js";
import type { AddFile } from "./actions.js";
import { Bounds, type Ordered, ordered } from "./bounds.js";
import { partitionCell } from "./partitions.js";
import type { DeltaColumn } from "./schema.js";

/** Writers round the bounds of other types, each in its own way. */
const ORDERED_TYPES = new Set(["smallint", "int", "bigint", "date", "varchar"]);
const MAX_BOUND_LENGTH = 256;
/** Of more rows than this, only the range is kept. */
const MAX_LISTED_KEYS = 100_000;

export const isOrdered = ({ type }: Column): boolean => ORDERED_TYPES.has(type.name);

export function formatStatistics(rowCount: number, columns: [Column, Bounds][]): string {
  const each = (pick: (bounds: Bounds) => Ordered | undefined): object =>
    Object.fromEntries(
      columns.flatMap(([{ name, type }, bounds]) => {
        const bound = pick(bounds);
        if (bound === undefined || String(bound).length > MAX_BOUND_LENGTH) return [];
        return [[name, type.name === "date" ? formatDate(bound as number) : bound]];
      }),
    );
  return stringify({
    numRecords: rowCount,
    minValues: each(({ min }) => min?.cell),
    maxValues: each(({ max }) => max?.cell),
    nullCount: Object.fromEntries(columns.map(([{ name }, { nullCount }]) => [name, nullCount])),
  }) as string;
}

interface Statistics {
  minValues?: Record<string, unknown>;
  maxValues?: Record<string, unknown>;
}

/** A file's statistics, with the bounds of these columns alone. */
export function statisticsOf({ stats }: AddFile, columns: DeltaColumn[]): string | undefined {
  if (!stats) return undefined;
  const all = parse(stats) as Record<string, object | undefined>;
  const isKept = ([name]: [string, unknown]): boolean => columns.some(({ stored }) => stored.name === name);
  const parts = ["minValues", "maxValues", "nullCount"].map((part) => [
    part,
    Object.fromEntries(Object.entries(all[part] ?? {}).filter(isKept)),
  ]);
  return stringify({ numRecords: all.numRecords, ...Object.fromEntries(parts) });
}

/** A file's bounds for a column, where the log has them. Large integers are rounded, which keeps their order. */
function boundsIn(file: AddFile, column: DeltaColumn): [number, number] | [string, string] | undefined {
  const { minValues, maxValues } = JSON.parse(file.stats || "{}") as Statistics;
  const [min, max] = column.isPartition
    ? [partitionCell(column, file), partitionCell(column, file)]
    : [minValues?.[column.stored.name], maxValues?.[column.stored.name]];
  if (column.type.name === "varchar") {
    // A writer may cut a long maximum short, and mark the cut with a high character.
    if (typeof min !== "string" || typeof max !== "string") return undefined;
    return [ordered(min) as string, `${ordered(max.replace(/[\x7f\ufffd]$/, ""))}\uffff\uffff`];
  }
  const [low, high] = [min, max].map((bound) =>
    typeof bound === "string" ? Date.parse(bound) / 86_400_000 : Number(bound ?? Number.NaN),
  ) as [number, number];
  return low <= high ? [low, high] : undefined;
}

/** The values that a source has in one key column. */
export class WantedValues {
  private readonly range = new Bounds();
  private rowCount = 0;
  /** Text is without its trailing blanks. */
  private listed: Set<Ordered> | undefined = new Set();
  private sorted: Ordered[] | undefined;

  add(vector: Vector): void {
    this.range.add(vector);
    this.rowCount += vector.length;
    if (this.rowCount > MAX_LISTED_KEYS) this.listed = undefined;
    if (!this.listed) return;
    for (const cell of cellsOf(vector)) this.listed.add(typeof cell === "string" ? withoutBlanks(cell) : Number(cell));
  }

  /** False only where the file is sure to hold none of them. Call it after the last `add`. */
  mayBeIn(file: AddFile, column: DeltaColumn): boolean {
    const { min, max, nullCount } = this.range;
    if (nullCount > 0) return true;
    if (!min || !max) return false;
    const bounds = boundsIn(file, column);
    if (!bounds) return true;
    // Blanks may follow a wanted value in the file, so all that sorts as low as a blank is cut from the minimum.
    const low = typeof bounds[0] === "string" ? withoutLowTail(bounds[0]) : bounds[0];
    if (!this.listed) {
      const [least, most] =
        typeof min.order === "string" ? [withoutLowTail(min.order), max.order] : [Number(min.order), Number(max.order)];
      return most >= low && least <= bounds[1];
    }
    this.sorted ??= [...this.listed].map(ordered).sort((a, b) => (a < b ? -1 : 1));
    const next = firstAtLeast(this.sorted, low);
    return next !== undefined && next <= bounds[1];
  }
}

function withoutBlanks(text: string): string {
  let end = text.length;
  while (text[end - 1] === " ") end--;
  return text.slice(0, end);
}

/** `a` must count as within bounds that start at `a\t` or `a `, because the file may hold `a `. */
function withoutLowTail(text: string): string {
  for (let index = 0; index < text.length; index++) {
    if (text.charCodeAt(index) > 32) continue;
    let end = index;
    while (text[end] === " ") end++;
    if (!(text.charCodeAt(end) > 32)) return text.slice(0, index);
    index = end;
  }
  return text;
}

function firstAtLeast(sorted: Ordered[], value: Ordered): Ordered | undefined {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((sorted[middle] as Ordered) < value) low = middle + 1;
    else high = middle;
  }
  return sorted[low];
}
