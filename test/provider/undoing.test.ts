// What must not undo a deployment, or lose rows during one. Each test carries on from the one before.
import { describe, expect, test } from "vitest";
import { checkOutputs } from "../../runtime/deployment.js";
import { checkDeployment } from "../../runtime/doctor/deployment.js";
import { fabdest } from "../support/local.js";
import { pulumiCli, pulumiProject } from "../support/pulumi.js";
import { asRuntime, useTenant } from "./support.js";

const { local, tenant } = useTenant();

const FIRST = { id: "int", mail: "varchar(50)", ssn: "varchar(11)" };
const program = ({ columns = FIRST, tableOptions = {}, mirrors = {} } = {}) => `
export const destination = new fabric.Destination("acme", {
  workspace: { existing: "local" },
  warehouses: { main: { existing: "local_warehouse" } },
  lakehouses: { main: { existing: "local_lakehouse" } },
  mirroredDatabases: { main: { existing: "local_mirror" } },
  deleteOnDestroy: true,
  events: { web: { namespace: "web", sources: { site: { writeKey: "site" } } } },
  views: { "reports.signups": { sql: "SELECT user_id FROM web.signed_up" } },
  roles: { analysts: { grant: ["reports.signups"] } },
  syncs: { people: ${JSON.stringify({ table: "people", key: ["id"], mode: "upsert", columns, tableOptions })} },
  mirrors: ${JSON.stringify({ orders: { table: "orders" }, ...mirrors })},
}).manifest;`;

describe.skipIf(!pulumiCli)("a deployment", () => {
  let project;
  let old;
  let current;
  const second = {
    columns: { id: "int", email: "varchar(50)" },
    tableOptions: { dropColumns: ["ssn"], renamedColumns: { email: "mail" }, allowRebuild: true },
  };
  const run = (outputs, ...args) =>
    fabdest(args, { env: { FABDEST_OUTPUTS: JSON.stringify(outputs), FABDEST_STATE_DIR: local.scratch } });
  const rows = (id) => local.file("people.csv", `id,mail,ssn\n${id},ada@example.com,078-05-1120\n`);
  const people = () => local.query("SELECT * FROM people ORDER BY id");

  test("leaves a view of events, and the grant on it, to the first update after a load", async () => {
    const capture = {
      source: { kind: "postgres", url: "postgres://crm:canary@crm.invalid/crm", tables: ["*"], slot: "crm" },
    };
    project = pulumiProject(local).write(program({ mirrors: { capture } }));
    const first = await project.up();
    old = first.outputs;
    expect(first.log).toContain("The view reports.signups is made by the first update after its data has been loaded");
    expect(project.state()).not.toContain("canary");
    const events = local.file("events.jsonl", '{"type":"track","event":"Signed Up","userId":"u1"}\n');
    expect(await run(old, "load", events)).toMatchObject({ status: 0 });
    expect(await run(old, "sync", rows(1), "--name", "people")).toMatchObject({ status: 0 });
  });

  test("says what it drops, and names the slot of a PostgreSQL mirror that it removes", async () => {
    const { log, outputs } = await project.write(program(second)).up();
    current = outputs;
    expect(log).toContain("warning: The column ssn of dbo.people is dropped, with its values.");
    expect(log).toMatch(/mirrors.capture leaves the replication slot crm behind.*pg_drop_replication_slot\('crm'\)/);
    expect(await local.query("SELECT * FROM reports.signups")).toEqual([{ user_id: "u1" }]);
    expect(await local.query("SELECT state_desc FROM sys.database_permissions")).toEqual([{ state_desc: "GRANT" }]);
  });

  test("is not undone by the outputs from before, which say that they are old", async () => {
    const declared = await run(old, "sync", rows(2), "--name", "people");
    expect(declared).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/OUTPUTS_OUTDATED.*older than the deployment/s),
    });
    const unnamed = await run(old, "sync", rows(2), "--table", "people", "--key", "id", "--mode", "upsert");
    expect(unnamed).toMatchObject({ status: 0, stderr: expect.stringContaining("older than the deployment") });
    expect(await run(current, "sync", rows(3), "--name", "people")).toMatchObject({ status: 0 });
    expect(await people()).toEqual([1, 2, 3].map((id) => ({ id, email: "ada@example.com" })));

    const mirror = (name) => asRuntime(local, old, (runtime) => checkOutputs(runtime, { kind: "mirror", name }));
    await expect(mirror("capture")).rejects.toMatchObject({ code: "OUTPUTS_OUTDATED" });
    await mirror("orders");
    expect(await asRuntime(local, old, checkDeployment)).toMatchObject([{ code: "OUTPUTS_OUTDATED" }]);
    expect(await asRuntime(local, current, checkDeployment)).toMatchObject([{ status: "ok" }]);
  });

  test("drops a column again that came back some other way, which doctor sees too", async () => {
    await local.execute("ALTER TABLE people ADD ssn varchar(11) NULL");
    expect(await asRuntime(local, current, checkDeployment)).toContainEqual(
      expect.objectContaining({ check: "dropped columns" }),
    );
    await project.up({ refresh: true });
    expect(Object.keys((await people())[0])).toEqual(["id", "email"]);
  });

  test("loses no row that another writer commits as a rebuild begins, or while it runs", async () => {
    const pause = (match) => local.control.inject({ service: "sql", match, effect: { kind: "delay", ms: 1500 } });
    const reached = (pattern) => expect.poll(() => tenant.requests(pattern), { timeout: 120_000 }).not.toEqual([]);
    await local.control.clearRequests();
    await pause("^EXEC sp_rename N'.dbo...people");
    await pause("^INSERT INTO .dbo...people");
    const update = project
      .write(program({ ...second, columns: { id: "int", email: "varchar(20)" } }))
      .up()
      .catch((error) => error);
    await reached(/^EXEC sp_rename/);
    await local.execute("INSERT INTO people VALUES (4, 'before the lock')");
    await reached(/^INSERT INTO .dbo...people/);
    await local.execute("INSERT INTO people VALUES (5, 'during the copy')");
    const kept = /kept in (dbo\.\w+)/.exec((await update).message)?.[1];
    // On a slow machine the first row may have come after the lock, and then nothing is left over.
    if (kept) {
      await local.execute(`INSERT INTO people SELECT * FROM ${kept} WHERE id NOT IN (SELECT id FROM people)`);
      await local.execute(`DROP TABLE ${kept}`);
    }
    expect((await people()).map(({ id }) => id)).toEqual([1, 2, 3, 4, 5]);
  });

  test("refuses to merge into, or to copy, a table of which a row filter may hide rows", async () => {
    const filter = (comment) =>
      local.execute(
        `CREATE OR ALTER FUNCTION f(@id int) RETURNS TABLE WITH SCHEMABINDING AS RETURN SELECT 1 AS ok WHERE ${comment}`,
      );
    const policy = "CREATE SECURITY POLICY p ADD FILTER PREDICATE dbo.f(id) ON people";
    const merge = () => run(current, "sync", rows(1), "--table", "people", "--key", "id", "--mode", "upsert");
    await filter("@id > 1");
    await local.execute(policy);
    expect(await merge()).toMatchObject({ status: 1, stderr: expect.stringContaining("ROW_FILTER") });
    const narrower = program({ ...second, columns: { id: "int", email: "varchar(19)" } });
    expect(await project.write(narrower).fails("preview")).toContain("ROW_FILTER");
    await local.execute("DROP SECURITY POLICY p");
    await filter("@id > 1 OR USER_NAME() LIKE '%runtime' OR USER_NAME() LIKE 'fabdest%' /* admits fabdest */");
    await local.execute(policy);
    expect(await merge()).toMatchObject({ status: 0 });
    expect(await people()).toHaveLength(5);
  });
});

test.skipIf(!pulumiCli)(
  "a table whose resource is renamed under --target is kept, and one that leaves is not",
  async () => {
    const { workspaceId, warehouse } = local.info.ready;
    const args = {
      warehouse: { workspaceId, id: warehouse.id },
      columns: [{ name: "id", type: "int" }],
      deleteOnDestroy: true,
    };
    const declare = (tables) =>
      Object.entries(tables)
        .map(([key, name]) => `new fabric.Table("${key}", ${JSON.stringify({ ...args, name })});`)
        .join("\n");
    const project = pulumiProject(local).write(declare({ before: "stays", other: "goes" }));
    await project.up();
    const target = project
      .resources()
      .filter(({ type }) => type.endsWith(":Table"))
      .map(({ urn }) => urn);
    const { log } = await project.write(declare({ after: "stays" })).up({ target });
    expect(log).toMatch(/"before" declared is kept, as "after"/);
    expect(await local.query("SELECT name FROM sys.tables WHERE name IN ('stays', 'goes')")).toEqual([
      { name: "stays" },
    ]);
  },
);
