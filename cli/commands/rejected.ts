import { Command, Option } from "commander";
import { excerpt } from "../../core/errors.js";
import { printSummary, withStreamOptions } from "../event-options.js";
import { type TargetOptions, withRuntime, withTargetOptions } from "../target-options.js";

interface Options extends TargetOptions {
  stream?: string;
  id?: string[];
  replay?: boolean;
  delete?: boolean;
  json?: boolean;
}

const TABLE_ROWS = 100;

export function rejectedCommand(): Command {
  return withStreamOptions(withTargetOptions(new Command("rejected")))
    .description("list the events that made no rows, or replay them")
    .option("--id <ids...>", "only these")
    .option("--replay", "load them under today's settings; those that fail again stay")
    .addOption(new Option("--delete", "remove them for good").conflicts("replay"))
    .action((options: Options) =>
      withRuntime(options, async (runtime) => {
        const [{ deleteRejected, listRejected, replayRejected }, { printJsonLine, printTable }] = await Promise.all([
          import("../../runtime/jobs/events/rejected.js"),
          import("../output.js"),
        ]);
        const chosen = { stream: options.stream, ids: options.id };
        if (options.replay) return printSummary(await replayRejected(runtime, chosen), options.json);
        if (options.delete) return console.error(`Rejected events deleted: ${await deleteRejected(runtime, chosen)}.`);
        const shown: string[][] = [];
        let count = 0;
        for await (const event of listRejected(runtime, chosen)) {
          count++;
          if (options.json) printJsonLine(event);
          else if (count <= TABLE_ROWS)
            shown.push([event.id, event.receivedAt, event.reason, excerpt(event.payload ?? "")]);
        }
        if (options.json) return;
        if (count > 0) printTable(["id", "received", "reason", "payload"], shown);
        console.error(`Rejected events: ${count}.${count > 0 ? " --json prints all of them in full." : ""}`);
      }),
    );
}
