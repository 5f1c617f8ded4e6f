/** Fabric charges for the time that a load keeps it busy, and that goes by its statements far more than by its rows. */
import type { Case, Result } from "../case.js";
import { withFabric } from "../fabric.js";
import { linesFile } from "../inputs.js";
import { expectCount } from "../measure.js";

const STATEMENT_MS = 100;
const EVENTS_PER_TABLE = 10;

function eventFile(tables: number, load: number): string {
  const numbers = Array.from({ length: tables * EVENTS_PER_TABLE }, (_, number) => number);
  return linesFile(`tables-${tables}-${load}.jsonl`, numbers, (number) => {
    const event = `Step ${number % tables}`;
    return JSON.stringify({
      type: "track",
      event,
      userId: "u",
      messageId: `${load}-${number}`,
      properties: { number },
    });
  });
}

/** The figures are of a load into tables that exist. */
function loadTwice(tables: number): Promise<Result> {
  return withFabric(async (fabric) => {
    await fabric.emulator.control.configure({ statementMs: STATEMENT_MS });
    const first = await fabric.fabdest(["load", eventFile(tables, 1)]);
    await fabric.requests();
    const second = await fabric.fabdest(["load", eventFile(tables, 2)]);
    const requests = await fabric.requests();
    expectCount("The warehouse", await fabric.countRows("events", ["tracks"]), 2 * tables * EVENTS_PER_TABLE);
    const note = `${STATEMENT_MS} ms a statement; ${first.wallSeconds.toFixed(1)} s when the tables are new`;
    return { ...second, ...requests, note };
  });
}

export const elapsedCases: Case[] = [30, 500].map((count) => ({
  name: `service/tables-${count}`,
  count,
  isFixed: true,
  run: loadTwice,
}));
