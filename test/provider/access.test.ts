// Who may sign in: the runtime's identities, the tenant setting, and the deployer's own ways in.
import { once } from "node:events";
import { chmodSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, dirname } from "node:path";
import { UnsecuredJWT } from "jose";
import { generate } from "selfsigned";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { pulumiCli, pulumiProject } from "../support/pulumi.js";
import { asRuntime, expectNoChanges, useTenant } from "./support.js";

const { local, tenant } = useTenant();
const trust = { issuer: "https://issuer.example", subject: "system:serviceaccount:data:fabdest" };
const oidcToken = () =>
  new UnsecuredJWT({ iss: trust.issuer, sub: trust.subject, aud: "api://AzureADTokenExchange" })
    .setExpirationTime("1h")
    .encode();
const setting = async (name) =>
  (await tenant.list("/admin/tenantsettings")).find(({ settingName }) => settingName === name);

describe.skipIf(!pulumiCli)("access", () => {
  let project;
  let outputs;
  let files;
  let group;
  let managed;
  let before;

  beforeAll(async () => {
    const { cert, private: key } = await generate([{ name: "commonName", value: "runtime" }], { keySize: 2048 });
    files = {
      certificateFile: local.file("runtime.pem", `${key}\n${cert}`),
      tokenFile: local.file("token", oidcToken()),
    };
    group = await local.control.addGroup({ displayName: "Fabric loaders" });
    managed = await tenant.clients.newPrincipal();
    before = await Promise.all(["Permission", "Global"].map((kind) => setting(`ServicePrincipalAccess${kind}APIs`)));
    const { workspaceId, warehouse, lakehouse } = local.info.ready;
    const identities = {
      certificate: { method: "certificate", certificates: [cert], certificateFile: files.certificateFile },
      federated: { method: "federated", ...trust, tokenFile: files.tokenFile },
      managed: { method: "managed", principalId: managed.principalId },
    };
    project = pulumiProject(local).write(`
      const made = Object.entries(${JSON.stringify(identities)}).map(([name, identity]) => new fabric.Destination(name, {
        workspace: { existing: "${workspaceId}" },
        workspaces: name === "managed" ? { far: { name: "Second" }, idle: { name: "Idle" } } : {},
        warehouses: { main: { existing: "${warehouse.displayName}" } },
        lakehouses: { staging: name === "managed" ? { workspace: "far" } : { existing: "${lakehouse.id}" } },
        runtime: { name, identity, ...(name === "federated" && { group: "Fabric loaders", admitGroup: true }) },
      }));
      export const [certificate, federated, managed] = made.map(({ manifest }) => manifest);
      export const member = made[1].principalId;
      new fabric.TenantSetting("narrow", { group: "${group.id}", setting: "ServicePrincipalAccessGlobalAPIs", removeOnDestroy: true });
      new fabric.Application("desktop", { name: "Desktop", desktopSignIn: true });`);
    ({ outputs } = await project.up());
  });

  test.each(["certificate", "federated"])("the runtime signs in by the %s identity", async (method) => {
    const rows = await asRuntime(local, { destination: outputs[method] }, (_, query) => query("SELECT 1 AS one"));
    expect(rows).toEqual([{ one: 1 }]);
    expect((await tenant.applications(method))[0].passwordCredentials).toEqual([]);
  });

  test("an identity is a Contributor on each workspace that it needs, and on no other", async () => {
    const [[second], [idle]] = [await tenant.workspaces("Second"), await tenant.workspaces("Idle")];
    const roles = [local.info.ready.workspaceId, second.id, idle.id].map((id) =>
      tenant.roleOf(id, managed.principalId),
    );
    expect(await Promise.all(roles)).toEqual(["Contributor", "Contributor", undefined]);
    expect(outputs.managed.identity).toEqual({ method: "managed" });
    expect(outputs.managed.warehouses.main.staging.workspaceId).toBe(second.id);
  });

  test("the desktop sign-in has its address and delegated permissions", async () => {
    const [application] = await tenant.applications("Desktop");
    expect(application.isFallbackPublicClient).toBe(true);
    expect(application.publicClient.redirectUris).toContain("http://localhost");
    expect(application.requiredResourceAccess.flatMap(({ resourceAccess }) => resourceAccess)).toEqual([
      { id: "03e0da56-190b-40ad-a80c-ea378c433f7f", type: "Scope" },
      { id: "e1fe6dd8-ba31-4d61-89e7-88639da4683d", type: "Scope" },
      { id: "d2bc95fc-440e-4b0e-bafd-97182de7aef5", type: "Scope" },
    ]);
  });

  test("an open tenant setting stays open, and a narrow one gains our group beside the others", async () => {
    expect(await setting("ServicePrincipalAccessPermissionAPIs")).toEqual(before[0]);
    expect((await setting("ServicePrincipalAccessGlobalAPIs")).enabledSecurityGroups).toEqual([
      ...before[1].enabledSecurityGroups,
      { graphId: group.id, name: "Fabric loaders" },
    ]);
    expect((await tenant.graph("GET", `/servicePrincipals/${outputs.member}/memberOf`)).value).toMatchObject([group]);
  });

  test("a refresh finds no drift where there is none", async () => {
    expectNoChanges(await project.up({ refresh: true }));
  });

  test.each(["certificate", "token file", "GitHub", "Azure CLI"])("the deployer signs in by %s", async (way) => {
    const github = createServer((_, response) => response.end(JSON.stringify({ value: oidcToken() })));
    await once(github.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => github.close());
    const token = { accessToken: await tenant.clients.deployer.token("fabric"), expires_on: Date.now() / 1000 + 3000 };
    const az = local.file(
      "az",
      `#!/bin/sh\necho '${JSON.stringify({ ...token, expires_on: Math.floor(token.expires_on) })}'\n`,
    );
    chmodSync(az, 0o755);
    const AZURE_CLIENT_ID = outputs[way === "certificate" ? way : "federated"].identity.clientId;
    const env = {
      certificate: { AZURE_CLIENT_ID, AZURE_CLIENT_CERTIFICATE_PATH: files.certificateFile },
      "token file": { AZURE_CLIENT_ID, AZURE_FEDERATED_TOKEN_FILE: files.tokenFile },
      GitHub: {
        AZURE_CLIENT_ID,
        ACTIONS_ID_TOKEN_REQUEST_URL: `http://127.0.0.1:${github.address().port}/?api-version=2.0`,
        ACTIONS_ID_TOKEN_REQUEST_TOKEN: "request-token",
      },
      "Azure CLI": { AZURE_CLIENT_ID: "" },
    }[way];
    const PATH = [dirname(az), dirname(pulumiCli), process.env.PATH].join(delimiter);
    const name = `by_${way.replace(" ", "_")}`;
    await pulumiProject(local, { env: { ...env, AZURE_CLIENT_SECRET: "", PATH } })
      .write(`new fabric.Lakehouse("it", { workspaceId: "${local.info.ready.workspaceId}", name: "${name}" });`)
      .up();
    expect(await tenant.items(local.info.ready.workspaceId)).toContain(name);
  });

  test("a destroy takes the access away and keeps the data", async () => {
    await project.destroy();
    const [second] = await tenant.workspaces("Second");
    expect(await tenant.items(second.id)).toEqual(["staging"]);
    expect(await tenant.roleOf(second.id, managed.principalId)).toBeUndefined();
    expect(await tenant.applications("federated")).toEqual([]);
    expect(await setting("ServicePrincipalAccessGlobalAPIs")).toEqual(before[1]);
  });
});
