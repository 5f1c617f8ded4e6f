/** What the caller of a statement may read. */
import type { Catalog, Column, Namespace, Permission, Principal, SchemaObject } from "../catalog.js";
import type { Caller, SqlDatabase } from "../contract.js";

const PUBLIC_ID = 0;
const DATA_READER_ID = 16390;

/** What every new database has. */
const BUILT_IN: [name: string, id: number, type: Principal["type"]][] = [
  ["public", PUBLIC_ID, "DATABASE_ROLE"],
  ["dbo", 1, "SQL_USER"],
  ["guest", 2, "SQL_USER"],
  ["INFORMATION_SCHEMA", 3, "SQL_USER"],
  ["sys", 4, "SQL_USER"],
  ["db_datareader", DATA_READER_ID, "DATABASE_ROLE"],
];

export function isBuiltInPrincipal({ id }: Principal): boolean {
  return BUILT_IN.some((each) => each[1] === id);
}

export function principalsOf(catalog: Catalog, database: Namespace): Principal[] {
  const builtIn = BUILT_IN.map(
    ([name, id, type]): Principal => ({ kind: "principal", id, databaseId: database.id, name, type, roleIds: [] }),
  );
  return [...builtIn, ...catalog.ofKind(database, "principal")];
}

/** These principals, and every role that one of them is in, directly or not. */
export function withRoles(all: Principal[], start: Principal[]): Set<number> {
  const ids = new Set(start.map(({ id }) => id));
  for (const id of ids) for (const roleId of all.find((each) => each.id === id)?.roleIds ?? []) ids.add(roleId);
  return ids;
}

export function callerPrincipalIds(catalog: Catalog, database: Namespace, caller: Caller): Set<number> {
  const all = principalsOf(catalog, database);
  const isCaller = ({ id, directoryId = "" }: Principal): boolean =>
    id === PUBLIC_ID || caller.directoryIds.includes(directoryId);
  return withRoles(all, all.filter(isCaller));
}

/** Rights go with their object or column, whose id is never used again. */
export function permissionsOf(catalog: Catalog, database: Namespace): Permission[] {
  const schemaIds = catalog.schemas(database).map(({ id }) => id);
  const objects = new Map(catalog.objects(database).map((object) => [object.id, object]));
  return catalog.ofKind(database, "permission").filter(({ scope, majorId, minorId }) => {
    if (scope !== "OBJECT_OR_COLUMN") return scope === "DATABASE" || schemaIds.includes(majorId);
    return objects.get(majorId)?.columns.some(({ id }) => minorId === 0 || id === minorId);
  });
}

export type Rights = (permission: Permission["name"], column: Column) => boolean;

/** A denial wins over a grant from any role or scope, except that a column's grant beats its table's denial. */
export function rightsOn(catalog: Catalog, database: SqlDatabase, object: SchemaObject, caller: Caller): Rights {
  const standing = caller.standingIn(database);
  if (standing === "control") return () => true;
  const ids = callerPrincipalIds(catalog, database, caller);
  const scopeIds = { DATABASE: 0, SCHEMA: catalog.schema(database, object.schema)?.id, OBJECT_OR_COLUMN: object.id };
  const held = permissionsOf(catalog, database).filter(
    ({ granteeId, scope, majorId }) => ids.has(granteeId) && scopeIds[scope] === majorId,
  );
  const readsAll = standing === "readData" || ids.has(DATA_READER_ID);
  return (permission, column) => {
    const named = held.filter(({ name, minorId }) => name === permission && [0, column.id].includes(minorId));
    const excepted = named.filter(({ state }) => state === "REVOKE").map(({ granteeId }) => granteeId);
    const rules = named.filter(({ scope, granteeId }) => scope !== "OBJECT_OR_COLUMN" || !excepted.includes(granteeId));
    const grants = rules.filter(({ state }) => state !== "DENY");
    const isOverruled = ({ scope, minorId }: Permission): boolean =>
      scope === "OBJECT_OR_COLUMN" && minorId === 0 && grants.some((grant) => grant.minorId !== 0);
    if (rules.some((rule) => rule.state === "DENY" && !isOverruled(rule))) return false;
    return grants.length > 0 || (permission === "SELECT" && readsAll);
  };
}
