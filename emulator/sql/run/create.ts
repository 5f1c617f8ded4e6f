/** Creating and dropping schemas and tables. */
import { checkedMask } from "../access/masks.js";
import { refuseBound } from "../access/modules.js";
import { isBuiltIn, type Table, temporaryPrefix } from "../catalog.js";
import { findNamed, resolveCollation } from "../collation.js";
import { type Collation, SqlError } from "../contract.js";
import { alreadyExists, unsupported } from "../errors.js";
import type { ColumnDefinition, ObjectName, Query, TableOptions } from "../parse/ast.js";
import { createSchema, createTable, dropTable, type NewColumn } from "../tables.js";
import { objectsOf } from "../translate/catalog-views.js";
import { translateQuery } from "../translate/query.js";
import { type Location, Scope } from "../translate/scope.js";
import { isMax, isText, requireStorable, resolveColumnType } from "../types.js";
import { type Context, isReadOnly, requirePermission } from "./context.js";
import { insertRows, newRow } from "./insert.js";

const mostClusterColumns = 4;

export function checkObjectName(kind: "table" | "schema", name: string): void {
  if (/[/\\]/.test(name)) {
    throw new SqlError(kind === "table" ? 24576 : 24728, `The ${kind} name '${name}' cannot contain '/' or '\\'.`);
  }
  if (name.endsWith("."))
    throw new SqlError(kind === "table" ? 24727 : 24729, `The ${kind} name '${name}' cannot end with '.'.`);
}

export function requireTableChange(
  context: Context,
  location: Location,
  action: "Create" | "Alter" | "Drop",
  name: string,
): void {
  if (isReadOnly(location)) {
    throw new SqlError(
      368,
      `The external policy action 'Microsoft.Sql/Sqlservers/Databases/Schemas/Tables/${action}' was denied on the requested resource.`,
      14,
    );
  }
  requirePermission(context, location, action.toUpperCase(), name);
}

export function defineColumn(definition: ColumnDefinition, databaseDefault: Collation): NewColumn {
  const { name, identity } = definition;
  const type = resolveColumnType(definition.type, name);
  if (identity && type.name !== "bigint")
    throw new SqlError(24741, `Identity column '${name}' must be of data type bigint.`);
  if (definition.collation && !isText(type))
    throw new SqlError(447, `Type ${type.name} is invalid for COLLATE clause.`);
  const collation = resolveCollation(definition.collation ?? databaseDefault, databaseDefault);
  const mask = definition.mask === undefined ? undefined : checkedMask(definition.mask, name, type);
  return { name, type, nullable: definition.nullable ?? !identity, collation, identity, mask };
}

export function addSchema(name: string, context: Context): void {
  const { database } = context.translation.environment;
  requirePermission(context, { database }, "CREATE SCHEMA", name);
  checkObjectName("schema", name);
  if (context.transaction.catalog.schema(database, name)) throw alreadyExists(name);
  createSchema(context.transaction, database, name);
}

export function dropSchema(name: string, ifExists: boolean, context: Context): void {
  const { database } = context.translation.environment;
  const { catalog } = context.transaction;
  const schema = catalog.schema(database, name);
  if (!schema && ifExists) return;
  if (!schema)
    throw new SqlError(
      15151,
      `Cannot drop the schema '${name}', because it does not exist or you do not have permission.`,
    );
  if (isBuiltIn(schema)) throw new SqlError(15150, `Cannot drop the schema '${name}'.`);
  requirePermission(context, { database }, "DROP", name);
  const table = catalog.objects(database).find((candidate) => candidate.schema === schema.name);
  if (table)
    throw new SqlError(3729, `Cannot drop schema '${name}' because it is being referenced by object '${table.name}'.`);
  catalog.remove(database, schema);
}

function clusterColumnIds(names: string[], columns: NewColumn[], collation: Collation): number[] {
  if (names.length > mostClusterColumns)
    throw new SqlError(24731, `CLUSTER BY takes at most ${mostClusterColumns} columns.`);
  return names.map((name) => {
    const column = findNamed(columns, name, collation);
    if (!column) throw new SqlError(1911, `Column name '${name}' does not exist in the target table or view.`);
    if (column.identity || isMax(column.type) || ["bit", "varbinary", "uniqueidentifier"].includes(column.type.name)) {
      throw unsupported(`Clustering by the type of column '${name}'`);
    }
    return columns.indexOf(column) + 1;
  });
}

export function addTable(
  name: ObjectName,
  options: TableOptions,
  define: (collation: Collation) => NewColumn[],
  context: Context,
): Promise<Table> {
  const { transaction, translation } = context;
  const temporary = name.name.startsWith(temporaryPrefix);
  if (name.name.startsWith("##")) throw new SqlError(24581, "Global temporary tables are not supported.");
  if (options.distributed && !temporary) throw unsupported("DISTRIBUTION on a permanent table");
  const location = translation.locate(name);
  if (!location) throw new SqlError(2702, `Database '${name.database}' does not exist.`);
  requireTableChange(context, location, "Create", name.name);
  const { database } = location;
  const schema = transaction.catalog.schema(database, location.schema);
  if (!schema || (isBuiltIn(schema) && schema.name !== "dbo")) {
    throw new SqlError(
      2760,
      `The specified schema name "${location.schema}" either does not exist or you do not have permission to use it.`,
    );
  }
  checkObjectName("table", name.name);
  const neighbours = transaction.catalog.objects(database).filter((table) => table.schema === schema.name);
  if (findNamed(objectsOf(neighbours), name.name, database.collation)) throw alreadyExists(name.name);
  const columns = define(database.collation);
  const definition = {
    schema: schema.name,
    name: name.name,
    clusterColumnIds: clusterColumnIds(options.clusterBy, columns, database.collation),
    distributed: options.distributed || !temporary,
  };
  return createTable(transaction, database, definition, columns);
}

/** CREATE TABLE AS SELECT and SELECT INTO. */
export async function addTableFromQuery(
  name: ObjectName,
  options: TableOptions,
  query: Query,
  context: Context,
): Promise<number> {
  const { translation } = context;
  translation.touch(true);
  const { sql, fields } = translation.bind(translateQuery(query, new Scope(translation)));
  const define = (collation: Collation): NewColumn[] =>
    fields.map((field) => {
      if (field.name === "")
        throw new SqlError(1038, "An object or column name is missing or empty. Give each column a name.", 15);
      const type = requireStorable(field.type, field.name);
      return {
        name: field.name,
        type,
        nullable: field.nullable,
        collation: field.collation?.name ?? collation,
        identity: field.identity,
      };
    });
  const table = await addTable(
    name,
    { ...options, distributed: name.name.startsWith(temporaryPrefix) },
    define,
    context,
  );
  return insertRows(context, table, newRow(table, table.columns, fields), sql);
}

export async function dropTables(names: ObjectName[], ifExists: boolean, context: Context): Promise<void> {
  for (const name of names) {
    const location = context.translation.locate(name);
    if (location?.table) {
      requireTableChange(context, location, "Drop", name.name);
      refuseBound(context, location.table, 3729);
      await dropTable(context.transaction, location.database, location.table);
    } else if (!ifExists) {
      throw new SqlError(
        3701,
        `Cannot drop the table '${name.written}', because it does not exist or you do not have permission.`,
        11,
      );
    }
  }
}
