import { cellAt } from "../../core/batch/cells.js";
import type { Vector } from "../../core/batch/vector.js";

export type Ordered = number | bigint | string;

const HIGH_UNIT = /[\ud800-\uffff]/;
const HIGH_UNITS = new RegExp(HIGH_UNIT, "g");

/** Delta orders text by code point. JavaScript puts surrogate pairs below U+E000, so the two ranges change places. */
export function ordered(cell: Ordered): Ordered {
  if (typeof cell !== "string" || !HIGH_UNIT.test(cell)) return cell;
  return cell.replace(HIGH_UNITS, (unit) => {
    const code = unit.charCodeAt(0);
    return String.fromCharCode(code >= 0xe000 ? code - 0x800 : code + 0x2000);
  });
}

/** Of text or integers: negative where the row `a` comes first. UTF-8 bytes are in the order of their code points. */
function compareRows({ view, width, starts, ends }: Vector, a: number, b: number): number {
  if (width === 4) return view.getInt32(a * 4, true) - view.getInt32(b * 4, true);
  if (width === 8) {
    return (
      view.getInt32(a * 8 + 4, true) - view.getInt32(b * 8 + 4, true) ||
      view.getUint32(a * 8, true) - view.getUint32(b * 8, true)
    );
  }
  const startA = starts[a] as number;
  const startB = starts[b] as number;
  const lengthA = (ends[a] as number) - startA;
  const lengthB = (ends[b] as number) - startB;
  const shared = Math.min(lengthA, lengthB);
  let at = 0;
  while (at + 4 <= shared && view.getInt32(startA + at, true) === view.getInt32(startB + at, true)) at += 4;
  while (at < shared && view.getUint8(startA + at) === view.getUint8(startB + at)) at++;
  return at < shared ? view.getUint8(startA + at) - view.getUint8(startB + at) : lengthA - lengthB;
}

/** The smallest and the largest value of a column. */
export class Bounds {
  nullCount = 0;
  min: { cell: Ordered; order: Ordered } | undefined;
  max: { cell: Ordered; order: Ordered } | undefined;

  add(vector: Vector): void {
    let [least, most] = [-1, -1];
    for (let row = 0; row < vector.length; row++) {
      if (vector.isNull(row)) this.nullCount++;
      else if (most < 0) least = most = row;
      else if (compareRows(vector, row, most) >= 0) most = row;
      else if (compareRows(vector, row, least) < 0) least = row;
    }
    for (const row of most < 0 ? [] : [least, most]) {
      const cell = cellAt(vector, row) as Ordered;
      const order = ordered(cell);
      if (!this.min || order < this.min.order) this.min = { cell, order };
      if (!this.max || order > this.max.order) this.max = { cell, order };
    }
  }
}
