import { describe, expect, test } from "vitest";
import { pulumiCli, pulumiProject } from "../support/pulumi.js";
import { useTenant } from "./support.js";

const { local, tenant } = useTenant();
const declaring = (args) => pulumiProject(local).write(`new fabric.Destination("acme", ${args});`);

describe.skipIf(!pulumiCli)("a preview", () => {
  test("names the property of each mistake, and an update makes nothing", async () => {
    const log = await declaring(`{
      workspace: { name: "Admin monitoring" },
      lakehouses: { staging: { name: "my-lake" } },
      runtime: { role: "Viewer" },
      masks: { email: "email()", "crm.people.born": "datetime()" },
      roles: { analysts: { grant: ["crm"] } },
      event: { web: { sources: { site: { writeKey: "canary-write-key" } } } },
      events: { web: { namespace: "web", sources: {}, schedule: { startAt: "25:00" }, mdoe: "merge" } },
      syncs: { people: { table: "a/b", key: ["id"], mode: "upsert", columns: { id: "nvarchar(10)" } } },
    }`).fails("up");
    for (const line of [
      /workspace\.name.*reserves/,
      /lakehouses\.staging\.name.*letters, digits/,
      /runtime\.role.*Contributor/,
      /masks\.email.*SCHEMA\.TABLE\.COLUMN/,
      /crm\.people\.born.*default\(\), email\(\)/,
      /roles\.analysts\.grant\[0\].*SCHEMA\.\*/,
      /events\.web\.schedule\.startAt.*HH:MM/,
      /events\.web\.mdoe.*No such property/,
      /syncs\.people\.table.*slash/,
      /syncs\.people\.columns\.id.*Use varchar/,
    ]) {
      expect(log).toMatch(line);
    }
    expect(log).not.toContain("canary-write-key");
    expect(await tenant.requests(/^(PATCH|POST \/v1)/)).toEqual([]);
  });

  test("refuses a host that is not a Fabric warehouse's, two items of one name, and sources that it cannot reach or keep secret", async () => {
    const log = await declaring(`{
      workspace: { name: "Hosts" },
      warehouses: { a: { host: "sql.invalid", database: "dw" }, sales: {} },
      lakehouses: { sales: {} },
      syncs: { model: { on: "lakehouse", table: "t", key: ["id"], mode: "upsert", source: { kind: "fabric", query: "SELECT 1" } } },
      mirrors: {
        a: { table: "a", source: { kind: "folder", path: "lakehouse://other/Files/a" } },
        b: { table: "b", source: { kind: "folder", path: "https://acme.blob.core.windows.net/b?sig=canary" } },
      },
    }`).fails("preview");
    expect(log).toMatch(/warehouses\.a\.host.*not the host of a Fabric warehouse/);
    expect(log).toMatch(/lakehouses\.sales\.name.*warehouses\.sales has this name/);
    expect(log).toMatch(/syncs\.model\.source\.item: Name one of the warehouses: a, sales/);
    expect(log).toMatch(/mirrors\.a\.source\.path: Name one of the lakehouses: sales/);
    expect(log).toMatch(/mirrors\.b\.source\.path.*store\.sas/);
    expect(log).not.toContain("canary");
  });

  test("is not tripped by unknown values", async () => {
    const project = pulumiProject(local).write(`
      const unknown = new fabric.Application("source", { name: "Source" }).objectId;
      const later = (value) => unknown.apply(() => value);
      new fabric.Destination("acme", {
        workspace: { name: later("Later") },
        warehouses: { main: { host: later("localhost"), database: later("dw") } },
        runtime: { role: later("Contributor") },
        events: { web: { namespace: later("web"), sources: { a: { writeKey: later("a") }, b: { writeKey: later("b") } },
          schedule: { everyMinutes: later(5), startAt: later("01:00") }, jsonPaths: later([]) } },
        mirrors: { orders: { table: later("orders"), key: later(["id"]), columns: { id: later("int") } } },
      });
      new fabric.Table("t", { warehouse: { workspaceId: unknown, id: unknown }, name: "t", primaryKey: ["id"],
        columns: [{ name: later("id"), type: later("int") }] });`);
    expect((await project.preview()).changes.create).toBeGreaterThan(10);
  });

  test("refuses to take over a workspace unasked", async () => {
    const { displayName } = await tenant.fabric("GET", `/workspaces/${local.info.ready.workspaceId}`);
    expect(await declaring(`{ workspace: { name: "${displayName}" } }`).fails("preview")).toContain("adopt: true");
  });

  test("refuses a lakehouse in another region than the warehouse", async () => {
    await local.control.addCapacity({ displayName: "far", region: "Japan East" });
    const log = await declaring(`{
      workspace: { name: "Here", capacity: "local" },
      workspaces: { there: { name: "There", capacity: "far" } },
      warehouses: { main: {} },
      lakehouses: { staging: { workspace: "there" } },
    }`).fails("preview");
    expect(log).toMatch(/warehouses\.main\.staging.*The lakehouse is in Japan East/);
  });
});
