// One Destination's whole life. Each test carries on from the one before.
import { beforeAll, describe, expect, test } from "vitest";
import { fabdest } from "../support/local.js";
import { fabricSpecs, specViolations } from "../support/openapi.js";
import { pulumiCli, pulumiProject } from "../support/pulumi.js";
import { asRuntime, expectNoChanges, useTenant } from "./support.js";

const { local, tenant } = useTenant();

const program = ({ name = "acme", namespace = "web", key = "VBELN", rotation = "1", warehouse = "dw" } = {}) => `
const made = new fabric.Destination("${name}", {
  workspace: { name: "Acme" },
  warehouses: { main: { name: "${warehouse}" } },
  mirroredDatabases: { mirror: { description: "Rotation ${rotation}" } },
  runtime: { identity: { method: "secret", rotation: "${rotation}" } },
  deleteOnDestroy: true,
  events: { web: { namespace: "${namespace}", sources: { site: { writeKey: "canary-write-key" } } } },
  syncs: { people: { table: "crm.people", key: ["id"], mode: "upsert", columns: { id: "int", name: "varchar(20)" } } },
  mirrors: { orders: { table: "orders", key: ["${key}"], columns: { VBELN: "varchar(10)", POSNR: "int" } } },
});
export const destination = made.manifest;
export const { workspaceId, principalId } = made;`;

describe.skipIf(!pulumiCli)("a Destination", () => {
  let project;
  let outputs;
  const logs = [];
  const people = () => asRuntime(local, outputs, (_, query) => query("SELECT id, name, city FROM crm.people"));
  const signsIn = async ({ destination }) =>
    (await tenant.clients.requestToken(destination.identity, "https://graph.microsoft.com/.default")).status === 200;

  beforeAll(async () => {
    await local.control.configure({ applicationPermission: "OwnedBy" });
    const config = { "fabric:clientSecret": { value: local.info.deployer.clientSecret, secret: true } };
    project = pulumiProject(local, { config, env: { AZURE_CLIENT_SECRET: "", FABDEST_RETRIES: "10" } }).write(
      program(),
    );
  });

  test("is previewed with unknown values, and nothing is written", async () => {
    const { log, changes } = await project.preview({ diff: true });
    logs.push(log);
    expect(changes.create).toBe(19);
    expect(log).toContain("CREATE TABLE [crm].[people] ([id] int NOT NULL, [name] varchar(20) NULL);");
    expect(await tenant.requests(/^(PATCH|DELETE|POST \/v1)/)).toEqual([]);
  });

  test("deploys in one run through Entra's lag, 429s, slow operations and lost replies, with no twin", async () => {
    await local.control.configure({ entraLagMs: 1000, operationMs: 500, pageSize: 2 });
    const throttled = { kind: "status", status: 429, code: "RequestBlocked", retryAfterSeconds: 1 };
    await local.control.inject({ service: "fabric", match: "roleAssignments", effect: throttled, times: 2 });
    for (const [service, match] of [
      ["fabric", "^POST /v1/workspaces$"],
      ["fabric", "^POST .*/warehouses$"],
      ["fabric", "^POST .*/lakehouses$"],
      ["fabric", "startMirroring"],
      ["graph", "^PATCH .*uniqueName"],
      ["graph", "^PATCH .*servicePrincipals"],
      ["sql", "^CREATE TABLE \\[crm"],
    ]) {
      await local.control.inject({ service, match, effect: { kind: "loseReply" } });
    }
    const result = await project.up({ diff: true });
    await local.control.configure({ entraLagMs: 0, operationMs: 0 });
    logs.push(result.log);
    outputs = result.outputs;
    expect((await local.control.requests()).filter(({ fault }) => fault)).toHaveLength(9);
    expect(await tenant.workspaces("Acme")).toHaveLength(1);
    expect(await tenant.items(outputs.workspaceId)).toEqual(["dw", "lakehouse", "mirror"]);
    expect(await tenant.applications("fabdest Acme")).toHaveLength(1);
    expect(await tenant.roleOf(outputs.workspaceId, outputs.principalId)).toBe("Contributor");
  });

  test("lets the runtime load with nothing but its outputs", async () => {
    const env = { FABDEST_OUTPUTS: JSON.stringify(outputs), FABDEST_STATE_DIR: local.scratch };
    const file = local.file("people.csv", "id,name,city\n1,Ada,London\n");
    expect(await fabdest(["sync", file, "--name", "people"], { env })).toMatchObject({ status: 0 });
    expect(await people()).toEqual([{ id: 1, name: "Ada", city: "London" }]);
  });

  test("changes nothing in a second run, and the runtime's column is no drift", async () => {
    expectNoChanges(await project.up({ refresh: true }));
  });

  test("keeps secrets out of the state and the logs, and only a stub of code in the state", () => {
    const secrets = [
      local.info.deployer.clientSecret,
      outputs.destination.identity.clientSecret,
      outputs.destination.hashKey,
      "canary-write-key",
    ];
    for (const secret of secrets) expect(project.state() + logs.join()).not.toContain(secret);
    // Every stack's state holds this text, so a release that changes it must still serve the old one.
    expect(project.resources().find(({ type }) => type.endsWith(":Table")).outputs).toMatchObject({
      stateVersion: 1,
      __provider:
        'exports.handler = () => require("node:module").createRequire(process.cwd() + "/")' +
        '("fabric-destination/host").providerFor("Table");',
    });
  });

  test("does not read a paused capacity as a deletion", async () => {
    const before = project.resources().length;
    await local.control.setCapacityPaused(true);
    const { log } = await project.refresh().finally(() => local.control.setCapacityPaused(false));
    expect(log).toContain('The capacity "local" is paused');
    expect(project.resources()).toHaveLength(before);
  });

  test("refuses a changed namespace or mirror key at preview", async () => {
    expect(await project.write(program({ namespace: "site" })).fails("preview")).toMatch(
      /events\.web\.namespace.*It was web.*allowReplace/s,
    );
    expect(await project.write(program({ key: "POSNR" })).fails("preview")).toMatch(
      /key.*cannot change.*allowRebuild/s,
    );
  });

  test("refuses to stop managing what it still uses, which it would delete", async () => {
    const item = await project.write(program().replace('{ name: "dw" }', '{ existing: "dw" }')).fails("preview");
    expect(item).toMatch(/warehouses\.main.*deleteOnDestroy: false/);
    const released = program()
      .replace('mode: "upsert"', 'mode: "upsert", tableOptions: false')
      .replace('table: "orders"', 'table: "orders", tableOptions: false');
    const tables = await project.write(released).fails("preview");
    for (const job of ["syncs.people", "mirrors.orders"])
      expect(tables).toMatch(new RegExp(`${job}.*deleteOnDestroy: false`));
  });

  test("rotates its secret without downtime, renames in place, and never restarts mirroring", async () => {
    const before = outputs;
    await local.control.inject({ service: "graph", match: "addPassword", effect: { kind: "loseReply" } });
    ({ outputs } = await project.write(program({ rotation: "2", warehouse: "renamed" })).up());
    expect(outputs.destination.identity.clientSecret).not.toBe(before.destination.identity.clientSecret);
    expect([await signsIn(before), await signsIn(outputs)]).toEqual([true, true]);
    expect((await tenant.applications("fabdest Acme"))[0].passwordCredentials).toHaveLength(2);
    expect(outputs.destination.warehouses.main.sql.database).toBe("renamed");
    expect(await people()).toHaveLength(1);
    expect(await tenant.requests(/(start|stop)Mirroring/)).toHaveLength(1);
  });

  test("loses no table, role or secret in use when only its Pulumi name changes", async () => {
    const before = outputs;
    const result = await project.write(program({ name: "other", rotation: "2", warehouse: "renamed" })).up();
    outputs = result.outputs;
    expect(result.changes).toMatchObject({ create: 17, delete: 17 });
    expect(outputs).toMatchObject({ workspaceId: before.workspaceId, principalId: before.principalId });
    expect(await tenant.roleOf(outputs.workspaceId, outputs.principalId)).toBe("Contributor");
    expect(await signsIn(before)).toBe(true);
    expect(outputs.destination.hashKey).toBe(before.destination.hashKey);
    expect(await people()).toHaveLength(1);
  });

  test("finds real drift and repairs it", async () => {
    const path = `/workspaces/${outputs.workspaceId}`;
    const { id } = await tenant.assignmentOf(outputs.workspaceId, outputs.principalId);
    await tenant.fabric("PATCH", `${path}/roleAssignments/${id}`, { role: "Admin" });
    await tenant.fabric("PATCH", path, { displayName: "By hand" });
    await tenant.fabric("DELETE", `${path}/lakehouses/${outputs.destination.lakehouses.lakehouse.item.id}`);
    // The deleted lakehouse holds its name for the first attempt.
    const effect = { kind: "status", status: 409, code: "ItemDisplayNameNotAvailableYet" };
    await local.control.inject({ service: "fabric", match: "^POST .*/lakehouses$", effect });
    ({ outputs } = await project.up({ refresh: true }));
    expect(await tenant.requests(/^POST .*\/lakehouses$/)).toContainEqual(expect.objectContaining({ status: 409 }));
    expect(await tenant.roleOf(outputs.workspaceId, outputs.principalId)).toBe("Contributor");
    expect(await tenant.workspaces("Acme")).toHaveLength(1);
    expect(await tenant.items(outputs.workspaceId)).toEqual(["lakehouse", "mirror", "renamed"]);
  });

  test("deletes all that it made, having been told to", async () => {
    await project.destroy({ refresh: true, runProgram: true });
    expect(await tenant.workspaces("Acme")).toEqual([]);
    expect(await tenant.applications("fabdest Acme")).toEqual([]);
  });

  test.skipIf(!fabricSpecs)("sent only what Fabric's OpenAPI files allow", async () => {
    expect(specViolations(await local.control.requests())).toEqual([]);
  });
});
