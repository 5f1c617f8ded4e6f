import { Command } from "commander";
import type { RestoreOptions } from "../../runtime/jobs/events/discards.js";
import { withStreamOptions } from "../event-options.js";
import { type TargetOptions, withRuntime, withTargetOptions } from "../target-options.js";

interface Options extends TargetOptions, RestoreOptions {
  json?: boolean;
}

const subcommand = (name: string): Command => withStreamOptions(withTargetOptions(new Command(name)));
const modules = () => Promise.all([import("../../runtime/jobs/events/discards.js"), import("../output.js")]);

function listCommand(): Command {
  return subcommand("list")
    .description("count them by table, column and reason")
    .option("--table <name>", "only this table's")
    .option("--column <name>", "only this column's")
    .action((options: Options) =>
      withRuntime(options, async (runtime) => {
        const [{ listDiscards }, { printJsonLine, printTable }] = await modules();
        const counts = await listDiscards(runtime, options);
        if (options.json) for (const count of counts) printJsonLine(count);
        else if (counts.length === 0) console.error("No values were discarded.");
        else
          printTable(
            ["table", "column", "values", "reason"],
            counts.map(({ table, column, count, reason }) => [table, column, count, reason]),
          );
      }),
    );
}

function restoreCommand(): Command {
  return subcommand("restore")
    .description("move one column's values into their rows")
    .requiredOption("--table <name>", "the table, without its schema")
    .requiredOption("--column <name>", "the column")
    .option("--type <type>", "first give the column this type, such as 'varchar(max)', or add it")
    .action((options: Options) =>
      withRuntime(options, async (runtime) => {
        const [{ restoreDiscards }, { printJsonLine }] = await modules();
        const result = await restoreDiscards(runtime, options);
        if (options.json) printJsonLine(result);
        else console.error(`Values restored: ${result.restored}. Left in rudder_discards: ${result.left}.`);
        if (result.left === 0) return;
        console.error(
          "The column cannot hold those, or their rows are gone or have other values. --type gives it a wider type.",
        );
        process.exitCode = 1;
      }),
    );
}

export function discardsCommand(): Command {
  return new Command("discards")
    .description("list the values that did not fit their columns, or restore them")
    .addCommand(listCommand(), { isDefault: true })
    .addCommand(restoreCommand());
}
