import { Command, Option } from "commander";
import { displayCount, displayCountOf } from "../../core/display.js";
import type { Runtime } from "../../runtime/connect.js";
import type { Receipt } from "../../runtime/erase.js";
import { type TargetOptions, withRuntime, withTargetOptions } from "../target-options.js";

interface Options extends TargetOptions {
  from?: string;
  idColumn?: string;
  dryRun?: boolean;
  lift?: boolean;
  json?: boolean;
}

async function printReceipt(receipt: Receipt): Promise<void> {
  const { printLine, printTable } = await import("../output.js");
  const { dryRun, at, users, usersWithEvents, aliases, anonymousIds, sharedIds, removed, notCovered } = receipt;
  const total = removed.reduce((sum, { rows }) => sum + rows, 0);
  printLine(
    `${dryRun ? "Would erase" : "Erased"} ${displayCountOf(users, "user")} at ${at}: ${displayCountOf(total, "row")}.`,
  );
  printLine(
    `With events: ${displayCount(usersWithEvents)}. Aliases: ${displayCount(aliases)}. ` +
      `Anonymous ids: ${displayCount(anonymousIds)}. Shared with others, and left alone: ${displayCount(sharedIds)}.`,
  );
  if (total > 0)
    printTable(
      ["in", "table", "rows"],
      removed.map(({ on, table, rows }) => [on, table, displayCount(rows)]),
    );
  if (receipt.unmatched.length > 0) printLine(`Ids that matched no row: ${displayCount(receipt.unmatched.length)}.`);
  if (notCovered.length > 0) printLine(`Not covered, as they have no userColumn: ${notCovered.join(", ")}.`);
  if (dryRun) return printLine("Events that wait to be loaded are not counted. They are erased too.");
  printLine("They stay out until `fabdest erase --lift`. These copies remain:");
  for (const { copy, lasts } of receipt.remainingCopies) printLine(`- ${copy}: ${lasts}.`);
}

async function run(runtime: Runtime, given: string[], options: Options): Promise<void> {
  const [{ erase, liftErasure }, { readIds }, { printJsonLine, printLine }] = await Promise.all([
    import("../../runtime/erase.js"),
    import("../../runtime/privacy/id-file.js"),
    import("../output.js"),
  ]);
  const filed = options.from === undefined ? [] : await readIds(options.from, options.idColumn, { context: runtime });
  const ids = [...given, ...filed];
  if (options.lift) {
    const lifted = await liftErasure(runtime, ids);
    return options.json ? printJsonLine({ lifted }) : printLine(`Let in again: ${displayCountOf(lifted, "user")}.`);
  }
  const receipt = await erase(runtime, ids, { dryRun: options.dryRun });
  return options.json ? printJsonLine(receipt) : printReceipt(receipt);
}

export function eraseCommand(): Command {
  return withTargetOptions(new Command("erase"))
    .description("erase users from every table, and keep them out")
    .argument("[user-ids...]", "as events carry them in userId")
    .option("--from <file>", "more ids, one on each line; - is standard input")
    .option("--id-column <name>", "the column that has them, where that file is a table")
    .option("--dry-run", "count the rows of each table, and change nothing")
    .addOption(new Option("--lift", "let their later events and rows in again").conflicts("dryRun"))
    .option("--json", "print the receipt as JSON")
    .action((ids: string[], options: Options) => withRuntime(options, (runtime) => run(runtime, ids, options)));
}
