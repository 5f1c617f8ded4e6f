// Real clients for the emulator's own tests. They share nothing with the product.
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ClientSecretCredential } from "@azure/identity";
import { DataLakeServiceClient } from "@azure/storage-file-datalake";
import { Connection, Request } from "tedious";
import { Agent } from "undici";
import { afterAll, afterEach, beforeAll, expect } from "vitest";
import { startEmulator } from "../../emulator/index.js";

export const SCOPES = {
  fabric: "https://api.fabric.microsoft.com/.default",
  graph: "https://graph.microsoft.com/.default",
  oneLake: "https://storage.azure.com/.default",
  sql: "https://database.windows.net/.default",
};
export const DAY_SECONDS = 86_400;

export const scratchFolder = () => mkdtempSync(join(tmpdir(), "fabdest-emulator-"));
export const uniqueName = (prefix = "n") => `${prefix}_${randomUUID().slice(0, 8)}`;

export function clientsFor(info) {
  const { authority, caCertificate: ca, oneLake, sqlPort } = info.endpoints;
  const dispatcher = new Agent({ connect: { ca } });
  const identityOptions = { authorityHost: authority, disableInstanceDiscovery: true, tlsOptions: { ca } };

  async function send(method, url, { headers = {}, body = undefined } = {}) {
    // Origin and path go apart, so that a path with `..` arrives as it is written.
    const [, origin, path] = /^(https:\/\/[^/]+)(.*)$/.exec(url);
    const reply = await dispatcher.request({ origin, path, method, headers, body });
    const text = await reply.body.text();
    const isJson = text && String(reply.headers["content-type"]).includes("json");
    return { status: reply.statusCode, headers: reply.headers, body: isJson ? JSON.parse(text) : text };
  }

  const postForm = (endpoint, form, tenantId = info.tenantId) =>
    send("POST", `${authority}/${tenantId}/oauth2/v2.0/${endpoint}`, {
      headers: { "content-type": "application/x-www-form-urlencoded" },
      body: String(new URLSearchParams(form)),
    });

  const requestToken = ({ clientId, clientSecret }, scope) =>
    postForm("token", { grant_type: "client_credentials", client_id: clientId, client_secret: clientSecret, scope });

  /** Clients that sign in as this principal, afresh for every call. */
  function as(principal) {
    const token = async (service) => (await requestToken(principal, SCOPES[service])).body.access_token;
    const api =
      (service) =>
      async (method, path, body = undefined, headers = {}) => {
        const isJson = typeof body === "object";
        return send(method, path.startsWith("https:") ? path : info.endpoints[service] + path, {
          headers: {
            authorization: `Bearer ${await token(service)}`,
            ...(isJson && { "content-type": "application/json" }),
            ...headers,
          },
          body: isJson ? JSON.stringify(body) : body,
        });
      };
    return {
      ...principal,
      token,
      fabric: api("fabric"),
      graph: api("graph"),
      dfs: api("oneLake"),
      lake: () =>
        dataLake(
          new ClientSecretCredential(info.tenantId, principal.clientId, principal.clientSecret, identityOptions),
        ),
      sql: async (text, database = info.ready.warehouse.displayName, server = info.ready.sqlHost) =>
        runSql({ server, database, port: sqlPort, ca, token: await token("sql") }, text),
    };
  }

  function dataLake(credential) {
    const service = new DataLakeServiceClient(oneLake, credential, {
      retryOptions: { maxTries: 1 },
      tlsOptions: { ca },
    });
    return service.getFileSystemClient(info.ready.workspaceId);
  }

  const deployer = as(info.deployer);
  return {
    send,
    postForm,
    requestToken,
    identityOptions,
    as,
    deployer,
    runtime: as(info.ready.runtime),
    close: () => dispatcher.destroy(),

    /** A new application with its service principal and a secret. */
    async newPrincipal(properties = {}) {
      const application = (await deployer.graph("POST", "/applications", { displayName: uniqueName(), ...properties }))
        .body;
      const principal = (await deployer.graph("POST", "/servicePrincipals", { appId: application.appId })).body;
      const { secretText, keyId } = (await deployer.graph("POST", `/applications/${application.id}/addPassword`, {}))
        .body;
      return as({
        clientId: application.appId,
        clientSecret: secretText,
        principalId: principal.id,
        objectId: application.id,
        keyId,
      });
    },

    /** Gives the id of a new group with this one member. */
    async newGroupOf({ principalId }) {
      const group = {
        displayName: uniqueName(),
        mailNickname: uniqueName(),
        mailEnabled: false,
        securityEnabled: true,
      };
      const { id } = (await deployer.graph("POST", "/groups", group)).body;
      await deployer.graph("POST", `/groups/${id}/members/$ref`, {
        "@odata.id": `${info.endpoints.graph}/directoryObjects/${principalId}`,
      });
      return id;
    },

    /** Gives the path of a new workspace. */
    async newWorkspace(capacityId = info.capacity.id) {
      return `/workspaces/${(await deployer.fabric("POST", "/workspaces", { displayName: uniqueName(), capacityId })).body.id}`;
    },

    grant: (workspace, id, role, type = "ServicePrincipal") =>
      deployer.fabric("POST", `${workspace}/roleAssignments`, { principal: { id, type }, role }),

    /** Gives the finished warehouse, with its properties. */
    async newWarehouse(workspace, displayName) {
      const { location } = (await deployer.fabric("POST", `${workspace}/warehouses`, { displayName })).headers;
      await eventually(async () => (await deployer.fabric("GET", location)).body.status).toBe("Succeeded");
      const { id } = (await deployer.fabric("GET", `${location}/result`)).body;
      return (await deployer.fabric("GET", `${workspace}/warehouses/${id}`)).body;
    },
  };
}

export const eventually = (read) => expect.poll(read, { timeout: 60_000 });

/** The rows as arrays. Rejects with the server's error, which has its `number`, for a login too. */
export function runSql({ server, database, port, ca, token }, text) {
  const connection = new Connection({
    server,
    authentication: { type: "azure-active-directory-access-token", options: { token } },
    options: {
      port,
      database,
      abortTransactionOnError: null,
      connectTimeout: 60_000,
      cryptoCredentialsDetails: { ca },
    },
  });
  return new Promise((resolve, reject) => {
    const rows = [];
    let number;
    connection.on("error", reject).on("errorMessage", (message) => {
      number = message.number;
    });
    connection.connect((error) => {
      if (error) return reject(Object.assign(error, { number }));
      const statement = new Request(text, (failure) => (failure ? reject(failure) : resolve(rows)));
      connection.execSqlBatch(statement.on("row", (columns) => rows.push(columns.map(({ value }) => value))));
    });
  }).finally(() => connection.close());
}

/** One emulator for a test file. The object is filled before the first test. */
export function useEmulator() {
  const local = {};
  beforeAll(async () => {
    const dir = scratchFolder();
    const emulator = await startEmulator({ dir });
    Object.assign(local, clientsFor(emulator.info), { dir, emulator, info: emulator.info, control: emulator.control });
  });
  afterEach(async () => {
    await local.control.clearFaults();
    await local.control.setCapacityPaused(false);
    await local.control.configure({ entraLagMs: 0, operationMs: 0, nameHoldMs: 0, pageSize: 100 });
  });
  afterAll(async () => {
    await local.close();
    await local.emulator.close();
    rmSync(local.dir, { recursive: true });
  });
  return local;
}
