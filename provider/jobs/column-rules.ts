/** What `omit` and `hash` mean for a job's declared columns, and for those that its tables hold already. */
import { formatColumnType, parseColumnType } from "../../core/column-types.js";
import { EventColumnRules } from "../../core/events/column-rules.js";
import { columnTypeField } from "../../core/manifest/fields.js";
import type { ColumnRuleSettings } from "../../core/manifest/privacy.js";
import { type ColumnRule, ColumnRules } from "../../core/privacy/column-rules.js";
import { HASH_TYPE } from "../../core/privacy/hash.js";

export type Rules = Partial<ColumnRuleSettings>;

/** Gives what happens to a column, by its name in the table. */
export function actionsOf({ omit = [], hash = [], rename = {} }: Rules): (column: string) => ColumnRule["action"] {
  const rules = new ColumnRules({ omit, hash, rename });
  return (column) => rules.ruleFor(rules.sourceName(column)).action;
}

/** The same for a stream, where a rule also covers a value's copies, such as a trait's in the context. */
export function eventActionsOf({ omit = [], hash = [], rename = {} }: Rules): (column: string) => ColumnRule["action"] {
  const rules = new EventColumnRules({ omit, hash, rename, maskIp: false });
  return (column) => {
    const actions = [column, column.replace(/^context_traits_/, "")].map((name) => rules.ofStandard(name));
    return (["omit", "hash"] as const).find((action) => actions.includes(action)) ?? "keep";
  };
}

/** Text that has room for a hash stays as it is declared, so that a new rule needs no copy of the table. */
function typeForHash(declared: string): string {
  const type = columnTypeField.safeParse(declared).success ? parseColumnType(declared) : undefined;
  const hasRoom = type?.name === "varchar" && (type.length === "max" || type.length >= 64);
  return hasRoom ? declared : formatColumnType(HASH_TYPE);
}

/** The engine sorts an object's keys, so columns travel as a list to keep their order. */
export function columnsUnder(
  rules: Rules,
  declared: Record<string, string> = {},
): { columns: { name: string; type: string }[]; omitted: string[] } {
  const actionOf = actionsOf(rules);
  const names = Object.keys(declared);
  const columns = Object.entries(declared)
    .filter(([name]) => actionOf(name) !== "omit")
    .map(([name, type]) => ({ name, type: actionOf(name) === "hash" ? typeForHash(type) : type }));
  return { columns, omitted: names.filter((name) => actionOf(name) === "omit") };
}
