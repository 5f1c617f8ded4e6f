import { Command, Option } from "commander";
import type { QueryTarget } from "../../runtime/query.js";
import { type TargetOptions, withRuntime, withTargetOptions } from "../target-options.js";

interface Options extends TargetOptions, QueryTarget {
  json?: boolean;
  csv?: boolean;
}

/** A table must be laid out whole, so it is for looking at; `--json` and `--csv` stream any number of rows. */
const TABLE_ROWS = 1000;

export function queryCommand(): Command {
  return withTargetOptions(new Command("query"))
    .description("run a SELECT")
    .argument("<sql>")
    .addOption(new Option("--on <kind>", "where").choices(["warehouse", "lakehouse", "mirror"]).default("warehouse"))
    .option("--item <name>", "which one, where the manifest has several")
    .option("--json", "print JSON Lines")
    .addOption(new Option("--csv", "print CSV, with ' before text that could run as a formula").conflicts("json"))
    .action((sql: string, options: Options) =>
      withRuntime(options, async (runtime) => {
        const [{ streamQuery }, { printJsonLine, printTable }, { printCsvLine }] = await Promise.all([
          import("../../runtime/query.js"),
          import("../output.js"),
          import("../csv-output.js"),
        ]);
        const shown: unknown[][] = [];
        let hasHeader = false;
        const { columns, rowCount } = await streamQuery(runtime, sql, options, (row, names) => {
          if (options.json) printJsonLine(row);
          else if (options.csv) {
            if (!hasHeader) printCsvLine(names);
            hasHeader = true;
            printCsvLine(names.map((name) => row[name]));
          } else if (shown.length < TABLE_ROWS) shown.push(names.map((name) => row[name]));
        });
        if (options.csv && !hasHeader) printCsvLine(columns);
        if (options.json || options.csv) return;
        printTable(columns, shown);
        const more =
          rowCount > shown.length ? `; the first ${shown.length} are shown, and --json or --csv prints all` : "";
        console.error(`${rowCount} ${rowCount === 1 ? "row" : "rows"}${more}`);
      }),
    );
}
