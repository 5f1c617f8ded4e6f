/** One table's pgoutput messages, as batches of whole rows. */
import { type Batch, OPERATIONS } from "../../../core/batch/batch.js";
import { sameBytes, viewOf } from "../../../core/batch/bytes.js";
import { NULL, VALUE } from "../../../core/batch/vector.js";
import { FabdestError } from "../../../core/errors.js";
import { keyIndex } from "./catalog.js";
import { Cells } from "./cells.js";
import { BEGIN, BEGIN_BYTES, commitMicrosIn, DELETE, INSERT, NEW_ROW, TEXT_CELL, UNCHANGED } from "./pgoutput.js";
import { quoteName, quoteText } from "./session.js";
import type { CapturedColumn, SourceTable } from "./table.js";

export interface CapturedBatch extends Batch<CapturedColumn> {
  /** When each was committed, in microseconds since 1970. */
  times: Float64Array;
}

/**
 * Fabric takes only whole rows, in order. Where the messages cannot give that, the row's key is noted as doubtful, and
 * the caller reads the row from the table. It may be newer than the change, but then a later change brings the same.
 */
export class ChangeDecoder {
  private readonly cells: Cells;
  private readonly operations: Uint8Array;
  private readonly times: Float64Array;
  /** Where the cells of each key column start. */
  private readonly keyCells: number[];
  private readonly keyColumns: CapturedColumn[];
  /** Two rows may then have one key for a moment, so that deleting it may take the wrong row. */
  private readonly isKeyDeferrable: boolean;
  private readonly doubtfulKeys = new Set<string>();
  private committedAt = Number.NaN;
  /** The cells of the last row that were sent as unchanged. */
  private readonly unchanged: number[] = [];

  constructor(private readonly table: SourceTable) {
    this.cells = new Cells(table, "change");
    this.operations = new Uint8Array(this.cells.grid.height);
    this.times = new Float64Array(this.cells.grid.height);
    this.keyColumns = table.columns.filter(({ name }) => table.key.includes(name));
    this.keyCells = this.keyColumns.map((column) => table.columns.indexOf(column) * this.cells.grid.height);
    this.isKeyDeferrable = keyIndex(table.catalog)?.isDeferrable ?? false;
  }

  /** `messages` has begins, inserts, updates and deletes, end to end. */
  *decode(messages: Buffer): Generator<CapturedBatch> {
    const { cells, operations, times } = this;
    const view = viewOf(messages);
    for (let at = 0; at < messages.length; ) {
      // An update may make two rows.
      while (at < messages.length && cells.rowCount + 2 <= cells.grid.height) at = this.readMessage(messages, view, at);
      const { rowCount } = cells;
      if (rowCount === 0) continue;
      yield {
        ...cells.take(messages),
        operations: operations.subarray(0, rowCount),
        times: times.subarray(0, rowCount),
      };
    }
  }

  /** SQL that finds the rows that have become doubtful since this was last asked. */
  takeDoubtful(): string | undefined {
    if (this.doubtfulKeys.size === 0) return undefined;
    const names = this.keyColumns.map(({ name }) => quoteName(name));
    const condition = `(${names.join()}) IN (VALUES ${[...this.doubtfulKeys].join()})`;
    this.doubtfulKeys.clear();
    return condition;
  }

  private readMessage(bytes: Buffer, view: DataView, start: number): number {
    const kind = bytes[start];
    if (kind === BEGIN) {
      this.committedAt = commitMicrosIn(bytes, start);
      return start + BEGIN_BYTES;
    }
    const first = this.cells.rowCount;
    const hasOldRow = bytes[start + 5] !== NEW_ROW;
    let at = this.readRow(bytes, view, start + 6, first);
    if (kind === INSERT) this.keep(OPERATIONS.insert);
    else if (kind === DELETE) this.keepDelete(bytes);
    else if (!hasOldRow) this.keepUpdate(bytes);
    else {
      at = this.readRow(bytes, view, at + 1, first + 1);
      this.fillUnchanged(first + 1);
      if (this.haveSameKey(view, first)) this.moveUp(first + 1);
      else this.keepDelete(bytes);
      this.keepUpdate(bytes);
    }
    return at;
  }

  /** A row from before a column was added has no cell for it. */
  private readRow(bytes: Buffer, view: DataView, start: number, row: number): number {
    const { height, starts, ends, validity } = this.cells.grid;
    const sentEnd = view.getUint16(start) * height;
    let at = start + 2;
    if (this.unchanged.length > 0) this.unchanged.length = 0;
    for (let cell = row; cell < validity.length; cell += height) {
      const kind = cell < sentEnd ? bytes[at++] : undefined;
      if (kind === UNCHANGED) this.unchanged.push(cell - row);
      validity[cell] = kind === TEXT_CELL ? VALUE : NULL;
      starts[cell] = kind === TEXT_CELL ? at + 4 : at;
      if (kind === TEXT_CELL) at += 4 + view.getInt32(at);
      ends[cell] = at;
    }
    return at;
  }

  private copyCell(from: number, to: number): void {
    const { starts, ends, validity } = this.cells.grid;
    starts[to] = starts[from] as number;
    ends[to] = ends[from] as number;
    validity[to] = validity[from] as number;
  }

  private moveUp(row: number): void {
    const { height, validity } = this.cells.grid;
    for (let cell = row; cell < validity.length; cell += height) this.copyCell(cell, cell - 1);
  }

  /** From the old row above it. A NULL there only means that the value was not sent. */
  private fillUnchanged(row: number): void {
    for (const column of this.unchanged.splice(0)) {
      if (this.cells.grid.validity[column + row - 1] === NULL) this.unchanged.push(column);
      else this.copyCell(column + row - 1, column + row);
    }
  }

  private haveSameKey(view: DataView, row: number): boolean {
    const { starts, ends } = this.cells.grid;
    return this.keyCells.every((column) => {
      const [old, now] = [starts[column + row] as number, starts[column + row + 1] as number];
      const length = (ends[column + row] as number) - old;
      return length === (ends[column + row + 1] as number) - now && sameBytes(view, old, view, now, length);
    });
  }

  private keep(operation: number): void {
    this.times[this.cells.rowCount] = this.committedAt;
    this.operations[this.cells.rowCount++] = operation;
  }

  private keepDelete(bytes: Buffer): void {
    if (this.isKeyDeferrable) this.doubt(bytes);
    this.keep(OPERATIONS.delete);
  }

  private keepUpdate(bytes: Buffer): void {
    if (this.unchanged.length > 0) this.doubt(bytes);
    else this.keep(OPERATIONS.update);
  }

  private doubt(bytes: Buffer): void {
    const { starts, ends, validity } = this.cells.grid;
    const values = this.keyColumns.map(({ source }, index) => {
      const cell = (this.keyCells[index] as number) + this.cells.rowCount;
      if (validity[cell] === NULL) {
        throw new FabdestError(
          "CHANGE_REFUSED",
          `A change of ${this.table.label} came without its key.`,
          "Load it again.",
        );
      }
      return `${quoteText(bytes.toString("utf8", starts[cell], ends[cell]))}::${source.typeName}`;
    });
    this.doubtfulKeys.add(`(${values.join()})`);
  }
}
