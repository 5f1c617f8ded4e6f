/** Quick ways from a vector of fixed width, such as Parquet's or a program's, to a column of fixed width. */
import { withRoom } from "../batch/bytes.js";
import { layoutOf, type Vector, widthOf } from "../batch/vector.js";
import type { ColumnType } from "../column-types.js";
import { FIRST_DAY, LAST_DAY, MICROS_PER_DAY } from "../values/calendar.js";
import { scaledDouble } from "../values/numbers.js";
import { POWERS_OF_TEN } from "../values/plain-number.js";
import { type Conversion, type FixedLoop, scaleOf } from "./quick-loop.js";
import { capacityOf, writeInteger } from "./quick-numbers.js";
import { FIRST_DAY_OF_9999 } from "./sap-values.js";

const TWO_TO_32 = 4_294_967_296;
/** Keeps a bound clear of the rounding in a double that stands for a longer integer. */
const MARGIN = 1 - 1e-15;

/** Vectors are converted one at a time, so they can share this. */
let doubles = new Float64Array(0);
let doublesOf: Vector | undefined;

/** Each value as a double, which is exact for a safe integer. Valid until the next call. */
function asDoubles(vector: Vector): Float64Array {
  if (vector === doublesOf) return doubles;
  const { view, length, layout } = vector;
  const into = withRoom(doubles, length);
  [doubles, doublesOf] = [into, vector];
  if (layout === "int32") for (let row = 0; row < length; row++) into[row] = view.getInt32(row * 4, true);
  else if (layout === "float64") for (let row = 0; row < length; row++) into[row] = view.getFloat64(row * 8, true);
  else if (layout === "float32") for (let row = 0; row < length; row++) into[row] = view.getFloat32(row * 4, true);
  else if (layout === "int64") {
    for (let row = 0; row < length; row++)
      into[row] = view.getInt32(row * 8 + 4, true) * TWO_TO_32 + view.getUint32(row * 8, true);
  } else {
    for (let row = 0, at = 0; row < length; row++, at += 16) {
      const high = view.getInt32(at) * TWO_TO_32 + view.getUint32(at + 4);
      into[row] = (high * TWO_TO_32 + view.getUint32(at + 8)) * TWO_TO_32 + view.getUint32(at + 12);
    }
  }
  return into;
}

const isExact = ({ name }: ColumnType): boolean => ["smallint", "int", "bigint", "decimal"].includes(name);
const isFloat = ({ name }: ColumnType): boolean => name === "float" || name === "real";

/** The column's cells lie strictly between these. Under SAP's rules, dates near either end mean something else. */
function boundsOf({ type, sap }: Conversion): [low: number, high: number] {
  if (type.name === "date") return sap?.isKey ? [0, 0] : [FIRST_DAY - 1, sap ? FIRST_DAY_OF_9999 : LAST_DAY + 1];
  if (type.name === "datetime2") {
    return sap?.isKey ? [0, 0] : [FIRST_DAY * MICROS_PER_DAY * MARGIN, (LAST_DAY + 1) * MICROS_PER_DAY * MARGIN];
  }
  const limit = isExact(type) && type.name !== "bigint" ? capacityOf(type).limit * MARGIN : Number.POSITIVE_INFINITY;
  return [-limit, limit];
}

/** Whether the vector's values are the column's already. A file may hold values that its own type does not. */
export function holdsFixed(conversion: Conversion, vector: Vector): boolean {
  const { type } = conversion;
  const { type: own, validity, length } = vector;
  const isAlike = isExact(type) ? isExact(own) && scaleOf(own) === scaleOf(type) : own.name === type.name;
  if (!isAlike || vector.layout !== layoutOf(type) || scaleOf(own) > scaleOf(type)) return false;
  if (type.name === "bit" || type.name === "bigint" || type.name === "int") return true;
  const [low, high] = boundsOf(conversion);
  const values = asDoubles(vector);
  for (let row = 0; row < length; row++) {
    const value = values[row] as number;
    if (!(value > low && value < high) && validity?.[row] !== 0) return false;
  }
  return true;
}

/** The cell is the value times `factor`, over `divisor`. The value is a multiple of `step`. */
interface Scaling {
  factor: number;
  divisor: number;
  step: number;
}

function scalingOf(from: ColumnType, { type, sap }: Conversion): Scaling | undefined {
  const same = { factor: 1, divisor: 1, step: 1 };
  if (isExact(type) && isExact(from) && scaleOf(from) <= scaleOf(type)) {
    return { ...same, factor: POWERS_OF_TEN[scaleOf(type) - scaleOf(from)] as number };
  }
  if (from.name === "date") return type.name === "date" ? same : undefined;
  if (from.name !== "datetime2") return undefined;
  if (type.name === "date" && !sap) return { ...same, divisor: MICROS_PER_DAY, step: MICROS_PER_DAY };
  return type.name === "datetime2" ? { ...same, step: 10 ** (6 - type.scale) } : undefined;
}

function integerLoop(
  conversion: Conversion,
  { factor, divisor, step }: Scaling,
  floatScale: number | undefined,
): FixedLoop {
  const width = widthOf(layoutOf(conversion.type));
  const [low, high] = boundsOf(conversion);
  return (vector, firstRow, into) => {
    const { validity, length } = vector;
    const values = asDoubles(vector);
    for (let row = firstRow; row < length; row++) {
      if (validity !== undefined && validity[row] === 0) continue;
      const value =
        floatScale === undefined ? (values[row] as number) : scaledDouble(values[row] as number, floatScale);
      const cell = (value * factor) / divisor;
      const isWhole = Number.isSafeInteger(value * factor) && Math.floor(value / step) * step === value;
      if (!(isWhole && cell > low && cell < high)) return row;
      writeInteger(into, row, width, cell);
    }
    return length;
  };
}

function floatLoop(isReal: boolean, limit: number): FixedLoop {
  return (vector, firstRow, into) => {
    const { validity, length } = vector;
    const values = asDoubles(vector);
    for (let row = firstRow; row < length; row++) {
      if (validity !== undefined && validity[row] === 0) continue;
      const value = values[row] as number;
      if (!(Math.abs(value) <= limit) || (isReal && Math.fround(value) !== value)) return row;
      if (isReal) into.setFloat32(row * 4, value, true);
      else into.setFloat64(row * 8, value, true);
    }
    return length;
  };
}

export function typedLoop(from: ColumnType, conversion: Conversion): FixedLoop | undefined {
  const { type } = conversion;
  if (isFloat(type)) {
    const isPlain = isFloat(from) || (isExact(from) && from.name !== "decimal");
    return isPlain
      ? floatLoop(type.name === "real", isFloat(from) ? Number.MAX_VALUE : Number.MAX_SAFE_INTEGER)
      : undefined;
  }
  if (isFloat(from) && isExact(type)) {
    return integerLoop(
      conversion,
      { factor: 1, divisor: 1, step: 1 },
      type.name === "decimal" ? type.scale : undefined,
    );
  }
  const scaling = scalingOf(from, conversion);
  return scaling && integerLoop(conversion, scaling, undefined);
}
