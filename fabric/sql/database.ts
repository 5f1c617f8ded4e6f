/** A warehouse or a read-only endpoint: a bounded pool of sessions, with retries. */
import { Pool } from "tarn";
import { type RetryContext, retry, retryConflicts } from "../retry.js";
import { type SessionOptions, type SqlParameters, type SqlRunner, SqlSession } from "./session.js";

/** Waiting for a free session has no limit of its own; this is the longest that a timer takes. */
const FOREVER_MS = 2 ** 31 - 1;

export class SqlDatabase implements SqlRunner {
  private readonly pool: Pool<SqlSession>;

  constructor(
    private readonly options: SessionOptions,
    readonly maxConnections: number,
    private readonly retryContext: RetryContext,
  ) {
    this.pool = new Pool({
      create: () => SqlSession.open(options),
      validate: (session) => session.isUsable,
      destroy: (session) => session.close(),
      min: 0,
      max: maxConnections,
      idleTimeoutMillis: 120_000,
      acquireTimeoutMillis: FOREVER_MS,
      createTimeoutMillis: FOREVER_MS,
      propagateCreateError: true,
    });
  }

  /** Runs `work` again after a conflict or a transient failure. It must not wait for another session, or the pool could lock up. */
  withSession<T>(work: (session: SqlSession, attempt: number) => Promise<T>): Promise<T> {
    let attempts = 0;
    const attempt = async (): Promise<T> => {
      const session = await this.pool.acquire().promise;
      try {
        return await work(session, ++attempts);
      } finally {
        this.pool.release(session);
      }
    };
    return retry(this.retryContext, () => retryConflicts(this.retryContext, attempt));
  }

  /** One outside the pool, for a long read that the pool's own work must not wait for. Close it. */
  openSession(): Promise<SqlSession> {
    return retry(this.retryContext, async () => {
      const session = await SqlSession.open(this.options);
      // The caller then gets an error in its place.
      if (this.retryContext.signal?.aborted) await session.close();
      return session;
    });
  }

  /** For a statement that is harmless to repeat. */
  execute(sql: string, parameters?: SqlParameters): Promise<number> {
    return this.withSession((session) => session.execute(sql, parameters));
  }

  query<Row>(sql: string, parameters?: SqlParameters): Promise<Row[]> {
    return this.withSession((session) => session.query<Row>(sql, parameters));
  }

  /**
   * Runs `work` in one snapshot transaction, and all of it again after a conflict or a lost connection. A lost reply
   * to COMMIT is also followed by a repeat, so `work` must be harmless to repeat, or go through the ledger.
   */
  transaction<T>(work: (session: SqlSession, attempt: number) => Promise<T>): Promise<T> {
    return this.withSession(async (session, attempt) => {
      // The driver's own transactions are named, which Fabric refuses.
      await session.execute("BEGIN TRANSACTION");
      try {
        const result = await work(session, attempt);
        await session.execute("COMMIT");
        return result;
      } catch (error) {
        await session.rollBack();
        throw error;
      }
    });
  }

  async close(): Promise<void> {
    await this.pool.destroy();
  }
}
