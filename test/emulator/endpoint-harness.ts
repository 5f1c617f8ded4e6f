import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { FileStore, itemFiles } from "../../emulator/onelake/store.js";
import { createSqlEngine } from "../../emulator/sql/engine.js";
import { settings } from "./sql-harness.js";

/** The real SQL engine and file store in a new folder, without the servers around them. */
export async function openEndpoints() {
  const dir = mkdtempSync(join(tmpdir(), "fabdest-endpoints-"));
  const store = new FileStore(join(dir, "onelake"));
  const tenant = {
    settings: () => settings,
    findDatabase: () => undefined,
    caller: () => ({ standingIn: () => "control" }),
    refreshEndpoint: async () => {},
  };
  const openSql = () => createSqlEngine({ dir: join(dir, "sql"), tenant });
  const endpoints = {
    dir,
    store,
    files: itemFiles(store),
    sql: await openSql(),
    newDatabase: (kind) => ({
      id: randomUUID(),
      workspaceId: "workspace",
      name: kind,
      kind,
      collation: "Latin1_General_100_BIN2_UTF8",
    }),
    async query(database, text) {
      const session = await endpoints.sql.openSession(database, "principal");
      const [output] = await session.execute(text);
      await session.close();
      if (output.kind === "error") throw output.error;
      return output;
    },
    async reopen() {
      await endpoints.sql.close();
      endpoints.sql = await openSql();
    },
    async close() {
      await endpoints.sql.close();
      rmSync(dir, { recursive: true });
    },
  };
  return endpoints;
}
