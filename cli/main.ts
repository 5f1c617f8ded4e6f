#!/usr/bin/env node
// Each command imports its work only when it runs, which keeps `--help` and mistakes quick.
import { createRequire } from "node:module";
import { Command } from "commander";
import { FabdestError, withoutSecrets } from "../core/errors.js";
import { discardsCommand } from "./commands/discards.js";
import { doctorCommand } from "./commands/doctor.js";
import { emulatorCommand } from "./commands/emulator.js";
import { eraseCommand } from "./commands/erase.js";
import { listCommand } from "./commands/list.js";
import { loadCommand } from "./commands/load.js";
import { mirrorCommand } from "./commands/mirror.js";
import { previewCommand } from "./commands/preview.js";
import { queryCommand } from "./commands/query.js";
import { rejectedCommand } from "./commands/rejected.js";
import { runCommand } from "./commands/run.js";
import { statusCommand } from "./commands/status.js";
import { syncCommand } from "./commands/sync.js";
import { verifyCommand } from "./commands/verify.js";

const { version } = createRequire(import.meta.url)("fabric-destination/package.json") as { version: string };

const program = new Command("fabdest").description("Get data into Microsoft Fabric, exactly once.").version(version);
const commands = [
  emulatorCommand(),
  runCommand(),
  loadCommand(),
  previewCommand(),
  rejectedCommand(),
  discardsCommand(),
  syncCommand(),
  mirrorCommand(),
  verifyCommand(),
  eraseCommand(),
  queryCommand(),
  doctorCommand(),
  statusCommand(),
  listCommand(),
];
program.hook("preAction", async () => (await import("./heap.js")).collectGarbageLessOften());
for (const command of commands) program.addCommand(command.showHelpAfterError("Add --help to see the options."));
// Commander repeats an argument that it does not take.
for (const command of [program, ...commands, ...commands.flatMap((each) => each.commands)])
  command.configureOutput({ outputError: (text, write) => write(withoutSecrets(text)) });

// A reader such as `head` may close the pipe early.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});
// A log that cannot be written must not end the work.
process.stderr.on("error", () => {});

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = 1;
  if (error instanceof FabdestError) console.error(`error ${error.code}: ${error.problem}\n${error.remedy}`);
  else if (error instanceof Error)
    console.error(withoutSecrets(`error: ${process.env.FABDEST_LOG === "debug" ? error.stack : error.message}`));
  else throw error;
}
