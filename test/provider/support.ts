import { DeviceCodeCredential } from "@azure/identity";
import { expect } from "vitest";
import { connect, query } from "../../runtime/index.js";
import { clientsFor, runSql } from "../emulator/clients.js";
import { quickRetry, useLocal } from "../support/local.js";

/** A local Fabric, with the deployer's own view of it through clients that share nothing with the provider. */
export function useTenant() {
  const local = useLocal();
  let clients;
  const tenant = {
    get clients() {
      clients ??= clientsFor(local.info);
      return clients;
    },
    fabric: async (...request) => (await tenant.clients.deployer.fabric(...request)).body,
    graph: async (...request) => (await tenant.clients.deployer.graph(...request)).body,
    async list(path) {
      const all = [];
      for (let next = path; next; ) {
        const page = await tenant.fabric("GET", next);
        all.push(...page.value);
        next = page.continuationUri;
      }
      return all;
    },
    workspaces: async (name) => (await tenant.list("/workspaces")).filter(({ displayName }) => displayName === name),
    items: async (workspaceId) =>
      (await tenant.list(`/workspaces/${workspaceId}/items`))
        .filter(({ type }) => type !== "SQLEndpoint")
        .map(({ displayName }) => displayName)
        .sort(),
    assignmentOf: async (workspaceId, principalId) =>
      (await tenant.list(`/workspaces/${workspaceId}/roleAssignments`)).find(
        ({ principal }) => principal.id === principalId,
      ),
    roleOf: async (workspaceId, principalId) => (await tenant.assignmentOf(workspaceId, principalId))?.role,
    get deployerIdentity() {
      const { clientId, clientSecret } = local.info.deployer;
      return { method: "secret", tenantId: local.info.tenantId, clientId, clientSecret };
    },
    /** The tenant's one person, as an Admin of the workspace, with a desktop tool that may use SQL. */
    async signInAsPerson(workspaceId) {
      const { clients } = tenant;
      const [{ id }] = (await tenant.graph("GET", "/users")).value;
      await clients.grant(`/workspaces/${workspaceId}`, id, "Admin", "User");
      const sqlAccess = {
        resourceAppId: "022907d3-0f1b-48f7-badc-1ba6abab6d66",
        resourceAccess: [{ id, type: "Scope" }],
      };
      const { clientId } = await clients.newPrincipal({
        isFallbackPublicClient: true,
        requiredResourceAccess: [sqlAccess],
      });
      const credential = new DeviceCodeCredential({
        ...clients.identityOptions,
        tenantId: local.info.tenantId,
        clientId,
        userPromptCallback: ({ userCode }) => local.control.approveDeviceCode(userCode),
      });
      const { token } = await credential.getToken("https://database.windows.net/.default");
      const { sqlPort: port, caCertificate: ca } = local.info.endpoints;
      return { sql: (text, database, server) => runSql({ server, database, port, ca, token }, text) };
    },
    applications: async (name) =>
      (await tenant.graph("GET", `/applications?$filter=${encodeURIComponent(`displayName eq '${name}'`)}`)).value,
    requests: async (pattern) => (await local.control.requests()).filter(({ text }) => pattern.test(text)),
  };
  return { local, tenant };
}

/** Runs `work` as the runtime that a stack's outputs describe. */
export async function asRuntime(local, outputs, work) {
  const runtime = connect({ ...outputs.destination, retry: quickRetry }, { stateDir: local.scratch });
  return work(runtime, (sql, target) => query(runtime, sql, target)).finally(() => runtime.close());
}

export function expectNoChanges({ changes, log }) {
  expect(Object.keys(changes), log).toEqual(["same"]);
}
