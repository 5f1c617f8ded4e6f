import { SqlError } from "./contract.js";

/** For what Fabric refuses. */
export function unsupported(feature: string): SqlError {
  return new SqlError(15868, `${feature} is not supported.`);
}

/** For what Fabric may well accept, but this engine does not know. */
export function notEmulated(feature: string): SqlError {
  return new SqlError(15868, `${feature} is not supported by the local Fabric emulator.`);
}

export function nestedTooDeeply(): SqlError {
  return new SqlError(191, "Some part of your SQL statement is nested too deeply. Break it into smaller queries.", 15);
}

export const updateConflictNumber = 24556;

export function updateConflict(table: string): SqlError {
  return new SqlError(
    updateConflictNumber,
    `Snapshot isolation transaction aborted due to update conflict. Another transaction changed ${table}. Retry the transaction.`,
  );
}

export function schemaChanged(object: string): SqlError {
  return new SqlError(
    3961,
    `Snapshot isolation transaction failed because ${object} has been modified by a DDL statement in another concurrent transaction.`,
  );
}

export function alreadyExists(name: string): SqlError {
  return new SqlError(2714, `There is already an object named '${name}' in the database.`);
}

export function invalidColumn(name: string): SqlError {
  return new SqlError(207, `Invalid column name '${name}'.`);
}

export function unreadableFile(reason: string): SqlError {
  return new SqlError(15813, `Error handling external file. ${reason}`);
}

/** Starts the message of an error that translated SQL raises, so that its number survives the trip through DuckDB. */
export const raisedPrefix = "Fabric error ";

const raised = new RegExp(`^Invalid Input Error: ${raisedPrefix}(\\d+): (.*)`, "s");

const duckFailures: [RegExp, (detail: string) => SqlError][] = [
  [/Conflict on (tuple deletion|update)/, () => updateConflict("the same rows")],
  [/Transaction conflict|write-write conflict/i, () => schemaChanged("a table")],
  [/Parquet file|^IO Error: No files found/i, unreadableFile],
  [/^INTERRUPT Error/, () => new SqlError(3980, "The request was aborted because its session closed.")],
  [/Division by zero/i, () => new SqlError(8134, "Divide by zero error encountered.")],
  [/More than one row returned by a subquery/, () => new SqlError(512, "Subquery returned more than 1 value.")],
  [/Max expression depth/, nestedTooDeeply],
  [/logarithm|square root/, () => new SqlError(3623, "An invalid floating point operation occurred.")],
  [/^(Out of Range|Conversion) Error/, (detail) => new SqlError(8115, `Arithmetic overflow error. ${detail}`)],
  [/^(Binder|Parser|Not implemented) Error/, (detail) => notEmulated(`This statement (${detail})`)],
];

export function fromDuckError(error: unknown): SqlError {
  const message = error instanceof Error ? error.message : String(error);
  const [, number, text] = raised.exec(message) ?? [];
  if (text !== undefined) return new SqlError(Number(number), text);
  const [detail = ""] = message.split("\n");
  const known = duckFailures.find(([pattern]) => pattern.test(detail));
  return known?.[1](detail) ?? new SqlError(8624, `Internal query processor error in the emulator: ${detail}`);
}
