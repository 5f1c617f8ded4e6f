/** A model on PostgreSQL. Its rows are fetched a few at a time. */
import { isNumber, LosslessNumber } from "lossless-json";
import type pg from "pg";
import Cursor from "pg-cursor";
import type { Batch } from "../../../core/batch/batch.js";
import type { Column } from "../../../core/column-types.js";
import type { PostgresModel } from "../../../core/manifest/models.js";
import { checkColumnNames } from "../../../core/mapping/names.js";
import { batchOfRows } from "../../../core/mapping/rows.js";
import { HeldBatches } from "../../io/held-batches.js";
import { isTime, type Model, type Range } from "../models/model.js";
import { DecimalFinder } from "../models/unconstrained-numeric.js";
import type { RowSource, SourceOptions } from "../source.js";
import { connectPostgres, fixSpellings, postgresFailure } from "./connection.js";
import { columnTypeOf, OID } from "./types.js";

const LABEL = "the PostgreSQL query";
const [FIRST_FETCH_ROWS, MAX_FETCH_ROWS, FETCH_CHARS] = [16, 2000, 2 ** 18];
/** Each statement must see what was committed before it, whatever the role's default is. */
const BEGIN = `BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY; ${fixSpellings("LOCAL")}`;
/** Any role may read these. A transaction has a virtual id from its start, before it has written anything. */
const OPEN_TRANSACTIONS = `SELECT pg_is_in_recovery(), array_to_string(ARRAY(
  SELECT l.virtualxid FROM pg_locks AS l JOIN pg_stat_activity AS a USING (pid)
  WHERE l.locktype = 'virtualxid' AND l.granted AND l.mode = 'ExclusiveLock' AND l.pid <> pg_backend_pid()
    AND a.datname = current_database() AND a.usesysid IS NOT NULL), ' ')`;

/** Every other value stays in PostgreSQL's own text, which loses nothing. */
function readValue(oid: number, text: string): unknown {
  if (oid === OID.FLOAT4 || oid === OID.FLOAT8) return isNumber(text) ? new LosslessNumber(text) : text;
  if (oid === OID.BOOL) return text === "t";
  if (oid === OID.BYTEA) return Buffer.from(text.slice(2), "hex");
  return oid === OID.TIMESTAMPTZ && text.endsWith("+00") ? `${text.slice(0, -3).replace(" ", "T")}Z` : text;
}

function columnsOf(fields: pg.FieldDef[]): Column[] {
  if (fields.length === 0) throw new Error("it gives no columns");
  checkColumnNames(
    LABEL,
    fields.map(({ name }) => name),
  );
  return fields.map(({ name, dataTypeID, dataTypeModifier }) => ({
    name,
    type: columnTypeOf(dataTypeID, dataTypeModifier),
  }));
}

interface Fetched {
  rows: unknown[][];
  fields: pg.FieldDef[];
}

class PostgresQuery implements Model {
  readonly label = LABEL;
  private readonly held = new HeldBatches();
  private fetchedChars = 0;

  constructor(
    private readonly client: pg.Client,
    private readonly query: string,
    private readonly options: SourceOptions,
  ) {}

  async describe(): Promise<Column[]> {
    const columns = this.fetchOne(`SELECT * FROM ${this.rowsIn().from} LIMIT 0`).then(({ fields }) =>
      columnsOf(fields),
    );
    return columns.catch((error: unknown) => this.refused(error));
  }

  async top(range: Range, lookbackSeconds: number): Promise<string | undefined> {
    const greatest = `max(${this.client.escapeIdentifier(range.cursor.name)})`;
    const lookback = `${lookbackSeconds} * interval '1 second'`;
    const time =
      `CASE WHEN ${greatest} IS NULL THEN NULL WHEN pg_is_in_recovery() THEN least(${greatest}, now()) - ${lookback} ` +
      `ELSE least(${greatest}, now() - ${lookback}) END`;
    const top = isTime(range.cursor) ? time : greatest;
    const { from, values } = this.rowsIn(range);
    const { rows } = await this.fetchOne(`SELECT (${top})::text FROM ${from}`, values);
    return (rows[0]?.[0] as string | null) ?? undefined;
  }

  async openTransactions(): Promise<string[] | undefined> {
    // Within a transaction, pg_stat_activity would otherwise stay as it was first read.
    await this.fetchOne("SELECT pg_stat_clear_snapshot()");
    const [isReplica, ids] = (await this.fetchOne(OPEN_TRANSACTIONS)).rows[0] as [boolean, string];
    return isReplica ? undefined : ids.split(" ").filter(Boolean);
  }

  async read(range?: Range): Promise<Pick<RowSource, "columns" | "batches">> {
    const { from, values } = this.rowsIn(range);
    const fetch = this.start(values.length > 0 ? `SELECT * FROM ${from}` : this.query, values);
    const first = await fetch(FIRST_FETCH_ROWS).catch((error: unknown) => this.refused(error));
    const columns = await Promise.resolve(first.fields)
      .then(columnsOf)
      .catch((error: unknown) => this.refused(error));
    const finders = first.fields.map(({ dataTypeID, dataTypeModifier }) =>
      dataTypeID === OID.NUMERIC && dataTypeModifier < 0 ? new DecimalFinder() : undefined,
    );
    const batches = this.batches(columns, first.rows, fetch);
    if (!finders.some(Boolean)) return { columns, batches };

    for await (const batch of batches) {
      for (const [index, vector] of batch.vectors.entries()) finders[index]?.see(vector);
      this.held.add(batch);
    }
    const typed = columns.map(({ name, type }, index) => ({ name, type: finders[index]?.type ?? type }));
    return { columns: typed, batches: this.held.read(typed) };
  }

  async close(): Promise<void> {
    this.held.close();
    await this.client.end();
  }

  refused(error: unknown): never {
    this.options.signal?.throwIfAborted();
    throw postgresFailure(error, "PostgreSQL refused the query", "Give one SELECT that this user may run.");
  }

  private rowsIn(range?: Range): { from: string; values: string[] } {
    // The line break ends a comment on the query's last line.
    const model = `(${this.query.replace(/[;\s]+$/, "")}\n) AS model`;
    if (range?.from === undefined) return { from: model, values: [] };
    const name = this.client.escapeIdentifier(range.cursor.name);
    return { from: `${model} WHERE ${name} >= $1 OR ${name} IS NULL`, values: [range.from] };
  }

  /** A prepared statement is one statement, so the text cannot end the read-only transaction. */
  private start(text: string, values: string[]): (count: number) => Promise<Fetched> {
    const getTypeParser =
      (oid: number) =>
      (value: string): unknown => {
        this.fetchedChars += value.length;
        return readValue(oid, value);
      };
    const types = { getTypeParser } as pg.CustomTypesConfig;
    const cursor = this.client.query(new Cursor<unknown[]>(text, values, { rowMode: "array", types }));
    return (count) =>
      new Promise((resolve, reject) => {
        cursor.read(count, (error, rows, result) =>
          error ? reject(error) : resolve({ rows, fields: result?.fields ?? [] }),
        );
      });
  }

  /** Asking for two rows runs the statement to its end. */
  private fetchOne(text: string, values: string[] = []): Promise<Fetched> {
    return this.start(text, values)(2).catch((error: unknown) => this.refused(error));
  }

  private async *batches(
    columns: Column[],
    firstRows: unknown[][],
    fetch: (count: number) => Promise<Fetched>,
  ): AsyncGenerator<Batch> {
    const { signal, onProgress } = this.options;
    let done = 0;
    try {
      for (let rows = firstRows; rows.length > 0; ) {
        const first = done + 1;
        done += rows.length;
        onProgress?.({ done, total: undefined, unit: "rows" });
        // The server makes the next rows while these are converted.
        const next = fetch(Math.min(MAX_FETCH_ROWS, Math.ceil((FETCH_CHARS * rows.length) / (this.fetchedChars + 1))));
        next.catch(() => {});
        this.fetchedChars = 0;
        yield batchOfRows(LABEL, columns, rows, { unit: "row", at: first });
        ({ rows } = await next);
      }
    } catch (error) {
      signal?.throwIfAborted();
      throw postgresFailure(
        error,
        `The PostgreSQL query broke off after ${done} rows`,
        "Remove the cause and run it again.",
      );
    }
  }
}

export async function connectPostgresModel({ url, query }: PostgresModel, options: SourceOptions): Promise<Model> {
  const client = await connectPostgres(url, { signal: options.signal });
  const model = new PostgresQuery(client, query, options);
  await client.query(BEGIN).catch((error: unknown) => model.close().then(() => model.refused(error)));
  return model;
}
