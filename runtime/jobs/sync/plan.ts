/** Settles a sync's columns, types and key against its table, before a row is read. */
import {
  type Column,
  type ColumnType,
  formatColumnType,
  MAX_COLUMNS,
  parquetColumnType,
  parseColumnType,
  sameColumnType,
} from "../../../core/column-types.js";
import { excerpt, FabdestError } from "../../../core/errors.js";
import type { SyncTarget } from "../../../core/manifest/sync.js";
import { checkName, displayTableName, parseTableName, type TableName } from "../../../core/names.js";
import { bindColumns } from "../../sources/bind.js";
import { findColumn, requireColumn } from "../../sources/column-names.js";
import type { RowSource } from "../../sources/source.js";
import { type Field, mapFields } from "./mapping.js";
import { EFFECTS, type Effects } from "./modes.js";

/** A column of a table that exists. */
export interface TableColumn extends Column {
  nullable: boolean;
  /** The table numbers it by itself. */
  isIdentity?: boolean;
  /** Where it is not the warehouse's own. */
  collation?: string | undefined;
  /** Of a Delta table, which cannot hold empty text in it. */
  isPartition?: boolean;
}

export interface PlannedColumn extends TableColumn {
  from: Field["from"];
  /** What values must fit. It is narrower than `type` where the declaration is. */
  readAs: ColumnType;
  isKey: boolean;
}

export interface Plan {
  target: SyncTarget;
  effects: Effects;
  table: TableName;
  columns: PlannedColumn[];
  audience: PlannedColumn | undefined;
}

/** One more column of the staging table numbers the rows. */
const MAX_SYNC_COLUMNS = MAX_COLUMNS - 1;
const INTEGERS = ["smallint", "int", "bigint"];

/** Whether every cell of the type `narrow` is the same cell in a column of the type `wide`. */
function holds(wide: ColumnType, narrow: ColumnType): boolean {
  if (sameColumnType(wide, narrow)) return true;
  const sized = narrow.name === "char" ? { ...narrow, name: "varchar" } : parquetColumnType(narrow);
  if ("length" in wide && "length" in sized && wide.name === sized.name) {
    return wide.length === "max" || Number(sized.length) <= wide.length;
  }
  if (wide.name === "decimal" && narrow.name === "decimal") {
    return narrow.scale === wide.scale && narrow.precision <= wide.precision;
  }
  if ("scale" in wide && "scale" in narrow) return wide.name === narrow.name && narrow.scale <= wide.scale;
  return INTEGERS.includes(narrow.name) && INTEGERS.indexOf(narrow.name) < INTEGERS.indexOf(wide.name);
}

function refuse(problem: string, remedy: string): never {
  throw new FabdestError("CHANGE_REFUSED", problem, remedy);
}

function checkDeclarations(target: SyncTarget, source: RowSource, columns: Column[], existing: Column[]): void {
  for (const [name, text] of Object.entries(target.columns)) {
    const stored = existing[findColumn(existing, name)];
    if (!stored && source.columns.length > 0) requireColumn({ label: source.label, columns }, name, "declared column");
    if (!stored || holds(stored.type, parseColumnType(text))) continue;
    refuse(
      `The column ${excerpt(name)} is declared as ${text}, but the table has it as ${formatColumnType(stored.type)}.`,
      "A sync never changes a column's type. Take the declaration out, or sync to a new column or table.",
    );
  }
}

function checkAgainstTable({ target, effects, table, columns, audience }: Plan, existing: TableColumn[]): void {
  const name = displayTableName(table);
  for (const column of columns) {
    const isNew = !existing.some((stored) => stored.name === column.name);
    if (isNew && column === audience) {
      refuse(`${name} has no column ${excerpt(column.name)}.`, "Name its column for audiences with --audience-column.");
    }
    if (isNew && column.isKey && target.key !== "*") {
      const remedy = "None of its rows could match. Correct --key, or map the column with --rename.";
      refuse(`${name} has no key column ${excerpt(column.name)}.`, remedy);
    }
    if (column.isIdentity && !column.isKey) {
      refuse(`${name} numbers its IDENTITY column ${excerpt(column.name)} itself.`, "Leave it out with --omit.");
    }
  }
  const shared = existing.find((stored) => stored.name === target.audienceColumn && !stored.nullable);
  if (shared && effects.deletesOthers && !columns.some((column) => column.name === shared.name)) {
    refuse(`${name} holds audiences, and this mirror would delete from all of them.`, "Name one with --audience.");
  }
}

/** `keyTextType` is the type of a new key column that holds text of no stated length. */
export function planSync(
  target: SyncTarget,
  source: RowSource,
  existing: TableColumn[] | undefined,
  keyTextType: ColumnType,
): Plan {
  const effects = EFFECTS[target.mode];
  const isWholeRow = target.key === "*";
  const keyNames = target.key === "*" ? [] : target.key;
  const fields = mapFields(source, target, isWholeRow ? (existing ?? []).map(({ name }) => name) : keyNames);
  const bound = bindColumns(fields, { declared: target.columns, existing, names: keyNames });
  checkDeclarations(target, source, bound, existing ?? []);
  const keyIndexes = keyNames.map((name) => requireColumn({ label: source.label, columns: bound }, name, "key column"));
  const audienceIndex = target.audience === undefined ? -1 : fields.length - 1;
  const declared = Object.keys(target.columns).map((name) => findColumn(bound, name));
  const all = bound.map(({ name, type }, index): PlannedColumn => {
    const isNamedKey = keyIndexes.includes(index) || index === audienceIndex;
    const stored = existing?.find((column) => column.name === name);
    const isUnsized = !stored && !declared.includes(index) && formatColumnType(type) === "varchar(max)";
    const readAs = isNamedKey && isUnsized ? keyTextType : type;
    const column = stored ?? { name: checkName("column", name), type: readAs, nullable: true };
    const { from } = fields[index] as Field;
    return { ...column, nullable: column.nullable && !isNamedKey, from, readAs, isKey: isNamedKey || isWholeRow };
  });
  // Removing rows needs their keys alone.
  const columns = existing && effects.matched === "delete" ? all.filter(({ isKey }) => isKey) : all;
  if (columns.length > MAX_SYNC_COLUMNS) {
    const problem = `${source.label} has ${columns.length} columns, and a sync takes ${MAX_SYNC_COLUMNS}.`;
    throw new FabdestError("LIMIT_EXCEEDED", problem, "Leave some out with --omit.");
  }
  const plan = { target, effects, table: parseTableName(target.table), columns, audience: all[audienceIndex] };
  if (existing) checkAgainstTable(plan, existing);
  return plan;
}

/** The planned columns that the table lacks. Another writer may have made or changed it since the plan was made. */
export function missingColumns({ table, columns }: Plan, current: Column[]): PlannedColumn[] {
  const byName = new Map(current.map((column) => [column.name, column]));
  const foldedNames = new Set(current.map(({ name }) => name.toLowerCase()));
  return columns.filter(({ name, type }) => {
    const stored = byName.get(name);
    if (stored ? holds(stored.type, type) : !foldedNames.has(name.toLowerCase())) return !stored;
    const problem = `Another writer gave ${displayTableName(table)} a different column ${excerpt(name)} while this sync ran.`;
    return refuse(problem, "No row was changed; run again.");
  });
}

/** For a sync that has rows to insert. */
export function checkInsertable({ table, columns }: Plan, current: TableColumn[]): void {
  for (const { name, nullable, isIdentity } of current) {
    const isGiven = columns.some((column) => column.name === name);
    if (isGiven && isIdentity) {
      const problem = `The source has new keys, and ${displayTableName(table)} numbers its IDENTITY column ${excerpt(name)} itself.`;
      refuse(problem, "Use --mode update, or another key.");
    }
    if (!isGiven && !nullable && !isIdentity) {
      const problem = `New rows of ${displayTableName(table)} need its NOT NULL column ${excerpt(name)}, which the source lacks.`;
      refuse(problem, "Add it to the source, or give it a value with --constant or --audience.");
    }
  }
}
