import { Command, Option } from "commander";
import { displayCountOf } from "../../core/display.js";
import type { Runtime } from "../../runtime/connect.js";
import type { MirrorResult } from "../../runtime/jobs/mirror/run.js";
import { addNames, isPostgres, positiveInteger } from "../arguments.js";
import type { LandingZoneOptions } from "../landing-zone-target.js";
import { type MirrorFlags, mirrorSettings, withMirrorFlags } from "../mirror-flags.js";
import type { CaptureFlags } from "../postgres-capture.js";
import { withSourceOptions } from "../source-options.js";
import { withRuntime, withTargetOptions } from "../target-options.js";

interface Options extends LandingZoneOptions, MirrorFlags, CaptureFlags {
  again?: boolean;
  nextFile?: number;
  landingZone?: string;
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
  const [{ mirror }, { withProgress }] = await Promise.all([
    import("../../runtime/jobs/mirror/index.js"),
    import("../progress.js"),
  ]);
  const { name, settings } = await mirrorSettings(runtime, path, options);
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
    .option("--rebuild", "replace this one table with a full load")
    .option("--allow-deletes", "let a rebuild shrink the table to less than half")
    .option("--history", "keep each change as a row, with its operation, order and time")
    .option("--again", "publish a file although its content has been published")
    .option("--next-file <n>", "for taking over a folder whose files have all gone", positiveInteger)
    .option("--json", "print the result as JSON");
  withMirrorFlags(command)
    .optionsGroup("PostgreSQL:")
    .option(
      "--tables <s.a,s.b>",
      "the tables to mirror; * matches anything, and ! in front leaves tables out",
      addNames,
    )
    .option("--slot <name>", "the replication slot and publication (default: from the database's name)")
    .option("--drop-slot", "remove both from PostgreSQL, so that it keeps no more WAL; the mirrored tables stay")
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
