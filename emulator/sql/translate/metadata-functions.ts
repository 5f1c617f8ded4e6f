import { callerPrincipalIds, principalsOf } from "../access/rights.js";
import { findNamed } from "../collation.js";
import type { SqlValue } from "../contract.js";
import { notEmulated } from "../errors.js";
import { objectNameOf, splitName } from "../parse/cursor.js";
import { int, sized, sysname, type Type } from "../types.js";
import { literal } from "../values.js";
import { objectsOf, systemTypeIds } from "./catalog-views.js";
import { convert } from "./convert.js";
import type { ScalarFunction } from "./functions.js";
import type { Scope, Translation } from "./scope.js";
import { constantText } from "./text-functions.js";
import { constantOf, derived, type Value } from "./value.js";

export const productVersion = "12.0.2000.8";

function objectId({ translation }: Scope, nameValue: Value, typeValue?: Value): Value {
  const name = objectNameOf(splitName(constantText(nameValue, "OBJECT_ID") ?? ""));
  const wanted = typeValue && constantText(typeValue, "OBJECT_ID")?.trim().toUpperCase();
  const location = translation.locate(name);
  if (!location || location.table)
    return constantOf(location?.table && (wanted ?? "U") === "U" ? location.table.id : null, int);
  const constraint = objectsOf(translation.catalog.objects(location.database)).find(
    (object) =>
      translation.fold(object.name) === translation.fold(name.name) &&
      translation.fold(object.table.schema) === translation.fold(location.schema) &&
      object.type === (wanted ?? object.type),
  );
  return constantOf(constraint?.id ?? null, int);
}

/** A function from an id to a name. Without an argument it gives `bare`. */
function naming(list: (translation: Translation) => { id: number; name: string }[], bare?: string): ScalarFunction {
  const lookUp = ({ translation }: Scope, id?: Value): Value => {
    if (!id) return constantOf(bare ?? null, sysname);
    const branches = list(translation).map((entry) => `WHEN ${entry.id} THEN ${literal(entry.name, sysname)}`);
    return derived(`CASE ${convert(id, int).sql} WHEN NULL THEN '' ${branches.join(" ")} END`, sysname);
  };
  return [bare ? 0 : 1, 1, lookUp];
}

function schemaId({ translation: { catalog, environment } }: Scope, name?: Value): Value {
  const schema = catalog.schema(environment.database, name ? (constantText(name, "SCHEMA_ID") ?? "") : "dbo");
  return constantOf(schema?.id ?? null, int);
}

/** These functions return sql_variant, which reaches a client as the type inside it. */
function property(known: Record<string, SqlValue>, nameValue: Value, purpose: string): Value {
  const name = constantText(nameValue, purpose)?.toLowerCase();
  const value = Object.entries(known).find(([key]) => key === name)?.[1];
  if (value === undefined) throw notEmulated(`The property '${name}' of ${purpose}`);
  return constantOf(value, { ...(typeof value === "number" ? int : sysname), spelling: "sql_variant" });
}

function databaseProperty({ translation: { environment } }: Scope, nameValue: Value, wanted: Value): Value {
  const database = environment.findDatabase(constantText(nameValue, "DATABASEPROPERTYEX") ?? "");
  if (!database) return constantOf(null, sysname);
  return property({ collation: database.collation, status: "ONLINE" }, wanted, "DATABASEPROPERTYEX");
}

function caught(type: Type, part: "number" | "message" | "severity"): ScalarFunction {
  return [0, 0, ({ translation }) => constantOf(translation.environment.caught?.[part] ?? null, type)];
}

function objects({ catalog, environment }: Translation): ReturnType<typeof objectsOf> {
  return objectsOf(catalog.objects(environment.database));
}

const callerName: ScalarFunction = [
  0,
  0,
  ({ translation }) => constantOf(translation.environment.caller.name, sysname),
];

function isRoleMember({ translation }: Scope, name: Value): Value {
  const { catalog, environment, collation } = translation;
  const role = findNamed(
    principalsOf(catalog, environment.database),
    constantText(name, "IS_ROLEMEMBER") ?? "",
    collation,
  );
  return constantOf(
    role ? Number(callerPrincipalIds(catalog, environment.database, environment.caller).has(role.id)) : null,
    int,
  );
}

export const metadataFunctions: Record<string, ScalarFunction> = {
  OBJECT_ID: [1, 2, objectId],
  OBJECT_NAME: naming((translation) => objects(translation)),
  OBJECT_SCHEMA_NAME: naming((translation) =>
    objects(translation).map(({ id, table }) => ({ id, name: table.schema })),
  ),
  SCHEMA_ID: [0, 1, schemaId],
  SCHEMA_NAME: naming(({ catalog, environment }) => catalog.schemas(environment.database), "dbo"),
  TYPE_NAME: naming(() => [...systemTypeIds].map(([name, id]) => ({ id, name }))),
  USER_NAME: callerName,
  SUSER_SNAME: callerName,
  IS_ROLEMEMBER: [1, 1, isRoleMember],
  DB_NAME: [0, 0, ({ translation }) => constantOf(translation.environment.database.name, sysname)],
  DATABASEPROPERTYEX: [2, 2, databaseProperty],
  SERVERPROPERTY: [
    1,
    1,
    (_, name) =>
      property({ engineedition: 11, edition: "SQL Azure", productversion: productVersion }, name, "SERVERPROPERTY"),
  ],
  XACT_STATE: [0, 0, ({ translation }) => translation.environment.variable("@@TRANCOUNT")],
  ERROR_NUMBER: caught(int, "number"),
  ERROR_SEVERITY: caught(int, "severity"),
  ERROR_MESSAGE: caught(sized("nvarchar", 4000), "message"),
};
