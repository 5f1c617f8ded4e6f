/** The options with which a sync reads a query. */
import { type Command, Option } from "commander";
import { FabdestError } from "../core/errors.js";
import type { FabricModel, ModelSource } from "../core/manifest/models.js";
import { given, isPostgres } from "./arguments.js";

export interface ModelOptions {
  query?: string;
  from?: FabricModel["on"];
  fromItem?: string;
  cursor?: string;
  lookback?: number;
  cutFractions?: boolean | undefined;
}

export function withModelOptions(command: Command): Command {
  const items = ["warehouse", "lakehouse", "mirror"];
  return command
    .optionsGroup("Reading a query:")
    .option("--query <sql>", "one SELECT")
    .addOption(new Option("--from <kind>", "run it on an item of the stack, in place of a URL").choices(items))
    .option("--from-item <name>", "which one, where the manifest has several")
    .option("--cursor <column>", "read only the rows from the last run's value of this column on")
    .option("--lookback <seconds>", "how late a row may become visible (default: 600)", Number)
    .option("--reread", "read every row, wherever the cursor is")
    .optionsGroup("Options:");
}

function refuse(problem: string, remedy: string): never {
  throw new FabdestError("SETTINGS_INVALID", problem, remedy);
}

function serverOf(source: string | undefined, { from, fromItem }: ModelOptions): { kind: string } | undefined {
  if (from && source !== undefined) refuse("--from names the source already.", "Give it no file or URL.");
  if (from) return { kind: "fabric", ...given({ on: from, item: fromItem }) };
  const kind = isPostgres(source) ? "postgres" : /^(sqlserver|mssql):\/\//.test(source ?? "") && "sqlserver";
  return kind ? { kind, ...{ url: source } } : undefined;
}

/** The flags over the declared source. Undefined where the source is no query. */
export function modelOf(
  source: string | undefined,
  options: ModelOptions,
  declared: { kind: string } | undefined,
): ModelSource | undefined {
  const { query, cursor, lookback, cutFractions } = options;
  const declaredModel = declared && "query" in declared ? declared : undefined;
  const server = serverOf(source, options) ?? (source === undefined ? declaredModel : undefined);
  if (!server) {
    if ((query ?? cursor ?? lookback) === undefined) return undefined;
    refuse("--query, --cursor and --lookback need a database.", "Give a postgres:// or sqlserver:// URL, or --from.");
  }
  const inherited = declaredModel?.kind === server.kind ? declaredModel : undefined;
  const model = { ...inherited, ...server, ...given({ query, cursor, lookbackSeconds: lookback, cutFractions }) };
  return "query" in model ? (model as ModelSource) : refuse("A database needs a query.", "Give one with --query.");
}
