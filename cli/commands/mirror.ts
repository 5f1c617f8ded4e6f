import { Command, Option } from "commander";
import { displayCountOf } from "../../core/display.js";
import type { MirrorInput } from "../../core/manifest/mirror.js";
import type { Runtime } from "../../runtime/connect.js";
import type { MirrorResult } from "../../runtime/jobs/mirror/run.js";
import { addNames, given, positiveInteger } from "../arguments.js";
import type { LandingZoneOptions } from "../landing-zone-target.js";
import type { CaptureFlags } from "../postgres-capture.js";
import { fileFormatOf, type SourceOptions, withSourceOptions } from "../source-options.js";
import { withRuntime, withTargetOptions } from "../target-options.js";

interface Options extends LandingZoneOptions, SourceOptions, CaptureFlags {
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
  rebuild?: boolean;
  again?: boolean;
  allowDeletes?: boolean;
  allowMissingColumns?: boolean;
  allowRepeats?: boolean;
  history?: boolean;
  nextFile?: number;
  landingZone?: string;
  json?: boolean;
}

const isPostgres = (path: string | undefined): boolean => /^postgres(ql)?:\/\//.test(path ?? "");

async function sourceOf(
  runtime: Runtime,
  path: string | undefined,
  options: Options,
  declared: MirrorInput["source"],
): Promise<MirrorInput["source"]> {
  const files = declared?.kind === "file" || declared?.kind === "folder" ? declared : undefined;
  if (isPostgres(path) || (path === undefined && !files)) return declared;
  const messages = given({ sourceTable: options.debeziumTable, decimals: options.debeziumDecimals });
  const isDebezium = options.debezium || Object.keys(messages).length > 0;
  const debezium = isDebezium ? { ...files?.debezium, ...messages } : files?.debezium;
  const format = { ...fileFormatOf(files ?? {}), ...fileFormatOf(options), debezium };
  const at = path ?? (files?.path as string);
  const { folderAt } = await import("../../runtime/io/listing.js");
  const declaredFolder = files?.kind === "folder" ? files : undefined;
  const location = { path: at, ...given({ store: files?.store }) };
  const folder = path === undefined ? declaredFolder : await folderAt(location, { context: runtime });
  if (!folder) return { ...format, ...location, kind: "file" };
  const choices = given({ order: options.order, parts: options.parts });
  return { ...declaredFolder, ...folder, ...format, ...choices, kind: "folder" };
}

/** Flags override what the manifest declares. */
async function settingsOf(
  runtime: Runtime,
  path: string | undefined,
  options: Options,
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
    columns: { ...declared.columns, ...options.column },
    source: await sourceOf(runtime, path, options, declared.source),
    schedule: undefined,
  };
}

function summary({ table, upserts, deletes, skipped, files, repeats, rebuilt, applied }: MirrorResult): string {
  const sent = `${displayCountOf(upserts, "row")} and ${displayCountOf(deletes, "delete")} in ${displayCountOf(files, "file")}`;
  return [
    files > 0 ? `${rebuilt ? "Rebuilt" : "Published to"} ${table}: ${sent}.` : `Nothing new for ${table}.`,
    skipped > 0 && `Left out ${displayCountOf(skipped, "record")} with no change to apply.`,
    repeats > 0 && `${displayCountOf(repeats, "source file")} had been published already; --again sends one once more.`,
    applied && "Fabric has applied everything.",
  ]
    .filter(Boolean)
    .join(" ");
}

async function run(runtime: Runtime, path: string | undefined, options: Options): Promise<void> {
  const [{ mirror }, { pick }, { withProgress }, { checkOutputs }] = await Promise.all([
    import("../../runtime/jobs/mirror/index.js"),
    import("../../core/manifest/index.js"),
    import("../progress.js"),
    import("../../runtime/deployment.js"),
  ]);
  const isDeclared = options.name !== undefined || path === undefined;
  const [name, declared] = isDeclared ? pick<MirrorInput>(runtime.manifest.mirrors, options.name, "mirror") : [];
  await checkOutputs(runtime, name === undefined ? undefined : { kind: "mirror", name });
  const settings = await settingsOf(runtime, path, options, declared ?? {});
  if (isPostgres(path) || settings.source?.kind === "postgres") {
    return (await import("../postgres-capture.js")).runCapture(runtime, path, options, { name, settings, summary });
  }
  const { wait, waitSeconds, rebuild, again, nextFile } = options;
  const result = await withProgress((onProgress) =>
    mirror(runtime, settings, { name, wait, waitSeconds, rebuild, again, nextFile, onProgress }),
  );
  if (options.json) (await import("../output.js")).printJsonLine(result);
  else console.log(summary(result));
}

export function mirrorCommand(): Command {
  const command = new Command("mirror")
    .description("publish rows and changes to a mirrored database")
    .argument("[source]", "a file, a folder, - for standard input, or postgres://… (default: the declared mirror's)")
    .option("--table <[schema.]table>", "the table, which is made if it is not there")
    .option("--key <a,b>", "the columns that identify a row (default: the table's key)", addNames)
    .option("--name <mirror>", "a mirror of the manifest; flags override its settings")
    .option("--item <name>", "which mirrored database, where the manifest has several")
    .option("--wait", "return once Fabric has applied the rows")
    .addOption(
      new Option("--wait-seconds <n>", "how long to wait (default: 1800)")
        .argParser(positiveInteger)
        .implies({ wait: true }),
    )
    .option("--rebuild", "replace this one table with a full load")
    .option("--allow-deletes", "let a rebuild shrink the table to less than half")
    .option("--allow-missing-columns", "accept a file without some of the table's columns, which become NULL")
    .option("--allow-repeats", "accept a full extract in which different rows share a key; the last counts")
    .option("--history", "keep each change as a row, with its operation, order and time")
    .option("--again", "publish a file although its content has been published")
    .option("--next-file <n>", "for taking over a folder whose files have all gone", positiveInteger)
    .addOption(
      new Option("--order <by>", "in which a folder's files apply (default: name)").choices(["name", "modified"]),
    )
    .option("--parts <pattern>", "how the parts of one extract are named, such as 'MARA_*_#.csv'")
    .option("--no-parts", "each of a folder's files is a whole extract")
    .option("--json", "print the result as JSON")
    .optionsGroup("PostgreSQL:")
    .option(
      "--tables <s.a,s.b>",
      "the tables to mirror; * matches anything, and ! in front leaves tables out",
      addNames,
    )
    .option("--slot <name>", "the replication slot and publication (default: from the database's name)")
    .option("--drop-slot", "remove both from PostgreSQL, so that it keeps no more WAL; the mirrored tables stay")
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
    )
    .optionsGroup("Without a stack:")
    .addOption(new Option("--landing-zone <url>", "the landing zone's URL").conflicts(["outputs", "stack", "local"]))
    .addOption(new Option("--tenant-id <id>", "the Entra tenant").env("AZURE_TENANT_ID"))
    .addOption(
      new Option("--client-id <id>", "the application; its secret is $AZURE_CLIENT_SECRET").env("AZURE_CLIENT_ID"),
    )
    .option("--device-code", "sign in as a user, in a browser")
    .option("--default-schema <name>", "the mirrored database's, if it is not dbo and Fabric cannot be asked");
  return withTargetOptions(withSourceOptions(command)).action(async (path: string | undefined, options: Options) => {
    const isFile = path !== undefined && !isPostgres(path);
    if (isFile && (options.tables || options.slot || options.dropSlot)) {
      command.error("error: --tables, --slot and --drop-slot need a postgres:// URL");
    }
    if (isFile && options.table === undefined && options.name === undefined) {
      command.error("error: say where the rows go, with --table or --name");
    }
    const work = (runtime: Runtime): Promise<void> => run(runtime, path, options);
    if (options.landingZone === undefined) return withRuntime(options, work);
    return (await import("../landing-zone-target.js")).withLandingZone(options.landingZone, options, work);
  });
}
