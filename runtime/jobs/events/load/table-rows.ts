/** What one pass over the events has for one table: its rows, its columns' types and its discards. */
import {
  type Column,
  type ColumnType,
  INSTANT,
  MAX_COLUMNS,
  parquetColumnType,
  TEXT,
} from "../../../../core/column-types.js";
import { ColumnPlan, type Finding, type Lane, plainCell } from "../../../../core/events/column.js";
import { columnFinder } from "../../../../core/events/names.js";
import { FIELD_TAGS, type Field } from "../../../../core/events/paths.js";
import type { Discard, DiscardKind, Row } from "../../../../core/events/row.js";
import type { RowKind } from "../../../../core/events/transform.js";
import { BIGINT, type Value } from "../../../../core/events/values.js";
import type { Cell } from "../../../../core/values/cell.js";
import type { CatalogColumn } from "../../../../fabric/sql/catalog.js";
import { derivedId } from "../record.js";
import type { SparseRow } from "./notes.js";
import { RowGroups, type Workspace } from "./row-groups.js";
import { MESSAGE_ID, ROW_ORDER } from "./statements.js";

export const STAGED_DISCARD_COLUMNS: Column[] = [
  ...["row_id", "column_name", "column_value", "reason"].map((name) => ({ name, type: TEXT })),
  { name: "received_at", type: INSTANT },
];

/** The last tenth of a table's columns is kept from events that bring more new keys than this. */
const ORDINARY_NEW_COLUMNS = 10;

/** The discards of further columns are counted together. */
const COUNTED_COLUMNS = 50;
const MAX_ROW_ID_LENGTH = 256;

/** Each discard repeats its row's id, so a very long one ends in a digest. */
function rowId(id: string): string {
  return id.length <= MAX_ROW_ID_LENGTH ? id : `${id.slice(0, 200).toWellFormed()}…${derivedId(id)}`;
}

interface Slot {
  plan: ColumnPlan;
  /** The row that brought it. */
  firstRow: number;
}

export interface TableState {
  /** Undefined where the table does not exist. */
  stored: CatalogColumn[] | undefined;
  /** By column. It outlasts the pass. */
  findings: Map<string, Finding>;
  maxColumns: number;
}

export class TableRows {
  readonly rows: RowGroups;
  readonly discards: RowGroups;
  readonly discardCounts = new Map<string, { reason: DiscardKind; column?: string; count: number }>();
  readonly kinds = new Set<RowKind>();
  /** A column's earlier values were encoded as a type that turned out wrong, so another pass is needed. */
  isStale = false;
  /** The number of each field's staged column. The lists below go by it, and hold what each value needs close together. */
  private readonly numbers = new Map<string, number>();
  private readonly slots: (Slot | undefined)[] = [undefined];
  private readonly fields: (Field | undefined)[] = [undefined];
  private readonly lanes: Lane[] = ["none"];
  /** The column of the last field with each tag. It saves most look-ups by name. */
  private readonly columnsByTag = new Uint16Array(FIELD_TAGS);
  private readonly findStored: (name: string) => Column | undefined;
  private width: number;
  /** The row for which the new keys were last counted, and whether they were too many. */
  private judged = { rowNumber: -1, isRunaway: false };

  constructor(
    readonly name: string,
    readonly state: TableState,
    workspace: Workspace,
  ) {
    this.rows = new RowGroups([{ name: ROW_ORDER, type: BIGINT }], workspace);
    this.discards = new RowGroups(STAGED_DISCARD_COLUMNS, workspace);
    if (name === "users") {
      this.rows.columns.push({ name: MESSAGE_ID, type: TEXT });
      this.slots.push(undefined);
      this.fields.push(undefined);
      this.lanes.push("none");
    }
    const { stored = [] } = state;
    this.findStored = columnFinder(stored);
    this.width = Math.max(stored.length, 1);
  }

  get plans(): ColumnPlan[] {
    return this.slots.flatMap((slot) => slot?.plan ?? []);
  }

  add(kind: RowKind, row: Row): void {
    const { values, count } = row;
    const { rows, fields, lanes, columnsByTag } = this;
    this.kinds.add(kind);
    const cells: SparseRow = new Array(fields.length);
    cells[0] = rows.rowCount;
    if (kind === "user") cells[1] = row.eventId;
    let chars = 0;
    for (let index = 0; index < count; index++) {
      const value = values[index];
      if (value === undefined) continue;
      const field = row.fields[index] as Field;
      let column = columnsByTag[field.tag] as number;
      if (fields[column] !== field) {
        column = this.columnOf(row, index, value);
        if (column === 0) continue;
        columnsByTag[field.tag] = column;
      }
      const cell = plainCell(lanes[column] as Lane, value) ?? this.place(column, row, index, value);
      cells[column] = cell;
      if (typeof cell === "string") chars += cell.length;
    }
    rows.add(this.isStale ? [] : cells, chars);
    for (const discard of row.discards) this.discard(row, discard);
  }

  /** 0 where the table has no room for it. */
  private columnOf(row: Row, index: number, value: Value): number {
    const field = row.fields[index] as Field;
    const column = this.numbers.get(field.name) ?? this.openColumn(row, index, value);
    if (column > 0) this.fields[column] = field;
    return column;
  }

  private openColumn(row: Row, index: number, value: Value): number {
    const field = row.fields[index] as Field;
    const { name } = field;
    const stored = this.findStored(name);
    if (!stored && !(index < row.standardCount ? this.width < MAX_COLUMNS - 4 : this.hasRoom(row))) {
      const reason = `the table has no room for more columns (maxColumns is ${this.state.maxColumns})`;
      this.discard(row, { column: name, value: String(value), kind: "column_limit", reason });
      return 0;
    }
    if (!stored) this.width++;
    const plan = this.planFor(stored?.name ?? name, stored?.type, index < row.standardCount, value);
    this.slots.push({ plan, firstRow: this.rows.rowCount });
    this.fields.push(field);
    this.lanes.push(plan.lane);
    const column = this.rows.columns.push({ name: plan.name, type: parquetColumnType(plan.stagedType) }) - 1;
    this.numbers.set(name, column);
    return column;
  }

  private planFor(name: string, stored: ColumnType | undefined, isStandard: boolean, first: Value): ColumnPlan {
    return new ColumnPlan(name, stored, isStandard, first, this.state.findings.get(name));
  }

  private hasRoom({ fields, standardCount, count }: Row): boolean {
    const { maxColumns } = this.state;
    if (this.width < maxColumns * 0.9) return true;
    if (this.judged.rowNumber !== this.rows.rowCount) {
      const isNew = ({ name }: Field): boolean => !this.numbers.has(name) && !this.findStored(name);
      const keys = fields.slice(standardCount, count).filter(isNew);
      this.judged = { rowNumber: this.rows.rowCount, isRunaway: keys.length > ORDINARY_NEW_COLUMNS };
    }
    return this.width < maxColumns && !this.judged.isRunaway;
  }

  private place(column: number, row: Row, index: number, value: Value): Cell | undefined {
    const slot = this.slots[column] as Slot;
    const { name, stored } = slot.plan;
    const placement = slot.plan.place(value);
    if ("restageAs" in placement) {
      this.state.findings.set(name, placement.restageAs);
      if (slot.firstRow < this.rows.rowCount) this.abandonRows();
      slot.plan = this.planFor(name, stored, index < row.standardCount, value);
      this.rows.columns[column] = { name, type: slot.plan.stagedType };
      return this.place(column, row, index, value);
    }
    this.lanes[column] = slot.plan.lane;
    if (placement.discard) this.discard(row, { column: name, ...placement.discard });
    return placement.cell;
  }

  /** Their cells would not have the column's new type. */
  private abandonRows(): void {
    this.isStale = true;
    this.rows.dropBatch();
  }

  private discard(row: Row, { column, value, kind, reason }: Discard): void {
    const kept = value.isWellFormed() ? value : JSON.stringify(value);
    this.discards.add([rowId(String(row.values[0])), column, kept, reason, row.receivedAt.micros], kept.length);
    const { discardCounts: counts } = this;
    const isNamed = counts.size < COUNTED_COLUMNS || counts.has(`${kind} ${column}`);
    const key = isNamed ? `${kind} ${column}` : kind;
    const counted = counts.get(key) ?? { reason: kind, ...(isNamed && { column }), count: 0 };
    counted.count++;
    counts.set(key, counted);
  }
}
