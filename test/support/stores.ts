/** Azurite and SeaweedFS, on loopback, with keys of their own and without telemetry. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BlobServiceClient } from "@azure/storage-blob";
import { AwsClient } from "aws4fetch";
import pRetry from "p-retry";
import { freePorts } from "./ports.js";
import { program } from "./programs.js";

export const azurite = program("azurite");
export const weed = program("weed");

const untilUp = (request) => pRetry(request, { retries: 1200, minTimeout: 100, factor: 1 });

function server(file, args, env, folder) {
  const child = spawn(file, args, { cwd: folder, env: { ...process.env, ...env }, stdio: "ignore" });
  const ended = once(child, "exit");
  return async () => {
    child.kill("SIGKILL");
    await ended;
    rmSync(folder, { recursive: true, force: true });
  };
}

/** `path(key)` and `store` are what a source's settings take, and `env` is the same for a command. */
export async function startAzurite() {
  const [port] = await freePorts(1);
  const key = Buffer.from("canary-azure-key").toString("base64");
  const flags = ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent"];
  const close = server(
    process.execPath,
    [azurite, "--blobHost", "127.0.0.1", "--blobPort", String(port), ...flags],
    { AZURITE_ACCOUNTS: `tester:${key}` },
    mkdtempSync(join(tmpdir(), "fabdest-azurite-")),
  );
  const endpoint = `http://127.0.0.1:${port}/tester`;
  const connectionString = `DefaultEndpointsProtocol=http;AccountName=tester;AccountKey=${key};BlobEndpoint=${endpoint};`;
  const service = BlobServiceClient.fromConnectionString(connectionString, { retryOptions: { maxTries: 1 } });
  const container = service.getContainerClient("drop");
  await untilUp(() => container.createIfNotExists());
  return {
    endpoint,
    container,
    secret: key,
    store: { connectionString },
    env: { AZURE_STORAGE_CONNECTION_STRING: connectionString },
    path: (name) => `az://drop/${name}`,
    put: (name, content) => container.getBlockBlobClient(name).uploadData(Buffer.from(content)),
    remove: (name) => container.deleteBlob(name),
    close,
  };
}

export async function startSeaweed() {
  const folder = mkdtempSync(join(tmpdir(), "fabdest-seaweed-"));
  const keys = { accessKeyId: "tester", secretAccessKey: "canary-s3-key" };
  const credentials = [{ accessKey: keys.accessKeyId, secretKey: keys.secretAccessKey }];
  const identities = [{ name: "tester", credentials, actions: ["Admin", "Read", "Write", "List"] }];
  writeFileSync(join(folder, "s3.json"), JSON.stringify({ identities }));
  const names = ["s3", "master", "volume", "filer"].flatMap((name) => [`${name}.port`, `${name}.port.grpc`]);
  const ports = await freePorts(names.length);
  const fixed = "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=64";
  const s3 = "-s3 -s3.port.iceberg=0 -s3.config=s3.json";
  const args = [...`${fixed} ${s3}`.split(" "), ...names.map((name, at) => `-${name}=${ports[at]}`)];
  const close = server(weed, args, {}, folder);
  const endpoint = `http://127.0.0.1:${ports[0]}`;
  const client = new AwsClient({ ...keys, service: "s3", region: "us-east-1", retries: 5 });
  const send = async (method, name, body) => {
    const url = `${endpoint}/drop/${name.split("/").map(encodeURIComponent).join("/")}`;
    const reply = await client.fetch(url, { method, body }).catch((error) => Promise.reject(new Error(error.message)));
    if (!reply.ok && reply.status !== 409) throw new Error(`${method} ${name}: ${await reply.text()}`);
  };
  await untilUp(() => send("PUT", ""));
  // For its first 20 seconds the server takes small objects, but may fail one of several chunks.
  await untilUp(() => send("PUT", "ready", Buffer.alloc(9 * 2 ** 20, "x")));
  return {
    endpoint,
    secret: keys.secretAccessKey,
    store: { endpoint, ...keys },
    env: {
      AWS_ENDPOINT_URL_S3: endpoint,
      AWS_ACCESS_KEY_ID: keys.accessKeyId,
      AWS_SECRET_ACCESS_KEY: keys.secretAccessKey,
    },
    path: (name) => `s3://drop/${name}`,
    put: (name, content) => send("PUT", name, content),
    remove: (name) => send("DELETE", name),
    close,
  };
}

/** The same face for the Files of the local Fabric's lakehouse. */
export async function lakehouseFiles({ runtime, manifest }) {
  const files = await runtime.fabric.oneLake(manifest.lakehouses.local.item);
  return {
    env: {},
    path: (name) => `lakehouse://local/Files/${name}`,
    put: (name, content) => files.upload(`Files/${name}`, [Buffer.from(content)]),
    remove: (name) => files.remove(`Files/${name}`),
    close: async () => {},
  };
}
