/** A source's rows in the plan's columns. A row that the table could not take ends the sync, before any change. */
import { type Batch, locate } from "../../../core/batch/batch.js";
import { findBlankKey } from "../../../core/batch/keys.js";
import type { Vector } from "../../../core/batch/vector.js";
import { excerpt, FabdestError, hasCode } from "../../../core/errors.js";
import { Mapper } from "../../../core/mapping/mapper.js";
import type { MappedColumn } from "../../../core/mapping/mapping.js";
import { type Replaced, UnfitValue } from "../../../core/values/cell.js";
import type { RowSource } from "../../sources/source.js";
import type { PlannedColumn, SyncPlan } from "./plan.js";
import type { RuledSource } from "./rules.js";

/** Tells, batch by batch, whether a column holds each value exactly. */
export function fitTest({ label, spelling }: RowSource, column: MappedColumn): (batch: Batch) => boolean {
  let mapper: Mapper | undefined;
  return (batch) => {
    try {
      mapper ??= new Mapper({ label, spelling, columns: [column] });
      mapper.map(batch);
      return true;
    } catch (error) {
      if (hasCode(error, "VALUE_INVALID")) return false;
      throw error;
    }
  };
}

function findEmptyText(vector: Vector): number {
  for (let row = 0; row < vector.length; row++) {
    if (!vector.isNull(row) && vector.startOf(row) === vector.endOf(row)) return row;
  }
  return -1;
}

const USUAL_REMEDY = new UnfitValue("").remedy;

/** A declaration is refused for a column that the sync may not change, so it is no remedy there. */
function remedyFor({ name, isKey, isFixed }: PlannedColumn): string {
  if (!isFixed) return `Correct the value, or declare a type that holds it, such as --column '${name}:varchar(max)'.`;
  const elsewhere = isKey ? "to a new table" : `the field to a new column with --rename '${name}=NEW'`;
  return `A sync does not change this column's type. Correct the value, or sync ${elsewhere}.`;
}

export class SyncRows {
  /** The names of the columns that have held a NULL so far. */
  readonly withNulls = new Set<string>();

  constructor(
    private readonly plan: SyncPlan,
    private readonly source: RuledSource,
    private readonly signal: AbortSignal | undefined,
    private readonly replaced: Replaced[],
  ) {}

  /** Each batch is lent. */
  async *vectors(): AsyncGenerator<Batch<PlannedColumn>> {
    const { label, spelling, batches } = this.source;
    const mapper = new Mapper({ label, spelling, columns: this.plan.columns }, this.replaced);
    for await (const batch of batches) {
      this.signal?.throwIfAborted();
      const mapped = this.map(mapper, batch);
      const kept = this.source.withoutErased?.(mapped) ?? mapped;
      this.check(kept);
      if (kept.rowCount > 0) yield kept;
    }
    this.signal?.throwIfAborted();
  }

  private map(mapper: Mapper<PlannedColumn>, batch: Batch): Batch<PlannedColumn> {
    try {
      return mapper.map(batch);
    } catch (error) {
      if (!hasCode(error, "VALUE_INVALID") || error.remedy !== USUAL_REMEDY) throw error;
      const unfit = this.plan.columns.filter((column) => !fitTest(this.source, column)(batch));
      const column = unfit.find(({ name }) => error.problem.includes(`column ${excerpt(name)}`));
      throw column ? new FabdestError(error.code, error.problem, remedyFor(column)) : error;
    }
  }

  private check(batch: Batch<PlannedColumn>): void {
    const { columns, vectors } = batch;
    const refuse = (row: number, { name }: PlannedColumn, reason: string): void => {
      if (row < 0) return;
      const problem = `${this.source.label}, ${locate(batch, row)}, column ${excerpt(name)}: ${reason}.`;
      throw new FabdestError("VALUE_INVALID", problem, "Nothing was changed. Give it a value, or take the row out.");
    };
    for (const [index, column] of columns.entries()) {
      const vector = vectors[index] as Vector;
      if (column.isPartition && vector.layout === "text") {
        refuse(
          findEmptyText(vector),
          column,
          "the value is empty text, which Delta reads as NULL in a partition column",
        );
      }
      const firstNull = this.withNulls.has(column.name) ? -1 : vector.firstNull();
      if (!column.nullable) {
        refuse(firstNull, column, column.isKey ? "the key is missing" : "the value is NULL, and may not be");
      } else if (firstNull >= 0) this.withNulls.add(column.name);
    }
    const isReadKey = (column: PlannedColumn | undefined): boolean => !!column?.isKey && "sourceIndex" in column.from;
    const first = columns.find(isReadKey);
    if (this.plan.target.key === "*" || !first) return;
    refuse(findBlankKey(vectors.filter((_, index) => isReadKey(columns[index]))), first, "the key is blank");
  }
}
