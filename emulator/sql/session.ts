/** One connection: its transaction and its #temp tables. */
import { randomUUID } from "node:crypto";
import type { DuckDBConnection } from "@duckdb/node-api";
import pLimit from "p-limit";
import { type Catalog, type Namespace, temporaryPrefix } from "./catalog.js";
import { binaryCollation } from "./collation.js";
import {
  type SqlDatabase,
  SqlError,
  type SqlOutput,
  type SqlParameter,
  type SqlSession,
  type SqlTenant,
} from "./contract.js";
import { updateConflict, updateConflictNumber } from "./errors.js";
import { Interpreter } from "./run/interpreter.js";
import type { Store, Transaction } from "./store.js";

/** sp_executesql spends two of a request's 2,100 parameters itself. */
const mostParameters = 2098;
/** A transaction that has sent nothing for this long gives way to one that wants its rows. */
const stalledAfterMs = 1000;

export class Session implements SqlSession {
  readonly temporary: Namespace = { id: temporaryPrefix + randomUUID(), collation: binaryCollation };
  closed = false;
  noCount = false;
  rowCount = 0;
  /** After BEGIN TRANSACTION. As in SQL Server, the snapshot is taken by the first statement that needs one. */
  private explicit: { transaction?: Transaction; hasGivenWay?: boolean } | undefined;
  private lastReplyMs = 0;
  /** A statement is running, and has not reached its commit. */
  private working = false;
  private readonly queue = pLimit(1);

  constructor(
    private readonly store: Store,
    private readonly connection: DuckDBConnection,
    readonly tenant: SqlTenant,
    readonly database: SqlDatabase,
    readonly principalId: string,
    /** All that are open. */
    private readonly sessions: Set<Session>,
  ) {}

  get transactionCount(): number {
    return this.explicit ? 1 : 0;
  }

  execute(text: string, parameters?: SqlParameter[]): Promise<SqlOutput[]> {
    return this.queue(async () => {
      const outputs: SqlOutput[] = [];
      try {
        if (parameters && parameters.length > mostParameters) {
          throw new SqlError(
            8003,
            "The incoming request has too many parameters. The server supports a maximum of 2100 parameters.",
          );
        }
        const interpreter = new Interpreter(this, outputs);
        await (parameters ? interpreter.runNested(text, parameters) : interpreter.run(text));
      } catch (error) {
        const failure =
          error instanceof SqlError
            ? error
            : new SqlError(8624, `Internal query processor error in the emulator: ${error}`);
        outputs.push({ kind: "error", error: failure }, ...(await this.rollback()));
      }
      this.lastReplyMs = performance.now();
      return outputs;
    });
  }

  abort(): Promise<SqlOutput[]> {
    return this.queue(() => this.rollback());
  }

  async close(): Promise<void> {
    if (this.closed) return this.queue(() => undefined);
    this.closed = true;
    if (this.working) this.connection.interrupt();
    await this.queue(async () => {
      await this.rollback();
      this.connection.closeSync();
      await this.store.dropWhere(({ databaseId }) => databaseId === this.temporary.id);
      this.sessions.delete(this);
    });
  }

  begin(): void {
    this.explicit = {};
  }

  async commit(): Promise<void> {
    if (this.explicit?.hasGivenWay) throw updateConflict("the same rows");
    if (this.explicit?.transaction) await this.store.commit(this.explicit.transaction);
    this.explicit = undefined;
  }

  async rollback(): Promise<SqlOutput[]> {
    if (!this.explicit) return [];
    await this.explicit.transaction?.rollback();
    this.explicit = undefined;
    return [{ kind: "transaction", change: "rollback" }];
  }

  /** Runs `work` in the open transaction, or else in one of its own. */
  async inTransaction<T>(changesSchema: boolean, work: (transaction: Transaction) => Promise<T>): Promise<T> {
    const interruptible = async (transaction: Transaction): Promise<T> => {
      this.working = true;
      try {
        return await work(transaction);
      } catch (error) {
        if (error instanceof SqlError && error.number === updateConflictNumber) {
          await Promise.all([...this.sessions].map((other) => other.giveWay(transaction.rewrittenTables)));
        }
        throw error;
      } finally {
        this.working = false;
      }
    };
    if (this.explicit?.hasGivenWay) throw updateConflict("the same rows");
    if (this.explicit) {
      this.explicit.transaction ??= await this.store.begin(this.connection);
      return interruptible(this.explicit.transaction);
    }
    const transact = (): Promise<T> => this.store.transact(this.connection, interruptible);
    return changesSchema ? this.store.schemaLock(transact) : transact();
  }

  /**
   * In Fabric the first to commit wins, and in DuckDB the first to write. So that a frozen client cannot hold a row
   * for ever, its transaction is ended here, and it hears of the conflict at its next statement.
   */
  private async giveWay(tableIds: number[]): Promise<void> {
    const isStalled = this.queue.activeCount === 0 && performance.now() - this.lastReplyMs > stalledAfterMs;
    const transaction = this.explicit?.transaction;
    if (!isStalled || !transaction?.rewrittenTables.some((id) => tableIds.includes(id))) return;
    this.explicit = { hasGivenWay: true };
    await this.queue(() => transaction.rollback());
  }

  get catalog(): Catalog {
    return this.explicit?.transaction?.catalog ?? this.store.catalog;
  }

  temporaryTableIds(): number[] {
    return this.catalog.tables(this.temporary).map(({ id }) => id);
  }
}
