/** The statements that take a table from what it is to what is declared. Pure, so a preview shows what will run. */
import { formatColumnType, parseColumnType, sameColumnType } from "../../core/column-types.js";
import { widensInPlace } from "../../core/mapping/widening.js";
import { DEFAULT_SCHEMA, type TableName } from "../../core/names.js";
import type { CatalogColumn } from "../../fabric/sql/catalog.js";
import { addColumns, createSchemaIfMissing, createTable } from "../../fabric/sql/render.js";
import { dropColumn, dropConstraint, renameColumn, renameTable } from "../../fabric/warehouse/alter.js";
import type { InputProblem } from "../engine/definition.js";
import type { TableDeclaration } from "./declaration.js";
import type { Key, LiveTable } from "./live-table.js";
import { addKey, alterColumn, type ColumnChange, rebuild, type Step, stepsOf } from "./statements.js";

export interface Alteration {
  steps: Step[];
  /** If there are any, no step may run. */
  refusals: InputProblem[];
  /** Then all its steps are one transaction. */
  rebuilds: boolean;
  /** The columns that go, with their values. */
  dropped: string[];
}

export function nameOf({ schema, name }: TableDeclaration): TableName {
  return { schema, table: name };
}

function declaredColumns({ columns, primaryKey }: TableDeclaration): CatalogColumn[] {
  return columns.map(({ name, type, nullable = !primaryKey.includes(name) }) => ({
    name,
    type: parseColumnType(type),
    nullable,
  }));
}

function declaredKeys({ primaryKey, uniqueKeys }: TableDeclaration): Key[] {
  const unique = uniqueKeys.map((columns): Key => ({ kind: "UNIQUE", columns }));
  return primaryKey.length > 0 ? [{ kind: "PRIMARY KEY", columns: primaryKey }, ...unique] : unique;
}

export function holdsKey(keys: Key[], { kind, columns }: Key): boolean {
  return keys.some((key) => key.kind === kind && key.columns.join("\0") === columns.join("\0"));
}

function planCreation(news: TableDeclaration): Step[] {
  const name = nameOf(news);
  return [
    ...(name.schema === DEFAULT_SCHEMA ? [] : [{ sql: createSchemaIfMissing(name.schema) }]),
    { sql: createTable(name, declaredColumns(news), news.clusterBy) },
    ...declaredKeys(news).map((key) => addKey(name, key)),
  ];
}

/** Every column that the table is to have, in the order in which it has them, and why that cannot be, if so. */
function matchColumns(
  live: LiveTable,
  news: TableDeclaration,
  olds: TableDeclaration | undefined,
): { columns: ColumnChange[]; refusals: InputProblem[] } {
  const refusals: InputProblem[] = [];
  const stored = new Map(live.columns.map((column) => [column.name, column]));
  const earlierNames = new Map(Object.entries(news.renamedColumns));
  const declared = declaredColumns(news).map((column): ColumnChange => {
    const was = stored.get(column.name) ?? stored.get(earlierNames.get(column.name) ?? "");
    const twin = live.columns.find(({ name }) => name.toLowerCase() === column.name.toLowerCase());
    if (twin && twin !== was) {
      const reason = `The table spells ${column.name} as ${twin.name}. Declare that, or list it in renamedColumns.`;
      refusals.push({ property: "columns", reason });
    }
    return { ...column, was };
  });
  const existing = live.columns.flatMap((was): ColumnChange[] => {
    const matches = declared.filter((column) => column.was === was);
    if (matches.length > 1) {
      refusals.push({ property: "renamedColumns", reason: `${was.name} cannot be renamed while it is also declared.` });
    }
    if (matches.length > 0) return matches;
    if (news.dropColumns.includes(was.name)) return [];
    if (olds?.columns.some(({ name }) => name === was.name) && !news.keepColumns.includes(was.name)) {
      const reason =
        `The column ${was.name} is no longer declared, and dropping it would lose its values. List it in ` +
        "renamedColumns if it has a new name, in keepColumns to leave it in the table, or in dropColumns to drop it.";
      refusals.push({ property: "columns", reason });
    }
    return [{ ...was, was }];
  });
  return { columns: [...existing, ...declared.filter(({ was }) => !was)], refusals };
}

function isAltered({ was, type, nullable }: ColumnChange): boolean {
  return was !== undefined && (!sameColumnType(was.type, type) || was.nullable !== nullable);
}

/** Why ALTER TABLE cannot make a column what it is to be. */
function needsRebuild(column: ColumnChange, live: LiveTable): string | undefined {
  const { name, type, nullable, was } = column;
  if (!was) return nullable ? undefined : `Fabric adds only nullable columns, and ${name} is NOT NULL`;
  if (!widensInPlace(was.type, type)) {
    return `The column ${name} is ${formatColumnType(was.type)}, and ${formatColumnType(type)} is not a widening of that`;
  }
  if (was.nullable && !nullable) return `The column ${name} may hold NULL, and Fabric cannot make it NOT NULL in place`;
  const isClustering = isAltered(column) && live.clusterBy.includes(was.name);
  return isClustering ? `Fabric cannot alter ${name}, by which the table is clustered` : undefined;
}

function planChange(live: LiveTable, news: TableDeclaration, olds: TableDeclaration | undefined): Alteration {
  const table = nameOf(news);
  const { columns, refusals } = matchColumns(live, news, olds);
  const successors = (names: string[]): ColumnChange[] =>
    names.flatMap((name) => columns.filter(({ was }) => was?.name === name));
  const renamed = (names: string[]): string[] => successors(names).map(({ name }) => name);
  const dropped = live.columns.map(({ name }) => name).filter((name) => successors([name]).length === 0);

  // A key that was never declared, such as the runtime's, stays unless a declared primary key takes its place.
  const wanted = declaredKeys(news);
  const isRetired = (key: Key): boolean =>
    (olds !== undefined && holdsKey(declaredKeys(olds), key)) ||
    (key.kind === "PRIMARY KEY" && news.primaryKey.length > 0);
  const liveKeys = live.keys.map((key) => ({ key, next: { kind: key.kind, columns: renamed(key.columns) } }));
  const undeclared = liveKeys.filter(
    ({ key, next }) => !isRetired(key) && !holdsKey(wanted, next) && next.columns.length === key.columns.length,
  );
  const keys = [...wanted, ...undeclared.map(({ next }) => next)];

  const clusterBy = news.clusterBy ?? renamed(live.clusterBy);
  const sameClustering = clusterBy.length === live.clusterBy.length && `${clusterBy}` === `${renamed(live.clusterBy)}`;
  const obstacles = [
    ...columns.map((column) => ({ property: "columns", reason: needsRebuild(column, live) })),
    { property: "clusterBy", reason: sameClustering ? undefined : "Fabric cannot change a table's clustering" },
  ].filter(({ reason }) => reason);
  if (obstacles.length > 0) {
    const remedy = live.hasIdentity
      ? "Declare the table as it is: a copy would renumber its IDENTITY column"
      : "Declare the table as it is, or set allowRebuild to copy it, which goes ahead only if no value changes";
    if (!news.allowRebuild || live.hasIdentity) {
      refusals.push(...obstacles.map(({ property, reason }) => ({ property, reason: `${reason}. ${remedy}.` })));
    }
    const steps = [...rebuild(live, table, columns, clusterBy), ...keys.map((key) => addKey(table, key))];
    return { steps, refusals, rebuilds: true, dropped };
  }

  const standing = liveKeys.filter(({ key, next }) => holdsKey(keys, next) && !successors(key.columns).some(isAltered));
  const fallen = liveKeys.filter((key) => !standing.includes(key));
  const added = columns.filter(({ was }) => !was);
  const standingKeys = standing.map(({ next }) => next);
  const steps = [
    ...stepsOf([
      ...(live.name.table === table.table ? [] : [renameTable(live.name, table.table)]),
      ...fallen.map(({ key }) => dropConstraint(table, key.constraint)),
      ...columns.flatMap(({ name, was }) => (was && was.name !== name ? [renameColumn(table, was.name, name)] : [])),
      ...(added.length > 0 ? [addColumns(table, added)] : []),
    ]),
    ...columns.filter(isAltered).flatMap((column) => alterColumn(live, table, column)),
    ...stepsOf(dropped.map((name) => dropColumn(table, name))),
    ...keys.filter((key) => !holdsKey(standingKeys, key)).map((key) => addKey(table, key)),
  ];
  return { steps, refusals, rebuilds: false, dropped };
}

/** `olds` is what was declared before. It tells a column that left the program from one that the runtime added. */
export function planTable(live: LiveTable | undefined, news: TableDeclaration, olds?: TableDeclaration): Alteration {
  return live
    ? planChange(live, news, olds)
    : { steps: planCreation(news), refusals: [], rebuilds: false, dropped: [] };
}
