/** A source's rows as the plan's cells. A row that the table could not take ends the sync, before any change. */
import { excerpt, FabdestError } from "../../../core/errors.js";
import type { Cell, CellBatch } from "../../../core/values/cell.js";
import { batchConverter, findBlankKey } from "../../sources/bind.js";
import type { RowSource } from "../../sources/source.js";
import type { Plan, PlannedColumn } from "./plan.js";

export function constantCell({ name, readAs }: PlannedColumn, constant: unknown): Cell {
  const convert = batchConverter({ label: "The sync's settings", spelling: { decimalMark: "." } }, [
    { name, type: readAs, sourceIndex: 0 },
  ]);
  return convert({ rows: [[constant]], locate: () => "constant" }).columns[0]?.[0] as Cell;
}

export class SyncRows {
  /** The names of the columns that have held a NULL so far. */
  readonly withNulls = new Set<string>();

  constructor(
    private readonly plan: Plan,
    private readonly source: RowSource,
    private readonly signal: AbortSignal | undefined,
  ) {}

  async *batches(): AsyncGenerator<CellBatch> {
    const { columns } = this.plan;
    const read = columns.flatMap(({ name, readAs, from }) =>
      "sourceIndex" in from ? [{ name, type: readAs, sourceIndex: from.sourceIndex }] : [],
    );
    const convert = batchConverter(this.source, read);
    const constants = columns.map((column) =>
      "constant" in column.from ? constantCell(column, column.from.constant) : undefined,
    );
    for await (const batch of this.source.batches) {
      this.signal?.throwIfAborted();
      const { rowCount, columns: converted } = convert(batch);
      let next = 0;
      const cells = constants.map((constant) =>
        constant === undefined ? (converted[next++] as Cell[]) : new Array<Cell>(rowCount).fill(constant),
      );
      this.check(cells, (row) => `${this.source.label}, ${batch.locate(row)}`);
      yield { rowCount, columns: cells };
    }
    this.signal?.throwIfAborted();
  }

  private check(cells: Cell[][], locate: (row: number) => string): void {
    const { columns, target } = this.plan;
    const refuse = (row: number, index: number, reason: string): never => {
      const problem = `${locate(row)}, column ${excerpt(columns[index]?.name ?? "")}: ${reason}.`;
      throw new FabdestError("VALUE_INVALID", problem, "Nothing was changed. Give it a value, or take the row out.");
    };
    for (const [index, { name, nullable, isKey, isPartition }] of columns.entries()) {
      const values = cells[index] as Cell[];
      if (isPartition && values.includes("")) {
        refuse(values.indexOf(""), index, "the value is empty text, which Delta reads as NULL in a partition column");
      }
      if (this.withNulls.has(name) || !values.includes(null)) continue;
      if (nullable) this.withNulls.add(name);
      else refuse(values.indexOf(null), index, isKey ? "the key is missing" : "the value is NULL, and may not be");
    }
    const keys = [...columns.keys()].filter((at) => columns[at]?.isKey && "sourceIndex" in columns[at].from);
    const [first] = keys;
    if (target.key === "*" || first === undefined) return;
    const blank = findBlankKey(keys.map((index) => cells[index] as Cell[]));
    if (blank >= 0) refuse(blank, first, "the key is blank");
  }
}
