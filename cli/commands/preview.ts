import { once } from "node:events";
import { Command } from "commander";
import type { RuntimeContext } from "../../runtime/context.js";
import { type EventFileOptions, fileOptionsOf, withEventFileOptions } from "../event-options.js";
import { withRuntime, withTargetOptions } from "../target-options.js";

async function printPreview(paths: string[], options: EventFileOptions, context?: RuntimeContext): Promise<void> {
  const [{ previewEvents }, { printJsonLine, printTable, visible }] = await Promise.all([
    import("../../runtime/jobs/events/preview.js"),
    import("../output.js"),
  ]);
  let filtered = 0;
  for await (const made of previewEvents(paths, {
    ...fileOptionsOf(options),
    streams: context?.manifest.events,
    context,
  })) {
    const { file, line } = made;
    const where = `${file === undefined ? "" : `${file}, `}line ${line}`;
    if ("filtered" in made) filtered++;
    else if ("error" in made) {
      process.exitCode = 1;
      if (options.json) printJsonLine(made);
      else console.log(visible(`${where} is rejected: ${made.error}`));
    } else if (options.json) printJsonLine({ ...(file && { file }), line, table: made.table, row: made.row });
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
    .action((paths: string[], options: EventFileOptions) => {
      const hasTarget = options.outputs ?? options.stack ?? options.local ?? process.env.FABDEST_OUTPUTS;
      return hasTarget
        ? withRuntime(options, (runtime) => printPreview(paths, options, runtime))
        : printPreview(paths, options);
    });
}
