/** Fabric's T-SQL subset, parsed strictly, translated and run on DuckDB. */
import pLimit from "p-limit";
import type { SqlEngine, SqlTenant } from "./contract.js";
import { endpointTransaction } from "./endpoint.js";
import { Session } from "./session.js";
import { Store } from "./store.js";

export async function createSqlEngine({ dir, tenant }: { dir: string; tenant: SqlTenant }): Promise<SqlEngine> {
  const store = await Store.open(dir, () => tenant.settings().writeConflicts);
  const sessions = new Set<Session>();
  const endpointWriters = pLimit(1);
  return {
    async openSession(database, principalId) {
      const session = new Session(store, await store.connect(), tenant, database, principalId, sessions);
      sessions.add(session);
      return session;
    },
    writeEndpoint: (database, work) =>
      endpointWriters(() => store.transactAlone((transaction) => work(endpointTransaction(transaction, database)))),
    dropDatabase: (id) => endpointWriters(() => store.dropWhere(({ databaseId }) => databaseId === id)),
    async close() {
      await Promise.all([...sessions].map((session) => session.close()));
      await endpointWriters(() => store.close());
    },
  };
}
