/** Between vectors and JavaScript values of any kind, as programs and client libraries give them. */
import { LosslessNumber } from "lossless-json";
import { type ColumnType, INSTANT, TEXT } from "../column-types.js";
import { halfSurrogate, TypedCell, UnfitValue } from "../values/cell.js";
import { formatCell, textOf } from "../values/convert.js";
import { numberOf } from "../values/numbers.js";
import { VectorBuilder } from "./builder.js";
import { cellAt } from "./cells.js";
import { NUMBER, type Vector } from "./vector.js";

/** The value in a form that `converterFor` takes. */
export function valueAt(vector: Vector, row: number): unknown {
  const cell = cellAt(vector, row);
  if (cell === null) return null;
  if (vector.validity?.[row] === NUMBER) return numberOf(cell as string);
  const { type } = vector;
  const isTyped = type.name === "decimal" || type.name === "date" || type.name === "datetime2";
  return isTyped ? new TypedCell(type, cell as number | bigint) : cell;
}

const DOUBLE: ColumnType = { name: "float" };
const BIGINT: ColumnType = { name: "bigint" };
const BIT: ColumnType = { name: "bit" };
const BYTES: ColumnType = { name: "varbinary", length: "max" };

/** The type in which a vector holds the value unchanged. */
function ownType(value: unknown): ColumnType {
  if (typeof value === "string") return TEXT;
  if (typeof value === "number") return DOUBLE;
  if (typeof value === "boolean") return BIT;
  if (typeof value === "bigint") return BigInt.asIntN(64, value) === value ? BIGINT : TEXT;
  if (value instanceof Date) return Number.isSafeInteger(value.getTime() * 1000) ? INSTANT : TEXT;
  if (value instanceof TypedCell) return value.type;
  return value instanceof Uint8Array ? BYTES : TEXT;
}

function addAsText(builder: VectorBuilder, value: unknown): void {
  if (typeof value === "number" && Number.isFinite(value)) {
    // With an exponent, a number beyond 2^53 is not taken for an exact integer.
    builder.addText(Math.abs(value) > Number.MAX_SAFE_INTEGER ? value.toExponential() : String(value), NUMBER);
  } else if (typeof value === "bigint" || value instanceof LosslessNumber) builder.addText(value.toString(), NUMBER);
  else if (value instanceof TypedCell && value.type.name === "decimal") {
    builder.addText(formatCell(value.type, value.cell), NUMBER);
  } else if (typeof value === "function" || typeof value === "symbol") throw new UnfitValue("is not data");
  else addString(builder, typeof value === "string" ? value : textOf(value));
}

function addString(builder: VectorBuilder, text: string): void {
  const { sink } = builder;
  const start = sink.length;
  sink.appendText(text);
  // Text of one byte for each character has no surrogate.
  if (sink.length - start !== text.length && !text.isWellFormed()) throw halfSurrogate();
  builder.endValue();
}

/** A vector of the values' own type while they agree on one, and of text once they do not. */
export class ValuesBuilder {
  private builder = new VectorBuilder(TEXT);
  private hasValue = false;

  /** It starts with this many NULLs. */
  constructor(nullCount = 0) {
    this.builder.padTo(nullCount);
  }

  get length(): number {
    return this.builder.length;
  }

  get bufferedBytes(): number {
    return this.builder.bufferedBytes;
  }

  /** Null and undefined are NULL. It copies the value, or throws `UnfitValue` for what is not data. */
  add(value: unknown): void {
    const { builder } = this;
    if (value === null || value === undefined) builder.addNull();
    else if (!this.hasValue) this.addAny(value);
    else if (typeof value === "string" && builder.type === TEXT) addString(builder, value);
    else if (typeof value === "number" && builder.type === DOUBLE) {
      const { sink } = builder;
      sink.reserve(8);
      sink.view.setFloat64(sink.length, value, true);
      sink.length += 8;
      builder.endValue();
    } else this.addAny(value);
  }

  private addAny(value: unknown): void {
    const type = ownType(value);
    if (type !== this.builder.type) this.admit(type);
    this.hasValue = true;
    const { builder } = this;
    if (builder.type === TEXT) addAsText(builder, value);
    else if (typeof value !== "object") builder.addFixed(value as number | bigint | boolean);
    else if (value instanceof Date) builder.addFixed(value.getTime() * 1000);
    else builder.addCell(value instanceof TypedCell ? value.cell : (value as Uint8Array));
  }

  /** Valid until it is cleared. */
  vector(): Vector {
    return this.builder.vector();
  }

  clear(): void {
    this.builder.clear();
    this.hasValue = false;
  }

  private admit(type: ColumnType): void {
    if (this.hasValue && this.builder.type === TEXT) return;
    const earlier = this.builder.vector();
    this.builder = new VectorBuilder(this.hasValue ? TEXT : type);
    for (let row = 0; row < earlier.length; row++) {
      if (earlier.isNull(row)) this.builder.addNull();
      else addAsText(this.builder, valueAt(earlier, row));
    }
  }
}
