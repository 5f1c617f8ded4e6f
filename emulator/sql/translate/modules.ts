/** Reading through a view, and past a row filter. */
import type { Module, Table } from "../catalog.js";
import { type SqlDatabase, SqlError } from "../contract.js";
import { parseModule } from "../parse/access.js";
import type { ModuleBody } from "../parse/ast.js";
import { Cursor } from "../parse/cursor.js";
import { isText, resolveType } from "../types.js";
import { convert } from "./convert.js";
import { translateQuery } from "./query.js";
import { type Relation, Scope, type Translation } from "./scope.js";
import { defineCommonTables } from "./sources.js";
import type { Value } from "./value.js";

export function bodyOf({ definition }: Module): ModuleBody {
  return parseModule(new Cursor(definition), definition).module;
}

export function translateModule(
  module: ModuleBody,
  database: SqlDatabase,
  args: Value[],
  translation: Translation,
): Relation {
  const variable = (name: string): Value => {
    const index = module.parameters.findIndex((parameter) => parameter.name.toLowerCase() === name.toLowerCase());
    const [parameter, value] = [module.parameters[index], args[index]];
    if (!parameter || !value) throw new SqlError(137, `Must declare the scalar variable "${name}".`, 15);
    const type = resolveType(parameter.type, 1);
    return convert(value, type, { explicit: isText(type) });
  };
  return translation.withinModule({ database, variable }, () => {
    defineCommonTables(module.commonTables, translation);
    return translateQuery(module.query, new Scope(translation));
  });
}

/** The columns of `SELECT *` are those that it had when the view was made. */
export function translateView(view: Module, database: SqlDatabase, translation: Translation): Relation {
  const broken = (cause: string): SqlError =>
    new SqlError(
      4413,
      `Could not use view or function '${view.schema}.${view.name}' because of binding errors. ${cause}`,
    );
  let relation: Relation;
  try {
    relation = translateModule(bodyOf(view), database, [], translation);
  } catch (error) {
    throw error instanceof SqlError && [207, 208].includes(error.number) ? broken(error.message) : error;
  }
  if (relation.columns.length < view.columns.length) throw broken("Its query has lost a column.");
  const { sql, fields } = translation.bind(relation);
  const kept = fields.slice(0, view.columns.length);
  return {
    sql: `SELECT ${kept.map((field) => field.sql).join(", ")} FROM ${sql}`,
    columns: kept.map((field, index) => ({ ...field, untyped: false, name: view.columns[index]?.name ?? "" })),
  };
}

/** A filter binds everyone, also those who control the database. `stored` has the table's columns, then its row id. */
export function filterRows(stored: Relation, table: Table, database: SqlDatabase, translation: Translation): Relation {
  const { catalog } = translation;
  const policy = catalog.ofKind(database, "policy").find(({ tableId, isEnabled }) => isEnabled && tableId === table.id);
  const predicate = policy && catalog.ofKind(database, "function").find(({ id }) => id === policy.functionId);
  if (!policy || !predicate) return stored;
  const { sql, fields } = translation.bind(stored);
  const args = policy.columnIds.flatMap((id) => fields[table.columns.findIndex((column) => column.id === id)] ?? []);
  const admitted = translateModule(bodyOf(predicate), database, args, translation);
  return { ...stored, sql: `SELECT * FROM ${sql} WHERE EXISTS (${admitted.sql})` };
}
