/** A model on SQL Server or on a SQL endpoint of Fabric. */
import type { Batch } from "../../../core/batch/batch.js";
import { type Column, INSTANT } from "../../../core/column-types.js";
import { excerpt, FabdestError } from "../../../core/errors.js";
import { checkColumnNames } from "../../../core/mapping/names.js";
import { batchOfRows } from "../../../core/mapping/rows.js";
import { asCommonTable } from "../../../core/select-text.js";
import type { DriverColumn, ExactValue } from "../../../fabric/sql/exact-values.js";
import { cast, quoteName } from "../../../fabric/sql/render.js";
import { streamRows } from "../../../fabric/sql/row-stream.js";
import type { SqlParameters, SqlSession } from "../../../fabric/sql/session.js";
import type { SourceOptions } from "../source.js";
import { isTime, type Model, type Range } from "./model.js";
import { columnTypeOf } from "./tds-types.js";

const MODEL = "fabdest_model";
/** `YYYY-MM-DDTHH:MM:SS`. Fractions are left off a start, as `datetime` has some that no text spells. */
const WHOLE_SECONDS = 19;
const YEAR_1_MS = Date.parse("0001-01-01T00:00:00Z");

function within({ cursor, from }: Range): { where: string; parameters?: SqlParameters } {
  if (from === undefined) return { where: "" };
  const name = quoteName(cursor.name);
  const { type } = cursor;
  const start = "length" in type ? "@from" : cast("@from", type.name === "datetime2" ? INSTANT : type);
  const value = type.name === "varbinary" ? Buffer.from(from.slice(2), "hex") : from;
  return { where: ` WHERE ${name} >= ${start} OR ${name} IS NULL`, parameters: { from: value } };
}

function columnsOf(label: string, described: DriverColumn[]): Column[] {
  const unnamed = described.findIndex(({ colName }) => colName === "");
  if (unnamed >= 0) {
    throw new FabdestError("SOURCE_UNREADABLE", `Column ${unnamed + 1} of ${label} has no name.`, "Name it with AS.");
  }
  checkColumnNames(
    label,
    described.map(({ colName }) => colName),
  );
  return described.map((column) => {
    const type = columnTypeOf(column);
    if (type) return { name: column.colName, type };
    const problem = `The column ${excerpt(column.colName)} of ${label} is a sql_variant, which cannot be read exactly.`;
    throw new FabdestError("SOURCE_UNREADABLE", problem, "CAST it in the query.");
  });
}

export interface TdsModelOptions extends SourceOptions {
  label: string;
  query: string;
  /** Throws for a row that the server may have changed. */
  checkRow?: ((values: ExactValue[], columns: Column[], row: number) => void) | undefined;
}

/** It closes the session. */
export function tdsModel(session: SqlSession, { label, query, checkRow, signal, onProgress }: TdsModelOptions): Model {
  const withModel = asCommonTable(query, MODEL);
  const close = async (): Promise<void> => {
    signal?.removeEventListener("abort", close);
    session.close();
  };
  signal?.addEventListener("abort", close);
  const rethrow = (error: unknown): never => {
    signal?.throwIfAborted();
    throw error;
  };

  async function* batches(columns: Column[], chunks: AsyncIterable<ExactValue[][]>): AsyncGenerator<Batch> {
    let done = 0;
    try {
      for await (const rows of chunks) {
        if (checkRow) for (const [index, values] of rows.entries()) checkRow(values, columns, done + index + 1);
        yield batchOfRows(label, columns, rows, { unit: "row", at: done + 1 });
        done += rows.length;
        onProgress?.({ done, total: undefined, unit: "rows" });
      }
    } catch (error) {
      rethrow(error);
    }
  }

  return {
    label,
    close,
    openTransactions: async () => undefined,

    async describe() {
      let described: DriverColumn[] = [];
      const onColumns = (_: string[], columns: DriverColumn[]): void => {
        described = columns;
      };
      await session.run(`${withModel} SELECT TOP 0 * FROM ${MODEL}`, undefined, undefined, onColumns).catch(rethrow);
      return columnsOf(label, described);
    },

    async top(range, lookbackSeconds) {
      const { where, parameters } = within(range);
      const clocks = "SYSUTCDATETIME() AS utc, SYSDATETIME() AS [local]";
      const statement = `${withModel} SELECT MAX(${quoteName(range.cursor.name)}) AS [top], ${clocks} FROM ${MODEL}${where}`;
      const [row] = await session
        .query<{ top: ExactValue; utc: string; local: string }>(statement, parameters)
        .catch(rethrow);
      if (!row || row.top === null) return undefined;
      if (!isTime(range.cursor)) return String(row.top);
      // The column may be by either clock, or by one that is behind both.
      const latestMs = Math.min(...[String(row.top), row.utc, row.local].map((time) => Date.parse(time)));
      return new Date(Math.max(latestMs - lookbackSeconds * 1000, YEAR_1_MS)).toISOString().slice(0, WHOLE_SECONDS);
    },

    async read(range) {
      const { where, parameters } = range ? within(range) : { where: "", parameters: undefined };
      const statement = where ? `${withModel} SELECT * FROM ${MODEL}${where}` : query;
      const result = await streamRows(session, statement, parameters).catch(rethrow);
      const columns = columnsOf(label, result.columns);
      return { columns, batches: batches(columns, result.chunks) };
    },
  };
}
