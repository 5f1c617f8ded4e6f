import { SqlError } from "../contract.js";
import { notEmulated, unsupported } from "../errors.js";
import { atModule, parseAccessStatement, parseModule } from "./access.js";
import type { Batch, Declaration, ProcedureArgument, Statement } from "./ast.js";
import { Cursor } from "./cursor.js";
import { parseSchemaStatement } from "./ddl.js";
import { parseCopy, parseDataStatement } from "./dml.js";
import { parseCondition, parseExpression, parseExpressions } from "./expression.js";

/** Parses a whole batch, so that a syntax error anywhere stops all of it. Throws only `SqlError`. */
export function parseBatch(sql: string): Batch {
  const cursor = new Cursor(sql);
  const statements: Statement[] = [];
  skipSemicolons(cursor);
  if (cursor.at("CREATE", "SCHEMA")) {
    statements.push(parseSchemaStatement(cursor));
    skipSemicolons(cursor);
  } else if (atModule(cursor)) {
    statements.push({ kind: "access", statement: parseModule(cursor, sql) });
    skipSemicolons(cursor);
  } else statements.push(...parseStatements(cursor));
  if (!cursor.atEnd) throw cursor.unexpected();
  return { statements, databases: [...cursor.databases] };
}

/** Parses the parameter list of `sp_executesql`. */
export function parseDeclarations(sql: string): Declaration[] {
  const cursor = new Cursor(sql);
  const declarations = cursor.atEnd ? [] : cursor.list(() => parseDeclaration(cursor));
  if (!cursor.atEnd) throw cursor.unexpected();
  return declarations;
}

function skipSemicolons(cursor: Cursor): void {
  while (cursor.at(";")) cursor.next();
}

function parseStatements(cursor: Cursor): Statement[] {
  const statements: Statement[] = [];
  skipSemicolons(cursor);
  while (!cursor.atEnd && !cursor.at("END")) {
    if (cursor.at("WITH") && statements.length > 0 && cursor.peek(-1).key !== ";") {
      throw new SqlError(319, "The statement before a common table expression must end with a semicolon.", 15);
    }
    statements.push(parseStatement(cursor));
  }
  return statements;
}

function parseStatement(cursor: Cursor): Statement {
  const statement = cursor.nested(() => parseBareStatement(cursor));
  skipSemicolons(cursor);
  return statement;
}

function parseBareStatement(cursor: Cursor): Statement {
  const { key } = cursor.peek();
  if (cursor.at("CREATE", "SCHEMA")) {
    throw new SqlError(111, "'CREATE SCHEMA' must be the first statement in a query batch.", 15);
  }
  if (["SELECT", "WITH", "INSERT", "UPDATE", "DELETE", "MERGE", "("].includes(key)) return parseDataStatement(cursor);
  const statement = parseAccessStatement(cursor);
  if (statement) return { kind: "access", statement };
  if (["CREATE", "ALTER", "DROP"].includes(key)) return parseSchemaStatement(cursor);
  if (key === "COPY") return parseCopy(cursor);
  if (cursor.accept("TRUNCATE", "TABLE")) return { kind: "truncate", target: cursor.objectName() };
  if (cursor.accept("BEGIN")) return parseBegin(cursor);
  if (cursor.accept("SET")) return parseSet(cursor);
  if (cursor.accept("DECLARE")) return { kind: "declare", variables: cursor.list(() => parseDeclaration(cursor)) };
  if (cursor.acceptOneOf("EXEC", "EXECUTE")) return parseExecute(cursor);
  if (cursor.accept("WHILE")) return { kind: "while", condition: parseCondition(cursor), body: parseStatement(cursor) };
  if (cursor.accept("IF")) {
    return {
      kind: "if",
      condition: parseCondition(cursor),
      consequent: parseStatement(cursor),
      alternative: cursor.accept("ELSE") ? parseStatement(cursor) : undefined,
    };
  }
  if (cursor.accept("THROW")) {
    const args = ["number", "variable"].includes(cursor.peek().kind) ? parseExpressions(cursor) : [];
    if (args.length !== 0 && args.length !== 3) throw cursor.unexpected();
    return { kind: "throw", args };
  }
  if (cursor.acceptOneOf("COMMIT", "ROLLBACK")) {
    if (cursor.acceptOneOf("TRAN", "TRANSACTION")) refuseTransactionName(cursor);
    else cursor.accept("WORK");
    return { kind: "transaction", change: key === "COMMIT" ? "commit" : "rollback" };
  }
  const jump = cursor.acceptOneOf("BREAK", "CONTINUE", "RETURN");
  if (jump) return { kind: "jump", to: jump };
  if (key === "SAVE") throw unsupported("SAVE TRANSACTION");
  if (["PRINT", "RAISERROR", "USE", "WAITFOR", "BULK", "KILL"].includes(key)) {
    throw notEmulated(key);
  }
  throw cursor.unexpected();
}

function refuseTransactionName(cursor: Cursor): void {
  if (cursor.atName() || cursor.peek().kind === "variable") throw unsupported("A named transaction");
}

function parseBegin(cursor: Cursor): Statement {
  if (cursor.at("DISTRIBUTED")) throw new SqlError(24586, "Distributed transactions are not supported.");
  if (cursor.acceptOneOf("TRAN", "TRANSACTION")) {
    if (!cursor.at("COPY", "INTO")) refuseTransactionName(cursor);
    return { kind: "transaction", change: "begin" };
  }
  const guarded = cursor.accept("TRY");
  const statements = parseStatements(cursor);
  if (statements.length === 0) throw cursor.unexpected();
  cursor.expect("END");
  if (!guarded) return { kind: "block", statements };
  cursor.expect("TRY", "BEGIN", "CATCH");
  const handler = parseStatements(cursor);
  cursor.expect("END", "CATCH");
  return { kind: "try", body: statements, handler };
}

function parseDeclaration(cursor: Cursor): Declaration {
  if (cursor.peek(1).key === "CURSOR") throw unsupported("A cursor");
  const name = cursor.take("variable");
  cursor.accept("AS");
  if (cursor.at("TABLE")) throw unsupported("A table variable");
  return { name, type: cursor.type(), value: cursor.accept("=") ? parseExpression(cursor) : undefined };
}

/** The one setting of each session option that the engine behaves by. */
const fixedOptions = new Map([
  ["ANSI_NULLS", "ON"],
  ["ANSI_NULL_DFLT_ON", "ON"],
  ["ANSI_PADDING", "ON"],
  ["ANSI_WARNINGS", "ON"],
  ["ARITHABORT", "ON"],
  ["CONCAT_NULL_YIELDS_NULL", "ON"],
  ["CURSOR_CLOSE_ON_COMMIT", "OFF"],
  ["DATEFIRST", "7"],
  ["DATEFORMAT", "MDY"],
  ["IMPLICIT_TRANSACTIONS", "OFF"],
  ["LANGUAGE", "US_ENGLISH"],
  ["NUMERIC_ROUNDABORT", "OFF"],
  ["QUOTED_IDENTIFIER", "ON"],
]);
const isolationLevels = ["READ COMMITTED", "READ UNCOMMITTED", "REPEATABLE READ", "SNAPSHOT", "SERIALIZABLE"];

function parseSet(cursor: Cursor): Statement {
  if (cursor.peek().kind === "variable") {
    const name = cursor.next().text;
    const operator = cursor.acceptOneOf("+", "-", "*", "/", "%");
    cursor.expect("=");
    const operand = parseExpression(cursor);
    if (!operator) return { kind: "assign", name, value: operand };
    const first = { kind: "variable", name } as const;
    return { kind: "assign", name, value: { kind: "arithmetic", first, rest: [{ operator, operand }] } };
  }
  if (cursor.accept("TRANSACTION", "ISOLATION", "LEVEL")) {
    if (!isolationLevels.some((level) => cursor.accept(...level.split(" ")))) throw cursor.unexpected();
    return { kind: "setOption" };
  }
  if (cursor.accept("NOCOUNT")) return { kind: "setOption", noCount: cursor.expectOneOf("ON", "OFF") === "ON" };
  const option = cursor.take("word").toUpperCase();
  if (["XACT_ABORT", "STATISTICS", "ROWCOUNT"].includes(option)) {
    throw new SqlError(15869, `${option} is not supported for SET.`);
  }
  if (option === "TEXTSIZE" || option === "LOCK_TIMEOUT") {
    cursor.accept("-");
    cursor.integer();
    return { kind: "setOption" };
  }
  const setting = cursor.take("word", "number", "string", "quoted").toUpperCase();
  if (fixedOptions.get(option) !== setting) throw notEmulated(`SET ${option} ${setting}`);
  return { kind: "setOption" };
}

/** EXEC takes only literals and variables. */
function requireSimpleValue(cursor: Cursor): void {
  if (!atSimpleValue(cursor)) throw cursor.unexpected();
}

function atSimpleValue(cursor: Cursor): boolean {
  const { kind, key } = cursor.peek();
  return ["string", "unicode", "number", "binary", "variable"].includes(kind) || key === "NULL" || key === "-";
}

function parseExecute(cursor: Cursor): Statement {
  if (cursor.at("AS")) throw unsupported("EXECUTE AS");
  if (cursor.at("(")) {
    const text = cursor.parenthesised(() => parseExpression(cursor));
    const pieces = text.kind === "arithmetic" ? [text.first, ...text.rest.map(({ operand }) => operand)] : [text];
    if (pieces.some(({ kind }) => kind !== "literal" && kind !== "variable")) throw cursor.unexpected();
    return { kind: "executeText", text };
  }
  const argument = (): ProcedureArgument => {
    const name = cursor.peek(1).key === "=" ? cursor.take("variable") : undefined;
    if (name) cursor.expect("=");
    requireSimpleValue(cursor);
    const value = parseExpression(cursor);
    if (value.kind === "arithmetic") throw cursor.unexpected();
    return { name, value };
  };
  return {
    kind: "executeProcedure",
    name: cursor.objectName(),
    args: atSimpleValue(cursor) ? cursor.list(argument) : [],
  };
}
