/** A decimal is stored as an integer of any width, and a vector holds it in the width that its precision calls for. */
import { VectorBuilder } from "../../../core/batch/builder.js";
import { viewOf } from "../../../core/batch/bytes.js";
import { cellAt } from "../../../core/batch/cells.js";
import { layoutOf, NUMBER, Vector, widthOf } from "../../../core/batch/vector.js";
import { type ColumnType, TEXT } from "../../../core/column-types.js";
import { formatDecimal } from "../../../core/values/numbers.js";

export type DecimalType = ColumnType & { name: "decimal" };

/** The last 32 bits before `end` of a big-endian integer that is not empty. Before its start lies its sign. */
function wordBefore(view: DataView, start: number, end: number): number {
  if (end - start >= 4) return view.getInt32(end - 4);
  let word = view.getInt8(start) >> 7;
  for (let at = start; at < end; at++) word = (word << 8) | view.getUint8(at);
  return word;
}

/** Undefined where a value is wider than its type says. */
function resized(stored: Vector, type: DecimalType): Vector | undefined {
  const { view, length, starts, ends, width: storedWidth } = stored;
  const width = widthOf(layoutOf(type));
  const bytes = Buffer.allocUnsafe(length * width);
  const into = viewOf(bytes);
  const isLittleEndian = width < 16;
  for (let row = 0; row < length; row++) {
    const start = storedWidth === 0 ? (starts[row] as number) : row * storedWidth;
    const size = storedWidth === 0 ? (ends[row] as number) - start : storedWidth;
    if (size === 0) return undefined;
    // From the lowest word up. Those that do not fit must only repeat the sign of the last that does.
    for (let done = 0, sign = 0; done < width || done < size; done += 4) {
      const word =
        done >= size
          ? sign
          : storedWidth === 0
            ? wordBefore(view, start, start + size - done)
            : view.getInt32(start + done, true);
      if (done < width) into.setInt32(row * width + (isLittleEndian ? done : 12 - done), word, isLittleEndian);
      else if (word !== sign) return undefined;
      sign = word >> 31;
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
  if (stored.layout === layoutOf(type)) return stored.with({}, type);
  return resized(stored, type) ?? asText(stored, type.scale);
}
