/** A decimal is stored as an integer of any width, and a vector holds it in the width that its precision calls for. */
import { VectorBuilder } from "../../../core/batch/builder.js";
import { viewOf } from "../../../core/batch/bytes.js";
import { cellAt } from "../../../core/batch/cells.js";
import { layoutOf, NUMBER, Vector, widthOf } from "../../../core/batch/vector.js";
import { type ColumnType, TEXT } from "../../../core/column-types.js";
import { formatDecimal } from "../../../core/values/numbers.js";

export type DecimalType = ColumnType & { name: "decimal" };

/** Of a big-endian integer of `size` bytes: the word that starts `below` bytes above its low end. Above it lies its sign. */
function wordOf(view: DataView, start: number, size: number, below: number): number {
  const rest = size - below;
  if (rest >= 4) return view.getInt32(start + rest - 4);
  if (rest <= 0) return view.getInt8(start) >> 7;
  if (size >= 4) return view.getInt32(start) >> (32 - rest * 8);
  return (
    ((view.getInt8(start) << 16) | (view.getUint8(start + (size >> 1)) << 8) | view.getUint8(start + size - 1)) >>
    (24 - size * 8)
  );
}

/** Whether each value fits this width, as it must unless the file is at odds with its own schema. */
function allFit({ view, length, starts, ends }: Vector, width: number): boolean {
  for (let row = 0; row < length; row++) {
    const start = starts[row] as number;
    const size = (ends[row] as number) - start;
    if (size === 0) return false;
    for (let below = width; below < size; below += 4) {
      if (wordOf(view, start, size, below) !== wordOf(view, start, size, width - 4) >> 31) return false;
    }
  }
  return true;
}

function fromBytes({ view, length, starts, ends }: Vector, type: DecimalType, width: number): Vector {
  const bytes = Buffer.allocUnsafe(length * width);
  const into = viewOf(bytes);
  for (let row = 0, at = 0; row < length; row++, at += width) {
    const start = starts[row] as number;
    const size = (ends[row] as number) - start;
    if (width === 16) {
      into.setInt32(at, wordOf(view, start, size, 12));
      into.setInt32(at + 4, wordOf(view, start, size, 8));
      into.setInt32(at + 8, wordOf(view, start, size, 4));
      into.setInt32(at + 12, wordOf(view, start, size, 0));
    } else {
      into.setInt32(at, wordOf(view, start, size, 0), true);
      if (width === 8) into.setInt32(at + 4, wordOf(view, start, size, 4), true);
    }
  }
  return new Vector(type, length, { bytes, view: into });
}

function asText(stored: Vector, scale: number): Vector {
  const texts = new VectorBuilder(TEXT);
  for (let row = 0; row < stored.length; row++) {
    const cell = cellAt(stored, row) as number | bigint | Uint8Array;
    const unscaled =
      typeof cell === "object"
        ? BigInt.asIntN(cell.length * 8, BigInt(`0x0${Buffer.from(cell).toString("hex")}`))
        : cell;
    texts.addText(formatDecimal(unscaled, scale), NUMBER);
  }
  return texts.vector();
}

export function readDecimals(stored: Vector, type: DecimalType): Vector {
  if (type.precision > 38) return asText(stored, type.scale);
  const layout = layoutOf(type);
  if (stored.layout === layout) return stored.with({}, type);
  // An integer of another width stays as it is, under the precision that goes with that width.
  if (stored.width > 0) return stored.with({}, { ...type, precision: stored.width === 4 ? 9 : 18 });
  return allFit(stored, widthOf(layout)) ? fromBytes(stored, type, widthOf(layout)) : asText(stored, type.scale);
}
