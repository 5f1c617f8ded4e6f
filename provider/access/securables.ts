/** How a program names what a role may read. */
import { excerpt, FabdestError } from "../../core/errors.js";
import { checkName, parseTableName, splitTableName } from "../../core/names.js";
import type { Securable } from "../../fabric/access/rights.js";
import { quoteName } from "../../fabric/sql/render.js";

const PART = String.raw`\[(?:[^\]]|\]\])+\]`;
const WITH_COLUMNS = new RegExp(String.raw`^((?:${PART}|[^[(])+?)\s*\((.+)\)$`, "s");
const LISTED_NAME = new RegExp(String.raw`\s*(${PART}|[^,]+)\s*,?`, "g");
const LAST_PART = new RegExp(String.raw`^(.+)\.(${PART}|[^.\]]+)$`, "s");

const unquote = (name: string): string =>
  name.startsWith("[") ? name.slice(1, -1).replaceAll("]]", "]") : name.trim();

function refuse(text: string, forms: string): never {
  throw new FabdestError("SETTINGS_INVALID", `${excerpt(text)} does not say which schema it is in.`, `Write ${forms}.`);
}

/** `*`, `SCHEMA.*`, `SCHEMA.OBJECT` or `SCHEMA.OBJECT(COLUMN, …)`. A bare name could mean a schema or a table. */
export function parseSecurables(text: string): Securable[] {
  if (text === "*") return [{}];
  const [, name = text, list] = WITH_COLUMNS.exec(text) ?? [];
  const { schema, table: object } = splitTableName(name, "");
  if (schema === "") refuse(text, "SCHEMA.*, SCHEMA.TABLE or SCHEMA.TABLE(COLUMN, …)");
  checkName("schema", schema);
  if (list === undefined) return [name.endsWith(".*") ? { schema } : { schema, object }];
  return [...list.matchAll(LISTED_NAME)].map(([, column = ""]) => ({
    schema,
    object,
    column: checkName("column", unquote(column)),
  }));
}

export function formatSecurable({ schema, object, column }: Securable): string {
  const part = (name: string): string => (/^\w+$/.test(name) ? name : quoteName(name));
  if (schema === undefined) return "*";
  return `${part(schema)}.${object === undefined ? "*" : part(object)}${column === undefined ? "" : `(${part(column)})`}`;
}

/** `SCHEMA.TABLE.COLUMN`, or `TABLE.COLUMN` in `dbo`. */
export function parseColumnName(text: string): { schema: string; table: string; column: string } {
  const [, table, column] = LAST_PART.exec(text) ?? [];
  if (table === undefined || column === undefined) return refuse(text, "SCHEMA.TABLE.COLUMN");
  return { ...parseTableName(table), column: checkName("column", unquote(column)) };
}
