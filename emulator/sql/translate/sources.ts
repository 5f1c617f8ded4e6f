/** The FROM clause. */
import { rightsOn } from "../access/rights.js";
import { type Column, type SchemaObject, storageColumn, storageName, type Table } from "../catalog.js";
import { firstRepeated } from "../collation.js";
import { type SqlDatabase, SqlError } from "../contract.js";
import { notEmulated, unsupported } from "../errors.js";
import type { CommonTable, Source, TableSource } from "../parse/ast.js";
import { bigint, isText } from "../types.js";
import { catalogView } from "./catalog-views.js";
import { translateCondition } from "./expression.js";
import { filterRows, translateView } from "./modules.js";
import { translateQuery } from "./query.js";
import { type Field, isItem, type Location, type Relation, Scope, type Translation } from "./scope.js";

/** A warehouse table within a FROM clause, which a statement may write to. */
export interface BoundTable extends Location {
  table: Table;
  source: TableSource;
  /** In the order of the table's columns. */
  fields: Field[];
  rowId: string;
}

export interface BoundSource {
  sql: string;
  fields: Field[];
  tables: BoundTable[];
  /** The alias or table name of each of its parts. */
  exposed: string[][];
}

const absentViews = ["dm_db_partition_stats", "external_file_formats"];

function describeColumn({ name, type, nullable, collation, identity }: Column): Relation["columns"][number] {
  return {
    name,
    type,
    nullable,
    identity,
    stored: true,
    collation: isText(type) ? { name: collation, explicit: false } : undefined,
  };
}

/** Names the columns of a derived table or common table expression. */
function named(relation: Relation, alias: string, names: string[] | undefined, translation: Translation): Relation {
  if (names && names.length !== relation.columns.length) {
    const more = relation.columns.length > names.length;
    throw new SqlError(
      more ? 8158 : 8159,
      `'${alias}' has ${more ? "more" : "fewer"} columns than were specified in the column list.`,
    );
  }
  // From here on a column of bare NULLs is an int.
  const columns = relation.columns.map((column, index) => ({
    ...column,
    untyped: false,
    name: names?.[index] ?? column.name,
  }));
  const unnamed = columns.findIndex(({ name }) => name === "");
  if (unnamed >= 0) throw new SqlError(8155, `No column name was specified for column ${unnamed + 1} of '${alias}'.`);
  const repeated = firstRepeated(
    columns.map(({ name }) => name),
    translation.collation,
  );
  if (repeated) throw new SqlError(8156, `The column '${repeated}' was specified multiple times for '${alias}'.`);
  return { sql: relation.sql, columns };
}

export function defineCommonTables(commonTables: CommonTable[], translation: Translation): void {
  for (const { name, columns, query } of commonTables) {
    const key = translation.fold(name);
    if (translation.commonTables.has(key))
      throw new SqlError(239, `Duplicate common table expression name '${name}' was specified.`);
    translation.commonTables.set(key, undefined);
    translation.commonTables.set(key, named(translateQuery(query, new Scope(translation)), name, columns, translation));
  }
}

function bindRelation(relation: Relation, qualifier: string[], translation: Translation): BoundSource {
  return { ...translation.bind(relation, qualifier), tables: [], exposed: [qualifier] };
}

/** Marks what the caller may not read, or reads masked. A view's own tables are not checked, but their masks apply. */
function guarded(fields: Field[], object: SchemaObject, database: SqlDatabase, translation: Translation): Field[] {
  const { caller } = translation.environment;
  if (!caller.standingIn(database))
    throw new SqlError(916, `The principal is not able to access the database "${database.name}".`, 14);
  const may = rightsOn(translation.catalog, database, object, caller);
  const isChained = translation.moduleDepth > 0 && database.id === translation.environment.database.id;
  const denied = isChained ? [] : object.columns.filter((column) => !may("SELECT", column));
  const where = `the object '${object.name}', database '${database.name}', schema '${object.schema}'`;
  if (denied.length === object.columns.length)
    throw new SqlError(229, `The SELECT permission was denied on ${where}.`, 14);
  return object.columns.map((column, index) => ({
    ...(fields[index] as Field),
    ...(column.mask !== undefined && !may("UNMASK", column) && { mask: column.mask }),
    ...(denied.includes(column) && {
      denial: new SqlError(230, `The SELECT permission was denied on the column '${column.name}' of ${where}.`, 14),
    }),
  }));
}

function bindTable(source: TableSource, translation: Translation, pinnedTable?: string): BoundSource {
  const { name, alias } = source;
  const key = translation.fold(name.name);
  if (name.schema === undefined && translation.commonTables.has(key)) {
    const relation = translation.commonTables.get(key);
    if (!relation) throw unsupported("A recursive common table expression");
    return bindRelation(relation, [alias ?? name.name], translation);
  }
  const database = translation.databaseOf(name);
  const qualifier = alias === undefined ? [database?.name ?? "", name.schema ?? "dbo", name.name] : [alias];
  const view = database && catalogView(name, database, translation, pinnedTable);
  if (view) {
    translation.touch(false);
    translation.countData(view.sql);
    const bound = bindRelation(view, qualifier, translation);
    return {
      ...bound,
      fields: bound.fields.map((field) => ({ ...field, anyCase: translation.fold(name.schema ?? "") !== "sys" })),
    };
  }
  if (name.schema === "sys" && absentViews.includes(name.name))
    throw new SqlError(15871, `'${name.written}' is not supported.`);
  if (name.schema === "sys" && name.name === name.name.toLowerCase()) throw notEmulated(`The view ${name.written}`);
  const object = database && translation.catalog.object(database, name.schema ?? "dbo", name.name);
  if (database && object?.kind === "view") {
    const bound = bindRelation(translateView(object, database, translation), qualifier, translation);
    return { ...bound, fields: guarded(bound.fields, object, database, translation) };
  }
  const location = translation.requireTable(name);
  const { table } = location;
  const relation = {
    sql: `SELECT ${table.columns.map(storageColumn).join(", ")}, rowid FROM ${storageName(table)}`,
    columns: [...table.columns.map(describeColumn), { name: "", type: bigint, nullable: false }],
  };
  const item = isItem(location.database) ? location.database : undefined;
  const bound = bindRelation(item ? filterRows(relation, table, item, translation) : relation, qualifier, translation);
  const rowId = bound.fields.pop()?.sql ?? "";
  const fields = item ? guarded(bound.fields, table, item, translation) : bound.fields;
  return { ...bound, fields, tables: [{ ...location, source, fields, rowId }] };
}

function nullable(fields: Field[], outer: boolean): Field[] {
  return outer ? fields.map((field) => ({ ...field, nullable: true })) : fields;
}

export function refuseSameExposedName(left: BoundSource, right: BoundSource, translation: Translation): void {
  const last = (names: string[]): string => translation.fold(names.at(-1) ?? "");
  const clashes = (a: string[], b: string[]): boolean =>
    a.length === b.length ? translation.fold(a.join(".")) === translation.fold(b.join(".")) : last(a) === last(b);
  const repeated = right.exposed.find((name) => left.exposed.some((other) => clashes(name, other)));
  if (repeated)
    throw new SqlError(1013, `Two objects in the FROM clause have the same exposed name, '${repeated.at(-1)}'.`);
}

/** `outer` holds the columns of enclosing queries. */
export function bindSource(source: Source, outer: Scope, pinnedTable?: string): BoundSource {
  const { translation } = outer;
  if (source.kind === "table") return bindTable(source, translation, pinnedTable);
  if (source.kind === "derived") {
    const relation = named(translateQuery(source.query, outer), source.alias, source.columns, translation);
    return bindRelation(relation, [source.alias], translation);
  }
  const { type, on } = source;
  const left = bindSource(source.left, outer);
  const right = bindSource(
    source.right,
    type.endsWith("APPLY") ? new Scope(translation, left.fields, { parent: outer }) : outer,
  );
  refuseSameExposedName(left, right, translation);
  const keepsLeft = ["LEFT", "FULL", "OUTER APPLY"].includes(type);
  const fields = [...nullable(left.fields, type === "RIGHT" || type === "FULL"), ...nullable(right.fields, keepsLeft)];
  const condition = on ? translateCondition(on, new Scope(translation, fields, { parent: outer })) : "true";
  const join = on ? `${type} JOIN` : `${keepsLeft ? "LEFT" : "INNER"} JOIN${type === "CROSS" ? "" : " LATERAL"}`;
  return {
    sql: translation.bounded(`(${left.sql} ${join} ${right.sql} ON ${condition})`),
    fields,
    tables: [...left.tables, ...right.tables],
    exposed: [...left.exposed, ...right.exposed],
  };
}
