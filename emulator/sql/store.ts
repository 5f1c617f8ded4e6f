/** The DuckDB file, and transactions on it that conflict when Fabric's would. */
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type DuckDBConnection, DuckDBInstance, type DuckDBMaterializedResult } from "@duckdb/node-api";
import duckStrings from "@duckdb/node-api/lib/vectors/dataAccessors.js";
import pLimit from "p-limit";
import { Catalog, type Entry, entryKey, type Namespace, storageName, type Table, temporaryPrefix } from "./catalog.js";
import { SqlError, type WriteConflicts } from "./contract.js";
import { alreadyExists, fromDuckError, schemaChanged, updateConflict } from "./errors.js";
import { quote } from "./values.js";

// The library's own decoder drops a leading U+FEFF from a value.
Object.assign(duckStrings, { textDecoder: new TextDecoder("utf-8", { ignoreBOM: true }) });

/** The suffix is the version of the stored format. */
const fileName = "sql-v1.duckdb";
const firstObjectId = 1000;
const lockTimeoutMs = 5000;

/** `rewrite` is UPDATE, DELETE or TRUNCATE. */
export type WriteKind = "insert" | "rewrite" | "merge";

/** Under either rule, DuckDB itself refuses a second change of one row. */
const losesTo: Record<WriteConflicts, Partial<Record<WriteKind, WriteKind[]>>> = {
  file: {},
  table: { rewrite: ["rewrite", "merge"], merge: ["insert", "rewrite", "merge"] },
};

export class Transaction {
  isOpen = true;
  readonly writes: { key: string; table: Table; kind: WriteKind }[] = [];

  constructor(
    readonly connection: DuckDBConnection,
    readonly catalog: Catalog,
    /** The number of commits that its snapshot holds. */
    readonly commitsSeen: number,
    readonly newObjectId: () => number,
  ) {}

  async run(sql: string): Promise<DuckDBMaterializedResult> {
    try {
      return await this.connection.run(sql);
    } catch (error) {
      throw fromDuckError(error);
    }
  }

  recordWrite(database: Namespace, table: Table, kind: WriteKind): void {
    this.writes.push({ key: entryKey(database, table), table, kind });
  }

  /** The ids of the tables in which it may have changed or deleted rows. */
  get rewrittenTables(): number[] {
    return this.writes.filter(({ kind }) => kind !== "insert").map(({ table }) => table.id);
  }

  async dropWhere(doomed: (entry: Entry) => boolean): Promise<void> {
    for (const [key, entry] of this.catalog.entries()) {
      if (!doomed(entry)) continue;
      if (entry.kind === "table") await this.run(`DROP TABLE ${storageName(entry)}`);
      this.catalog.changes.set(key, undefined);
    }
  }

  async rollback(): Promise<void> {
    this.isOpen = false;
    // DuckDB has already rolled back after a failed COMMIT, and then refuses this.
    await this.connection.run("ROLLBACK").catch(() => undefined);
  }
}

export class Store {
  /** Stands in for Fabric's schema locks, under which DDL statements wait for each other. */
  readonly schemaLock = pLimit(1);
  /** Keeps the catalog in step with DuckDB's data: no snapshot is taken during a commit. */
  private readonly commitLock = pLimit(1);
  private readonly lastWrites = new Map<number, Partial<Record<WriteKind, number>>>();
  private transactions: Transaction[] = [];
  private commits = 0;
  private lastObjectId = firstObjectId;

  private constructor(
    private readonly instance: DuckDBInstance,
    private entries: ReadonlyMap<string, Entry>,
    private readonly conflictRule: () => WriteConflicts,
  ) {
    for (const entry of entries.values()) {
      const constraintIds = entry.kind === "table" ? entry.constraints.map(({ id }) => id) : [];
      this.lastObjectId = Math.max(this.lastObjectId, entry.id, ...constraintIds);
    }
  }

  static async open(dir: string, conflictRule: () => WriteConflicts): Promise<Store> {
    await mkdir(dir, { recursive: true });
    const instance = await DuckDBInstance.create(join(dir, fileName), {
      threads: "2",
      autoinstall_known_extensions: "false",
      autoload_known_extensions: "false",
    });
    const connection = await instance.connect();
    const stored = await connection.runAndReadAll(`
      SET GLOBAL TimeZone = 'UTC';
      CREATE TABLE IF NOT EXISTS entries (key VARCHAR, entry VARCHAR);
      CREATE SEQUENCE IF NOT EXISTS identities;
      SELECT key, entry FROM entries`);
    connection.closeSync();
    const store = new Store(
      instance,
      new Map(stored.getRows().map(([key, entry]) => [`${key}`, JSON.parse(`${entry}`)])),
      conflictRule,
    );
    await store.dropWhere(({ databaseId }) => databaseId.startsWith(temporaryPrefix));
    return store;
  }

  /** The committed catalog as of now. */
  get catalog(): Catalog {
    return new Catalog(this.entries);
  }

  connect(): Promise<DuckDBConnection> {
    return this.instance.connect();
  }

  begin(connection: DuckDBConnection): Promise<Transaction> {
    return this.commitLock(async () => {
      const transaction = new Transaction(connection, this.catalog, this.commits, () => ++this.lastObjectId);
      // DuckDB takes its snapshot at the first read.
      await transaction.run("BEGIN; SELECT 1 FROM entries LIMIT 0");
      this.transactions = [...this.transactions.filter(({ isOpen }) => isOpen), transaction];
      return transaction;
    });
  }

  /** The data and the catalog go to disk in one DuckDB commit, so a crash leaves both or neither. */
  async commit(transaction: Transaction): Promise<void> {
    await this.awaitSchemaChanges(transaction);
    await this.publish(transaction);
    transaction.isOpen = false;
  }

  /** DDL locks its table until its transaction ends. Fabric makes a writer wait at its statement; here, at its commit. */
  private async awaitSchemaChanges({ writes, catalog }: Transaction): Promise<void> {
    const keys = writes.map(({ key }) => key).filter((key) => !catalog.changes.has(key));
    const isLocked = (): boolean =>
      this.transactions.some((other) => other.isOpen && keys.some((key) => other.catalog.changes.has(key)));
    for (const untilMs = performance.now() + lockTimeoutMs; isLocked(); await sleep(10)) {
      if (performance.now() > untilMs) throw new SqlError(1222, "Lock request time out period exceeded.");
    }
  }

  private async publish(transaction: Transaction): Promise<void> {
    const { changes } = transaction.catalog;
    if (changes.size === 0 && transaction.writes.length === 0) {
      await transaction.run("COMMIT");
      return;
    }
    await this.commitLock(async () => {
      this.checkConflicts(transaction);
      const statements = [...changes].flatMap(([key, entry]) => [
        `DELETE FROM entries WHERE key = ${quote(key)}`,
        ...(entry ? [`INSERT INTO entries VALUES (${quote(key)}, ${quote(JSON.stringify(entry))})`] : []),
      ]);
      await transaction.run([...statements, "COMMIT"].join(";"));
      this.commits++;
      for (const { table, kind } of transaction.writes) {
        this.lastWrites.set(table.id, { ...this.lastWrites.get(table.id), [kind]: this.commits });
      }
      if (changes.size === 0) return;
      const merged = this.catalog;
      for (const [key, entry] of changes) merged.changes.set(key, entry);
      this.entries = merged.entries();
    });
  }

  /** Runs `work` in a transaction of its own, on `connection`. */
  async transact<T>(connection: DuckDBConnection, work: (transaction: Transaction) => Promise<T>): Promise<T> {
    const transaction = await this.begin(connection);
    try {
      const result = await work(transaction);
      await this.commit(transaction);
      return result;
    } catch (error) {
      await transaction.rollback();
      throw error;
    }
  }

  async transactAlone<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    const connection = await this.connect();
    try {
      return await this.transact(connection, work);
    } finally {
      connection.closeSync();
    }
  }

  async dropWhere(doomed: (entry: Entry) => boolean): Promise<void> {
    if (![...this.entries.values()].some(doomed)) return;
    await this.schemaLock(() => this.transactAlone((transaction) => transaction.dropWhere(doomed)));
  }

  close(): void {
    this.instance.closeSync();
  }

  private checkConflicts({ catalog, writes, commitsSeen }: Transaction): void {
    for (const key of [...catalog.changes.keys(), ...writes.map((write) => write.key)]) {
      const before = catalog.snapshot.get(key);
      const now = this.entries.get(key);
      if (before && before !== now) throw schemaChanged(`'${before.name}'`);
      if (!before && now) throw alreadyExists(now.name);
    }
    for (const { table, kind } of writes) {
      const last = this.lastWrites.get(table.id);
      if (losesTo[this.conflictRule()][kind]?.some((other) => (last?.[other] ?? 0) > commitsSeen))
        throw updateConflict(`'${table.name}'`);
    }
  }
}
