/** The flags by which `mirror` and `verify` name a table and read its source. */
import { type Command, Option } from "commander";
import type { DebeziumSettings } from "../core/manifest/debezium.js";
import type { MirrorInput } from "../core/manifest/mirror.js";
import type { Runtime } from "../runtime/connect.js";
import { addNames, given, isPostgres, positiveInteger } from "./arguments.js";
import { type RuleOptions, rulesOf, withRuleOptions } from "./rule-options.js";
import { fileFormatOf, type SourceOptions } from "./source-options.js";

export interface MirrorFlags extends SourceOptions, RuleOptions {
  name?: string;
  table?: string;
  key?: string[];
  item?: string;
  sap?: boolean;
  year0?: string;
  year9999?: string;
  invalidDate?: string;
  order?: "name" | "modified";
  parts?: string | false;
  debezium?: boolean;
  debeziumTable?: string;
  debeziumDecimals?: "precise" | "string";
  wait?: boolean;
  waitSeconds?: number;
  allowDeletes?: boolean;
  allowMissingColumns?: boolean;
  allowRepeats?: boolean;
  history?: boolean;
  json?: boolean;
}

type Debezium = Partial<DebeziumSettings> | undefined;

function debeziumOf(options: MirrorFlags, declared: Debezium): Debezium {
  const flags = given({ sourceTable: options.debeziumTable, decimals: options.debeziumDecimals });
  return options.debezium || Object.keys(flags).length > 0 ? { ...declared, ...flags } : declared;
}

async function sourceOf(
  runtime: Runtime,
  path: string | undefined,
  options: MirrorFlags,
  declared: MirrorInput["source"],
): Promise<MirrorInput["source"]> {
  const files = declared?.kind === "file" || declared?.kind === "folder" ? declared : undefined;
  if (path === undefined && (declared?.kind === "kafka" || declared?.kind === "odp")) {
    const debezium = declared.kind === "kafka" ? debeziumOf(options, declared.debezium) : undefined;
    return { ...declared, ...given({ cutFractions: options.cutFractions, debezium }) };
  }
  if (isPostgres(path) || (path === undefined && !files)) return declared;
  const debezium = debeziumOf(options, files?.debezium);
  const format = { ...fileFormatOf({ ...files, null: files?.nulls }), ...fileFormatOf(options), debezium };
  const at = path ?? (files?.path as string);
  const { folderAt } = await import("../runtime/io/listing.js");
  const declaredFolder = files?.kind === "folder" ? files : undefined;
  const location = { path: at, ...given({ store: files?.store }) };
  const folder = path === undefined ? declaredFolder : await folderAt(location, { context: runtime });
  if (!folder) return { ...(files?.kind === "file" && files), ...format, ...location, kind: "file" };
  const choices = given({ order: options.order, parts: options.parts });
  return { ...declaredFolder, ...folder, ...format, ...choices, kind: "folder" };
}

/** Flags override what the manifest declares. */
async function settingsOf(
  runtime: Runtime,
  path: string | undefined,
  options: MirrorFlags,
  declared: MirrorInput,
): Promise<MirrorInput> {
  const { table, key, item: mirroredDatabase, allowDeletes, allowMissingColumns, allowRepeats, history } = options;
  const date = (text: string | undefined): string | null | undefined => (text?.toLowerCase() === "null" ? null : text);
  const dates = given({
    year0: date(options.year0),
    year9999: date(options.year9999),
    invalidDate: date(options.invalidDate),
  });
  const declaredSap = typeof declared.sap === "object" ? declared.sap : {};
  return {
    ...declared,
    ...given({ table, key, mirroredDatabase, allowDeletes, allowMissingColumns, allowRepeats, history }),
    ...(table && { nameFrom: undefined }),
    ...((options.sap || Object.keys(dates).length > 0) && { sap: { ...declaredSap, ...dates } }),
    ...rulesOf(options, declared),
    columns: { ...declared.columns, ...options.column },
    source: await sourceOf(runtime, path, options, declared.source),
    schedule: undefined,
  };
}

/** The declared mirror, if one is meant, with the flags laid over it. */
export async function mirrorSettings(
  runtime: Runtime,
  path: string | undefined,
  options: MirrorFlags,
): Promise<{ name: string | undefined; settings: MirrorInput }> {
  const [{ pick }, { checkOutputs }] = await Promise.all([
    import("../core/manifest/index.js"),
    import("../runtime/deployment.js"),
  ]);
  const isDeclared = options.name !== undefined || path === undefined;
  const [name, declared] = isDeclared ? pick<MirrorInput>(runtime.manifest.mirrors, options.name, "mirror") : [];
  await checkOutputs(runtime, name === undefined ? undefined : { kind: "mirror", name });
  return { name, settings: await settingsOf(runtime, path, options, declared ?? {}) };
}

export function withMirrorFlags(command: Command): Command {
  return withRuleOptions(command)
    .option("--key <a,b>", "the columns that identify a row (default: the table's key)", addNames)
    .option("--name <mirror>", "a mirror of the manifest; flags override its settings")
    .option("--item <name>", "which mirrored database, where the manifest has several")
    .option("--wait", "return once Fabric has applied the rows")
    .addOption(
      new Option("--wait-seconds <n>", "how long to wait (default: 1800)")
        .argParser(positiveInteger)
        .implies({ wait: true }),
    )
    .option("--allow-missing-columns", "accept a file without some of the table's columns, which become NULL")
    .option("--allow-repeats", "accept a full extract in which different rows share a key; the last counts")
    .addOption(
      new Option("--order <by>", "in which a folder's files apply (default: name)").choices(["name", "modified"]),
    )
    .option("--parts <pattern>", "how the parts of one extract are named, such as 'MARA_*_#.csv'")
    .option("--no-parts", "each of a folder's files is a whole extract")
    .optionsGroup("SAP and Debezium:")
    .option("--sap", "read SAP's spellings of dates, times, amounts and flags")
    .option("--year0 <date|null>", "what 00000000 becomes (default: null)")
    .option("--year9999 <date|null>", "what 9999XXXX becomes (default: 9999-12-31)")
    .option("--invalid-date <date|null>", "what any other invalid date becomes (default: null)")
    .option("--debezium", "the file holds Debezium messages (default: seen from the first)")
    .option("--debezium-table <name>", "take only the messages of this source table")
    .addOption(
      new Option("--debezium-decimals <mode>", "how messages without schemas spell them").choices([
        "precise",
        "string",
      ]),
    );
}
