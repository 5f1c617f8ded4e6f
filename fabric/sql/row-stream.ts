/** A result that is read no faster than it is used. */
import { once } from "node:events";
import { Readable } from "node:stream";
import { FabdestError } from "../../core/errors.js";
import type { DriverColumn, ExactValue } from "./exact-values.js";
import type { SqlParameters, SqlSession } from "./session.js";

const [CHUNK_ROWS, CHUNK_CHARS] = [2000, 2 ** 18];

export interface RowStream {
  columns: DriverColumn[];
  /** It throws if the result breaks off. Close the session to stop early. */
  chunks: AsyncIterable<ExactValue[][]>;
}

export async function streamRows(session: SqlSession, sql: string, parameters?: SqlParameters): Promise<RowStream> {
  const chunks = new Readable({ objectMode: true, highWaterMark: 1, read: () => session.resume() });
  let rows: ExactValue[][] = [];
  let chars = 0;
  const flush = (): void => {
    if (rows.length > 0 && !chunks.push(rows)) session.pause();
    [rows, chars] = [[], 0];
  };
  const onRow = (values: ExactValue[]): void => {
    for (const value of values) chars += typeof value === "string" ? value.length : 8;
    if (rows.push(values) === CHUNK_ROWS || chars >= CHUNK_CHARS) flush();
  };
  const onColumns = (_: string[], columns: DriverColumn[]): void => {
    if (!chunks.emit("columns", columns)) chunks.destroy(severalResults());
  };
  // Whoever reads the chunks gets the error too.
  chunks.on("error", () => {});
  const described = once(chunks, "columns");
  session.run(sql, parameters, onRow, onColumns).then(
    () => {
      flush();
      chunks.push(null);
    },
    (error: Error) => chunks.destroy(error),
  );
  const [columns] = await described;
  return { columns, chunks };
}

function severalResults(): FabdestError {
  return new FabdestError("SOURCE_UNREADABLE", "The query gave more than one result.", "Give one SELECT.");
}
