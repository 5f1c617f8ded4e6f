import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { afterAll, afterEach, beforeAll, describe, expect, it, vi } from "vitest";
import { ensureTable } from "../../fabric/sql/catalog.js";
import { sync } from "../../runtime/index.js";
import { useLocal } from "../support/local.js";

const local = useLocal();
const syncRow = (runtime, table) =>
  sync(runtime, { table, key: ["id"], mode: "upsert", source: { kind: "objects", rows: [{ id: "a" }] } });

describe("with HTTPS_PROXY set", () => {
  const tunnels = [];
  const proxy = createServer().on("connect", ({ url }, client) => {
    tunnels.push(url);
    const server = connect(Number(url.split(":")[1]), "127.0.0.1", () => client.write("HTTP/1.1 200 OK\r\n\r\n"));
    for (const socket of [client, server]) socket.on("error", () => socket.destroy());
    client.pipe(server).pipe(client);
  });
  const useProxy = () => {
    tunnels.length = 0;
    for (const name of ["HTTPS_PROXY", "https_proxy"]) vi.stubEnv(name, `http://127.0.0.1:${proxy.address().port}`);
    for (const name of ["NO_PROXY", "no_proxy"]) vi.stubEnv(name, "");
  };
  beforeAll(() => once(proxy.listen(0, "127.0.0.1"), "listening"));
  afterEach(() => vi.unstubAllEnvs());
  afterAll(() => void proxy.close());

  it("calls the Fabric API through the proxy", async () => {
    useProxy();
    const fabric = local.info.endpoints.fabric.replace("localhost", "127.0.0.1");
    const runtime = local.connect({ endpoints: { ...local.info.endpoints, fabric } });
    expect((await runtime.fabric.rest.get("/workspaces")).value).toHaveLength(1);
    expect(tunnels).toEqual([new URL(fabric).host]);
  });

  it("reaches the emulator directly", async () => {
    useProxy();
    expect(await syncRow(local.connect(), "direct")).toMatchObject({ inserted: 1 });
    expect(tunnels).toEqual([]);
  });
});

it.each([13807, 13822, 24596])("repeats a COPY INTO that cannot see its file yet (%i)", async (number) => {
  await local.control.inject({ service: "sql", match: "COPY INTO", effect: { kind: "error", number } });
  expect(await syncRow(local.runtime, `copied_${number}`)).toMatchObject({ inserted: 1 });
});

it("does not take a name that something else holds for a table", async () => {
  await local.execute("CREATE TABLE dbo.holder (id int NOT NULL)");
  await local.execute("ALTER TABLE dbo.holder ADD CONSTRAINT held PRIMARY KEY NONCLUSTERED (id) NOT ENFORCED");
  const sql = await local.runtime.fabric.sql(local.manifest.warehouses.local.sql);
  const made = ensureTable(sql, { schema: "dbo", table: "held" }, [{ name: "id", type: { name: "int" } }]);
  await expect(made).rejects.toMatchObject({ number: 2714 });
});

it("syncs by a key of more columns than a constraint can cover", async () => {
  const row = Object.fromEntries(Array.from({ length: 33 }, (_, n) => [`k${n}`, n]));
  const request = {
    table: "long_key",
    key: Object.keys(row),
    mode: "upsert",
    source: { kind: "objects", rows: [row] },
  };
  expect(await sync(local.runtime, request)).toMatchObject({ inserted: 1 });
});

it("reads the Blob API's word for a missing file", async () => {
  const files = await local.runtime.fabric.oneLake(local.manifest.lakehouses.local.item);
  await local.control.inject({ service: "onelake", effect: { kind: "status", status: 404, code: "BlobNotFound" } });
  expect(await files.stat("Files/none")).toBeUndefined();
});

it("gives the id of a request that failed", async () => {
  await local.control.inject({ service: "fabric", effect: { kind: "status", status: 400, code: "Odd" } });
  await expect(local.runtime.fabric.rest.get("/workspaces")).rejects.toThrow(/asks for its id, [\da-f-]{36}/);
});

describe("once a runtime is closed", () => {
  it("refuses a statement, which would otherwise wait for ever for a session", async () => {
    const runtime = local.connect();
    const sql = await runtime.fabric.sql(local.manifest.warehouses.local.sql);
    await sql.query("SELECT 1 AS one");
    await runtime.close();
    await expect(sql.query("SELECT 1 AS one")).rejects.toThrow("is closed");
    await expect(sql.openSession()).rejects.toThrow("is closed");
  });

  it("ends the pauses of work that is still trying", async () => {
    await local.control.inject({ service: "fabric", match: "/workspaces", effect: { kind: "status", status: 503 } });
    let failed;
    const pausing = new Promise((resolve) => {
      failed = resolve;
    });
    const runtime = local.connect({ retry: { retries: 3, firstDelayMs: 100_000 } }, { onRetry: failed });
    const ended = expect(runtime.fabric.rest.get("/workspaces")).rejects.toThrow("is closed");
    await pausing;
    await runtime.close();
    await ended;
  });
});
