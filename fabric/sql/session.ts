/** One TDS connection. It never retries. */
import { Connection, type ConnectionConfiguration, Request, RequestError, TYPES } from "tedious";
import type { FabdestError } from "../../core/errors.js";
import type { Log } from "../../core/log.js";
import type { Endpoints } from "../../core/manifest/connection.js";
import type { SqlAddress } from "../../core/manifest/items.js";
import { unreachable } from "../failures.js";
import type { Tokens } from "../tokens.js";
import { SqlError, sqlError } from "./errors.js";
import { APP_NAME, type DriverCell, type DriverColumn, type ExactValue, exactValue } from "./exact-values.js";

/** Values for `@name` in a statement. Text goes as nvarchar, for the server to convert exactly. */
export type SqlParameters = Record<string, string | Uint8Array | null>;

export type RowListener = (values: ExactValue[], columns: string[]) => void;

export interface SqlRunner {
  /** Gives the number of rows affected. */
  execute(sql: string, parameters?: SqlParameters): Promise<number>;
  /** Values come as `exactValue` gives them. */
  query<Row>(sql: string, parameters?: SqlParameters): Promise<Row[]>;
}

export interface SessionOptions {
  address: SqlAddress;
  endpoints: Endpoints;
  tokens: Tokens;
  log: Log;
  /** Whether a refused login may only mean that Fabric has not caught up with a new item or role. */
  accessIsNew: () => boolean;
}

export interface ServerError {
  number: number;
  message: string;
}

/** How to reach any server that speaks TDS. */
export interface Login {
  host: string;
  authentication: ConnectionConfiguration["authentication"];
  options: Pick<
    NonNullable<ConnectionConfiguration["options"]>,
    "port" | "instanceName" | "database" | "trustServerCertificate"
  >;
  /** PEM. When set, it is the only authority that is trusted. */
  caCertificate?: string | undefined;
  /** Of its token. */
  expiresMs?: number;
  log?: Log;
  /** `error` is what the server said, if it answered. */
  explain(error: ServerError | undefined, cause: unknown): FabdestError;
}

/** A cold endpoint outlasts the driver's 15 seconds. */
const LOGIN_TIMEOUT_MS = 90_000;
const STATEMENT_TIMEOUT_MS = 2 * 3600_000;
const TOKEN_MARGIN_MS = 60_000;
/** The message that carries the statement id, which Microsoft's support asks for. */
const STATEMENT_ID = 15806;

export class SqlSession implements SqlRunner {
  private broken = false;
  private closed = false;
  private lastRequest: Request | undefined;
  /** The driver drops the number of a login error, and wraps several errors in one without a message. */
  private firstError: ServerError | undefined;

  private constructor(
    private readonly connection: Connection,
    private readonly login: Login,
  ) {
    const breakOff = (): void => {
      this.broken = true;
    };
    connection.on("error", breakOff).on("end", breakOff);
    // The driver writes packet by packet, so a login or a statement over 4 KB would wait 40 ms for a delayed ACK.
    connection.on("secure", () => connection.socket?.setNoDelay(true));
    connection.on("errorMessage", (error) => {
      this.firstError ??= error;
    });
    connection.on("infoMessage", ({ number, message }) => {
      if (number === STATEMENT_ID) login.log?.debug({ database: login.options.database }, message);
    });
  }

  /** To Fabric. */
  static async open({ address, endpoints, tokens, log, accessIsNew }: SessionOptions): Promise<SqlSession> {
    const { token, expiresOnTimestamp } = await tokens.get("sql");
    const login: Login = {
      host: address.host,
      authentication: { type: "azure-active-directory-access-token", options: { token } },
      options: { port: endpoints.sqlPort, database: address.database, trustServerCertificate: false },
      caCertificate: endpoints.caCertificate,
      expiresMs: expiresOnTimestamp,
      log,
      explain: (error, cause) =>
        error ? sqlError(error.number, error.message, accessIsNew()) : unreachable(address.host, cause),
    };
    return SqlSession.connect(login).catch((error: unknown) => {
      // A fresh token costs little, and rules one cause out.
      if (error instanceof SqlError) tokens.forget();
      throw error;
    });
  }

  static async connect(login: Login): Promise<SqlSession> {
    const connection = new Connection({
      server: login.host,
      authentication: login.authentication,
      options: {
        ...login.options,
        appName: APP_NAME,
        encrypt: true,
        cryptoCredentialsDetails: login.caCertificate ? { ca: login.caCertificate } : {},
        // Both true and false send SET XACT_ABORT, which Fabric rejects.
        abortTransactionOnError: null as unknown as boolean,
        connectTimeout: LOGIN_TIMEOUT_MS,
        requestTimeout: 0,
        maxRetriesOnTransientErrors: 0,
      },
    });
    const session = new SqlSession(connection, login);
    const failure = await new Promise<Error | undefined>((resolve) => connection.connect(resolve));
    if (!failure && !session.firstError) return session;
    session.close();
    throw login.explain(session.firstError, failure);
  }

  /** What Fabric does to a connection whose token has expired is not known, so none is kept that long. */
  get isUsable(): boolean {
    return !this.broken && Date.now() < (this.login.expiresMs ?? Number.POSITIVE_INFINITY) - TOKEN_MARGIN_MS;
  }

  close(): void {
    if (this.closed) return;
    this.broken = this.closed = true;
    this.lastRequest?.removeAllListeners("row");
    this.connection.close();
    // The driver goes on parsing what has arrived, and throws where nothing can catch it if the request is gone by then.
    this.connection.request = this.lastRequest;
  }

  /** A failed statement has already ended the transaction, and so does closing the connection. */
  async rollBack(): Promise<void> {
    if (!this.broken) await this.run("IF @@TRANCOUNT > 0 ROLLBACK").catch(() => this.close());
  }

  execute(sql: string, parameters?: SqlParameters): Promise<number> {
    return this.run(sql, parameters);
  }

  async query<Row>(sql: string, parameters?: SqlParameters): Promise<Row[]> {
    const rows: Row[] = [];
    await this.run(sql, parameters, (values, columns) => {
      rows.push(Object.fromEntries(columns.map((name, index) => [name, values[index]])) as Row);
    });
    return rows;
  }

  /** Send one statement at a time: whether Fabric runs the rest of a batch after a failure is not known. */
  run(
    sql: string,
    parameters?: SqlParameters,
    onRow?: RowListener,
    onColumns?: (names: string[], columns: DriverColumn[]) => void,
  ): Promise<number> {
    this.firstError = undefined;
    return new Promise((resolve, reject) => {
      // The driver's own timer stops at the first packet of the reply.
      const deadline = setTimeout(() => this.close(), STATEMENT_TIMEOUT_MS);
      const request = new Request(sql, (error, rowCount) => {
        clearTimeout(deadline);
        if (!error) return resolve(rowCount ?? 0);
        const failure = this.login.explain(this.firstError, error);
        if (
          !this.firstError ||
          !(error instanceof RequestError || error instanceof AggregateError) ||
          failure.transient ||
          failure.code === "CAPACITY_PAUSED"
        )
          this.close();
        reject(failure);
      });
      this.lastRequest = request;
      let columns: string[] = [];
      request.on("columnMetadata", (metadata) => {
        const described = Object.values(metadata) as DriverColumn[];
        columns = described.map(({ colName }) => colName);
        onColumns?.(columns, described);
      });
      request.on("row", (cells: DriverCell[]) => onRow?.(cells.map(exactValue), columns));
      for (const [name, value] of Object.entries(parameters ?? {})) {
        if (!(value instanceof Uint8Array)) request.addParameter(name, TYPES.NVarChar, value);
        // For no bytes the driver would declare a length of 0, which no type has.
        else request.addParameter(name, TYPES.VarBinary, Buffer.from(value), { length: Math.max(value.length, 1) });
      }
      // Parameters need sp_executesql, inside which a transaction cannot begin or end.
      if (parameters) this.connection.execSql(request);
      else this.connection.execSqlBatch(request);
    });
  }

  /** Holds the rows of the running statement back, at the server. */
  pause(): void {
    this.lastRequest?.pause();
  }

  resume(): void {
    this.lastRequest?.resume();
  }
}
