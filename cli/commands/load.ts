import { Command } from "commander";
import { type EventFileOptions, fileOptionsOf, printSummary, withEventFileOptions } from "../event-options.js";
import { withRuntime, withTargetOptions } from "../target-options.js";

interface Options extends EventFileOptions {
  merge?: boolean;
  again?: boolean;
}

const REJECTIONS_SHOWN = 10;

export function loadCommand(): Command {
  return withEventFileOptions(withTargetOptions(new Command("load")))
    .description("load files of events")
    .option("--merge", "leave out events whose messageId a table has, however old")
    .option("--again", "add what the tables lack, even if this file was loaded before")
    .action((paths: string[], options: Options) =>
      withRuntime(options, async (runtime) => {
        const [{ loadEvents }, { withProgress }, { visible }, { checkOutputs }] = await Promise.all([
          import("../../runtime/jobs/events/file.js"),
          import("../progress.js"),
          import("../output.js"),
          import("../../runtime/deployment.js"),
        ]);
        await checkOutputs(runtime);
        const rejections: string[] = [];
        const summary = await withProgress((onProgress) =>
          loadEvents(runtime, paths, {
            ...fileOptionsOf(options),
            mode: options.merge ? "merge" : undefined,
            again: options.again,
            onProgress,
            onRejected: ({ file, line, reason }) => {
              if (rejections.length < REJECTIONS_SHOWN) rejections.push(`${file}, line ${line}: ${reason}`);
            },
          }),
        );
        for (const rejection of rejections) console.error(visible(rejection));
        await printSummary(summary, options.json);
      }),
    );
}
