/** Rows from a PostgreSQL query, read by cursor. */
import { isNumber, LosslessNumber } from "lossless-json";
import pg from "pg";
import Cursor from "pg-cursor";
import { type ColumnType, INSTANT, TEXT } from "../../../core/column-types.js";
import { FabdestError, messageOf } from "../../../core/errors.js";
import { readSecret } from "../../../core/manifest/fields.js";
import type { PostgresSource } from "../../../core/manifest/sources.js";
import { checkColumnNames } from "../column-names.js";
import type { RowBatch, RowSource, SourceOptions } from "../source.js";

const LABEL = "the PostgreSQL query";
const CONNECT_TIMEOUT_MS = 30_000;
const [FIRST_FETCH_ROWS, MAX_FETCH_ROWS, FETCH_CHARS] = [16, 2000, 2 ** 18];
/** Fixes how values are spelled, whatever the server's or the role's defaults are. */
const BEGIN = `BEGIN READ ONLY; SET LOCAL DateStyle = ISO; SET LOCAL TimeZone = UTC; SET LOCAL IntervalStyle = iso_8601;
  SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex`;

const { builtins: OID } = pg.types;
const TYPES = new Map<number, ColumnType>([
  [OID.BOOL, { name: "bit" }],
  [OID.INT2, { name: "smallint" }],
  [OID.INT4, { name: "int" }],
  [OID.INT8, { name: "bigint" }],
  [OID.FLOAT4, { name: "real" }],
  [OID.FLOAT8, { name: "float" }],
  [OID.DATE, { name: "date" }],
  [OID.TIME, { name: "time", scale: 6 }],
  [OID.TIMESTAMP, INSTANT],
  [OID.TIMESTAMPTZ, INSTANT],
  [OID.UUID, { name: "uniqueidentifier" }],
  [OID.BYTEA, { name: "varbinary", length: "max" }],
]);

function typeOf({ dataTypeID, dataTypeModifier }: pg.FieldDef): ColumnType {
  const modifier = dataTypeModifier - 4;
  if (dataTypeID === OID.NUMERIC) {
    if (modifier < 0) return { name: "decimal", precision: 38, scale: 18 };
    // The scale is a signed number of 11 bits, and may exceed the precision.
    const [digits, scale] = [modifier >> 16, (modifier << 21) >> 21];
    const precision = Math.max(digits - Math.min(scale, 0), scale);
    return precision <= 38 ? { name: "decimal", precision, scale: Math.max(scale, 0) } : TEXT;
  }
  // PostgreSQL counts characters, and Fabric counts bytes, of which one character takes up to four.
  const isBounded = (dataTypeID === OID.VARCHAR || dataTypeID === OID.BPCHAR) && modifier > 0 && modifier <= 2000;
  return isBounded ? { name: "varchar", length: modifier * 4 } : (TYPES.get(dataTypeID) ?? TEXT);
}

/** Every other value stays in PostgreSQL's own text, which loses nothing. */
function readValue(oid: number, text: string): unknown {
  if (oid === OID.NUMERIC || oid === OID.FLOAT4 || oid === OID.FLOAT8)
    return isNumber(text) ? new LosslessNumber(text) : text;
  if (oid === OID.BOOL) return text === "t";
  if (oid === OID.BYTEA) return Buffer.from(text.slice(2), "hex");
  return oid === OID.TIMESTAMPTZ && text.endsWith("+00") ? `${text.slice(0, -3).replace(" ", "T")}Z` : text;
}

/** In any other form, part of the password could be taken for a host or database, and be repeated in an error. */
function checkedUrl(url: string): string {
  if (/^postgres(?:ql)?:\/\/[^/?#]*(?:\/[^?@]*)?(?:\?(?:[^@]*|(?:[^=@&]+=[^&]*&?)+))?$/.test(url)) return url;
  const remedy = "Write postgres://user:password@host:port/database, and percent-encode / ? # and @ in the password.";
  throw new FabdestError("SETTINGS_INVALID", "The PostgreSQL URL is malformed.", remedy);
}

export async function openPostgres(
  settings: PostgresSource,
  { signal, onProgress }: SourceOptions,
): Promise<RowSource> {
  const connectionString = checkedUrl(readSecret(settings.url, process.env).trim());
  let client: pg.Client | undefined;
  let [done, chars] = [0, 0];
  const close = async (): Promise<void> => {
    signal?.removeEventListener("abort", close);
    await client?.end();
  };
  // The cause is left out, as it may hold the URL.
  const failure = (error: unknown, problem: string, remedy: string): FabdestError => {
    signal?.throwIfAborted();
    if (error instanceof FabdestError) return error;
    return new FabdestError("SOURCE_UNREADABLE", `${problem}: ${messageOf(error)}.`, remedy);
  };
  const getTypeParser =
    (oid: number) =>
    (text: string): unknown => {
      chars += text.length;
      return readValue(oid, text);
    };
  const cursor = new Cursor<unknown[]>(settings.query, [], {
    rowMode: "array",
    types: { getTypeParser } as pg.CustomTypesConfig,
  });
  const fetch = (count: number): Promise<{ rows: unknown[][]; fields: pg.FieldDef[] }> =>
    new Promise((resolve, reject) => {
      cursor.read(count, (error, rows, result) =>
        error ? reject(error) : resolve({ rows, fields: result?.fields ?? [] }),
      );
    });

  async function* batches(firstRows: unknown[][]): AsyncGenerator<RowBatch> {
    try {
      for (let rows = firstRows; rows.length > 0; ) {
        const first = done + 1;
        done += rows.length;
        onProgress?.({ done, total: undefined, unit: "rows" });
        // The server makes the next rows while these are converted.
        const next = fetch(Math.min(MAX_FETCH_ROWS, Math.ceil((FETCH_CHARS * rows.length) / (chars + 1))));
        next.catch(() => {});
        chars = 0;
        yield { rows, locate: (index) => `row ${first + index}` };
        ({ rows } = await next);
      }
    } catch (error) {
      throw failure(error, `The PostgreSQL query broke off after ${done} rows`, "Remove the cause and run it again.");
    }
  }

  let step = ["PostgreSQL could not be reached", "Check the URL, the password and the network."] as [string, string];
  try {
    signal?.throwIfAborted();
    signal?.addEventListener("abort", close);
    client = new pg.Client({
      connectionString,
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      keepAlive: true,
      keepAliveInitialDelayMillis: 30_000,
      fallback_application_name: "fabdest",
    });
    // A lost connection also fails the cursor, where it is reported.
    client.on("error", () => {});
    await client.connect();
    step = ["PostgreSQL refused the query", "Give one SELECT that this user may run."];
    await client.query(BEGIN);
    client.query(cursor);
    const { rows, fields } = await fetch(FIRST_FETCH_ROWS);
    if (fields.length === 0) throw new Error("it gives no columns");
    checkColumnNames(
      LABEL,
      fields.map(({ name }) => name),
    );
    const columns = fields.map((field) => ({ name: field.name, type: typeOf(field) }));
    return { label: LABEL, columns, spelling: {}, batches: batches(rows), close };
  } catch (error) {
    await close();
    throw failure(error, ...step);
  }
}
