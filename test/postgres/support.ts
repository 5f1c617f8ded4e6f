import pg from "pg";
import { afterEach, beforeEach, expect } from "vitest";
import { mirrorPostgres } from "../../runtime/jobs/mirror/postgres/index.js";
import { useLocal } from "../support/local.js";
import { usePostgres } from "../support/postgres.js";
import { shown } from "./workload.js";

/** A database and a schema of its own for each test, which is first in the search path. */
export function useCapture() {
  const local = useLocal();
  const postgres = usePostgres();
  const clients = [];
  let count = 0;
  const it = {
    local,
    postgres,
    async connect() {
      const client = new pg.Client(it.url);
      clients.push(client);
      await client.connect();
      return client;
    },
    sql: async (text) => (await it.client.query(text)).rows,
    settings: (tables = ["*"], source = {}) => ({
      source: {
        kind: "postgres",
        url: it.url,
        tables: tables.map((name) => name.replace(/^!?/, `$&${it.schema}.`)),
        ...source,
      },
    }),
    /** Runs the capture, and adds what it logged and which tables it loaded again. */
    async run({ tables, source, settings, runtime, ...options } = {}) {
      it.said = [];
      const note = (_, message) => it.said.push(message);
      const log = { debug() {}, info: note, warn: note, error: note };
      const result = await mirrorPostgres(
        runtime ?? local.connect({ retry: { retries: 12, firstDelayMs: 10 } }, { log }),
        { ...it.settings(tables, source), ...settings },
        options,
      );
      it.slot = result.slot;
      const reloaded = result.tables.filter(({ rebuilt }) => rebuilt).map(({ table }) => table.split(".")[1]);
      return { ...result, reloaded, said: it.said.join("\n") };
    },
    async mirrored(table) {
      await local.control.applyMirroring();
      return local.query(`SELECT * FROM ${it.schema}.[${table}]`, "mirror");
    },
    async expectSame(...tables) {
      for (const table of tables)
        expect(shown(await it.mirrored(table)), table).toEqual(shown(await it.sql(`SELECT * FROM "${table}"`)));
    },
    slots: () =>
      it.sql(
        "SELECT *, pg_current_wal_lsn() - restart_lsn AS retained FROM pg_replication_slots WHERE database = current_database() AND NOT temporary",
      ),
  };
  beforeEach(async () => {
    it.schema = `s${++count}`;
    await postgres.execute(`CREATE DATABASE ${it.schema}`);
    it.url = postgres.url.replace(/postgres$/, it.schema);
    await postgres.execute(
      `CREATE SCHEMA ${it.schema}; ALTER DATABASE ${it.schema} SET search_path = ${it.schema}`,
      it.url,
    );
    it.client = await it.connect();
  });
  afterEach(() => Promise.all(clients.splice(0).map((client) => client.end())));
  return it;
}
