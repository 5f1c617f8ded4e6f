/** Converts the vectors of one column: as they are if it can, else by a quick loop, else a value at a time. */
import { VectorBuilder } from "../batch/builder.js";
import { ByteSink, indexOfByte, withRoom } from "../batch/bytes.js";
import { writeFixed } from "../batch/cells.js";
import { valueAt } from "../batch/values.js";
import { type Layout, layoutOf, NULL, VALUE, Vector, widthOf } from "../batch/vector.js";
import type { ColumnType } from "../column-types.js";
import { dateLoop, instantLoop } from "./quick-dates.js";
import type { Conversion, FixedLoop, TextCopier } from "./quick-loop.js";
import { bitLoop, floatLoop, scaledLoop } from "./quick-numbers.js";
import { copierFor, holdsTexts } from "./quick-texts.js";
import { holdsFixed, typedLoop } from "./quick-typed.js";

function textLoop(conversion: Conversion): FixedLoop | undefined {
  switch (conversion.type.name) {
    case "bit":
      return bitLoop(conversion);
    case "real":
    case "float":
      return floatLoop(conversion);
    case "date":
      return dateLoop(conversion);
    case "datetime2":
      return instantLoop(conversion);
    default:
      return scaledLoop(conversion);
  }
}

export class VectorConverter {
  /** The row that the general converter had last, which is the one at fault when `convert` throws. */
  row = 0;
  private readonly layout: Layout;
  /** To SAP an empty flag is false, and no key is NULL. */
  private readonly readsNulls: boolean;
  private quick: { from: ColumnType; loop: FixedLoop | undefined } | undefined;
  private readonly sink = new ByteSink();
  private validity = new Uint8Array(0);
  private readonly copier: TextCopier | undefined;
  private readonly builder: VectorBuilder;

  constructor(private readonly conversion: Conversion) {
    const { type, sap } = conversion;
    this.layout = layoutOf(type);
    this.readsNulls = sap !== undefined && (sap.isKey || type.name === "bit");
    this.copier = copierFor(conversion);
    this.builder = new VectorBuilder(type);
  }

  /** Valid until the next call, and no longer than the vector. It throws `UnfitValue`. */
  convert(vector: Vector): Vector {
    const { conversion } = this;
    const width = widthOf(this.layout);
    const mayStay =
      !(this.readsNulls && vector.validity) && (width === 0 ? holdsTexts : holdsFixed)(conversion, vector);
    if (mayStay) return vector.with({}, conversion.type);
    return width === 0 ? this.toTexts(vector) : this.toFixed(vector, width);
  }

  private toTexts(vector: Vector): Vector {
    const { builder } = this;
    const copier = vector.layout === "text" ? this.copier : undefined;
    builder.clear();
    for (let row = 0; row < vector.length; row++) {
      const isNull = vector.isNull(row);
      if (isNull && !this.readsNulls) builder.addNull();
      else if (!isNull && copier?.(vector, row, builder.sink)) builder.endValue();
      else {
        this.row = row;
        builder.addCell(this.conversion.general(valueAt(vector, row)));
      }
    }
    return builder.vector();
  }

  private toFixed(vector: Vector, width: number): Vector {
    const { length, validity: given } = vector;
    this.sink.reserve(length * width);
    const { bytes, view } = this.sink;
    const validity = withRoom(this.validity, length);
    this.validity = validity;
    if (given) for (let row = 0; row < length; row++) validity[row] = -(given[row] as number) >>> 31;
    else validity.fill(VALUE, 0, length);
    const loop = this.loopFor(vector);
    for (let row = 0; row < length; row++) {
      if (loop) row = loop(vector, row, view, validity);
      if (row < length && !vector.isNull(row)) this.convertOne(vector, row, width);
    }
    if (this.readsNulls && given)
      for (let row = 0; row < length; row++) if (given[row] === NULL) this.convertOne(vector, row, width);
    const hasNull = indexOfByte(validity, length, NULL) >= 0;
    return new Vector(this.conversion.type, length, { bytes, view, validity: hasNull ? validity : undefined });
  }

  private convertOne(vector: Vector, row: number, width: number): void {
    this.row = row;
    const cell = this.conversion.general(valueAt(vector, row));
    this.validity[row] = cell === null ? NULL : VALUE;
    if (cell !== null) writeFixed(this.layout, this.sink.view, row * width, cell as number | bigint | boolean);
  }

  private loopFor({ type, layout }: Vector): FixedLoop | undefined {
    if (this.quick?.from !== type) {
      this.quick = {
        from: type,
        loop: layout === "text" ? textLoop(this.conversion) : typedLoop(type, this.conversion),
      };
    }
    return this.quick.loop;
  }
}
