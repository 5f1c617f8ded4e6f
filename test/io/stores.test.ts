import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { ContainerSASPermissions } from "@azure/storage-blob";
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { parseStorePath } from "../../core/manifest/stores.js";
import { findFiles, folderAt, listFolder, tryLocation } from "../../runtime/io/listing.js";
import { Snapshot } from "../../runtime/io/snapshot.js";
import { useLocal } from "../support/local.js";
import { azurite, lakehouseFiles, startAzurite, startSeaweed, weed } from "../support/stores.js";

const local = useLocal();
afterEach(() => vi.unstubAllEnvs());

async function contentAt(location) {
  const snapshot = await Snapshot.open(location, { context: local.runtime });
  const chunks = [];
  for await (const chunk of snapshot.read().bytes) chunks.push(Buffer.from(chunk));
  await snapshot.close();
  return Buffer.concat(chunks);
}

const STORES = [
  { name: "lakehouse", isThere: true, start: () => lakehouseFiles(local) },
  { name: "azure", isThere: azurite, start: startAzurite },
  { name: "s3", isThere: weed, start: startSeaweed },
];

describe.each(STORES.filter(({ isThere }) => isThere))("the store $name", ({ name, start }) => {
  let files;
  beforeAll(async () => {
    files = await start();
  });
  afterAll(() => files?.close());
  const at = (key) => ({ path: files.path(key), store: files.store });
  const access = () => ({ context: local.runtime });
  const fabdest = (...args) => local.fabdest(args, { env: files.env });

  it("reads any name, and a file of several ranges", async () => {
    const large = Buffer.alloc(9 * 2 ** 20, "0123456789abc");
    await files.put("é +%&?#.bin", large);
    await files.put("empty", "");
    expect((await contentAt(at("é +%&?#.bin"))).equals(large)).toBe(true);
    expect(await contentAt(at("empty"))).toHaveLength(0);
    await expect(contentAt(at("absent.csv"))).rejects.toThrow(/There is no file .*absent.csv/);
  });

  it.each(["rewritten", "cut", "removed"])("gives no byte of a file that is %s", async (how) => {
    await files.put("moving", "a".repeat(10_000));
    const snapshot = await Snapshot.open(at("moving"), access());
    if (how === "removed") await files.remove("moving");
    else await files.put("moving", how === "cut" ? "" : "b".repeat(10_000));
    await expect(snapshot.read().bytes[Symbol.asyncIterator]().next()).rejects.toMatchObject({
      code: "SOURCE_CHANGED",
    });
    await expect(snapshot.verify()).rejects.toMatchObject({ code: "SOURCE_CHANGED" });
  });

  it("lists in the order of names, with the versions that opening gives", async () => {
    for (const key of ["d_10.csv", "d_9.csv", "a & b.csv", "_SUCCESS", "x.csv.tmp", "2026/01/in.csv"])
      await files.put(`list/${key}`, key);
    await files.put("listing.csv", "beside the folder");
    const folder = await folderAt(at("list"), access());
    const listed = await listFolder(folder, access());
    expect(listed.map((file) => file.name)).toEqual(["a & b.csv", "d_9.csv", "d_10.csv"]);
    expect((await Snapshot.open({ ...folder, path: listed[0].path }, access())).version).toBe(listed[0].version);
    const found = async (key) =>
      (await findFiles(await folderAt(at(key), access()), access())).map((file) => file.name);
    expect(await found("list/")).toEqual(["in.csv", "a & b.csv", "d_9.csv", "d_10.csv"]);
    expect(await found("list/d_*.csv")).toEqual(["d_9.csv", "d_10.csv"]);
    expect(await found("list/*/01/*")).toEqual(["in.csv"]);
    expect(await found("list/**/in.*")).toEqual(["in.csv"]);
    expect(await folderAt(at("listing.csv"), access())).toBeUndefined();
  });

  it("feeds all three jobs", async () => {
    const event = (id) => `${JSON.stringify({ type: "track", event: name, messageId: id, userId: "u" })}\n`;
    await files.put("events/monday/1.jsonl.gz", gzipSync(event("a")));
    await files.put("events/tuesday/1.jsonl", event("b"));
    await files.put("parts/part-0.csv", "id,v\n1,one\n");
    await files.put("parts/part-1.csv", "id,v\n2,two\n");
    await files.put("changes/1.csv", "id,v\n1,one\n2,two\n");
    await files.put("changes/2.csv", "id,v,TS_OPERATION\n1,,D\n");
    const table = ["--table", name, "--key", "id"];
    const runs = [
      await fabdest("load", files.path("events")),
      await fabdest("sync", files.path("parts"), ...table, "--mode", "mirror"),
      await fabdest("mirror", files.path("changes"), ...table, "--wait"),
    ];
    for (const run of runs) expect(run).toMatchObject({ status: 0 });
    expect(await local.query(`SELECT id FROM events.${name} ORDER BY id`)).toEqual([{ id: "a" }, { id: "b" }]);
    expect(await local.query(`SELECT v FROM dbo.${name} ORDER BY id`)).toEqual([{ v: "one" }, { v: "two" }]);
    expect(await local.query(`SELECT v FROM dbo.${name}`, "mirror")).toEqual([{ v: "two" }]);
  });

  if (name === "s3") {
    it("lists beyond one page", async () => {
      const names = Array.from({ length: 1003 }, (_, index) => `${index}.csv`);
      for (let start = 0; start < names.length; start += 50)
        await Promise.all(names.slice(start, start + 50).map((key) => files.put(`many/${key}`, "")));
      expect((await listFolder(at("many"), access())).map((file) => file.name)).toEqual(names);
    });

    it("names a wrong key or bucket, and no secret", async () => {
      const wrong = { path: files.path("ready"), store: { ...files.store, secretAccessKey: "canary-wrong" } };
      const error = await tryLocation(wrong, access()).catch((failure) => failure);
      expect(error.message).toMatch(/403.*AWS_SECRET_ACCESS_KEY/);
      expect(error.message).not.toContain("canary");
      await expect(tryLocation({ path: "s3://other/a.csv", store: files.store }, access())).rejects.toThrow(/other/);
    });
  }

  if (name === "azure") {
    it("takes a signature, and shows it in no message", async () => {
      await files.put("signed.csv", "signed");
      const permissions = ContainerSASPermissions.parse("rl");
      const url = await files.container.generateSasUrl({ permissions, expiresOn: new Date(Date.now() + 3600_000) });
      const { search } = new URL(url);
      const path = "https://tester.blob.core.windows.net/drop/signed.csv";
      const store = { endpoint: files.endpoint };
      expect(String(await contentAt({ path, store: { ...store, sas: search } }))).toBe("signed");
      expect(String(await contentAt({ path: path + search, store }))).toBe("signed");
      const error = await contentAt({ path: `${path}${search}x`, store }).catch((failure) => failure);
      expect(error.message).toMatch(/403.*Storage Blob Data Reader/);
      expect(error.message).not.toContain("sig=");
    });

    it("refuses the connection string of another account", async () => {
      const location = { path: "abfss://drop@production.dfs.core.windows.net/signed.csv", store: files.store };
      await expect(contentAt(location)).rejects.toThrow(/account tester, and the path is in production/);
    });
  }
});

it("signs in to an Azure account as the runtime itself", async () => {
  const pem = (name) => readFileSync(join(local.dir, name));
  const tokens = [];
  const server = createServer({ key: pem("key.pem"), cert: pem("certificate.pem") }, (request, response) => {
    tokens.push(JSON.parse(Buffer.from(request.headers.authorization.split(".")[1], "base64url")));
    const headers = { etag: '"1"', "content-length": 2, "content-range": "bytes 0-1/2" };
    response.writeHead(request.method === "GET" ? 206 : 200, headers).end("ok");
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const store = { endpoint: `https://localhost:${server.address().port}/acme` };
  expect(String(await contentAt({ path: "abfss://drop@acme.dfs.core.windows.net/a.csv", store }))).toBe("ok");
  expect(tokens[0]).toMatchObject({ aud: "https://storage.azure.com", appid: local.manifest.identity.clientId });
});

it("reads OneLake's own addresses through the stack's endpoint", async () => {
  const { workspaceId, id } = local.manifest.lakehouses.local.item;
  await (await lakehouseFiles(local)).put("a b.csv", "copied");
  const host = "onelake.dfs.fabric.microsoft.com";
  for (const path of [
    `abfss://${workspaceId}@${host}/${id}/Files/a b.csv`,
    `https://${host}/${workspaceId}/${id}/Files/a%20b.csv`,
  ])
    expect(String(await contentAt({ path }))).toBe("copied");
});

it.each([
  ["https://example.test/a.csv?sig=canary", /not in an Azure storage account/],
  ["https://acme.blob.core.windows.net.example.test/c/a.csv", /not in an Azure storage account/],
  ["mysql://root:canary p@ss/word@db/shop", /root:\*\*\*@db\/shop is no path/],
  ["s3://key:canary@bucket/a.csv", /is no path/],
  ["s3://bucket/a/../b", /`\.\.` part/],
  ["lakehouse://main/Tables/t", /not below the lakehouse's Files/],
])("refuses the path %s", (path, reason) => {
  expect(() => parseStorePath(path)).toThrow(reason);
  expect(() => parseStorePath(path)).not.toThrow(/canary/);
});
