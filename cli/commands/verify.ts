import { Command } from "commander";
import { displayCountOf } from "../../core/display.js";
import type { MirrorInput } from "../../core/manifest/mirror.js";
import type { Runtime } from "../../runtime/connect.js";
import type { Difference, VerifyResult } from "../../runtime/jobs/mirror/verify/index.js";
import { isPostgres } from "../arguments.js";
import { type MirrorFlags, mirrorSettings, withMirrorFlags } from "../mirror-flags.js";
import { withSourceOptions } from "../source-options.js";
import { type TargetOptions, withRuntime, withTargetOptions } from "../target-options.js";

interface Options extends TargetOptions, MirrorFlags {
  repair?: boolean;
}

const SHOWN_OF_A_KIND = 20;

function describe(difference: Difference): string {
  const shown = (value: string | null | undefined): string =>
    typeof value === "string" ? JSON.stringify(value.length > 80 ? `${value.slice(0, 80)}…` : value) : "NULL";
  const key = Object.entries(difference.key).map(([name, value]) => `${name} ${shown(value)}`);
  const line = `${difference.kind.padEnd(9)} ${key.join(", ")}`;
  if (difference.kind !== "different") return line;
  const values = Object.entries(difference.source).map(
    ([name, value]) => `${name} is ${shown(difference.table[name])}, and ${shown(value)} in the source`,
  );
  return `${line}: ${values.join("; ")}`;
}

function summary({ table, rows, missing, extra, different, repaired }: VerifyResult): string {
  if (missing + extra + different === 0) return `${table} equals its source: ${displayCountOf(rows, "row")}.`;
  return [
    `${table} has ${displayCountOf(rows, "row")}: ${missing} missing, ${extra} extra, ${different} different.`,
    Math.max(missing, extra, different) > SHOWN_OF_A_KIND && "--json lists them all.",
    repaired ? "Published the repair." : "--repair publishes what makes it equal.",
  ]
    .filter(Boolean)
    .join(" ");
}

async function run(runtime: Runtime, path: string | undefined, options: Options): Promise<void> {
  const [{ verify }, { capturedTables }, { printJsonLine, printLine }, { withProgress }] = await Promise.all([
    import("../../runtime/jobs/mirror/verify/index.js"),
    import("../../runtime/jobs/mirror/verify/full-source.js"),
    import("../output.js"),
    import("../progress.js"),
  ]);
  const { name, settings: flagged } = await mirrorSettings(runtime, path, options);
  const { repair, wait, waitSeconds, json } = options;
  const declared = flagged.source?.kind === "postgres" ? flagged.source : undefined;
  const capture = isPostgres(path) ? { tables: ["*.*"], ...declared, kind: "postgres" as const, url: path } : declared;
  const settings: MirrorInput = capture ? { ...flagged, table: undefined, source: capture } : flagged;
  const tables = capture && options.table === undefined ? await capturedTables(capture) : [options.table];
  for (const table of tables) {
    const seen = { missing: 0, extra: 0, different: 0 };
    const onDifference = (difference: Difference): void => {
      if (json) printJsonLine(difference);
      else if (++seen[difference.kind] <= SHOWN_OF_A_KIND) printLine(describe(difference));
    };
    const result = await withProgress((onProgress) =>
      verify(runtime, settings, { name, table, repair, wait, waitSeconds, onDifference, onProgress }),
    );
    if (json) printJsonLine(result);
    else printLine(summary(result));
    if (!result.repaired && result.missing + result.extra + result.different > 0) process.exitCode = 1;
  }
}

export function verifyCommand(): Command {
  const command = new Command("verify")
    .description("compare a mirrored table with its full source; exits with 1 if they differ")
    .argument("[source]", "a file, a folder, - for standard input, or postgres://… (default: the declared mirror's)")
    .option("--table <[schema.]table>", "the mirrored table")
    .option("--repair", "publish the rows that are missing or different, and delete the extra ones")
    .option("--allow-deletes", "let a repair delete more than half of the table")
    .option("--json", "print each difference, and then the result, as JSON Lines");
  return withTargetOptions(withSourceOptions(withMirrorFlags(command))).action(
    (path: string | undefined, options: Options) => {
      if (path !== undefined && options.table === undefined && options.name === undefined) {
        command.error("error: say which table to compare, with --table or --name");
      }
      return withRuntime(options, (runtime) => run(runtime, path, options));
    },
  );
}
