/** ALTER TABLE and sp_rename. */
import { checkedMask } from "../access/masks.js";
import { refuseBound } from "../access/modules.js";
import { type Column, storageColumn, storageName, type Table } from "../catalog.js";
import { findNamed } from "../collation.js";
import { SqlError } from "../contract.js";
import { alreadyExists, notEmulated } from "../errors.js";
import type { Alteration, ColumnDefinition, ObjectName } from "../parse/ast.js";
import { objectNameOf, splitName } from "../parse/cursor.js";
import { unsupportedAlteration } from "../parse/ddl.js";
import { addColumns, changeTable } from "../tables.js";
import { objectsOf } from "../translate/catalog-views.js";
import type { Location } from "../translate/scope.js";
import { padded } from "../translate/text.js";
import { duckType, familyOf, isMax, isText, lengthOf, scaleOf, type Type, wholeDigits } from "../types.js";
import { cast } from "../values.js";
import { type Context, isReadOnly, requirePermission } from "./context.js";
import { checkObjectName, defineColumn, requireTableChange } from "./create.js";

type Target = Location & { table: Table };

function columnOf({ table, database }: Target, name: string, number = 4924): Column {
  const column = findNamed(table.columns, name, database.collation);
  if (!column)
    throw new SqlError(number, `ALTER TABLE failed because column '${name}' does not exist in table '${table.name}'.`);
  return column;
}

function refuseKeyColumn(table: Table, column: Column): void {
  const constraint = table.constraints.find(({ columnIds }) => columnIds.includes(column.id));
  if (constraint) throw new SqlError(5074, `The object '${constraint.name}' is dependent on column '${column.name}'.`);
}

function widens(from: Type, to: Type): boolean {
  const [source, target] = [familyOf(from), familyOf(to)];
  if (source === "integer" && target === "integer") return wholeDigits(to) >= wholeDigits(from);
  if (source === "integer" && from.name === "bigint") return false;
  if (to.name === "float") return source === "integer" || source === "float";
  if (target === "decimal" && (source === "integer" || source === "decimal")) {
    // Delta widens no whole number to fewer than ten digits.
    const digits = Math.max(wholeDigits(from), source === "integer" ? 10 : 0);
    return wholeDigits(to) >= digits && scaleOf(to) >= scaleOf(from);
  }
  return from.name === to.name && lengthOf(to) >= lengthOf(from) && scaleOf(to) >= scaleOf(from);
}

async function alterColumn(target: Target, definition: ColumnDefinition, context: Context): Promise<Partial<Table>> {
  const { table, database } = target;
  const old = columnOf(target, definition.name);
  const { type, nullable, collation, identity, mask } = defineColumn(definition, database.collation);
  refuseBound(context, table, 5074, old);
  if (old.identity || identity || table.clusterColumnIds.includes(old.id)) {
    throw unsupportedAlteration(`'${old.name}' is an IDENTITY or clustering column.`);
  }
  if (!widens(old.type, type) || (old.nullable && !nullable) || (isText(type) && collation !== old.collation)) {
    throw unsupportedAlteration(`'${old.name}' can only be widened.`);
  }
  const staysKey = !nullable && type.name === old.type.name && "length" in type && !isMax(type);
  if (!staysKey) refuseKeyColumn(table, old);
  if (duckType(type) !== duckType(old.type) || type.name === "char") {
    const name = storageColumn(old);
    await context.transaction.run(
      `ALTER TABLE ${storageName(table)} ALTER ${name} TYPE ${duckType(type)} USING ${padded(cast(name, type), type)}`,
    );
  }
  // A mask that the statement does not restate is dropped, without a word.
  return { columns: table.columns.map((column) => (column === old ? { ...old, type, nullable, mask } : column)) };
}

function setMask(target: Target, name: string, text: string | undefined): Partial<Table> {
  const old = columnOf(target, name);
  if (text === undefined && old.mask === undefined)
    throw new SqlError(16007, `The column '${name}' does not have a data masking function.`);
  const mask = text === undefined ? undefined : checkedMask(text, name, old.type);
  return { columns: target.table.columns.map((column) => (column === old ? { ...old, mask } : column)) };
}

/** The values stay in DuckDB, unseen, as they stay in Fabric's Parquet files. */
function dropColumns(target: Target, names: string[], context: Context): Partial<Table> {
  const { table } = target;
  const dropped = names.map((name) => columnOf(target, name));
  for (const column of dropped) {
    if (table.clusterColumnIds.includes(column.id))
      throw new SqlError(24779, `The clustering column '${column.name}' cannot be dropped.`);
    refuseKeyColumn(table, column);
    refuseBound(context, table, 5074, column);
  }
  const columns = table.columns.filter((column) => !dropped.includes(column));
  if (columns.length > 0) return { columns };
  throw new SqlError(
    4923,
    `ALTER TABLE DROP COLUMN failed because table '${table.name}' must keep at least one column.`,
  );
}

function addConstraint(
  target: Target,
  alteration: Extract<Alteration, { kind: "addConstraint" }>,
  { transaction, translation }: Context,
): Partial<Table> {
  const { table, database } = target;
  const { name, type, references } = alteration;
  const neighbours = transaction.catalog.objects(database).filter(({ schema }) => schema === table.schema);
  if (findNamed(objectsOf(neighbours), name, database.collation)) throw alreadyExists(name);
  if (alteration.columns.length > 32) throw new SqlError(1904, `The key '${name}' has more than 32 columns.`);
  if (references && !translation.locate(references)?.table) {
    throw new SqlError(1767, `Foreign key '${name}' references invalid table '${references.written}'.`);
  }
  if (type === "PRIMARY KEY" && table.constraints.some((constraint) => constraint.type === type)) {
    throw new SqlError(1779, `Table '${table.name}' already has a primary key defined on it.`);
  }
  const columns = alteration.columns.map((column) => columnOf(target, column, 1911));
  for (const column of columns) {
    if (isMax(column.type)) {
      throw new SqlError(
        1919,
        `Column '${column.name}' in table '${table.name}' is of a type that is invalid for use as a key column.`,
      );
    }
    if (column.nullable && type === "PRIMARY KEY") {
      throw new SqlError(8111, `Cannot define PRIMARY KEY constraint on nullable column in table '${table.name}'.`);
    }
  }
  return {
    constraints: [
      ...table.constraints,
      { id: transaction.newObjectId(), name, type, columnIds: columns.map(({ id }) => id) },
    ],
  };
}

function dropConstraint({ table, database }: Target, name: string): Partial<Table> {
  const dropped = findNamed(table.constraints, name, database.collation);
  if (!dropped) throw new SqlError(3728, `'${name}' is not a constraint.`);
  return { constraints: table.constraints.filter((constraint) => constraint !== dropped) };
}

export async function alterTable(name: ObjectName, alteration: Alteration, context: Context): Promise<void> {
  const { transaction, translation } = context;
  if (!translation.locate(name)?.table) {
    throw new SqlError(
      4902,
      `Cannot find the object "${name.written}" because it does not exist or you do not have permissions.`,
    );
  }
  const target = translation.requireTable(name);
  const { table, database } = target;
  if (alteration.kind === "setMask") requirePermission(context, target, "ALTER", table.name);
  else requireTableChange(context, target, "Alter", table.name);
  if (!table.distributed) throw unsupportedAlteration("A non-distributed #temp table cannot be altered.");
  const change = (changes: Partial<Table>): void => changeTable(transaction, database, table, changes);
  switch (alteration.kind) {
    case "addColumns": {
      const columns = alteration.columns.map((column) => defineColumn(column, database.collation));
      if (columns.some(({ identity }) => identity)) throw unsupportedAlteration("An IDENTITY column cannot be added.");
      if (columns.some(({ nullable }) => !nullable))
        throw new SqlError(24735, "Only nullable columns can be added to an existing table.");
      return addColumns(transaction, database, table, columns);
    }
    case "alterColumn":
      return change(await alterColumn(target, alteration.column, context));
    case "dropColumns":
      return change(dropColumns(target, alteration.names, context));
    case "setMask":
      return change(setMask(target, alteration.column, alteration.mask));
    case "addConstraint":
      return change(addConstraint(target, alteration, context));
    case "dropConstraint":
      return change(dropConstraint(target, alteration.name));
  }
}

export function rename(oldName: string, requestedName: string, objectType: string, context: Context): void {
  const { transaction, translation } = context;
  if (objectType !== "OBJECT" && objectType !== "COLUMN")
    throw notEmulated(`Renaming an object of type '${objectType}'`);
  const name = requestedName.slice(0, 128);
  if (name === "") throw new SqlError(15004, "Name cannot be NULL or empty.");
  const parts = splitName(oldName);
  const columnName = objectType === "COLUMN" ? parts.pop() : undefined;
  const location = translation.locate(objectNameOf(parts));
  const table = location?.table;
  const column =
    table && columnName !== undefined ? findNamed(table.columns, columnName, location.database.collation) : undefined;
  if (!table || location.database !== translation.environment.database || (columnName !== undefined && !column)) {
    throw new SqlError(15225, `No item by the name of '${oldName}' could be found in the current database.`, 11);
  }
  if (isReadOnly(location)) throw new SqlError(24718, "Renaming is not supported for this table type.");
  requireTableChange(context, location, "Alter", table.name);
  refuseBound(context, table, 15336, column);
  const { database } = location;
  const holder = column
    ? findNamed(table.columns, name, database.collation)
    : transaction.catalog.object(database, table.schema, name);
  if (holder && holder !== (column ?? table)) {
    throw new SqlError(
      15335,
      `The new name '${name}' is already in use and would cause a duplicate that is not permitted.`,
      11,
    );
  }
  if (!column) checkObjectName("table", name);
  const columns = table.columns.map((other) => (other === column ? { ...other, name } : other));
  changeTable(transaction, database, table, column ? { columns } : { name });
}
