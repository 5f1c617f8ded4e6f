/** Rows as PostgreSQL spells them. Each cell stays where it is in the bytes that the server sent. */
import type { Batch } from "../../../core/batch/batch.js";
import { VectorBuilder } from "../../../core/batch/builder.js";
import { viewOf } from "../../../core/batch/bytes.js";
import type { Vector } from "../../../core/batch/vector.js";
import { TEXT } from "../../../core/column-types.js";
import { Grid } from "../../formats/grid.js";
import type { CapturedColumn, SourceTable } from "./table.js";
import { OID } from "./types.js";

const LETTER_Y = 0x79;

export class Cells {
  readonly grid: Grid;
  rowCount = 0;
  private done = 0;

  /** `unit` is what messages call a row. */
  constructor(
    readonly table: SourceTable,
    private readonly unit: string,
  ) {
    this.grid = Grid.forBatches(table.columns.length);
  }

  /** Lends the rows so far, and starts again. */
  take(bytes: Buffer): Batch<CapturedColumn> {
    const { table, rowCount, grid } = this;
    const text = { bytes, view: viewOf(bytes) };
    const vectors = table.columns.map((column, index) => this.finished(grid.vector(index, rowCount, text), column));
    const origins = { unit: this.unit, at: this.done + 1 };
    [this.done, this.rowCount] = [this.done + rowCount, 0];
    return { columns: table.columns, vectors, rowCount, origins };
  }

  /** Mends the few spellings that are PostgreSQL's own. The mapping reads all others. */
  private finished(texts: Vector, { name, type, source }: CapturedColumn): Vector {
    const isFloat = type.name === "real" || type.name === "float";
    if (isFloat && (source.baseOid === OID.FLOAT4 || source.baseOid === OID.FLOAT8))
      return floats(texts, source.baseOid);
    const isMoment = [OID.DATE, OID.TIMESTAMP, OID.TIMESTAMPTZ].includes(source.baseOid);
    if (!isMoment || (type.name !== "date" && type.name !== "datetime2")) return texts;
    const { bytes, ends } = texts;
    let hasInfinity = false;
    for (let row = 0; row < texts.length; row++) {
      if (texts.isNull(row)) continue;
      const end = ends[row] as number;
      hasInfinity ||= bytes[end - 1] === LETTER_Y;
      // The zone is always +00, and no zone means the same.
      if (bytes[end - 3] === 0x2b) ends[row] = end - 3;
    }
    if (!hasInfinity) return texts;
    this.table.infinite.add(name);
    return withinYears(texts, "scale" in type ? ` 23:59:59.${"9".repeat(type.scale).padEnd(6, "0")}` : "");
  }
}

/** `infinity` and `-infinity` become the last and the first that Fabric has. */
function withinYears(texts: Vector, lastTime: string): Vector {
  const builder = new VectorBuilder(TEXT);
  for (let row = 0; row < texts.length; row++) {
    if (texts.isNull(row) || texts.bytes[texts.endOf(row) - 1] !== LETTER_Y) builder.addRow(texts, row);
    else builder.addText(texts.bytes[texts.startOf(row)] === 0x2d ? "0001-01-01" : `9999-12-31${lastTime}`);
  }
  return builder.vector();
}

/** The text is the shortest that gives the same float. NaN and infinities stay text, for the mapping to refuse. */
function floats(texts: Vector, oid: number): Vector {
  const builder = new VectorBuilder({ name: oid === OID.FLOAT4 ? "real" : "float" });
  for (let row = 0; row < texts.length; row++) {
    if (texts.isNull(row)) {
      builder.addNull();
      continue;
    }
    const value = Number(texts.bytes.toString("latin1", texts.startOf(row), texts.endOf(row)));
    if (!Number.isFinite(value)) return texts;
    builder.addFixed(value);
  }
  return builder.vector();
}
