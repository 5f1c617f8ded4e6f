import { displayBytes, displayCount, displayDuration, displayInstant } from "../core/display.js";
import type { Status } from "../runtime/status.js";
import { printJsonLine, printLine, printTable } from "./output.js";

const LINE_TYPES: Record<keyof Status, string> = {
  jobs: "job",
  loads: "load",
  mirrors: "mirror",
  slots: "slot",
  discards: "discard",
  rejections: "rejection",
  refusals: "refusal",
  violations: "violation",
  problems: "problem",
};

export function printStatusAsJson(status: Status): void {
  for (const [part, type] of Object.entries(LINE_TYPES)) {
    for (const each of status[part as keyof Status]) printJsonLine({ type, ...each });
  }
}

const age = (time: string): string => displayDuration(Date.now() - Date.parse(time));

function printPart(title: string, head: string[], rows: unknown[][]): void {
  printLine(rows.length > 0 ? title : `${title}: none`);
  if (rows.length > 0) printTable(head, rows);
}

export function printStatus({ jobs, loads, mirrors, slots, discards, refusals, violations, problems }: Status): void {
  printPart(
    "Jobs",
    ["Name", "Kind", "Last run", "Last success", "Backlog"],
    jobs.map(({ name, kind, lastRunAt, lastSuccessAt, runningSince, failure, backlogBytes, oldestWaitingAt }) => [
      name,
      kind,
      runningSince ? `running for ${age(runningSince)}` : (failure?.code ?? (lastRunAt ? "ok" : "none")),
      lastSuccessAt ? `${age(lastSuccessAt)} ago` : "never",
      backlogBytes === undefined
        ? ""
        : displayBytes(backlogBytes) + (oldestWaitingAt ? `, for ${age(oldestWaitingAt)}` : ""),
    ]),
  );
  printPart(
    "Recent loads",
    ["Committed (UTC)", "Warehouse", "Table", "Rows"],
    loads.map((load) => [displayInstant(load.committedAt), load.warehouse, load.table, displayCount(load.rows)]),
  );
  printPart(
    "Mirrored tables",
    ["Database", "Table", "State", "Changes sent", "Applied", "Files waiting", "Lag"],
    mirrors.map((table) => [
      table.database,
      table.table,
      table.state,
      displayCount(table.sentRows),
      table.appliedRows === undefined ? "" : displayCount(table.appliedRows),
      table.waitingFiles,
      displayDuration(table.lagSeconds * 1000),
    ]),
  );
  if (slots.length > 0) {
    const rows = slots.map(({ job, slot, bytes, isLost }) => [job, slot, isLost ? "lost" : displayBytes(bytes)]);
    printPart("Replication slots", ["Mirror", "Slot", "Retained WAL"], rows);
  }
  printPart(
    "Values discarded in the last day",
    ["Stream", "Table", "Column", "Values", "Reason"],
    discards.map(({ job, table, column, count, reason }) => [job, table, column, displayCount(count), reason]),
  );
  printPart(
    "Requests refused lately",
    ["Stream", "Status", "Reason", "Requests"],
    refusals.map(({ job = "", status, reason, count }) => [job, status, reason, displayCount(count)]),
  );
  if (violations.length > 0) {
    const rows = violations.map((each) => [each.job, each.event, each.property, each.fault, displayCount(each.count)]);
    printPart("Plan violations in the last day", ["Stream", "Event", "Property", "Violation", "Events"], rows);
  }
  for (const { subject, code, problem, remedy } of problems) {
    for (const line of `${subject}: ${code}: ${problem} ${remedy}`.split("\n")) printLine(line);
  }
}
