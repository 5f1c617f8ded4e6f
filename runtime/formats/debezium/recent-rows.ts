/** The rows that the latest messages held, for the values that an update leaves out. */
import type { RowImage } from "./shapes.js";

/** Up to twice as much is remembered. */
const [MAX_ROWS, MAX_CHARS] = [25_000, 16 * 2 ** 20];

export class RecentRows {
  private latest = new Map<string, RowImage>();
  private earlier = new Map<string, RowImage>();
  private latestChars = 0;

  get(id: string): RowImage | undefined {
    return this.latest.get(id) ?? this.earlier.get(id);
  }

  set(id: string, row: RowImage): void {
    this.latest.set(id, row);
    for (const name in row) {
      const value = row[name];
      this.latestChars += typeof value === "string" ? value.length : Array.isArray(value) ? value.length * 8 : 8;
    }
    if (this.latest.size < MAX_ROWS && this.latestChars < MAX_CHARS) return;
    [this.earlier, this.latest, this.latestChars] = [this.latest, new Map(), 0];
  }
}
