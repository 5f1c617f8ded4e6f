import { SqlError } from "../contract.js";
import { notEmulated, unsupported } from "../errors.js";
import type { Alteration, ColumnDefinition, ConstraintType, SchemaStatement, TableOptions } from "./ast.js";
import type { Cursor } from "./cursor.js";
import { parseLabel } from "./dml.js";
import { parseCommonTables, parseQuery } from "./query.js";

const constraintWords = ["CONSTRAINT", "PRIMARY", "UNIQUE", "FOREIGN", "REFERENCES", "DEFAULT", "CHECK", "INDEX"];
const absentObjects = ["INDEX", "UNIQUE", "CLUSTERED", "NONCLUSTERED", "SEQUENCE", "TRIGGER", "SYNONYM", "USER"];

export function parseSchemaStatement(cursor: Cursor): SchemaStatement {
  const verb = cursor.expectOneOf("CREATE", "ALTER", "DROP");
  const object = cursor.take("word").toUpperCase();
  const ifExists = verb === "DROP" && cursor.accept("IF", "EXISTS");
  switch (`${verb} ${object}`) {
    case "CREATE SCHEMA":
      return { kind: "createSchema", name: cursor.name() };
    case "DROP SCHEMA":
      return { kind: "dropSchema", name: cursor.name(), ifExists };
    case "CREATE TABLE":
      return parseCreateTable(cursor);
    case "DROP TABLE":
      return { kind: "dropTables", names: cursor.list(() => cursor.objectName()), ifExists };
    case "ALTER TABLE":
      return { kind: "alterTable", name: cursor.objectName(), alteration: parseAlteration(cursor) };
    default:
      throw (absentObjects.includes(object) ? unsupported : notEmulated)(`${verb} ${object}`);
  }
}

function parseCreateTable(cursor: Cursor): SchemaStatement {
  const name = cursor.objectName();
  if (cursor.at("(")) {
    const columns = cursor.parenthesised(() => cursor.list(() => parseColumn(cursor)));
    return { kind: "createTable", name, columns, options: parseTableOptions(cursor) };
  }
  const options = parseTableOptions(cursor);
  cursor.expect("AS");
  const [commonTables, query] = cursor.withoutVariables(
    "CREATE TABLE AS SELECT",
    () => [parseCommonTables(cursor), parseQuery(cursor)] as const,
  );
  parseLabel(cursor);
  return { kind: "createTableAs", name, options, commonTables, query };
}

function parseTableOptions(cursor: Cursor): TableOptions {
  const options: TableOptions = { clusterBy: [], distributed: false };
  if (!cursor.accept("WITH", "(")) return options;
  if (cursor.accept("CLUSTER", "BY")) options.clusterBy = cursor.names();
  else if (cursor.accept("DISTRIBUTION", "=", "ROUND_ROBIN")) options.distributed = true;
  else throw unsupported(`The table option ${cursor.take("word")}`);
  cursor.expect(")");
  return options;
}

function refuseInlineConstraint(cursor: Cursor): void {
  const word = cursor.acceptOneOf(...constraintWords);
  if (!word) return;
  throw new SqlError(24584, `The ${word} keyword is not supported in a column list in this edition of SQL Server.`);
}

function parseMask(cursor: Cursor): string {
  cursor.expect("WITH", "(", "FUNCTION", "=");
  const mask = cursor.string();
  cursor.expect(")");
  return mask;
}

function parseColumn(cursor: Cursor): ColumnDefinition {
  refuseInlineConstraint(cursor);
  const name = cursor.name();
  if (cursor.at("AS")) throw unsupported("A computed column");
  const column: ColumnDefinition = { name, type: cursor.type() };
  for (;;) {
    refuseInlineConstraint(cursor);
    if (column.nullable === undefined && cursor.accept("NULL")) column.nullable = true;
    else if (column.nullable === undefined && cursor.accept("NOT", "NULL")) column.nullable = false;
    else if (!column.collation && cursor.accept("COLLATE")) column.collation = cursor.take("word");
    else if (column.nullable === undefined && !column.mask && cursor.accept("MASKED")) column.mask = parseMask(cursor);
    else if (cursor.at("IDENTITY", "(")) throw new SqlError(24742, "An IDENTITY seed or increment is not supported.");
    else if (!column.identity && cursor.accept("IDENTITY")) column.identity = true;
    else return column;
  }
}

function parseAlteration(cursor: Cursor): Alteration {
  if (cursor.accept("ADD", "CONSTRAINT")) return parseConstraint(cursor);
  if (cursor.accept("ADD")) return { kind: "addColumns", columns: cursor.list(() => parseColumn(cursor)) };
  if (cursor.accept("DROP", "COLUMN")) return { kind: "dropColumns", names: cursor.list(() => cursor.name()) };
  if (cursor.accept("DROP", "CONSTRAINT")) return { kind: "dropConstraint", name: cursor.name() };
  if (!cursor.accept("ALTER", "COLUMN")) throw unsupportedAlteration();
  if (cursor.peek(2).key !== "MASKED" || !["ADD", "DROP"].includes(cursor.peek(1).key)) {
    return { kind: "alterColumn", column: parseColumn(cursor) };
  }
  const [column, change] = [cursor.name(), cursor.expectOneOf("ADD", "DROP"), cursor.expect("MASKED")];
  return { kind: "setMask", column, mask: change === "ADD" ? parseMask(cursor) : undefined };
}

export function unsupportedAlteration(reason = ""): SqlError {
  const message = `The specified ALTER TABLE statement is not supported in this edition of SQL Server. ${reason}`;
  return new SqlError(24585, message.trim());
}

function parseConstraintType(cursor: Cursor): ConstraintType {
  if (cursor.accept("PRIMARY", "KEY")) return "PRIMARY KEY";
  if (cursor.accept("FOREIGN", "KEY")) return "FOREIGN KEY";
  if (cursor.accept("UNIQUE")) return "UNIQUE";
  throw unsupportedAlteration();
}

function parseConstraint(cursor: Cursor): Alteration {
  const name = cursor.name();
  const type = parseConstraintType(cursor);
  const foreign = type === "FOREIGN KEY";
  const nonClustered = foreign || cursor.acceptOneOf("NONCLUSTERED", "CLUSTERED") === "NONCLUSTERED";
  const keyColumn = (): string => {
    const column = cursor.name();
    cursor.acceptOneOf("ASC", "DESC");
    return column;
  };
  const columns = cursor.parenthesised(() => cursor.list(keyColumn));
  if (foreign) cursor.expect("REFERENCES");
  const references = foreign ? cursor.objectName() : undefined;
  if (foreign) cursor.optionalNames();
  if (!nonClustered || !cursor.accept("NOT", "ENFORCED")) {
    throw new SqlError(
      24583,
      `Enforced constraints are not supported. A ${type} must be NONCLUSTERED and NOT ENFORCED.`,
    );
  }
  return { kind: "addConstraint", name, type, columns, references };
}
