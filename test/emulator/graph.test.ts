import { expect, it, onTestFinished } from "vitest";
import { uniqueName, useEmulator } from "./clients.js";

const local = useEmulator();
const graph = (...call) => local.deployer.graph(...call);
const UPSERT = { prefer: "create-if-missing" };

it("upserts an application by a unique name, which stays taken until the application is purged", async () => {
  const path = `/applications(uniqueName='${encodeURIComponent("it''s a/b (1)")}')`;
  const upsert = (headers = UPSERT) => graph("PATCH", path, { displayName: "App" }, headers);
  expect((await upsert({})).status).toBe(404);
  const created = await upsert();
  expect(created).toMatchObject({ status: 201, body: { uniqueName: "it's a/b (1)" } });
  expect(await upsert()).toMatchObject({ status: 204, body: "" });
  expect((await graph("GET", `/applications(appId='${created.body.appId}')`)).body.id).toBe(created.body.id);

  const principal = `/servicePrincipals(appId='${created.body.appId}')`;
  expect((await graph("PATCH", principal, {}, UPSERT)).status).toBe(201);
  expect((await graph("DELETE", path)).status).toBe(204);
  expect((await graph("GET", principal)).body.error.code).toBe("Request_ResourceNotFound");
  expect((await upsert()).body.error.message).toContain("same value for property uniqueName");
  expect((await graph("DELETE", `/directory/deletedItems/${created.body.id}`)).status).toBe(204);
  expect((await upsert()).status).toBe(201);
});

it("filters and pages, and refuses a filter that it does not understand", async () => {
  const displayName = "O'Neil & twin";
  for (let twin = 0; twin < 3; twin++) await graph("POST", "/applications", { displayName });
  await local.control.configure({ pageSize: 2 });
  const first = await graph(
    "GET",
    `/applications?$select=displayName&$filter=${encodeURIComponent("displayName eq 'O''Neil & twin'")}`,
  );
  expect(first.body.value).toHaveLength(2);
  expect((await graph("GET", first.body["@odata.nextLink"])).body).toEqual({ value: [{ displayName }] });
  expect((await graph("GET", "/applications?$filter=true")).status).toBe(400);
});

it("shows a secret once, and never takes one by PATCH", async () => {
  const { objectId, keyId, clientSecret } = await local.newPrincipal();
  const path = `/applications/${objectId}`;
  expect((await graph("GET", path)).body.passwordCredentials).toMatchObject([
    { keyId, hint: clientSecret.slice(0, 3), secretText: null },
  ]);
  expect(JSON.stringify(await local.control.requests())).not.toContain(clientSecret);
  expect((await graph("PATCH", path, { passwordCredentials: [] })).status).toBe(400);
  expect((await graph("POST", `${path}/removePassword`, { keyId })).status).toBe(204);
  expect((await graph("POST", `${path}/removePassword`, { keyId })).body.error.message).toContain(
    "No password credential found with keyId",
  );
});

it("answers with each replication error while a new application lags", async () => {
  await local.control.configure({ entraLagMs: 600_000 });
  const { id, appId } = (await graph("POST", "/applications", { displayName: uniqueName() })).body;
  const createPrincipal = () => graph("POST", "/servicePrincipals", { appId });
  expect((await graph("GET", `/applications/${id}`)).body.error.message).toContain(
    "does not exist or one of its queried",
  );
  expect((await createPrincipal()).body.error.message).toContain("does not reference a valid application object");
  expect((await createPrincipal()).body.error.message).toContain(
    "backing application of the service principal being created",
  );
  await local.control.advanceClock(600);
  const principal = await createPrincipal();
  expect(principal.status).toBe(201);
  const granted = await local.grant(`/workspaces/${local.info.ready.workspaceId}`, principal.body.id, "Viewer");
  expect(granted.body.errorCode).toBe("PrincipalNotFound");
});

it("keeps federated credentials distinct and their names fixed", async () => {
  const path = `/applications/${(await local.newPrincipal()).objectId}/federatedIdentityCredentials`;
  const trust = {
    name: "main",
    issuer: "https://issuer.example",
    subject: "main",
    audiences: ["api://AzureADTokenExchange"],
  };
  const { id } = (await graph("POST", path, trust)).body;
  expect((await graph("POST", path, { ...trust, name: "other" })).status).toBe(400);
  expect((await graph("PATCH", `${path}/${id}`, { name: "renamed" })).status).toBe(400);
  expect((await graph("PATCH", `${path}/${id}`, { subject: "release" })).status).toBe(204);
  expect((await graph("GET", path)).body.value).toMatchObject([{ id, subject: "release" }]);
  await graph("DELETE", `${path}/${id}`);
  expect((await graph("GET", `${path}/${id}`)).status).toBe(404);
});

it("shows a service principal's groups only by memberOf, and deletes it when $ref is left out", async () => {
  const { principalId } = await local.newPrincipal();
  const { id } = await local.control.addGroup({ displayName: uniqueName() });
  const members = `/groups/${id}/members`;
  const add = () =>
    graph("POST", `${members}/$ref`, { "@odata.id": `${local.info.endpoints.graph}/directoryObjects/${principalId}` });
  const remove = () => graph("DELETE", `${members}/${principalId}/$ref`);
  expect((await add()).status).toBe(204);
  expect((await add()).body.error.message).toContain("added object references already exist");
  expect((await graph("GET", members)).body.value).toEqual([]);
  expect((await graph("GET", `/servicePrincipals/${principalId}/memberOf`)).body.value).toMatchObject([{ id }]);
  expect((await remove()).status).toBe(204);
  expect((await remove()).body.error.message).toContain("removed object references do not exist");
  await add();
  await graph("DELETE", `${members}/${principalId}`);
  expect((await graph("GET", `/servicePrincipals/${principalId}`)).status).toBe(404);
});

it("refuses everyone but the deployer", async () => {
  expect(await local.runtime.graph("GET", "/applications")).toMatchObject({
    status: 403,
    body: { error: { code: "Authorization_RequestDenied" } },
  });
});

it("lets Application.ReadWrite.OwnedBy change only what names the caller as its owner", async () => {
  await local.control.configure({ applicationPermission: "OwnedBy" });
  onTestFinished(() => local.control.configure({ applicationPermission: "All" }));
  const { principalId } = local.deployer;
  const owned = { "owners@odata.bind": [`${local.info.endpoints.graph}/directoryObjects/${principalId}`] };
  const upsert = async (path, body) => (await graph("PATCH", path, body, UPSERT)).body;
  const application = (body) => upsert(`/applications(uniqueName='${uniqueName()}')`, { displayName: "App", ...body });
  const [orphan, own] = [await application({}), await application(owned)];
  expect((await graph("POST", `/applications/${orphan.id}/addPassword`, {})).status).toBe(403);
  expect((await graph("POST", `/applications/${own.id}/addPassword`, {})).status).toBe(200);
  expect((await graph("GET", `/applications/${own.id}/owners`)).body.value).toEqual([{ id: principalId }]);
  const principal = await upsert(`/servicePrincipals(appId='${own.appId}')`, {});
  expect((await graph("DELETE", `/servicePrincipals/${principal.id}`)).status).toBe(403);
});
