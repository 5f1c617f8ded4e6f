import { describe, expect, test } from "vitest";
import { pulumiCli, pulumiProject } from "../support/pulumi.js";
import { expectNoChanges, useTenant } from "./support.js";

const { local } = useTenant();
const delay = (match, ms) =>
  local.control.inject({ service: "fabric", match, effect: { kind: "delay", ms }, times: Infinity });
const delayWorkspaces = () => delay("^GET /v1/workspaces(\\?|$)", 1500);

describe.skipIf(!pulumiCli)("a lookup that ends after the rest of the program", () => {
  test("keeps what is declared from its result", async () => {
    const { workspaceId, warehouse } = local.info.ready;
    const project = pulumiProject(local).write(`
      fabric.getItem("warehouses", fabric.getWorkspace("${workspaceId}").id, "${warehouse.id}").apply((found) => {
        new fabric.Schema("late", { warehouse: { workspaceId: found.workspaceId, id: found.id }, name: "late" });
      });`);
    await delayWorkspaces();
    await project.up();
    expect(project.resources().map(({ urn }) => urn)).toContainEqual(expect.stringMatching(/Schema::late$/));
    expectNoChanges(await project.preview());
  });

  test.each(["preview", "up"])("fails the %s, although nothing uses its result", async (operation) => {
    await delayWorkspaces();
    const project = pulumiProject(local).write('fabric.getWorkspace("Nowhere");');
    expect(await project.fails(operation)).toMatch(/NOT_FOUND.*Nowhere/);
  });

  test("fails the resources that wait for it", async () => {
    await delayWorkspaces();
    const project = pulumiProject(local).write(
      'new fabric.Destination("acme", { workspace: { existing: "Nowhere" }, warehouses: { main: {} } });',
    );
    expect(await project.fails("preview")).toMatch(/NOT_FOUND.*Nowhere/);
  });

  test("is reported beside one that failed earlier", async () => {
    await delay("^GET .*/mirroredDatabases", 3000);
    const { workspaceId } = local.info.ready;
    const project = pulumiProject(local).write(`
      export const early = fabric.getItem("lakehouses", "${workspaceId}", "no_lake");
      fabric.getItem("mirroredDatabases", "${workspaceId}", "no_mirror");`);
    const log = await project.fails("preview");
    expect(log).toMatch(/NOT_FOUND.*no_lake/);
    expect(log).toMatch(/NOT_FOUND.*no_mirror/);
  });
});
