import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import type { SqlDatabase, SqlEngine, SqlParameter, SqlSession, SqlTenant } from "../../emulator/sql/contract.js";
import { createSqlEngine } from "../../emulator/sql/engine.js";

function database(name: string, kind: SqlDatabase["kind"], collation: SqlDatabase["collation"]): SqlDatabase {
  return { id: `id-${name}`, workspaceId: "workspace", name, kind, collation };
}

export const warehouse = database("wh", "warehouse", "Latin1_General_100_BIN2_UTF8");
export const caseInsensitive = database("ci", "warehouse", "Latin1_General_100_CI_AS_KS_WS_SC_UTF8");
export const lakehouse = database("lake", "lakehouse", "Latin1_General_100_BIN2_UTF8");

export const settings = { writeConflicts: "file", statementMs: 0 };

/** COPY INTO locations are local paths here. */
export const tenant: SqlTenant = {
  settings: () => settings,
  findDatabase: (_, name) => [warehouse, caseInsensitive, lakehouse].find((known) => known.name === name),
  caller: (name) => ({
    name,
    isPerson: name !== "service",
    directoryIds: [name],
    standingIn: () => (({ viewer: "readData", analyst: "connect" }) as const)[name] ?? "control",
  }),
  findInDirectory: (name) => (["viewer", "analyst"].includes(name) ? [{ id: name, isGroup: false }] : []),
  copySources: async (_, location) => [location],
  refreshEndpoint: async () => {},
};

export function client(session: SqlSession) {
  const run = async (sql: string, parameters?: SqlParameter[]) => {
    const outputs = await session.execute(sql, parameters);
    for (const output of outputs) if (output.kind === "error") throw output.error;
    return outputs;
  };
  const result = async (sql: string, parameters?: SqlParameter[]) => {
    const last = (await run(sql, parameters)).findLast((output) => output.kind === "rows");
    if (!last) throw new Error(`No result set from ${sql}`);
    return last;
  };
  return {
    session,
    run,
    result,
    rows: async (sql: string, parameters?: SqlParameter[]) => (await result(sql, parameters)).rows,
    value: async (sql: string, parameters?: SqlParameter[]) => (await result(sql, parameters)).rows[0]?.[0],
    count: async (sql: string) => (await run(sql)).findLast((output) => output.kind === "done")?.rowCount,
    error: async (sql: string, parameters?: SqlParameter[]) =>
      (await session.execute(sql, parameters)).find((output) => output.kind === "error")?.error.number,
  };
}

export type Client = ReturnType<typeof client>;

/** One engine for a test file. */
export function useEngine() {
  const dir = mkdtempSync(join(tmpdir(), "sql-engine-"));
  let engine: SqlEngine;
  beforeAll(async () => {
    engine = await createSqlEngine({ dir, tenant });
  });
  afterAll(async () => {
    await engine.close();
    rmSync(dir, { recursive: true });
  });
  return {
    dir,
    engine: () => engine,
    connect: async (target = warehouse, principal = "writer") => client(await engine.openSession(target, principal)),
  };
}
