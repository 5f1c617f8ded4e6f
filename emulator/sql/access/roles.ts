/** Database roles, their members, and GRANT, DENY and REVOKE. */
import type { Permission, Principal } from "../catalog.js";
import { findNamed } from "../collation.js";
import { SqlError } from "../contract.js";
import type { AccessStatement, Securable } from "../parse/ast.js";
import type { Context } from "../run/context.js";
import { isBuiltInPrincipal, permissionsOf, principalsOf, withRoles } from "./rights.js";

type Statement<Kind> = Extract<AccessStatement, { kind: Kind }>;

export function cannotFind(noun: string, name: string): SqlError {
  return new SqlError(
    15151,
    `Cannot find the ${noun} '${name}', because it does not exist or you do not have permission.`,
  );
}

function principals({ translation: { catalog, environment } }: Context): Principal[] {
  return principalsOf(catalog, environment.database);
}

function findPrincipal(name: string, context: Context): Principal | undefined {
  return findNamed(principals(context), name, context.translation.collation);
}

function requireRole(name: string, context: Context): Principal {
  const role = findPrincipal(name, context);
  if (role?.type !== "DATABASE_ROLE") throw cannotFind("role", name);
  return role;
}

function addPrincipal(
  fields: Pick<Principal, "name" | "type" | "directoryId">,
  { transaction, translation }: Context,
): Principal {
  const { database } = translation.environment;
  const principal: Principal = {
    kind: "principal",
    id: transaction.newObjectId(),
    databaseId: database.id,
    roleIds: [],
    ...fields,
  };
  transaction.catalog.put(database, principal);
  return principal;
}

/** The first statement that names someone of Entra makes their user, which only a person may do. */
function principalOrNewUser(name: string, context: Context): Principal {
  const known = findPrincipal(name, context);
  if (known) return known;
  if (!context.translation.environment.caller.isPerson) {
    throw new SqlError(33134, `Principal '${name}' could not be resolved: a service principal cannot create a user.`);
  }
  const [found, twin] = context.tenant.findInDirectory(name);
  if (!found)
    throw new SqlError(33130, `Principal '${name}' could not be found or this principal type is not supported.`);
  if (twin) throw new SqlError(33131, `Principal '${name}' has a duplicate display name.`);
  return addPrincipal(
    { name, type: found.isGroup ? "EXTERNAL_GROUP" : "EXTERNAL_USER", directoryId: found.id },
    context,
  );
}

export function createRole({ name }: Statement<"createRole">, context: Context): void {
  if (findPrincipal(name, context))
    throw new SqlError(15023, `User, group, or role '${name}' already exists in the current database.`);
  addPrincipal({ name, type: "DATABASE_ROLE" }, context);
}

export function dropRole({ name, ifExists }: Statement<"dropRole">, context: Context): void {
  if (ifExists && !findPrincipal(name, context)) return;
  const role = requireRole(name, context);
  if (isBuiltInPrincipal(role)) throw new SqlError(15150, `Cannot drop the role '${name}'.`);
  if (principals(context).some(({ roleIds }) => roleIds.includes(role.id))) {
    throw new SqlError(15144, "The role has members. It must be empty before it can be dropped.");
  }
  const { catalog, environment } = context.translation;
  const rights = catalog.ofKind(environment.database, "permission").filter(({ granteeId }) => granteeId === role.id);
  for (const entry of [role, ...rights]) catalog.remove(environment.database, entry);
}

export function changeMembership(statement: Statement<"membership">, context: Context): void {
  const role = requireRole(statement.role, context);
  const adds = statement.change === "ADD";
  const member = adds ? principalOrNewUser(statement.member, context) : findPrincipal(statement.member, context);
  if (!member) throw cannotFind("principal", statement.member);
  if (isBuiltInPrincipal(member)) throw new SqlError(15405, `Cannot use the special principal '${member.name}'.`);
  if (adds && withRoles(principals(context), [role]).has(member.id))
    throw new SqlError(15413, "Cannot make a role a member of itself.");
  const roleIds = [...member.roleIds.filter((id) => id !== role.id), ...(adds ? [role.id] : [])];
  context.transaction.catalog.put(context.translation.environment.database, { ...member, roleIds });
}

type Target = Pick<Permission, "scope" | "majorId" | "minorId">;

function targetsOf(on: Securable, permission: Permission["name"], { translation }: Context): Target[] {
  const { catalog, environment } = translation;
  if (on.kind === "database") return [{ scope: "DATABASE", majorId: 0, minorId: 0 }];
  if (on.kind === "schema") {
    const schema = catalog.schema(environment.database, on.name);
    if (!schema) throw cannotFind("schema", on.name);
    return [{ scope: "SCHEMA", majorId: schema.id, minorId: 0 }];
  }
  const object = catalog.object(environment.database, on.name.schema ?? "dbo", on.name.name);
  if (!object) throw cannotFind("object", on.name.name);
  if (object.kind !== "table" && (object.kind !== "view" || permission === "UNMASK")) {
    throw new SqlError(4606, `Granted or revoked privilege ${permission} is not compatible with object.`);
  }
  const columnIds = on.columns?.map((name) => {
    const column = findNamed(object.columns, name, translation.collation);
    if (!column) throw new SqlError(4615, `Invalid column name '${name}'.`);
    return column.id;
  });
  return (columnIds ?? [0]).map((minorId) => ({ scope: "OBJECT_OR_COLUMN", majorId: object.id, minorId }));
}

export function changePermission(statement: Statement<"permission">, context: Context): void {
  const { state, permission: name, on, grantee, cascades } = statement;
  const { catalog, environment } = context.translation;
  const { database } = environment;
  const targets = targetsOf(on, name, context);
  const principal = state === "REVOKE" ? findPrincipal(grantee, context) : principalOrNewUser(grantee, context);
  if (!principal) throw cannotFind("user", grantee);
  const held = permissionsOf(catalog, database).filter((each) => each.granteeId === principal.id && each.name === name);
  for (const target of targets) {
    const onObject = held.filter(({ scope, majorId }) => scope === target.scope && majorId === target.majorId);
    // As in SQL Server, a statement about a whole table replaces what was said of its columns.
    const replaced = onObject.filter(({ minorId }) => target.minorId === 0 || minorId === target.minorId);
    if (!state.startsWith("GRANT") && !cascades && replaced.some((each) => each.state === "GRANT_WITH_GRANT_OPTION")) {
      throw new SqlError(4611, "To revoke or deny grantable privileges, specify the CASCADE option.");
    }
    for (const entry of replaced) catalog.remove(database, entry);
    const exceptsColumn = target.minorId !== 0 && onObject.some(({ minorId }) => minorId === 0);
    if (state === "REVOKE" && !exceptsColumn) continue;
    const ids = { id: context.transaction.newObjectId(), databaseId: database.id, granteeId: principal.id };
    catalog.put(database, { kind: "permission", ...ids, name, state, ...target });
  }
}
