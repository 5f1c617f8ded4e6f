/** What the SQL engine offers to the TDS server and the table feeds, and what it needs from the tenant. */

export type Collation = "Latin1_General_100_BIN2_UTF8" | "Latin1_General_100_CI_AS_KS_WS_SC_UTF8";

export interface SqlDatabase {
  /** The item's id. */
  id: string;
  workspaceId: string;
  name: string;
  /** Only a warehouse can be written. */
  kind: "warehouse" | "lakehouse" | "mirroredDatabase";
  collation: Collation;
}

export type SqlType =
  | { name: "bit" | "tinyint" | "smallint" | "int" | "bigint" | "real" | "float" | "date" | "uniqueidentifier" }
  | { name: "decimal"; precision: number; scale: number }
  | { name: "datetime2" | "time"; scale: number }
  | { name: "char" | "varchar" | "nvarchar" | "varbinary"; length: number | "max" };

/**
 * bit: boolean. tinyint to int, real, float: number. bigint: bigint. decimal: the unscaled bigint.
 * date: days since 1970, a number. datetime2: microseconds since 1970, time: since midnight, both bigint.
 * Text and uniqueidentifier: string. varbinary: bytes.
 */
export type SqlValue = null | boolean | number | bigint | string | Uint8Array;

export interface SqlColumn {
  name: string;
  type: SqlType;
  nullable: boolean;
}

export interface SqlParameter {
  /** Without the `@`. */
  name: string;
  type: SqlType;
  value: SqlValue;
}

export class SqlError extends Error {
  constructor(
    readonly number: number,
    message: string,
    readonly severity: number = 16,
  ) {
    super(message);
  }
}

/** What a batch gives back, in order. A SELECT gives `rows` and no `done`. An `error` is the last, apart from the rollback that it causes. */
export type SqlOutput =
  | { kind: "rows"; columns: SqlColumn[]; rows: SqlValue[][] }
  | { kind: "done"; rowCount?: number }
  | { kind: "transaction"; change: "begin" | "commit" | "rollback" }
  | { kind: "error"; error: SqlError };

export interface SqlSession {
  /** With `parameters`, even none, the text runs as it does under `sp_executesql`. */
  execute(text: string, parameters?: SqlParameter[]): Promise<SqlOutput[]>;
  /** Rolls back an open transaction, as an injected error does. */
  abort(): Promise<SqlOutput[]>;
  close(): Promise<void>;
}

export type WriteConflicts = "file" | "table";

/** The emulator's settings that the engine reads. */
export interface SqlSettings {
  writeConflicts: WriteConflicts;
  statementMs: number;
}

/** Who sends a session's statements. */
export interface Caller {
  /** As USER_NAME() gives it. */
  name: string;
  isPerson: boolean;
  /** Its own object id, and those of its groups. */
  directoryIds: string[];
  /** What its workspace role or the item's sharing gives it. Undefined where it may not even connect. */
  standingIn(database: SqlDatabase): "control" | "readData" | "connect" | undefined;
}

/** The tenant, as the engine sees it. */
export interface SqlTenant {
  settings(): SqlSettings;
  /** A database of the same workspace, for three-part names. */
  findDatabase(workspaceId: string, name: string): SqlDatabase | undefined;
  caller(principalId: string): Caller;
  /** A person by sign-in name, or groups and applications by display name. */
  findInDirectory(name: string): { id: string; isGroup: boolean }[];
  /** The local files behind one COPY INTO location. Throws the `SqlError` that Fabric gives for a refusal. */
  copySources(principalId: string, location: string, target: SqlDatabase): Promise<string[]>;
  /** Brings a lakehouse's tables up to date with its Delta logs. Awaited before a statement reads the database. */
  refreshEndpoint(database: SqlDatabase): Promise<void>;
}

/** Lets the mirroring engine and the Delta reader fill the tables of a read-only endpoint, in one transaction. */
export interface EndpointTransaction {
  columns(schema: string, table: string): SqlColumn[] | undefined;
  tables(): { schema: string; table: string }[];
  /** Creates the schema too. */
  createTable(schema: string, table: string, columns: SqlColumn[]): Promise<void>;
  addColumn(schema: string, table: string, column: SqlColumn): Promise<void>;
  dropTable(schema: string, table: string): Promise<void>;
  /** The quoted DuckDB names of a table and, in order, of its columns. */
  storage(schema: string, table: string): { table: string; columns: string[] };
  /** Runs DuckDB SQL. */
  run(duckSql: string): Promise<Record<string, unknown>[]>;
}

export interface SqlEngine {
  openSession(database: SqlDatabase, principalId: string): Promise<SqlSession>;
  writeEndpoint<T>(database: SqlDatabase, work: (transaction: EndpointTransaction) => Promise<T>): Promise<T>;
  dropDatabase(databaseId: string): Promise<void>;
  close(): Promise<void>;
}
