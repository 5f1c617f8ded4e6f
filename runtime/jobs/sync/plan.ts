/** Settles a sync's columns, types and key against its table, before a row is read. */
import {
  type Column,
  type ColumnType,
  formatColumnType,
  MAX_COLUMNS,
  sameColumnType,
  TEXT,
} from "../../../core/column-types.js";
import { excerpt, FabdestError } from "../../../core/errors.js";
import type { Log } from "../../../core/log.js";
import { DEFAULT_AUDIENCE_COLUMN, type SyncTarget } from "../../../core/manifest/sync.js";
import { type BoundColumn, bindColumns, type MappedColumn, typeHint } from "../../../core/mapping/mapping.js";
import { findColumn, requireColumn } from "../../../core/mapping/names.js";
import { canWiden, holds } from "../../../core/mapping/widening.js";
import { checkName, displayTableName, parseTableName, type TableName } from "../../../core/names.js";
import { ColumnRules } from "../../../core/privacy/column-rules.js";
import type { RowSource } from "../../sources/source.js";
import { type SuppliedColumn, suppliedColumns } from "./mapping.js";
import { EFFECTS, type Effects } from "./modes.js";
import { checkAgainstTable, refuse } from "./refusals.js";

/** Where a sync got the type of a column that it made. A `found` one widens by itself, and either when declared wider. */
export type TypeOrigin = "found" | "declared";

/** A column of a table that exists. */
export interface TableColumn extends Column {
  nullable: boolean;
  /** The table numbers it by itself. */
  isIdentity?: boolean;
  /** Where it is not the warehouse's own. */
  collation?: string | undefined;
  /** Of a Delta table, which cannot hold empty text in it. */
  isPartition?: boolean;
  /** An earlier sync named its audience in it. */
  isAudience?: boolean | undefined;
  /** It holds hashes. */
  isHashed?: boolean | undefined;
  /** Only in a warehouse, and only where a sync made it. */
  origin?: TypeOrigin | undefined;
}

export interface PlannedColumn extends TableColumn, MappedColumn, Pick<BoundColumn, "looksLike"> {
  readAs: ColumnType;
  isKey: boolean;
  /** The table has it, and no sync may change its type. */
  isFixed: boolean;
  sourceType: ColumnType | undefined;
  /** The table's type for it, where this sync makes that `type`. */
  widenedFrom?: ColumnType | undefined;
}

export interface SyncPlan {
  target: SyncTarget;
  effects: Effects;
  table: TableName;
  columns: PlannedColumn[];
  audience: PlannedColumn | undefined;
}

/** One more column of the staging table numbers the rows. */
const MAX_SYNC_COLUMNS = MAX_COLUMNS - 1;

type Typing = Pick<PlannedColumn, "type" | "readAs" | "origin" | "widenedFrom">;

/** `wanted` is the declared type, else the table's. */
function typeStored(stored: TableColumn, wanted: ColumnType, isDeclared: boolean): Typing {
  const origin = isDeclared && stored.origin ? "declared" : stored.origin;
  if (holds(stored.type, wanted)) return { type: stored.type, readAs: wanted, origin };
  if (origin && canWiden(stored.type, wanted))
    return { type: wanted, readAs: wanted, origin, widenedFrom: stored.type };
  const [declared, has] = [wanted, stored.type].map(formatColumnType);
  return refuse(
    `The column ${excerpt(stored.name)} is declared as ${declared}, but the table has it as ${has}.`,
    `${origin ? "A sync only widens a column" : "A sync does not change this column's type"}. ` +
      "Take the declaration out, or sync to a new column or table.",
  );
}

function withRememberedAudience(target: SyncTarget, existing: TableColumn[] | undefined): SyncTarget {
  const remembered = existing?.find(({ isAudience }) => isAudience);
  const isUnsaid = target.audienceColumn === DEFAULT_AUDIENCE_COLUMN;
  return remembered && isUnsaid ? { ...target, audienceColumn: remembered.name } : target;
}

/** `keyTextType` is the type of a new key column that holds text of no stated length. */
export function planSync(
  asked: SyncTarget,
  source: RowSource,
  existing: TableColumn[] | undefined,
  keyTextType: ColumnType,
): SyncPlan {
  const target = withRememberedAudience(asked, existing);
  const [effects, table] = [EFFECTS[target.mode], parseTableName(target.table)];
  if (!existing && !effects.inserts) {
    const problem = `There is no table ${displayTableName(table)}, and the mode ${target.mode} never creates one.`;
    throw new FabdestError("NOT_FOUND", problem, "Check --table and --on, or create it with --mode upsert.");
  }
  const keyNames = target.key === "*" ? [] : target.key;
  const supplied = suppliedColumns(
    source,
    target,
    target.key === "*" ? (existing ?? []).map(({ name }) => name) : keyNames,
  );
  const bound = bindColumns(supplied, { declared: target.columns, existing, names: keyNames });
  const named = { label: source.label, columns: bound };
  const declared = Object.keys(target.columns).map((name) => {
    const mayLack = source.columns.length === 0 || findColumn(existing ?? [], name) >= 0;
    return mayLack ? findColumn(bound, name) : requireColumn(named, name, "declared column");
  });
  const keyIndexes = keyNames.map((name) => requireColumn(named, name, "key column"));
  const audienceIndex = target.audience === undefined ? -1 : supplied.length - 1;
  const rules = new ColumnRules(target);
  const all = bound.map(({ name, type, looksLike }, index): PlannedColumn => {
    const isNamedKey = keyIndexes.includes(index) || index === audienceIndex;
    const isDeclared = declared.includes(index);
    const stored = existing?.find((column) => column.name === name);
    const isKeyText = isNamedKey && !isDeclared && sameColumnType(type, TEXT);
    const newType = isKeyText ? keyTextType : type;
    const typing: Typing = stored
      ? typeStored(stored, type, isDeclared)
      : { type: newType, readAs: newType, origin: isDeclared || isKeyText ? "declared" : "found" };
    const { from, type: sourceType } = supplied[index] as SuppliedColumn;
    return {
      ...(stored ?? { name: checkName("column", name) }),
      ...typing,
      from,
      sourceType,
      looksLike,
      isHashed: "sourceIndex" in from && rules.ruleFor(rules.sourceName(name)).action === "hash",
      nullable: (stored?.nullable ?? true) && !isNamedKey,
      isKey: isNamedKey || target.key === "*",
      isFixed: stored !== undefined && !stored.origin,
    };
  });
  // Removing rows needs their keys alone.
  const columns = effects.matched === "delete" ? all.filter(({ isKey }) => isKey) : all;
  if (columns.length > MAX_SYNC_COLUMNS) {
    const problem = `${source.label} has ${columns.length} columns, and a sync takes ${MAX_SYNC_COLUMNS}.`;
    throw new FabdestError("LIMIT_EXCEEDED", problem, "Leave some out with --omit.");
  }
  const plan = { target, effects, table, columns, audience: all[audienceIndex] };
  if (existing) checkAgainstTable(plan, existing);
  return plan;
}

export function hintTypes({ table, columns }: SyncPlan, log: Log): void {
  const hint = typeHint(columns);
  if (hint) log.warn({ table: displayTableName(table) }, hint);
}

export function changedMeanwhile({ table }: SyncPlan, column: string): FabdestError {
  const problem = `Another writer gave ${displayTableName(table)} a different column ${excerpt(column)} while this sync ran.`;
  return new FabdestError("CHANGE_REFUSED", problem, "No row was changed; run again.");
}

/** The planned columns that the table lacks. It throws if another writer has changed one since the plan was made. */
export function missingColumns(plan: SyncPlan, current: Column[]): PlannedColumn[] {
  const byName = new Map(current.map((column) => [column.name.toLowerCase(), column]));
  return plan.columns.filter(({ name, type, widenedFrom }) => {
    const stored = current.find((column) => column.name === name) ?? byName.get(name.toLowerCase());
    if (!stored) return true;
    const isAsPlanned = holds(stored.type, type) || (widenedFrom && sameColumnType(stored.type, widenedFrom));
    if (stored.name === name && isAsPlanned) return false;
    throw changedMeanwhile(plan, name);
  });
}
