import { Command, Option } from "commander";
import type { SyncRequest, SyncResult } from "../../runtime/jobs/sync/sync.js";
import { addNames, given } from "../arguments.js";
import { type ModelOptions, modelOf, withModelOptions } from "../model-options.js";
import { addPair, type RuleOptions, rulesOf, withRuleOptions } from "../rule-options.js";
import { fileSourceOf, type SourceOptions, withSourceOptions } from "../source-options.js";
import { type TargetOptions, withRuntime, withTargetOptions } from "../target-options.js";

type Flags = Partial<Pick<SyncRequest, "on" | "item" | "table" | "key" | "mode" | "audience" | "audienceColumn">>;

interface Options extends TargetOptions, SourceOptions, Flags, ModelOptions, RuleOptions {
  name?: string;
  constant?: Record<string, string>;
  dryRun?: boolean;
  reread?: boolean;
  allowDeletes?: boolean;
  json?: boolean;
}

const MODES = ["upsert", "insert", "update", "mirror", "add", "remove"];

/** The flags over the declared sync, if there is one. */
function requestOf(file: string | undefined, options: Options, declared: Partial<SyncRequest>): SyncRequest {
  const { on, item, table, key, mode, audience, audienceColumn } = options;
  const flags = { on, item, table, key: String(key) === "*" ? "*" : key, mode, audience, audienceColumn };
  const declaredFile = declared.source?.kind === "file" ? declared.source : undefined;
  const path = file ?? declaredFile?.path;
  return {
    ...declared,
    ...given(flags),
    columns: { ...declared.columns, ...options.column },
    ...rulesOf(options, declared),
    constants: { ...declared.constants, ...options.constant },
    source:
      modelOf(file, options, declared.source) ??
      (path === undefined ? undefined : { ...declaredFile, ...fileSourceOf(path, options) }),
  } as SyncRequest;
}

function summary(result: SyncResult): string {
  const { table, read, inserted, updated, deleted, unchanged, skipped, repeated, erased = 0, dryRun } = result;
  const counts = Object.entries({
    inserted,
    updated,
    deleted,
    unchanged,
    skipped,
    repeated,
    "of erased users left out": erased,
  })
    .filter(([, count], index) => index < 3 || count > 0)
    .map(([name, count]) => `${count} ${name}`);
  const rows = `${read} ${read === 1 ? "row" : "rows"} read`;
  return `${table}: ${rows}; ${counts.join(", ")}.${dryRun ? " This was a dry run, so nothing was changed." : ""}`;
}

export function syncCommand(): Command {
  return withTargetOptions(withModelOptions(withSourceOptions(withRuleOptions(new Command("sync")))))
    .description("apply rows to a warehouse or lakehouse table, all of them or none")
    .argument("[source]", "a file, a folder of parts, - for standard input, postgres://… or sqlserver://…")
    .option("--name <sync>", "run this sync of the manifest; the file and the flags override it")
    .option("--table <[schema.]table>", "a mode that inserts creates it (default schema: dbo)")
    .option("--key <a[,b]>", "the columns that identify a row, or '*' for the whole row", addNames)
    .addOption(new Option("--mode <mode>", "mirror is upsert, then delete what the file lacks").choices(MODES))
    .addOption(new Option("--on <kind>", "where (default: warehouse)").choices(["warehouse", "lakehouse"]))
    .option("--item <name>", "which one, where the manifest has several")
    .option("--audience <name>", "touch only this audience's rows of a shared table")
    .option("--audience-column <name>", "the column that holds it (default: the table's own, or audience)")
    .option("--constant <name=value>", "a column with one value for every row; repeatable", addPair)
    .option("--dry-run", "print what would be inserted, updated and deleted, and change nothing")
    .option("--allow-deletes", "let a mirror empty the table, or delete more than half of it")
    .option("--json", "print the counts as JSON")
    .action(async (file: string | undefined, options: Options, command: Command) => {
      const needed = {
        "a file": file ?? options.from,
        "--table": options.table,
        "--key": options.key,
        "--mode": options.mode,
      };
      const lacking = Object.entries(needed).flatMap(([name, value]) => (value === undefined ? [name] : []));
      if (options.name === undefined && lacking.length > 0) {
        command.error(`error: give ${lacking.join(" and ")}, or the --name of a declared sync`);
      }
      const [{ declaredSync, sync }, { checkOutputs }, { withProgress }] = await Promise.all([
        import("../../runtime/jobs/sync/sync.js"),
        import("../../runtime/deployment.js"),
        import("../progress.js"),
      ]);
      const result = await withRuntime(options, async (runtime) => {
        const request = requestOf(file, options, options.name === undefined ? {} : declaredSync(runtime, options.name));
        const { name, dryRun, allowDeletes, reread } = options;
        await checkOutputs(runtime, name === undefined ? undefined : { kind: "sync", name });
        return withProgress((onProgress) => sync(runtime, request, { dryRun, allowDeletes, reread, onProgress }));
      });
      console.log(options.json ? JSON.stringify(result) : summary(result));
      if (!result.refusal) return;
      console.error(`${result.refusal} A real run needs --allow-deletes.`);
      process.exitCode = 1;
    });
}
