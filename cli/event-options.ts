/** What the commands for events share. */
import type { Command } from "commander";
import type { FileOptions } from "../runtime/jobs/events/file.js";
import type { LoadSummary } from "../runtime/jobs/events/index.js";
import { type RuleOptions, rulesOf, withRuleOptions } from "./rule-options.js";
import { encodingOption } from "./source-options.js";
import type { TargetOptions } from "./target-options.js";

export interface EventFileOptions
  extends TargetOptions,
    RuleOptions,
    Pick<FileOptions, "stream" | "source" | "encoding"> {
  users?: boolean;
  tracks?: boolean;
  json?: boolean;
}

export function withStreamOptions(command: Command): Command {
  return command
    .option("--stream <name>", "which one, where the manifest has several")
    .option("--json", "print JSON Lines");
}

export function withEventFileOptions(command: Command): Command {
  return withRuleOptions(withStreamOptions(command))
    .argument(
      "<paths...>",
      "files, folders or patterns of JSON Lines or JSON arrays, plain or gzip; - for standard input",
    )
    .option("--source <name>", "the stream's source that sent the events")
    .option("--users", "fill the users table")
    .option("--no-users", "leave the users table out")
    .option("--tracks", "fill the tracks table")
    .option("--no-tracks", "leave the tracks table out")
    .addOption(encodingOption());
}

export function fileOptionsOf({ stream, source, encoding, users, tracks, ...flags }: EventFileOptions): FileOptions {
  const skips = (wanted: boolean | undefined): boolean | undefined => (wanted === undefined ? undefined : !wanted);
  return { stream, source, encoding, skipUsersTable: skips(users), skipTracksTable: skips(tracks), ...rulesOf(flags) };
}

/** Rejected events were kept, but not loaded as asked, so they fail the command. */
export async function printSummary(summary: LoadSummary, json: boolean | undefined): Promise<void> {
  const { printJsonLine, printTable } = await import("./output.js");
  const { events, filtered, rejected } = summary;
  const tables = summary.tables.toSorted((a, b) => a.table.localeCompare(b.table));
  if (json) printJsonLine({ ...summary, tables });
  else if (tables.length > 0)
    printTable(
      ["table", "rows", "discards"],
      tables.map((each) => [each.table, each.rows, each.discards]),
    );
  if (!json && summary.violations) {
    const rows = summary.violations.map(({ event, property, fault, count }) => [event, property, fault, count]);
    printTable(["event", "property", "differs from the plan", "events"], rows);
  }
  const notes = [`Events: ${events} read, ${filtered} filtered, ${rejected} rejected.`];
  if (events > filtered + rejected && tables.every(({ rows }) => rows === 0)) {
    notes.push("They were loaded before, so nothing was added.");
  }
  if (tables.some(({ discards }) => discards > 0)) notes.push("Values that did not fit are in rudder_discards.");
  if (rejected > 0) notes.push("`fabdest rejected` lists the rejected events.");
  console.error(notes.join(" "));
  if (rejected > 0) process.exitCode = 1;
}
