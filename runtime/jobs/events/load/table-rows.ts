/** What one pass over the events has for one table: its rows in the stages, its columns' types and its discards. */

import { layoutOf } from "../../../../core/batch/vector.js";
import { formatColumnType, MAX_VALUE_BYTES, parquetColumnType } from "../../../../core/column-types.js";
import type { ColumnPlan } from "../../../../core/events/column.js";
import { ABSENT } from "../../../../core/events/json.js";
import type { Field } from "../../../../core/events/paths.js";
import type { Discard, DiscardKind, Row } from "../../../../core/events/row.js";
import type { RowKind } from "../../../../core/events/transform.js";
import { derivedId } from "../derived-id.js";
import { addPlain, SURELY_FITS } from "./lanes.js";
import type { StagedColumn, StageRows } from "./stage-rows.js";
import type { Staging } from "./staging.js";
import { type FieldBinding, TableColumns, type TableKnowledge } from "./table-columns.js";

/** The discards of further columns are counted together. */
const COUNTED_COLUMNS = 50;
const MAX_ROW_ID_LENGTH = 256;

/** Each discard repeats its row's id, so a very long one ends in a digest. */
function rowId(id: string): string {
  return id.length <= MAX_ROW_ID_LENGTH ? id : `${id.slice(0, 200).toWellFormed()}…${derivedId(id)}`;
}

export class TableRows {
  /** Marks its rows in the stages. */
  readonly number: number;
  readonly kinds: Set<RowKind> = new Set();
  /** For each stage that has rows of it, and each of its columns: the staged columns that hold the values. */
  readonly sources: Map<StageRows, Map<ColumnPlan, StagedColumn[]>> = new Map();
  readonly discardCounts: Map<string, { reason: DiscardKind; column?: string; count: number }> = new Map();
  private readonly columns: TableColumns;
  private stage: StageRows;
  private lastKind: RowKind | undefined = undefined;
  /** Of the row that is being written. */
  private unplaced: Discard[] = [];

  constructor(
    readonly name: string,
    readonly state: TableKnowledge,
    private readonly staging: Staging,
  ) {
    this.columns = new TableColumns(state);
    this.number = staging.tableCount++;
    this.stage = staging.stageOf(this.number);
  }

  get plans(): ColumnPlan[] {
    return [...this.columns.slots.values()].map(({ plan }) => plan);
  }

  add(kind: RowKind, row: Row): void {
    if (kind !== this.lastKind) this.kinds.add(kind);
    this.lastKind = kind;
    if (!(this.name === "tracks" && this.share(row))) while (!this.write(row)) this.moveOn();
    if (this.unplaced.length + row.discards.length === 0) return;
    const id = rowId(String(row.valueAt(0)));
    for (const discard of [...this.unplaced, ...row.discards]) this.discard(id, row, discard);
    this.unplaced = [];
  }

  /** False where the stage is full. What was written then belongs to no table. */
  private write(row: Row): boolean {
    const { tokens, count, sharedCount } = row;
    const { stage, staging, columns } = this;
    const { sharable } = staging;
    let isSharable = true;
    const { log } = stage;
    stage.startRow(row);
    for (let index = 0; index < count; index++) {
      if (tokens[index] === ABSENT) continue;
      const isShared = index < sharedCount;
      const slot = columns.slotOf(row, index);
      const column = slot && this.columnOf(slot, isShared);
      if (column && addPlain(log, column, row, index)) {
        if (isShared) sharable.columns[index] = column;
        continue;
      }
      if (isShared) isSharable = false;
      if (!slot) this.noRoomFor(row, index);
      else if (!column || !this.place(slot, isShared, row, index)) return false;
    }
    log.addInteger(stage.table.index, this.number);
    log.addInteger(stage.order.index, staging.rowCount++);
    if (row.messageId !== undefined) log.addText(stage.messageId.index, row.messageId);
    sharable.rowNumber = isSharable ? row.number : 0;
    sharable.stage = stage;
    return true;
  }

  /** Takes the row that the event's own table has just written, if each value would be written here as it was there. */
  private share(row: Row): boolean {
    const { rowNumber, stage, columns } = this.staging.sharable;
    if (rowNumber !== row.number) return false;
    for (let index = 0; index < row.count; index++) {
      if (row.tokens[index] === ABSENT) continue;
      const column = columns[index] as StagedColumn;
      if (column.tracksPlan?.lane === column.lane) continue;
      const plan = this.columns.slotOf(row, index)?.plan;
      if (plan?.lane !== column.lane) return false;
      column.tracksPlan = plan;
      this.readFrom(stage, plan, column);
    }
    stage.log.addCell(stage.inTracks.index, "boolean", true);
    return true;
  }

  /** For a value that is not of its column's own kind. */
  private place(slot: FieldBinding, isShared: boolean, row: Row, index: number): boolean {
    const { plan } = slot;
    const { type } = plan;
    const { cell, discard } = plan.place(row.valueAt(index));
    if (plan.type !== type) slot.shared = slot.own = undefined;
    if (discard) this.unplaced.push({ column: plan.name, ...discard });
    const column = this.columnOf(slot, isShared);
    if (column && cell !== undefined) this.stage.log.addCell(column.index, layoutOf(column.type), cell);
    return column !== undefined;
  }

  private columnOf(slot: FieldBinding, isShared: boolean): StagedColumn | undefined {
    return (isShared ? slot.shared : slot.own) ?? this.openColumn(slot, isShared);
  }

  /** A property may be named like a column of `tracks`, which must not read it. */
  private openColumn(slot: FieldBinding, isShared: boolean): StagedColumn | undefined {
    const { field, plan } = slot;
    const key = `${isShared} ${formatColumnType(plan.type)} ${field.name}`;
    const column = this.stage.column(key, field.name, parquetColumnType(plan.type), plan.lane);
    if (column) this.readFrom(this.stage, plan, column);
    slot[isShared ? "shared" : "own"] = column;
    return column;
  }

  private readFrom(stage: StageRows, plan: ColumnPlan, column: StagedColumn): void {
    const byPlan = this.sources.get(stage) ?? new Map<ColumnPlan, StagedColumn[]>();
    const known = byPlan.get(plan) ?? [];
    if (!known.includes(column)) this.sources.set(stage, byPlan.set(plan, [...known, column]));
  }

  private moveOn(): void {
    const { slots } = this.columns;
    this.unplaced = [];
    this.stage = this.staging.stageWithRoom(slots.size);
    for (const slot of slots.values()) slot.shared = slot.own = undefined;
  }

  private noRoomFor(row: Row, index: number): void {
    const reason = `the table has no room for more columns (maxColumns is ${this.state.maxColumns})`;
    const { name: column } = row.fields[index] as Field;
    this.unplaced.push({ column, value: String(row.valueAt(index)), kind: "column_limit", reason });
  }

  private discard(id: string, row: Row, { column, value, kind, reason }: Discard): void {
    const whole = value.isWellFormed() ? value : JSON.stringify(value);
    // Only hashes in place of many short values make an event's text this long.
    const isCut = whole.length > SURELY_FITS && Buffer.byteLength(whole) > MAX_VALUE_BYTES;
    const kept = isCut ? whole.slice(0, SURELY_FITS).toWellFormed() : whole;
    this.staging.addDiscard(this.number, [
      id,
      column,
      kept,
      isCut ? `${reason}; only its start is kept` : reason,
      row.receivedAt.micros,
    ]);
    const { discardCounts: counts } = this;
    const isNamed = counts.size < COUNTED_COLUMNS || counts.has(`${kind} ${column}`);
    const key = isNamed ? `${kind} ${column}` : kind;
    const counted = counts.get(key) ?? { reason: kind, ...(isNamed && { column }), count: 0 };
    counted.count++;
    counts.set(key, counted);
  }
}
