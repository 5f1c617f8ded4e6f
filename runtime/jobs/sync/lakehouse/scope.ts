/** The files and rows of a table that a sync can concern. */
import type { Vectors } from "../../../../core/batch/batch.js";
import { vectorOf } from "../../../../core/batch/builder.js";
import { sameKey } from "../../../../core/batch/keys.js";
import type { Vector } from "../../../../core/batch/vector.js";
import { constantCell } from "../../../../core/mapping/mapper.js";
import type { AddFile } from "../../../../fabric/delta/actions.js";
import type { DeltaColumn } from "../../../../fabric/delta/schema.js";
import { isOrdered, WantedValues } from "../../../../fabric/delta/statistics.js";
import { rowsWhere } from "../../../spill/columns.js";
import type { SyncPlan } from "../plan.js";

export class FileFilter {
  /** By the plan's column. A mirror deletes whatever keys it lacks, so only its audience rules files out. */
  private readonly wanted = new Map<number, WantedValues>();
  private readonly audience: { keyIndex: number; value: Vector } | undefined;

  /** Without `skipsFiles` no file is ruled out, which saves noting the keys where the table has no file. */
  constructor({ columns, audience, effects, target }: SyncPlan, skipsFiles: boolean) {
    for (const [at, column] of columns.entries()) {
      const narrows = effects.deletesOthers ? column === audience : column.isKey;
      if (skipsFiles && narrows && isOrdered(column)) this.wanted.set(at, new WantedValues());
    }
    if (!audience) return;
    const value = vectorOf(audience.type, [constantCell(audience, target.audience)]);
    this.audience = { keyIndex: columns.filter(({ isKey }) => isKey).indexOf(audience), value };
    this.wanted.get(columns.indexOf(audience))?.add(value);
  }

  /** Takes each batch of the source. */
  add({ vectors }: Vectors): void {
    for (const [at, values] of this.wanted) values.add(vectors[at] as Vector);
  }

  /** False only where the sync is sure to leave every row of the file as it is. `planned` are the plan's columns. */
  includes(file: AddFile, planned: DeltaColumn[]): boolean {
    return [...this.wanted].every(([at, values]) => values.mayBeIn(file, planned[at] as DeltaColumn));
  }

  /** Of a table's keys, the rows in the sync's audience. Undefined where it has none. */
  rowsInAudience({ vectors, rowCount }: Vectors): Int32Array | undefined {
    if (!this.audience) return undefined;
    const [stored, own] = [[vectors[this.audience.keyIndex] as Vector], [this.audience.value]];
    return rowsWhere(rowCount, (row) => sameKey(stored, row, own, 0));
  }
}
