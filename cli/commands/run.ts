import { Command, InvalidArgumentError, Option } from "commander";
import { addNames } from "../arguments.js";
import type { RunOptions } from "../run-service.js";
import { withTargetOptions } from "../target-options.js";

function parseNumber(text: string): number {
  if (!/^\d+(\.\d+)?$/.test(text.trim())) throw new InvalidArgumentError("Give a number.");
  return Number(text);
}

const parseProxies = (text: string): number | string[] => (/^\s*\d*\s*$/.test(text) ? Number(text) : addNames(text));

/** Each option can also come from a variable: `--status-port` from FABDEST_STATUS_PORT. */
function option(flags: string, description: string): Option {
  const made = new Option(flags, description);
  return made.env(`FABDEST_${made.name().replaceAll("-", "_").toUpperCase()}`);
}

export function runCommand(): Command {
  const command = withTargetOptions(new Command("run")).description("take events, and run every job on its schedule");
  const options = [
    option("--port <number>", "the collector's port; 0 takes a free one (default: 8080)").argParser(parseNumber),
    option("--host <address>", "where the collector listens (default: 127.0.0.1)"),
    option("--status-port <number>", "the status page and metrics (default: 9464, if free)").argParser(parseNumber),
    option("--status-host <address>", "where those listen (default: 127.0.0.1)"),
    option("--trust-proxy <hops|ranges>", "whose X-Forwarded-For is believed (default: none)").argParser(parseProxies),
    option("--drain-seconds <number>", "how long a stop may take (default: 25)").argParser(parseNumber),
    option("--reload-seconds <number>", "between reads of the outputs (default: 5; 300 with --stack)").argParser(
      parseNumber,
    ),
    option("--job-threads <number>", "the most threads that jobs run on (default: 4)").argParser(parseNumber),
    option("--job-megabytes <number>", "the memory that each may hold (default: 1024)").argParser(parseNumber),
    option("--log <level>", "the least that is logged").choices(["debug", "info", "warn", "error"]).default("info"),
    option("--once", "do all pending work now and exit, with 1 if any is left undone"),
    option("--only <a[,b]>", "with --once, run only the jobs of these names").argParser(addNames),
  ];
  for (const each of options) command.addOption(each);
  return command.action(async (given: RunOptions) => {
    // Commander takes any value of a flag's variable to mean yes.
    const isOff =
      command.getOptionValueSource("once") === "env" && /^(0|false|no|)$/i.test(process.env.FABDEST_ONCE ?? "");
    const once = given.once === true && !isOff;
    if (given.only && !once) command.error("error: --only needs --once");
    await (await import("../run-service.js")).run({ ...given, once });
  });
}
