import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { Command, Option } from "commander";
import { FabdestError, messageOf } from "../../core/errors.js";
import type { PlanInput } from "../../core/manifest/plan.js";
import { displayViolation } from "../../core/plan/violations.js";
import type { RuntimeContext } from "../../runtime/context.js";
import { type EventFileOptions, fileOptionsOf, withEventFileOptions } from "../event-options.js";
import { withRuntime, withTargetOptions } from "../target-options.js";

interface Options extends EventFileOptions {
  plan?: string;
  check?: boolean;
  printPlan?: boolean;
}

async function readPlan(path: string): Promise<PlanInput> {
  try {
    return JSON.parse(new TextDecoder().decode(await readFile(path)));
  } catch (error) {
    const problem = `The plan ${path} cannot be read: ${messageOf(error)}.`;
    throw new FabdestError("SETTINGS_INVALID", problem, "Give a JSON file, such as --print-plan writes.");
  }
}

async function printPreview(paths: string[], options: Options, context?: RuntimeContext): Promise<void> {
  const [{ draftPlan, previewEvents }, { printJsonLine, printTable, visible }] = await Promise.all([
    import("../../runtime/jobs/events/preview.js"),
    import("../output.js"),
  ]);
  const plan = options.plan === undefined ? undefined : await readPlan(options.plan);
  const settings = { ...fileOptionsOf(options), streams: context?.manifest.events, context, plan };
  if (options.printPlan) return console.log(JSON.stringify(await draftPlan(paths, settings), null, 2));
  let filtered = 0;
  for await (const made of previewEvents(paths, settings)) {
    const { file, line } = made;
    const where = `${file === undefined ? "" : `${file}, `}line ${line}`;
    if ("filtered" in made) filtered++;
    else if ("violation" in made) {
      if (!made.violation.isAllowed) process.exitCode = 1;
      if (options.json) printJsonLine(made);
      else console.log(visible(`${where}: ${displayViolation(made.violation)}`));
    } else if ("error" in made) {
      process.exitCode = 1;
      if (options.json) printJsonLine(made);
      else console.log(visible(`${where} is rejected: ${made.error}`));
    } else if (options.check) continue;
    else if (options.json) printJsonLine({ ...(file && { file }), line, table: made.table, row: made.row });
    else {
      const rows = Object.entries(made.row).map(([name, value]) => [name, made.types[name], value]);
      printTable([`${where}: ${made.table}`, "type", "value"], rows);
    }
    // A reader such as `head` may close the pipe while this waits.
    if (process.stdout.writableNeedDrain) await once(process.stdout, "drain").catch(() => {});
    if (!process.stdout.writable) break;
  }
  if (filtered > 0) console.error(`Filtered, so without rows: ${filtered} of the events.`);
}

export function previewCommand(): Command {
  return withEventFileOptions(withTargetOptions(new Command("preview")))
    .description("show the rows that files of events would make; a destination only lends its settings")
    .option("--plan <file>", "a tracking plan as JSON, in place of the stream's; exits with 1 if events break it")
    .option("--check", "show only violations and rejected events")
    .addOption(
      new Option("--print-plan", "print a first tracking plan that fits the events").conflicts(["plan", "check"]),
    )
    .action((paths: string[], options: Options) => {
      const hasTarget = options.outputs ?? options.stack ?? options.local ?? process.env.FABDEST_OUTPUTS;
      return hasTarget
        ? withRuntime(options, (runtime) => printPreview(paths, options, runtime))
        : printPreview(paths, options);
    });
}
