import type { Dice } from "../../bench/events/dice.js";
import type { Run } from "./run.js";
import type { World } from "./world.js";

export interface Command {
  args: string[];
  rivalArgs?: string[];
}

/** A job of the product, with a model of what its tables must hold. */
export interface Job {
  hasSpool?: boolean;
  /** Makes the next input, and gives the command that takes it. The command is repeated until it is done. */
  next(): Command | Promise<Command>;
  /** Acts as the process's clients. With `crash` it kills the process among their requests. */
  drive?(run: Run, crash: boolean): Promise<void>;
  /** Whether the process claims that all its work is done. Default: by its exit status. */
  isDone?(run: Run): boolean;
  /** Throws if the tables hold what they must not, or if `isDone` and they lack something. */
  check(isDone: boolean, run: Run): Promise<void>;
}

export type MakeJob = (world: World, dice: Dice) => Job | Promise<Job>;

export class Violation extends Error {}

/** Says how two lists of rows differ, where a row may come more than once. */
export function difference(found: string[], required: string[], allowed: string[] = required): string | undefined {
  const [present, possible] = [new Set(found), new Set(allowed)];
  const seen = new Set<string>();
  const kinds = {
    lost: required.filter((row) => !present.has(row)),
    doubled: found.filter((row) => seen.size === seen.add(row).size),
    unexpected: found.filter((row) => !possible.has(row)),
  };
  const wrong = Object.entries(kinds).filter(([, rows]) => rows.length > 0);
  return wrong.map(([kind, rows]) => `${rows.length} ${kind}, such as ${rows[0]}`).join("; ") || undefined;
}

/** A table that is not there yet has no rows. */
export async function readRows(world: World, sql: string, on = "warehouse"): Promise<Record<string, unknown>[]> {
  return world.query(sql, on).catch((error) => (error.number === 208 ? [] : Promise.reject(error)));
}
