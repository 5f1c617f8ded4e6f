import { randomUUID } from "node:crypto";
import { describe, expect, it } from "vitest";
import { fabricSpecs, specViolations } from "../support/openapi.js";
import { eventually, uniqueName, useEmulator } from "./clients.js";

const local = useEmulator();
const fabric = (...call) => local.deployer.fabric(...call);
const outcome = async (reply) => {
  const { status, body } = await reply;
  return `${status} ${body?.errorCode ?? ""}`.trim();
};
const SLOW = { operationMs: 600_000 };
const finishOperations = () => local.control.advanceClock(600);

function definition(defaultSchema, type = "GenericMirror") {
  const target = { type: "MountedRelationalDatabase", typeProperties: { format: "Delta", defaultSchema } };
  const payload = btoa(JSON.stringify({ properties: { source: { type, typeProperties: {} }, target } }));
  return { parts: [{ path: "mirroring.json", payloadType: "InlineBase64", payload }] };
}

describe("items", () => {
  it("creates a warehouse by an operation on another host, which the API's own host finds too", async () => {
    const workspace = await local.newWorkspace();
    await local.control.configure(SLOW);
    const creationPayload = { collationType: "Latin1_General_100_CI_AS_KS_WS_SC_UTF8" };
    const { status, headers, body } = await fabric("POST", `${workspace}/warehouses`, {
      displayName: "Sales",
      creationPayload,
    });
    expect([status, body, headers["retry-after"]]).toEqual([202, null, "1"]);
    expect(new URL(headers.location).origin).not.toBe(new URL(local.info.endpoints.fabric).origin);
    expect((await fabric("GET", headers.location)).body.status).toBe("Running");
    await finishOperations();
    const done = await fabric("GET", `/operations/${headers["x-ms-operation-id"]}`);
    const result = (await fabric("GET", done.headers.location)).body;
    expect(result).not.toHaveProperty("properties");
    expect((await fabric("GET", `${workspace}/warehouses/${result.id}`)).body.properties).toMatchObject({
      connectionString: "localhost",
      ...creationPayload,
    });
  });

  it("provisions a lakehouse's SQL endpoint later, as an item of its own", async () => {
    const workspace = await local.newWorkspace();
    await local.control.configure(SLOW);
    const create = (body) => fabric("POST", `${workspace}/lakehouses`, body);
    expect(await outcome(create({ displayName: "no-dash" }))).toBe("400 InvalidInput");
    expect(await outcome(create({ displayName: "Lake", creationPayload: { enableSchemas: false } }))).toBe(
      "400 InvalidInput",
    );
    const path = `${workspace}/lakehouses/${(await create({ displayName: "Lake", creationPayload: { enableSchemas: true } })).body.id}`;
    const endpoint = async () => (await fabric("GET", path)).body.properties.sqlEndpointProperties;
    expect(await endpoint()).toEqual({ id: null, connectionString: null, provisioningStatus: "InProgress" });
    await finishOperations();
    const { id } = await endpoint();
    expect((await fabric("GET", `${workspace}/items?type=SQLEndpoint`)).body.value).toMatchObject([
      { id, displayName: "Lake" },
    ]);
    expect(await outcome(fabric("POST", `${workspace}/sqlEndpoints/${id}/refreshMetadata`, {}))).toBe("200");
    expect(await outcome(fabric("GET", `${workspace}/sqlEndpoints`))).toBe("400 PrincipalTypeNotSupported");
    expect(await outcome(fabric("GET", `${path}/tables`))).toBe("400 UnsupportedOperationForSchemasEnabledLakehouse");
  });

  it("takes a mirrored database through its states", async () => {
    const mirrors = `${await local.newWorkspace()}/mirroredDatabases`;
    await local.control.configure(SLOW);
    expect(
      await outcome(fabric("POST", mirrors, { displayName: "Sap", definition: definition("dbo", "Snowflake") })),
    ).toBe("400 CorruptedPayload");
    const path = `${mirrors}/${(await fabric("POST", mirrors, { displayName: "Sap", definition: definition("dbo") })).body.id}`;
    const post = (action, body = undefined) => fabric("POST", `${path}/${action}`, body);
    const status = async () => (await post("getMirroringStatus")).body.status;
    const states = async () => [await status(), await finishOperations().then(status)];

    expect((await fabric("GET", path)).body.properties.sqlEndpointProperties).toBeNull();
    expect(await outcome(post("startMirroring"))).toBe("400 MirroredDatabaseNotReady");
    expect(await states()).toEqual(["Initializing", "Initialized"]);
    await post("startMirroring");
    expect(await states()).toEqual(["Starting", "Running"]);
    expect((await post("updateDefinition", { definition: definition("sap") })).status).toBe(400);

    await local.control.setCapacityPaused(true);
    await local.control.setCapacityPaused(false);
    expect(await states()).toEqual(["Paused", "Paused"]);
    await post("stopMirroring");
    expect(await states()).toEqual(["Stopping", "Stopped"]);

    const { location } = (await post("updateDefinition", { definition: definition("sap") })).headers;
    await finishOperations();
    expect(await outcome(fabric("GET", `${location}/result`))).toBe("400 OperationHasNoResult");
    expect(atob((await post("getDefinition")).body.definition.parts[0].payload)).toContain('"sap"');
  });

  it("keeps names unique for each type, and holds a deleted item's name", async () => {
    const lakehouses = `${await local.newWorkspace()}/lakehouses`;
    await local.control.configure({ nameHoldMs: 600_000 });
    const create = () => fabric("POST", lakehouses, { displayName: "Held" });
    const path = `${lakehouses}/${(await create()).body.id}`;
    expect(await outcome(create())).toBe("409 ItemDisplayNameAlreadyInUse");
    await fabric("DELETE", path);
    expect(await outcome(fabric("GET", path))).toBe("404 ItemNotFound");
    expect((await create()).body).toMatchObject({ errorCode: "ItemDisplayNameNotAvailableYet", isRetriable: true });
    await local.control.advanceClock(600);
    expect(await outcome(create())).toBe("201");
  });

  it("answers 404 for a live item while its capacity is paused", async () => {
    const { workspaceId, warehouse } = local.info.ready;
    await local.control.setCapacityPaused(true);
    expect(await outcome(fabric("GET", `/workspaces/${workspaceId}/warehouses/${warehouse.id}`))).toBe(
      "404 CapacityNotActive",
    );
    expect(await outcome(fabric("POST", `/workspaces/${workspaceId}/warehouses`, { displayName: "W" }))).toBe(
      "400 CapacityNotInActiveState",
    );
    expect((await fabric("GET", `/capacities/${local.info.capacity.id.toUpperCase()}`)).body.state).toBe("Inactive");
  });
});

describe("workspaces", () => {
  it("have unique names, and stay in their region once they hold items", async () => {
    expect(await outcome(fabric("POST", "/workspaces", { displayName: "LOCAL" }))).toBe(
      "409 WorkspaceNameAlreadyExists",
    );
    const workspace = `/workspaces/${(await fabric("POST", "/workspaces", { displayName: uniqueName() })).body.id}`;
    const addItem = () => outcome(fabric("POST", `${workspace}/lakehouses`, { displayName: "Lake" }));
    const assign = (capacityId) => outcome(fabric("POST", `${workspace}/assignToCapacity`, { capacityId }));
    expect(await addItem()).toBe("400 WorkspaceHasNoCapacityAssigned");
    expect(await assign((await local.control.addCapacity({ displayName: "far", region: "East US" })).id)).toBe("202");
    await eventually(async () => (await fabric("GET", workspace)).body).toMatchObject({
      capacityAssignmentProgress: "Completed",
      capacityRegion: "East US",
    });
    expect(await addItem()).toBe("201");
    expect(await assign(local.info.capacity.id)).toBe("400 InvalidInput");
    await fabric("DELETE", workspace);
    expect(await outcome(fabric("GET", workspace))).toBe("404 WorkspaceNotFound");
  });

  it("enforce roles, held directly or through a group", async () => {
    const workspace = await local.newWorkspace();
    const principal = await local.newPrincipal();
    const assignmentOf = async ({ principalId }) => {
      const { value } = (await fabric("GET", `${workspace}/roleAssignments`)).body;
      return `${workspace}/roleAssignments/${value.find((each) => each.principal.id === principalId).id}`;
    };
    const addItem = () => outcome(principal.fabric("POST", `${workspace}/lakehouses`, { displayName: uniqueName() }));
    expect((await principal.fabric("GET", "/workspaces")).body.value).toEqual([]);
    expect(await outcome(local.grant(workspace, principal.clientId, "Viewer"))).toBe("400 PrincipalNotFound");
    expect(await outcome(local.grant(workspace, principal.principalId, "Viewer"))).toBe("201");
    expect(await outcome(local.grant(workspace, principal.principalId, "Member"))).toBe(
      "409 PrincipalAlreadyHasWorkspaceRolePermissions",
    );
    expect(await addItem()).toBe("403 InsufficientPrivileges");

    await local.grant(workspace, await local.newGroupOf(principal), "Contributor", "Group");
    expect(await addItem()).toBe("201");
    const own = await assignmentOf(principal);
    const byPrincipal = `${workspace}/roleAssignments/${principal.principalId}`;
    expect(await outcome(fabric("GET", byPrincipal))).toBe("404 EntityNotFound");
    expect(await outcome(principal.fabric("GET", own))).toBe("403 InsufficientPrivileges");

    await fabric("PATCH", own, { role: "Member" });
    const promotion = { principal: { id: local.runtime.principalId, type: "ServicePrincipal" }, role: "Admin" };
    expect(await outcome(principal.fabric("POST", `${workspace}/roleAssignments`, promotion))).toBe(
      "403 InsufficientPrivileges",
    );
    expect((await fabric("DELETE", await assignmentOf(local.deployer))).status).toBe(400);
  });

  it("page their items, and catch a token that was encoded twice", async () => {
    await local.control.configure({ pageSize: 3 });
    const items = `/workspaces/${local.info.ready.workspaceId}/items`;
    const { value, continuationToken, continuationUri } = (await fabric("GET", items)).body;
    const last = (await fabric("GET", continuationUri)).body;
    expect([value.length, last.value.length, last.continuationUri]).toEqual([3, 2, undefined]);
    expect((await fabric("GET", `${items}?continuationToken=${continuationToken}`)).body).toEqual(last);
    expect((await fabric("GET", `${items}?continuationToken=${encodeURIComponent(continuationToken)}`)).status).toBe(
      400,
    );
  });
});

it("gates service principals by tenant settings, which an update replaces whole", async () => {
  const member = await local.newPrincipal();
  const groups = [{ graphId: await local.newGroupOf(member), name: "allowed" }];
  const update = (setting) =>
    fabric("POST", "/admin/tenantsettings/ServicePrincipalAccessPermissionAPIs/update", setting);
  const access = () =>
    Promise.all([member, local.runtime].map((caller) => outcome(caller.fabric("GET", "/workspaces"))));
  expect(await outcome(member.fabric("POST", "/workspaces", { displayName: uniqueName() }))).toBe("401 Unauthorized");
  expect(await outcome(member.fabric("GET", "/admin/tenantsettings"))).toBe("403 Forbidden");
  await update({ enabled: true, enabledSecurityGroups: groups });
  expect(await access()).toEqual(["200", "401 Unauthorized"]);
  await update({ enabled: true, excludedSecurityGroups: groups });
  expect(await access()).toEqual(["401 Unauthorized", "200"]);
  await update({ enabled: true });
  expect(await access()).toEqual(["200", "200"]);
});

it("refuses routes, parameters and members that it does not know", async () => {
  expect(await outcome(fabric("GET", "/connections"))).toBe("404 NotFound");
  expect(await outcome(fabric("GET", "/workspaces?name=local"))).toBe("400 InvalidInput");
  expect((await fabric("POST", "/workspaces", { displayName: "x", region: "East US" })).body.message).toContain(
    "region",
  );
  expect(await outcome(fabric("POST", "/workspaces", "{", { "content-type": "application/json" }))).toBe(
    "400 InvalidInput",
  );
});

describe("faults", () => {
  const create = (displayName) => fabric("POST", "/workspaces", { displayName });
  const inject = (effect, rest = {}) =>
    local.control.inject({ service: "fabric", match: "^POST /v1/workspaces$", effect, ...rest });

  it("strike the chosen requests, and are logged", async () => {
    await local.control.clearRequests();
    await inject({ kind: "status", status: 429, retryAfterSeconds: 7 }, { skip: 1, times: 2 });
    const replies = [];
    for (let attempt = 0; attempt < 4; attempt++) replies.push(await create(uniqueName()));
    expect(replies.map(({ status }) => status)).toEqual([201, 429, 429, 201]);
    expect(replies[1].headers).toMatchObject({ "retry-after": "7", "x-ms-public-api-error-code": "RequestBlocked" });
    const logged = (await local.control.requests()).filter(({ service }) => service === "fabric");
    expect(logged.map(({ fault }) => fault)).toEqual([undefined, "status", "status", undefined]);
  });

  it.each([
    ["drop", 201],
    ["loseReply", 409],
  ])("%s closes the connection, and a second try gets %i", async (kind, status) => {
    const name = uniqueName();
    await inject({ kind });
    await expect(create(name)).rejects.toThrow();
    expect((await create(name)).status).toBe(status);
  });

  it("can hold a reply back after the work is done", async () => {
    const name = uniqueName();
    await inject({ kind: "delay", ms: 600_000, afterWork: true });
    const held = create(name).then(
      () => "answered",
      () => "closed",
    );
    await eventually(async () => JSON.stringify((await fabric("GET", "/workspaces")).body)).toContain(name);
    expect(await Promise.race([held, "waiting"])).toBe("waiting");
  });

  it("are refused where they cannot strike", async () => {
    await expect(inject({ kind: "error", number: 1 })).rejects.toThrow("is for sql");
  });
});

describe.skipIf(!fabricSpecs)("the OpenAPI files", () => {
  it("allow every request and reply of a whole deployment", async () => {
    await local.control.clearRequests();
    const workspace = await local.newWorkspace();
    const warehouse = await local.newWarehouse(workspace, uniqueName());
    const create = async (collection, body) =>
      (await fabric("POST", `${workspace}/${collection}`, { displayName: uniqueName(), ...body })).body.id;
    const lakehouse = `${workspace}/lakehouses/${await create("lakehouses", {})}`;
    const mirror = `${workspace}/mirroredDatabases/${await create("mirroredDatabases", { definition: definition("dbo") })}`;
    const item = `${workspace}/items/${await create("items", { type: "Lakehouse" })}`;
    const endpoint = `${workspace}/sqlEndpoints/${(await fabric("GET", lakehouse)).body.properties.sqlEndpointProperties.id}`;
    const assignment = (await local.grant(workspace, local.runtime.principalId, "Viewer")).headers.location;
    const owned = [`${workspace}/warehouses/${warehouse.id}`, lakehouse, mirror, item, workspace];
    const lists = ["items", "warehouses", "lakehouses", "mirroredDatabases", "roleAssignments"].map(
      (name) => `${workspace}/${name}`,
    );
    await local.control.configure({ pageSize: 2 });

    const calls = [
      ...[
        "/capacities",
        "/workspaces",
        "/admin/tenantsettings",
        `${lakehouse}/tables`,
        assignment,
        ...lists,
        ...owned,
      ].map((path) => ["GET", path]),
      ...[owned[0], endpoint].map((path) => ["GET", `${path}/connectionString`]),
      ...owned.map((path) => ["PATCH", path, { displayName: uniqueName(), description: "Changed" }]),
      ["POST", `${mirror}/updateDefinition`, { definition: definition("sap") }],
      ...["getDefinition", "startMirroring", "getMirroringStatus", "getTablesMirroringStatus", "stopMirroring"].map(
        (action) => ["POST", `${mirror}/${action}`],
      ),
      ["POST", `${endpoint}/refreshMetadata`, {}],
      ["POST", `${workspace}/assignToCapacity`, { capacityId: local.info.capacity.id }],
      ["POST", "/admin/tenantsettings/OneLakeForThirdParty/update", { enabled: true }],
      ["PATCH", assignment, { role: "Contributor" }],
      ...[assignment, ...owned].map((path) => ["DELETE", path]),
    ];
    for (const call of calls) expect((await fabric(...call)).status, call.join(" ")).toBeLessThan(300);
    await fabric("GET", `/workspaces/${randomUUID()}`);
    expect(specViolations(await local.control.requests())).toEqual([]);
  });

  it("catch a request or a reply that strays", () => {
    const stray = {
      service: "fabric",
      text: "POST /v1/workspaces?force=1",
      status: 201,
      requestBody: { name: "x" },
      replyBody: { id: "1", displayName: "x" },
    };
    expect(specViolations([stray]).map((line) => line.split(": ")[1])).toEqual([
      "unknown parameter force",
      "request must have required property 'displayName'",
      "request must NOT have additional properties name",
      'reply/id must match format "uuid"',
    ]);
  });
});
