/** Which columns a table has, and gains, during one pass. */
import { type ColumnType, MAX_COLUMNS } from "../../../../core/column-types.js";
import { ColumnPlan, type NeededType } from "../../../../core/events/column.js";
import { columnFinder } from "../../../../core/events/names.js";
import { FIELD_TAGS, type Field } from "../../../../core/events/paths.js";
import type { Row } from "../../../../core/events/row.js";
import type { CatalogColumn } from "../../../../fabric/sql/catalog.js";
import { MAX_STAGED_VALUES, type StagedColumn } from "./stage-rows.js";

/** The last tenth of a table's columns is kept from events that bring more new keys than this. */
const ORDINARY_NEW_COLUMNS = 10;

export interface TableKnowledge {
  /** Undefined where the table does not exist. */
  stored: CatalogColumn[] | undefined;
  /** By column. It outlasts the pass. */
  findings: Map<string, NeededType>;
  maxColumns: number;
  /** The types that a tracking plan gives its columns. */
  planned: ReadonlyMap<string, ColumnType> | undefined;
}

export interface FieldBinding {
  field: Field;
  plan: ColumnPlan;
  /** Where its values go now: those that `tracks` may read too, and the others. */
  shared: StagedColumn | undefined;
  own: StagedColumn | undefined;
}

export class TableColumns {
  /** By name, in the order of their first values. */
  readonly slots: Map<string, FieldBinding> = new Map();
  /** A cache: the slot last used for each field's tag. It saves most look-ups by name. */
  private readonly slotsByTag = new Array<FieldBinding | undefined>(FIELD_TAGS).fill(undefined);
  private readonly findStored: (name: string) => CatalogColumn | undefined;
  private width: number;
  /** The row for which the new keys were last counted, and whether they were too many. */
  private judged = { rowNumber: -1, isRunaway: false };

  constructor(private readonly state: TableKnowledge) {
    const { stored = [] } = state;
    this.findStored = columnFinder(stored);
    this.width = Math.max(stored.length, 1);
  }

  /** For one of the row's values. Undefined where the table has no room for it. */
  slotOf(row: Row, index: number): FieldBinding | undefined {
    const field = row.fields[index] as Field;
    const guess = this.slotsByTag[field.tag];
    if (guess !== undefined && guess.field === field) return guess;
    const slot = this.slots.get(field.name) ?? this.open(row, index, field);
    if (slot) slot.field = field;
    this.slotsByTag[field.tag] = slot;
    return slot;
  }

  private open(row: Row, index: number, field: Field): FieldBinding | undefined {
    const stored = this.findStored(field.name);
    const isStandard = index < row.standardCount;
    const planned = isStandard ? undefined : this.state.planned?.get(field.name);
    const fits = stored !== undefined || (isStandard || planned ? this.width < MAX_COLUMNS - 1 : this.hasRoom(row));
    if (!fits || this.slots.size === MAX_STAGED_VALUES) return undefined;
    if (!stored) this.width++;
    const name = stored?.name ?? field.name;
    const plan = new ColumnPlan(
      name,
      stored?.type,
      isStandard,
      row.valueAt(index),
      this.state.findings.get(name),
      planned,
    );
    const slot = { field, plan, shared: undefined, own: undefined };
    this.slots.set(field.name, slot);
    return slot;
  }

  private hasRoom({ number, fields, standardCount, count }: Row): boolean {
    const { maxColumns } = this.state;
    if (this.width < maxColumns * 0.9) return true;
    if (this.judged.rowNumber !== number) {
      const isNew = ({ name }: Field): boolean => !this.slots.has(name) && !this.findStored(name);
      const keys = fields.slice(standardCount, count).filter(isNew);
      this.judged = { rowNumber: number, isRunaway: keys.length > ORDINARY_NEW_COLUMNS };
    }
    return this.width < maxColumns && !this.judged.isRunaway;
  }
}
