import { once } from "node:events";
import { Command } from "commander";
import { type EventFileOptions, fileOptionsOf, withEventFileOptions } from "../event-options.js";
import { withRuntime, withTargetOptions } from "../target-options.js";

export function previewCommand(): Command {
  return withEventFileOptions(withTargetOptions(new Command("preview")))
    .description("show the rows that a file of events would make; a destination only lends its settings")
    .action(async (file: string, options: EventFileOptions) => {
      const [{ previewEvents }, { printJsonLine, printTable, visible }] = await Promise.all([
        import("../../runtime/jobs/events/preview.js"),
        import("../output.js"),
      ]);
      const hasTarget = options.outputs ?? options.stack ?? options.local ?? process.env.FABDEST_OUTPUTS;
      const streams = hasTarget ? await withRuntime(options, async ({ manifest }) => manifest.events) : undefined;
      let filtered = 0;
      for await (const made of previewEvents(file, { ...fileOptionsOf(options), streams })) {
        if ("filtered" in made) filtered++;
        else if ("error" in made) {
          process.exitCode = 1;
          if (options.json) printJsonLine(made);
          else console.log(visible(`line ${made.line} is rejected: ${made.error}`));
        } else if (options.json) printJsonLine({ line: made.line, table: made.table, row: made.row });
        else {
          const rows = Object.entries(made.row).map(([name, value]) => [name, made.types[name], value]);
          printTable([`line ${made.line}: ${made.table}`, "type", "value"], rows);
        }
        // A reader such as `head` may close the pipe while this waits.
        if (process.stdout.writableNeedDrain) await once(process.stdout, "drain").catch(() => {});
        if (!process.stdout.writable) break;
      }
      if (filtered > 0) console.error(`Filtered, so without rows: ${filtered} of the events.`);
    });
}
