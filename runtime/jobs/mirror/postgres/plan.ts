/** How a source table is stored: each column's type and rule. */
import { formatColumnType } from "../../../../core/column-types.js";
import { excerpt, FabdestError } from "../../../../core/errors.js";
import type { MirrorSettings } from "../../../../core/manifest/mirror.js";
import { findColumn } from "../../../../core/mapping/names.js";
import { REBUILD } from "../../../../core/mirror/shape.js";
import { ColumnRules, isPattern } from "../../../../core/privacy/column-rules.js";
import type { CatalogTable } from "../../../sources/postgres/catalog.js";
import { declaredTypes, type SourceTable, sourceTable } from "../../../sources/postgres/table.js";
import type { ColumnVersion, TableVersion } from "./drift.js";
import type { CaptureRun } from "./run.js";

export interface TablePlan {
  table: SourceTable;
  version: TableVersion;
  /** Of a mirror of this table alone. */
  settings: MirrorSettings;
}

/** By column name. A type that was declared once stays. */
export function chosenTypes(
  { source }: CaptureRun,
  catalog: CatalogTable,
  saved: TableVersion | undefined,
): Map<string, string> {
  const kept = (saved?.columns ?? []).filter(({ type, isFound }) => type && !isFound);
  return new Map([
    ...kept.map(({ name, type }) => [name, type as string] as const),
    ...declaredTypes(catalog, source.columns),
  ]);
}

/** Its index, or -1. It may be named as the source has it, or as the table does. */
function userColumnIn(settings: MirrorSettings, columns: { name: string }[]): number {
  const { userColumn } = settings;
  return userColumn === undefined ? -1 : findColumn(columns, new ColumnRules(settings).sourceName(userColumn));
}

/** The rules are for all tables together. A name that none of them has would let a private column through. */
export function mistypedRule(settings: MirrorSettings, tables: CatalogTable[]): FabdestError | undefined {
  const unused = new ColumnRules(settings).unused(tables.flatMap(({ columns }) => columns.map(({ name }) => name)));
  const hasUser = tables.some(({ columns }) => userColumnIn(settings, columns) >= 0);
  const name = unused.find((each) => !isPattern(each)) ?? (hasUser ? undefined : settings.userColumn);
  if (name === undefined || tables.length === 0) return undefined;
  const remedy = "Correct the name, or remove its rule. No table is loaded until then.";
  return new FabdestError("SETTINGS_INVALID", `None of the tables has the column ${excerpt(name)}.`, remedy);
}

/** `unbounded` has the columns whose values were found to need text. */
export function planTable(
  { settings }: CaptureRun,
  catalog: CatalogTable,
  chosen: Map<string, string>,
  unbounded: string[],
): TablePlan {
  const found = unbounded.filter((name) => !chosen.has(name));
  const types = new Map([...chosen, ...found.map((name) => [name, "varchar(max)"] as const)]);
  const table = sourceTable(catalog, types);
  const rules = new ColumnRules(settings);
  const ruled = table.columns.map((column) => ({ ...column, ...rules.ruleFor(column.name) }));
  const user = userColumnIn(settings, table.columns);
  const columns = ruled.map(({ source, name: storedAs, action }, index): ColumnVersion => {
    const { number, name, typeOid, modifier, labels } = source;
    return {
      number,
      name,
      typeOid,
      modifier,
      ...(labels.length > 0 && { labels }),
      ...(types.has(name) && { type: types.get(name) }),
      ...(found.includes(name) && { isFound: true }),
      ...(action !== "keep" && { action }),
      ...(storedAs !== name && { storedAs }),
      ...(index === user && { isUser: true }),
    };
  });
  const { oid, publishedAs, columnCount, columnsStamp } = catalog;
  const leaves = Object.fromEntries(catalog.leaves.map(({ oid, file, attachedBy }) => [oid, { file, attachedBy }]));
  const bracketed = (name: string): string => `[${name.replaceAll("]", "]]")}]`;
  return {
    table,
    version: { oid, publishedAs, key: table.key, columns, columnCount, columnsStamp, leaves },
    settings: {
      ...settings,
      userColumn: ruled[user]?.name,
      source: undefined,
      table: `${bracketed(catalog.schema)}.${bracketed(catalog.table)}`,
      key: table.key.map((name) => rules.ruleFor(name).name),
      columns: Object.fromEntries(ruled.map(({ name, type }) => [name, formatColumnType(type)])),
    },
  };
}

/** A forgotten flag, or a column that was renamed at the source, must not let private values in. */
export function refuseLostRule(saved: TableVersion, { table, version }: TablePlan): void {
  for (const { number, name, action, isUser } of saved.columns) {
    const now = version.columns.find((column) =>
      saved.oid === version.oid ? column.number === number : column.name === name,
    );
    if (!now || ((!action || now.action) && (!isUser || now.isUser))) continue;
    const was = action && !now.action ? `is under the rule ${action}` : "is the user column";
    const problem = `The column ${excerpt(name)} of ${table.label} ${was}, and the settings no longer say so of ${excerpt(now.name)}.`;
    throw new FabdestError("CHANGE_REFUSED", problem, `Give it its rule. To do without, ${REBUILD}.`);
  }
}
