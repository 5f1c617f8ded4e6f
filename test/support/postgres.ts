import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import pRetry from "p-retry";
import pg from "pg";
import { afterAll, beforeAll } from "vitest";
import { program } from "./programs.js";

/** For `describe.skipIf(!initdb)`. */
export const initdb = program("initdb");

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** PostgreSQL refuses to run as root. */
function unprivilegedUser() {
  if (process.getuid() !== 0) return {};
  const [uid, gid] = ["-u", "-g"].map((flag) => Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" })));
  return { uid, gid };
}

/** A new server on loopback. */
export async function startPostgres() {
  const folder = mkdtempSync(join(tmpdir(), "fabdest-postgres-"));
  const user = unprivilegedUser();
  if (user.uid) chownSync(folder, user.uid, user.gid);
  const password = "canary-7Qx";
  writeFileSync(join(folder, "password"), password, { mode: 0o644 });
  const options = { ...user, cwd: folder, stdio: "ignore" };
  execFileSync(
    initdb,
    "-D data -U tester -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync".split(" "),
    options,
  );
  const port = await freePort();
  const server = spawn(
    join(dirname(initdb), "postgres"),
    ["-D", "data", "-F", "-h", "127.0.0.1", "-p", port, "-k", "", "--wal_level=logical", "--max_replication_slots=50"],
    options,
  );
  const ended = once(server, "exit");
  const url = `postgres://tester:${password}@127.0.0.1:${port}/postgres`;
  const execute = async (sql, at = url) => {
    const client = new pg.Client(at);
    await client.connect();
    return client.query(sql).finally(() => client.end());
  };
  const close = async () => {
    server.kill("SIGINT");
    await ended;
    rmSync(folder, { recursive: true, force: true });
  };
  await pRetry(() => execute("SELECT 1"), { retries: 300, minTimeout: 100, factor: 1 });
  return { url, port, password, execute, close };
}

/** One server for the enclosing `describe`. The object is filled before the first test. */
export function usePostgres() {
  const postgres = {};
  beforeAll(async () => void Object.assign(postgres, await startPostgres()));
  afterAll(() => postgres.close?.());
  return postgres;
}
