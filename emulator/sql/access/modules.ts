/** Making and dropping views, inline functions and security policies. */
import { type Column, isBuiltIn, type Policy, type SchemaObject, type Table } from "../catalog.js";
import { findNamed, firstRepeated } from "../collation.js";
import { SqlError } from "../contract.js";
import { alreadyExists, invalidColumn } from "../errors.js";
import type { AccessStatement, ModuleBody, ObjectName } from "../parse/ast.js";
import type { Context } from "../run/context.js";
import { bodyOf, translateModule } from "../translate/modules.js";
import { untypedNull } from "../translate/value.js";
import { cannotFind } from "./roles.js";

type Statement<Kind> = Extract<AccessStatement, { kind: Kind }>;

const mostViewColumns = 1024;

function findObject({ schema = "dbo", name }: ObjectName, { translation }: Context): SchemaObject | undefined {
  return translation.catalog.object(translation.environment.database, schema, name);
}

function newObject(name: ObjectName, { transaction, translation }: Context): Omit<Table, "kind"> {
  const { database } = translation.environment;
  const schema = transaction.catalog.schema(database, name.schema ?? "dbo");
  if (!schema || (isBuiltIn(schema) && schema.name !== "dbo")) {
    throw new SqlError(
      2760,
      `The specified schema name "${name.schema}" either does not exist or you do not have permission to use it.`,
    );
  }
  return {
    id: transaction.newObjectId(),
    databaseId: database.id,
    schema: schema.name,
    name: name.name,
    columns: [],
    lastColumnId: 0,
    constraints: [],
    clusterColumnIds: [],
    distributed: true,
    createdAtMs: Date.now(),
    modifiedAtMs: Date.now(),
  };
}

/** A policy is bound to its function, its table and the columns that it passes. */
export function refuseBound(context: Context, object: SchemaObject, number: number, column?: Column): void {
  const policy = context.transaction.catalog
    .ofKind({ id: object.databaseId }, "policy")
    .find(
      ({ tableId, functionId, columnIds }) =>
        [tableId, functionId].includes(object.id) && (!column || columnIds.includes(column.id)),
    );
  if (policy) throw new SqlError(number, `The object '${policy.name}' is dependent on '${(column ?? object).name}'.`);
}

/** A column keeps its id, and so its rights, for as long as it keeps its name. */
function viewColumns(
  module: ModuleBody,
  old: Omit<Table, "kind">,
  { translation }: Context,
): Pick<Table, "columns" | "lastColumnId"> {
  const { collation } = translation;
  const given = translateModule(module, translation.environment.database, [], translation).columns;
  if (module.columns && module.columns.length !== given.length) {
    throw new SqlError(
      module.columns.length < given.length ? 8158 : 8159,
      "The view's column list does not match its query.",
    );
  }
  const names = module.columns ?? given.map(({ name }) => name);
  if (names.includes(""))
    throw new SqlError(
      4511,
      `Create View failed because no column name was specified for column ${names.indexOf("") + 1}.`,
    );
  if (names.length > mostViewColumns) throw new SqlError(4505, `A view has at most ${mostViewColumns} columns.`);
  const repeated = firstRepeated(names, collation);
  if (repeated) throw new SqlError(4506, `Column name '${repeated}' is specified more than once in the view.`);
  let { lastColumnId } = old;
  const columns = given.map(({ type, nullable }, index): Column => {
    const name = names[index] as string;
    return { id: findNamed(old.columns, name, collation)?.id ?? ++lastColumnId, name, type, nullable, collation };
  });
  return { columns, lastColumnId };
}

export function defineModule(
  { type, mode, name, definition, module }: Statement<"defineModule">,
  context: Context,
): void {
  const { catalog, environment } = context.translation;
  const old = findObject(name, context);
  if (old && (mode === "CREATE" || old.kind !== type)) throw alreadyExists(name.name);
  if (!old && mode === "ALTER") throw new SqlError(208, `Invalid object name '${name.written}'.`);
  if (old) refuseBound(context, old, 3729);
  const base = old ?? newObject(name, context);
  const columns = type === "view" ? viewColumns(module, base, context) : {};
  if (type === "function")
    translateModule(
      module,
      environment.database,
      module.parameters.map(() => untypedNull),
      context.translation,
    );
  const databases = [...module.databases, ...catalog.databasesBehind(environment.database, definition)];
  const text = definition.replace(/CREATE\s+OR\s+ALTER/i, "CREATE  ");
  catalog.put(environment.database, {
    ...base,
    ...columns,
    kind: type,
    definition: text,
    databases,
    modifiedAtMs: Date.now(),
  });
}

export function dropModule({ type, name, ifExists }: Statement<"dropModule">, context: Context): void {
  const object = findObject(name, context);
  if (!object && ifExists) return;
  if (!object)
    throw new SqlError(
      3701,
      `Cannot drop the ${type} '${name.written}', because it does not exist or you do not have permission.`,
      11,
    );
  if (object.kind !== type)
    throw new SqlError(3705, `Cannot drop '${name.written}' as a ${type}, because it is a ${object.kind}.`);
  refuseBound(context, object, 3729);
  context.transaction.catalog.remove(context.translation.environment.database, object);
}

function putPolicy(policy: Policy, { translation: { catalog, environment } }: Context): void {
  const isRival = (other: Policy): boolean =>
    other.id !== policy.id && other.isEnabled && other.tableId === policy.tableId;
  if (policy.isEnabled && catalog.ofKind(environment.database, "policy").some(isRival)) {
    throw new SqlError(33264, `The security policy '${policy.name}' cannot be enabled: another one filters its table.`);
  }
  catalog.put(environment.database, policy);
}

export function createPolicy(statement: Statement<"createPolicy">, context: Context): void {
  const { name, isEnabled } = statement;
  if (findObject(name, context)) throw alreadyExists(name.name);
  const [predicate, table] = [findObject(statement.predicate, context), findObject(statement.table, context)];
  if (predicate?.kind !== "function")
    throw new SqlError(33270, `Cannot find the function '${statement.predicate.written}'.`);
  if (table?.kind !== "table") throw new SqlError(33268, `Cannot find the table '${statement.table.written}'.`);
  const { isSchemaBound, parameters } = bodyOf(predicate);
  if (!isSchemaBound)
    throw new SqlError(
      4513,
      `Cannot schema bind security policy '${name.name}'. '${predicate.name}' is not schema bound.`,
    );
  if (parameters.length !== statement.columns.length)
    throw new SqlError(313, `The wrong number of arguments was supplied for '${predicate.name}'.`);
  const columnIds = statement.columns.map((each) => {
    const column = findNamed(table.columns, each, context.translation.collation);
    if (!column) throw invalidColumn(each);
    return column.id;
  });
  putPolicy(
    { ...newObject(name, context), kind: "policy", isEnabled, functionId: predicate.id, tableId: table.id, columnIds },
    context,
  );
}

export function switchPolicy({ name, isEnabled }: Statement<"switchPolicy">, context: Context): void {
  const policy = findObject(name, context);
  if (policy?.kind !== "policy") throw cannotFind("object", name.written);
  putPolicy({ ...policy, isEnabled }, context);
}
