// A stack among other people's objects, and beside a second stack. Each test carries on from the one before.
import { generate } from "selfsigned";
import { beforeAll, describe, expect, test } from "vitest";
import { pulumiCli, pulumiProject } from "../support/pulumi.js";
import { useTenant } from "./support.js";

const { local, tenant } = useTenant();
const SETTING = "ServicePrincipalAccessGlobalAPIs";
const trust = { name: "cluster", issuer: "https://issuer.example", subject: "loader" };
const certificate = async (days) =>
  (await generate([], { keySize: 2048, notAfterDate: new Date(Date.now() + days * 86_400_000) })).cert;
const setSetting = (body) => tenant.fabric("POST", `/admin/tenantsettings/${SETTING}/update`, body);
const setting = async () => (await tenant.list("/admin/tenantsettings")).find((each) => each.settingName === SETTING);
const groupsOf = async ({ principalId }) =>
  (await tenant.graph("GET", `/servicePrincipals/${principalId}/memberOf`)).value.map(({ id }) => id);

describe.skipIf(!pulumiCli)("a stack that shares a tenant", () => {
  let project;
  let outputs;
  let ready;
  let userId;
  let group;
  /** Has its access before the stack does anything. */
  let guest;
  /** Gets all its access from the stack. */
  let managed;
  let viewer;

  const program = ({ prefix = "a", loader = "Loader", byId = false, admit = false, extraction = '"orders"' } = {}) => `
    const workspaceId = "${ready.workspaceId}";
    export const { manifest: person } = new fabric.Destination("person", {
      workspace: { existing: workspaceId },
      warehouses: { main: { existing: "${ready.warehouse.id}" } },
      lakehouses: { staging: { existing: "${ready.lakehouse.id}" } },
      mirroredDatabases: { mirror: { existing: "${ready.mirroredDatabase.id}" } },
      runtime: { identity: { method: "deviceCode", userId: "${userId}" } },
      events: { web: { namespace: "web", sources: { site: { writeKey: "site" } } } },
    });
    export const { workspaceId: sharedId } = new fabric.Destination("own", {
      workspace: { name: "Shared" },
      lakehouses: { lake: {} },
      runtime: { identity: { method: "managed", principalId: "${managed.principalId}" } },
      mirrors: { orders: { table: "orders", key: ["id"], extraction: { name: ${extraction} } } },
      deleteOnDestroy: true,
    });
    new fabric.Application("guest", { name: "Guest", adopt: true });
    new fabric.FederatedCredential("guest", { clientId: "${guest.clientId}", ...${JSON.stringify(trust)} });
    new fabric.RoleAssignment("guest", { workspaceId, principalId: "${guest.principalId}", role: "Contributor" });
    new fabric.GroupMembership("guest", { group: "Loaders", principalId: "${guest.principalId}" });
    new fabric.RoleAssignment("viewer", { workspaceId, principalId: "${viewer.principalId}", role: "Member",
      adopt: true, removeOnDestroy: true });
    new fabric.GroupMembership("viewer", { group: "Loaders", principalId: "${viewer.principalId}" });
    new fabric.GroupMembership("${prefix}", { group: "${byId ? group.id : "Loaders"}", principalId: "${managed.principalId}" });
    export const { id: clientId } = new fabric.Application("${prefix}", { name: "${loader}" });
    new fabric.ServicePrincipal("principal", { clientId });
    export const { value: clientSecret } = new fabric.ClientSecret("secret", { clientId });
    if (${admit}) new fabric.TenantSetting("it", { group: "Loaders", setting: "${SETTING}", removeOnDestroy: true });`;

  beforeAll(async () => {
    const { clients } = tenant;
    ({ ready } = local.info);
    const workspace = `/workspaces/${ready.workspaceId}`;
    userId = (await tenant.list(`${workspace}/roleAssignments`)).find(({ principal }) => principal.type === "User")
      .principal.id;
    group = await local.control.addGroup({ displayName: "Loaders" });
    const key = (await certificate(10)).replace(/-.*-|\s/g, "");
    const keyCredentials = [{ type: "AsymmetricX509Cert", usage: "Verify", key }];
    guest = await clients.newPrincipal({ displayName: "Guest", keyCredentials });
    [managed, viewer] = [await clients.newPrincipal(), await clients.newPrincipal()];
    await clients.grant(workspace, guest.principalId, "Contributor");
    await clients.grant(workspace, viewer.principalId, "Viewer");
    await tenant.graph("POST", `/groups/${group.id}/members/$ref`, {
      "@odata.id": `${local.info.endpoints.graph}/directoryObjects/${guest.principalId}`,
    });
    await tenant.graph("POST", `/applications/${guest.objectId}/federatedIdentityCredentials`, {
      ...trust,
      audiences: ["api://AzureADTokenExchange"],
    });
    project = pulumiProject(local).write(program());
    ({ outputs } = await project.up());
  });

  test("adopts an application and a role, and makes a person's sign-in", async () => {
    expect(await tenant.applications("Guest")).toMatchObject([{ appId: guest.clientId }]);
    expect(await tenant.roleOf(ready.workspaceId, viewer.principalId)).toBe("Member");
    const { method, clientId } = outputs.person.identity;
    expect(method).toBe("deviceCode");
    const scope = "https://storage.azure.com/user_impersonation";
    const { body } = await tenant.clients.postForm("devicecode", { client_id: clientId, scope });
    await local.control.approveDeviceCode(body.user_code);
    const grant = { grant_type: "urn:ietf:params:oauth:grant-type:device_code", device_code: body.device_code };
    expect(await tenant.clients.postForm("token", { ...grant, client_id: clientId })).toMatchObject({ status: 200 });
  });

  test("previews no replacement while the capacity is paused, or a mirror's setting is unknown", async () => {
    project.write(program({ extraction: 'new fabric.Application("new", { name: "New" }).objectId' }));
    await local.control.setCapacityPaused(true);
    const { log, changes } = await project.preview().finally(() => local.control.setCapacityPaused(false));
    expect(log).toMatch(/not looked up.*Resume the Fabric capacity/);
    expect(Object.keys(changes).sort(), log).toEqual(["create", "same", "update"]);
  });

  test("is refused a group that the tenant setting excludes, and the removal of another's certificate", async () => {
    const other = pulumiProject(local);
    const before = await setting();
    const { enabled, enabledSecurityGroups } = before;
    await setSetting({
      enabled,
      enabledSecurityGroups,
      excludedSecurityGroups: [{ graphId: group.id, name: "Loaders" }],
    });
    other.write(`new fabric.TenantSetting("it", { group: "Loaders", setting: "${SETTING}" });`);
    expect(await other.fails("preview")).toContain("excludes the group Loaders");
    const adopting = { name: "Guest", adopt: guest.clientId, certificates: [await certificate(20)] };
    other.write(`new fabric.Application("it", ${JSON.stringify(adopting)});`);
    expect(await other.fails("preview")).toContain("also trusts a certificate");
  });

  test("rotates a secret that nears its expiry, and turns a setting on for its group alone", async () => {
    const state = JSON.parse(project.cli(["stack", "export"]));
    const secret = state.deployment.resources.find(({ type }) => type.endsWith(":ClientSecret"));
    secret.outputs.issuedAt = new Date(Date.now() - 400 * 86_400_000).toISOString();
    secret.outputs.createdAt = secret.outputs.issuedAt;
    project.cli(["stack", "import"], JSON.stringify(state));
    await setSetting({ enabled: false });
    const before = outputs;
    ({ outputs } = await project.write(program({ loader: "Renamed", admit: true })).up());
    expect(outputs.clientSecret).not.toBe(before.clientSecret);
    for (const each of [before, outputs]) {
      expect((await tenant.clients.requestToken(each, "https://graph.microsoft.com/.default")).status).toBe(200);
    }
    expect(await setting()).toMatchObject({ enabled: true, enabledSecurityGroups: [{ graphId: group.id }] });
  });

  test("does not take Entra's lag after a rotation for a deleted secret", async () => {
    const effect = { kind: "status", status: 404, code: "Request_ResourceNotFound" };
    await local.control.inject({ service: "graph", match: `^GET .*applications.*${outputs.clientId}`, effect });
    const secretOf = () => project.resources().find(({ type }) => type.endsWith(":ClientSecret"));
    const { urn, outputs: before } = secretOf();
    await project.refresh({ target: [urn] });
    expect(await tenant.requests(/^GET .*applications/)).toContainEqual(expect.objectContaining({ fault: "status" }));
    expect(secretOf().outputs.keyId).toBe(before.keyId);
  });

  test("keeps a renamed application, and a membership that is spelled anew, under a new Pulumi name", async () => {
    const renamed = await project.write(program({ prefix: "b", loader: "Renamed", admit: true, byId: true })).up();
    expect(renamed.changes).toMatchObject({ create: 2, delete: 2 });
    expect(await tenant.applications("Renamed")).toMatchObject([{ appId: outputs.clientId }]);
    expect(await groupsOf(managed)).toEqual([group.id]);
  });

  test("takes away on destroy only what it gave, and nothing that a second stack uses", async () => {
    await pulumiProject(local)
      .write(`new fabric.Destination("second", {
        workspace: { existing: "Shared" },
        lakehouses: { lake: { adopt: true } },
        runtime: { identity: { method: "managed", principalId: "${managed.principalId}" } },
      });`)
      .up();
    const { log } = await project.destroy();
    expect(log).toMatch(/The lakehouse lake is kept, as the stack .* manages it now/);
    expect(await tenant.items(outputs.sharedId)).toEqual(["lake"]);
    expect(await tenant.roleOf(outputs.sharedId, managed.principalId)).toBe("Contributor");
    const roles = [userId, guest.principalId, viewer.principalId].map((id) => tenant.roleOf(ready.workspaceId, id));
    expect(await Promise.all(roles)).toEqual(["Contributor", "Contributor", undefined]);
    expect([await groupsOf(guest), await groupsOf(viewer)]).toEqual([[group.id], []]);
    const { value } = await tenant.graph("GET", `/applications/${guest.objectId}/federatedIdentityCredentials`);
    expect(value).toMatchObject([trust]);
    expect(await tenant.applications("Renamed")).toEqual([]);
    expect(await setting()).toMatchObject({ enabled: false, enabledSecurityGroups: [] });
  });
});
