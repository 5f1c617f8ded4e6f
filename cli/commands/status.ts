import { Command } from "commander";
import { positiveInteger } from "../arguments.js";
import { type TargetOptions, withRuntime, withTargetOptions } from "../target-options.js";

export function statusCommand(): Command {
  return withTargetOptions(new Command("status"))
    .description("show runs, loads, lag and losses, and exit with 1 if anything is wrong")
    .option("--loads <count>", "how many of each warehouse's latest loads (default: 20)", positiveInteger)
    .option("--json", "print JSON Lines")
    .action(async (options: TargetOptions & { loads?: number; json?: boolean }) => {
      const [{ status }, { printStatus, printStatusAsJson }] = await Promise.all([
        import("../../runtime/status.js"),
        import("../status-output.js"),
      ]);
      const found = await withRuntime(options, (runtime) => status(runtime, options));
      (options.json ? printStatusAsJson : printStatus)(found);
      if (found.problems.length > 0) process.exitCode = 1;
    });
}
