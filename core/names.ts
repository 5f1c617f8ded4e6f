import { excerpt, FabdestError } from "./errors.js";

export interface TableName {
  schema: string;
  table: string;
}

export const DEFAULT_SCHEMA = "dbo";
export const MAX_NAME_LENGTH = 128;

/** Why a warehouse cannot hold an object of this name, if it cannot. */
export function nameProblem(kind: "schema" | "table" | "column", name: string): string | undefined {
  if (name.trim() === "") return "is empty";
  if (name.length > MAX_NAME_LENGTH) return `is longer than ${MAX_NAME_LENGTH} characters`;
  if (name.includes("\0") || !name.isWellFormed()) return "holds a character that is not text";
  if (name.endsWith(" ")) return "ends in a blank, which Fabric ignores";
  if (kind === "column") return undefined;
  if (/[/\\]/.test(name)) return "holds a slash";
  if (name.endsWith(".")) return "ends in a dot";
  const sign = kind === "table" ? /["'#%+:?`]/.exec(name)?.[0] : undefined;
  return sign && `holds ${sign}, which the name of a Delta table must not`;
}

export function checkName(kind: "schema" | "table" | "column", name: string): string {
  const problem = nameProblem(kind, name);
  if (problem)
    throw new FabdestError("SETTINGS_INVALID", `The ${kind} name ${excerpt(name)} ${problem}.`, "Rename it.");
  return name;
}

const PART = String.raw`(\[(?:[^\]]|\]\])+\]|[^.\[][^.]*)`;
const TABLE_NAME = new RegExp(String.raw`^(?:${PART}\.)?${PART}$`);

/** Splits `table`, `schema.table` or `[my.schema].[table]`, without judging the names. */
export function splitTableName(text: string, defaultSchema: string = DEFAULT_SCHEMA): TableName {
  const [, schema, table] = TABLE_NAME.exec(text) ?? [];
  if (table === undefined) {
    const remedy = "Write TABLE or SCHEMA.TABLE, and put a name that holds a dot in [brackets].";
    throw new FabdestError("SETTINGS_INVALID", `${excerpt(text)} is not a table name.`, remedy);
  }
  const unquote = (part: string): string => (part.startsWith("[") ? part.slice(1, -1).replaceAll("]]", "]") : part);
  return { schema: schema === undefined ? defaultSchema : unquote(schema), table: unquote(table) };
}

export function parseTableName(text: string, defaultSchema: string = DEFAULT_SCHEMA): TableName {
  const { schema, table } = splitTableName(text, defaultSchema);
  return { schema: checkName("schema", schema), table: checkName("table", table) };
}

/** For messages and logs. */
export function displayTableName({ schema, table }: TableName): string {
  return `${schema}.${table}`;
}
