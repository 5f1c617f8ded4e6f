/** A capture's column rules are for all its tables. Each table gets those that mean one of its columns. */
import { excerpt, FabdestError } from "../../../../core/errors.js";
import type { RowRuleSettings } from "../../../../core/manifest/privacy.js";
import { findColumn } from "../../../../core/mapping/names.js";
import { ColumnRules, isPattern } from "../../../../core/privacy/column-rules.js";

/** `columns` are the source table's. */
export function rulesForTable(settings: RowRuleSettings, columns: string[]): RowRuleSettings {
  const rules = new ColumnRules(settings);
  const unused = new Set(rules.unused(columns));
  const isUsed = (written: string): boolean => !unused.has(written);
  const { omit, hash, rename, userColumn } = settings;
  const hasUser =
    userColumn !== undefined &&
    findColumn(
      columns.map((name) => rules.ruleFor(name)),
      userColumn,
    ) >= 0;
  return {
    omit: omit.filter(isUsed),
    hash: hash.filter(isUsed),
    rename: Object.fromEntries(Object.entries(rename).filter(([from]) => isUsed(from))),
    userColumn: hasUser ? userColumn : undefined,
  };
}

/** A mistyped name would let a private column through. `tables` has the column names of each. */
export function mistypedRule(settings: RowRuleSettings, tables: string[][]): FabdestError | undefined {
  const { userColumn } = settings;
  const lacksUser = userColumn !== undefined && !tables.some((columns) => rulesForTable(settings, columns).userColumn);
  const name = lacksUser
    ? userColumn
    : new ColumnRules(settings).unused(tables.flat()).find((each) => !isPattern(each));
  if (name === undefined) return undefined;
  const remedy = "Correct the name, or remove its rule. No table is loaded until then.";
  return new FabdestError("SETTINGS_INVALID", `None of the tables has the column ${excerpt(name)}.`, remedy);
}
