/** Views, roles, rights and row filters. */
import { SqlError } from "../contract.js";
import { notEmulated, unsupported } from "../errors.js";
import type { AccessStatement, Declaration, ModuleBody, ObjectName, Securable } from "./ast.js";
import type { Cursor } from "./cursor.js";
import { parseCommonTables, parseQuery } from "./query.js";

/** These must be all of their batch, whose text is kept as their definition. */
export function atModule(cursor: Cursor): boolean {
  const kind = cursor.peek(cursor.at("CREATE", "OR", "ALTER") ? 3 : 1).key;
  return ["CREATE", "ALTER"].includes(cursor.peek().key) && ["VIEW", "FUNCTION"].includes(kind);
}

/** These statements reach only the session's own database. */
function localName(cursor: Cursor): ObjectName {
  const name = cursor.objectName();
  if (name.database !== undefined) throw new SqlError(166, "The database name cannot be a prefix here.", 15);
  return name;
}

function parseBody(cursor: Cursor): Pick<ModuleBody, "commonTables" | "query"> {
  const [commonTables, query] = [parseCommonTables(cursor), parseQuery(cursor)];
  const hasTop = query.body.kind === "select" && query.body.top;
  if (query.orderBy.length > 0 && !hasTop && !query.offset) {
    throw new SqlError(1033, "The ORDER BY clause is invalid in views unless TOP or OFFSET is also specified.", 15);
  }
  return { commonTables, query };
}

export function parseModule(cursor: Cursor, definition: string): AccessStatement & { kind: "defineModule" } {
  const mode = cursor.accept("CREATE", "OR", "ALTER") ? "either" : cursor.expectOneOf("CREATE", "ALTER");
  const isView = cursor.expectOneOf("VIEW", "FUNCTION") === "VIEW";
  const name = localName(cursor);
  const parameter = (): Declaration => {
    const variable = cursor.take("variable");
    cursor.accept("AS");
    return { name: variable, type: cursor.type() };
  };
  const columns = isView ? cursor.optionalNames() : undefined;
  const parameters = isView ? [] : cursor.parenthesised(() => (cursor.at(")") ? [] : cursor.list(parameter)));
  if (!isView && !cursor.accept("RETURNS", "TABLE")) throw notEmulated("A function that returns no table");
  const isSchemaBound = cursor.accept("WITH", "SCHEMABINDING");
  if (isView && isSchemaBound) throw notEmulated("A view WITH SCHEMABINDING");
  cursor.expect(...(isView ? ["AS"] : ["AS", "RETURN"]));
  const body = isView ? cursor.withoutVariables("a view", () => parseBody(cursor)) : parseBody(cursor);
  const module = { ...body, columns, parameters, isSchemaBound, databases: [...cursor.databases] };
  return { kind: "defineModule", type: isView ? "view" : "function", mode, name, definition, module };
}

function parseSecurable(cursor: Cursor, listed: string[] | undefined): Securable {
  if (listed && (!cursor.at("ON") || cursor.at("ON", "SCHEMA", "::"))) throw cursor.unexpected();
  if (!cursor.accept("ON")) return { kind: "database" };
  if (cursor.accept("SCHEMA", "::")) return { kind: "schema", name: cursor.name() };
  cursor.accept("OBJECT", "::");
  return { kind: "object", name: localName(cursor), columns: listed ?? cursor.optionalNames() };
}

function parsePermission(cursor: Cursor): AccessStatement {
  const verb = cursor.expectOneOf("GRANT", "DENY", "REVOKE");
  if (cursor.at("GRANT", "OPTION")) throw notEmulated("REVOKE GRANT OPTION");
  const permission = cursor.take("word").toUpperCase();
  if (permission !== "SELECT" && permission !== "UNMASK") throw notEmulated(`The permission ${permission}`);
  const on = parseSecurable(cursor, cursor.optionalNames());
  cursor.expectOneOf("TO", ...(verb === "REVOKE" ? ["FROM"] : []));
  const grantee = cursor.accept("PUBLIC") ? "public" : cursor.name();
  const isGrantable = verb === "GRANT" && cursor.accept("WITH", "GRANT", "OPTION");
  const cascades = verb !== "GRANT" && cursor.accept("CASCADE");
  const state = isGrantable ? "GRANT_WITH_GRANT_OPTION" : verb;
  return { kind: "permission", state, permission, on, grantee, cascades };
}

function parseState(cursor: Cursor): boolean | undefined {
  if (!cursor.accept("WITH", "(", "STATE", "=")) return undefined;
  const isOn = cursor.expectOneOf("ON", "OFF") === "ON";
  cursor.expect(")");
  return isOn;
}

function parsePolicy(cursor: Cursor): AccessStatement {
  const name = localName(cursor);
  cursor.expect("ADD");
  if (cursor.at("BLOCK")) throw unsupported("BLOCK PREDICATE");
  cursor.expect("FILTER", "PREDICATE");
  const [predicate, columns] = [localName(cursor), cursor.names()];
  cursor.expect("ON");
  const table = localName(cursor);
  if (cursor.at(",")) throw notEmulated("A security policy with several predicates");
  return { kind: "createPolicy", name, predicate, columns, table, isEnabled: parseState(cursor) ?? true };
}

/** Undefined where the statement is of another kind. */
export function parseAccessStatement(cursor: Cursor): AccessStatement | undefined {
  if (atModule(cursor)) throw new SqlError(111, "This must be the first statement in a query batch.", 15);
  if (["GRANT", "DENY", "REVOKE"].includes(cursor.peek().key)) return parsePermission(cursor);
  if (cursor.at("CREATE", "USER")) throw new SqlError(22424, "CREATE USER is not a supported statement type.");
  if (cursor.accept("CREATE", "ROLE")) return { kind: "createRole", name: cursor.name() };
  if (cursor.accept("DROP", "ROLE"))
    return { kind: "dropRole", ifExists: cursor.accept("IF", "EXISTS"), name: cursor.name() };
  if (cursor.accept("ALTER", "ROLE")) {
    const [role, change] = [cursor.name(), cursor.expectOneOf("ADD", "DROP")];
    cursor.expect("MEMBER");
    return { kind: "membership", role, change, member: cursor.name() };
  }
  if (cursor.accept("CREATE", "SECURITY", "POLICY")) return parsePolicy(cursor);
  if (cursor.accept("ALTER", "SECURITY", "POLICY")) {
    const [name, isEnabled] = [localName(cursor), parseState(cursor)];
    if (isEnabled === undefined) throw notEmulated("Changing a security policy's predicates");
    return { kind: "switchPolicy", name, isEnabled };
  }
  const dropped = { view: ["VIEW"], function: ["FUNCTION"], policy: ["SECURITY", "POLICY"] };
  const type = (["view", "function", "policy"] as const).find((each) => cursor.accept("DROP", ...dropped[each]));
  return type && { kind: "dropModule", type, ifExists: cursor.accept("IF", "EXISTS"), name: localName(cursor) };
}
