import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { SignJWT } from "jose";
import { generate } from "selfsigned";
import { describe, expect, it, onTestFinished } from "vitest";
import { startFabdest, useLocal } from "../support/local.js";
import { administrator, newStack, startRun, unique, until } from "./harness.js";

const local = useLocal();

/** One load needs tokens for the REST API, OneLake and SQL. */
async function expectToLoad(identity, env = {}, whileRunning = undefined) {
  const stack = newStack(local, { identity });
  const run = await startRun(stack, { env });
  await run.send(["a"]);
  await whileRunning?.(run);
  await run.stop();
  expect(await stack.ids()).toEqual(["a"]);
}

describe("the service signs in", () => {
  it("by certificate, and knows when that expires", async () => {
    const notAfterDate = new Date(Date.now() + 100 * 86_400_000);
    const { cert, private: key } = await generate(undefined, { algorithm: "sha256", notAfterDate });
    const credential = {
      type: "AsymmetricX509Cert",
      usage: "Verify",
      key: new X509Certificate(cert).raw.toString("base64"),
    };
    const { identity } = await administrator(local).newPrincipal({ application: { keyCredentials: [credential] } });
    const { tenantId, clientId } = identity;
    const certificateFile = local.file("runtime.pem", `${key}\n${cert}`);
    await expectToLoad({ method: "certificate", tenantId, clientId, certificateFile }, {}, (run) =>
      expect.poll(() => run.metric("secret_expiry_days"), { timeout: 60_000 }).toBeCloseTo(100, 1),
    );
  });

  it("by a federated token, which it reads again once the platform has renewed it", async () => {
    const admin = administrator(local);
    const { objectId, identity } = await admin.newPrincipal();
    const trust = {
      name: "cluster",
      issuer: "https://issuer.example",
      subject: "fabdest",
      audiences: ["api://AzureADTokenExchange"],
    };
    await admin.graph("POST", `/applications/${objectId}/federatedIdentityCredentials`, trust);
    const writeToken = async (expires) => {
      const claims = new SignJWT({ iss: trust.issuer, sub: trust.subject, aud: trust.audiences[0] });
      return local.file(
        "token",
        await claims.setExpirationTime(expires).setProtectedHeader({ alg: "HS256" }).sign(Buffer.alloc(32)),
      );
    };
    const { tenantId, clientId } = identity;
    const env = { AZURE_FEDERATED_TOKEN_FILE: await writeToken("-1h") };
    await expectToLoad({ method: "federated", tenantId, clientId }, env, async (run) => {
      expect(await run.logged(/^The run failed/)).toMatchObject({ code: "SIGN_IN_FAILED" });
      await writeToken("1h");
    });
  });

  it("by managed identity", async () => {
    const { identity } = await administrator(local).newPrincipal();
    const { tokens } = local.connect({ identity }).fabric;
    const audiences = {
      "api.fabric.microsoft.com": "fabric",
      "storage.azure.com": "oneLake",
      "database.windows.net": "sql",
    };
    const asked = new Set();
    // The token service that Container Apps and App Service name in IDENTITY_ENDPOINT.
    const server = createServer(async (request, response) => {
      const query = new URL(request.url, "http://localhost").searchParams;
      const isKnown = request.headers["x-identity-header"] === "proof" && query.get("client_id") === identity.clientId;
      if (!isKnown) return response.writeHead(401).end();
      const audience = audiences[new URL(query.get("resource")).host];
      asked.add(audience);
      const { token, expiresOnTimestamp } = await tokens.get(audience);
      const body = {
        access_token: token,
        expires_on: String(Math.floor(expiresOnTimestamp / 1000)),
        resource: query.get("resource"),
      };
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
    }).listen(0, "127.0.0.1");
    await once(server, "listening");
    onTestFinished(() => void server.close());
    const env = {
      IDENTITY_ENDPOINT: `http://127.0.0.1:${server.address().port}/msi/token`,
      IDENTITY_HEADER: "proof",
      // With either of these, the library would choose another source.
      IDENTITY_SERVER_THUMBPRINT: undefined,
      AZURE_FEDERATED_TOKEN_FILE: undefined,
    };
    await expectToLoad({ method: "managed", clientId: identity.clientId }, env);
    expect([...asked].sort()).toEqual(["fabric", "oneLake", "sql"]);
  });
});

describe("a person", () => {
  const STORAGE = ["e406a681-f3d4-42a8-90b6-c2b029497af1", "03e0da56-190b-40ad-a80c-ea378c433f7f"];
  const FABRIC = ["00000009-0000-0000-c000-000000000000", "d2bc95fc-440e-4b0e-bafd-97182de7aef5"];

  async function newApplication(...permissions) {
    const requiredResourceAccess = permissions.map(([resourceAppId, id]) => ({
      resourceAppId,
      resourceAccess: [{ id, type: "Scope" }],
    }));
    const application = { isFallbackPublicClient: true, requiredResourceAccess };
    return (await administrator(local).newPrincipal({ application })).identity.clientId;
  }

  /** Runs `mirror --device-code --wait`, approves every code that it shows, and counts them. */
  async function mirrorAs(clientId, home) {
    const { workspaceId, id } = local.manifest.mirroredDatabases.local.item;
    const url = `${local.info.endpoints.oneLake}/${workspaceId}/${id}/Files/LandingZone`;
    const target = ["--table", unique("t"), "--key", "id", "--landing-zone", url, "--device-code", "--wait"];
    const env = { ...local.info.env, AZURE_CLIENT_ID: clientId, XDG_STATE_HOME: home };
    const { child, output, done } = startFabdest(["mirror", local.file("p.csv", "id\n1\n"), ...target], { env });
    const approved = new Set();
    await until(async () => {
      for (const [, code] of output.stderr.matchAll(/code ([A-F\d]{8})/g)) {
        if (!approved.has(code)) await local.control.approveDeviceCode(code);
        approved.add(code);
      }
      return child.exitCode !== null;
    });
    return { ...(await done), prompts: approved.size };
  }

  it("is asked once, remembered in a private file, and asked again when that is revoked or damaged", async () => {
    const home = join(local.scratch, unique("home"));
    const clientId = await newApplication(STORAGE, FABRIC);
    const again = () => mirrorAs(clientId, home);
    expect(await again()).toMatchObject({ status: 0, prompts: 1 });
    const folder = join(home, "fabdest/sign-in-v1");
    const [file] = readdirSync(folder).map((name) => join(folder, name));
    expect([folder, file].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
    expect(await again()).toMatchObject({ status: 0, prompts: 0 });
    const [account] = Object.values(JSON.parse(readFileSync(file, "utf8")).Account);
    await administrator(local).graph("POST", `/users/${account.local_account_id}/revokeSignInSessions`);
    expect(await again()).toMatchObject({ status: 0, prompts: 1 });
    writeFileSync(file, "{");
    expect(await again()).toMatchObject({ status: 0, prompts: 1 });
  });

  it("is not asked again for a permission that the application lacks", async () => {
    const clientId = await newApplication(STORAGE);
    const { status, prompts, stderr } = await mirrorAs(clientId, join(local.scratch, unique("home")));
    expect([status, prompts, stderr]).toEqual([1, 1, expect.stringContaining("Item.Read.All")]);
  });
});
