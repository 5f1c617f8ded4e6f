// The example's analyst signs in, while its table goes through every change. Each test carries on from the one before.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test } from "vitest";
import { checkDeployment } from "../../runtime/doctor/deployment.js";
import { declaredSync, sync } from "../../runtime/index.js";
import { fabdest, root } from "../support/local.js";
import { pulumiCli, pulumiProject } from "../support/pulumi.js";
import { asRuntime, useTenant } from "./support.js";

const { local, tenant } = useTenant();
const example = readFileSync(join(root, "examples/analysts/index.js"), "utf8").replace(/^import \* .*$/m, "");

describe.skipIf(!pulumiCli)("an analyst", () => {
  let project;
  let outputs;
  let analyst;
  let groupId;
  let program = example;
  const change = (...pairs) => {
    for (const [before, after] of pairs) {
      expect(program).toContain(before);
      program = program.replace(before, after);
    }
    return project.write(program);
  };
  const warehouse = () => outputs.destination.warehouses.warehouse;
  const as = (principal, sql) => principal.sql(sql, warehouse().sql.database, warehouse().sql.host);
  const reads = (sql) => as(analyst, sql).catch(({ number }) => number);
  const admin = (sql) => as(tenant.clients.deployer, sql);
  const load = (name, content, from = outputs) => {
    const env = { FABDEST_OUTPUTS: JSON.stringify(from), FABDEST_STATE_DIR: local.scratch };
    return fabdest(["sync", local.file(name, content), "--name", "customers"], { env });
  };
  const findings = (from = outputs) => asRuntime(local, from, checkDeployment);
  const problems = async (from) => (await findings(from)).filter(({ problem }) => problem);
  /** Fails if the analyst ever gets one of the secret values while `work` runs. */
  async function watching(work) {
    let isRunning = true;
    const done = work().finally(() => {
      isRunning = false;
    });
    await local.control.configure({ statementMs: 20 });
    while (isRunning) {
      for (const column of ["email", "mail", "ssn", "score"]) {
        expect(String(await reads(`SELECT ${column} FROM crm.customers`))).not.toMatch(/ada@|078-05|4711/);
      }
    }
    return done;
  }
  afterEach(() => local.control.configure({ statementMs: 0 }));

  test("is kept out until a person has taken the two steps that the output gives and doctor checks", async () => {
    analyst = await tenant.clients.newPrincipal();
    ({ id: groupId } = await local.control.addGroup({ displayName: "Data analysts" }));
    const member = { "@odata.id": `${local.info.endpoints.graph}/directoryObjects/${analyst.principalId}` };
    await tenant.graph("POST", `/groups/${groupId}/members/$ref`, member);
    project = pulumiProject(local).write(program);
    const { log } = await project.preview();
    expect(log).toContain("ALTER TABLE [crm].[customers] ALTER COLUMN [email] ADD MASKED WITH (FUNCTION = 'email()');");
    expect(log).toContain("CREATE OR ALTER VIEW [reports].[customers] AS");
    expect(log).toContain("DENY SELECT ON SCHEMA::[crm] TO [analysts];");
    ({ outputs } = await project.up());
    expect(await load("a.csv", "id,email,ssn,city\n1,ada@example.com,078-05-1120,London\n")).toMatchObject({
      status: 0,
    });

    const [statement, click] = outputs.manualSteps;
    expect(statement).toMatch(/: ALTER ROLE \[analysts\] ADD MEMBER \[Data analysts\];$/);
    expect(click).toMatch(/portal.*warehouse.*Share.*Data analysts/);
    expect(await problems()).toMatchObject([{ status: "failed", remedy: statement }]);
    expect(await findings()).toContainEqual(expect.objectContaining({ check: "sharing", status: "skipped" }));
    expect(await reads("SELECT 1")).toBe(18456);

    const person = await tenant.signInAsPerson(warehouse().item.workspaceId);
    await as(person, statement.replace(/.*: /, ""));
    const asAdmin = { destination: { ...outputs.destination, identity: tenant.deployerIdentity } };
    expect(await problems(asAdmin)).toMatchObject([{ check: "sharing", remedy: click }]);
    await local.control.shareItem({ itemId: warehouse().item.id, principalId: groupId, permission: "Read" });
    expect(await problems(asAdmin)).toEqual([]);
  });

  test("reads the view with the e-mail address masked, and is refused the table", async () => {
    expect(await reads("SELECT * FROM reports.customers")).toEqual([[1, "aXXX@XXXX.com", "London"]]);
    expect(await reads("SELECT id FROM crm.customers")).toBe(229);
    // A Viewer reads all that is not denied, which would include the tables in which rows are staged.
    await tenant.clients.grant(`/workspaces/${warehouse().item.workspaceId}`, groupId, "Viewer", "Group");
    for (const table of ["crm.customers", "fabdest.ledger_v1"]) expect(await reads(`SELECT * FROM ${table}`)).toBe(229);
    const { id } = await tenant.assignmentOf(warehouse().item.workspaceId, groupId);
    await tenant.fabric("DELETE", `/workspaces/${warehouse().item.workspaceId}/roleAssignments/${id}`);
  });

  test("loses what was given by hand, as the view, the mask and the role each find their drift", async () => {
    await admin("ALTER TABLE crm.customers ALTER COLUMN email DROP MASKED");
    await admin("ALTER VIEW reports.customers AS SELECT id, email, ssn FROM crm.customers");
    await admin(
      "REVOKE SELECT ON SCHEMA::crm FROM analysts; GRANT SELECT ON crm.customers TO analysts WITH GRANT OPTION",
    );
    await admin("GRANT UNMASK TO analysts");
    const result = await project.up({ refresh: true });
    expect(result.log).toContain("REVOKE UNMASK FROM [analysts];");
    expect(result.outputs.manualSteps).toEqual([]);
    expect(await reads("SELECT * FROM reports.customers")).toEqual([[1, "aXXX@XXXX.com", "London"]]);
    expect(await reads("SELECT id FROM crm.customers")).toBe(229);
  });

  test("is given the table but for two columns, which the preview says in words", async () => {
    expect(await load("b.jsonl", '{"id":1,"score":4711,"age":36}\n')).toMatchObject({ status: 0 });
    await admin("CREATE VIEW reports.ages AS SELECT * FROM crm.customers");
    const { log } = await change(
      ['grant: ["reports.*"]', 'grant: ["reports.*", "crm.customers"]'],
      ['deny: ["crm.*"]', 'deny: ["crm.customers(ssn, score)"]'],
      ['masks: { "crm', 'masks: { "crm.customers.score": "random(1, 9)", "crm'],
    ).up();
    expect(log).toContain("warning: The role analysts may now read crm.customers.");
    expect(log).toContain("warning: The role analysts is no longer denied crm.*.");
    expect([await reads("SELECT city FROM crm.customers"), await reads("SELECT ssn FROM crm.customers")]).toEqual([
      [["London"]],
      230,
    ]);
  });

  test("never sees a column that the runtime widens", async () => {
    const source = { kind: "file", path: local.file("c.jsonl", '{"id":2,"score":0.5}\n') };
    await watching(() =>
      asRuntime(local, outputs, (runtime) => sync(runtime, { ...declaredSync(runtime, "customers"), source })),
    );
    expect(await admin("SELECT score FROM crm.customers WHERE id = 2")).toEqual([
      [expect.toSatisfy((it) => Number(it) === 0.5)],
    ]);
    expect(await reads("SELECT score FROM crm.customers")).toBe(230);
    expect(String(await reads("SELECT score, age FROM reports.ages WHERE id = 1"))).toMatch(/^\d(\.\d+)?,36$/);
  });

  test("nor one that a deployment alters, renames or copies", async () => {
    const altered = change(
      ['email: "varchar(320)"', 'mail: "varchar(400)"'],
      ['mode: "upsert",', 'mode: "upsert", tableOptions: { renamedColumns: { mail: "email" } },'],
      ['"crm.customers.email"', '"crm.customers.mail"'],
      ["SELECT id, email,", "SELECT id, mail,"],
    );
    await watching(() => altered.up());
    const rebuilt = change(
      ['city: "varchar(100)"', 'city: "varchar(50)"'],
      ["tableOptions: {", "tableOptions: { allowRebuild: true,"],
    );
    ({ outputs } = await watching(() => rebuilt.up()));
    expect(await reads("SELECT mail, city FROM crm.customers WHERE id = 1")).toEqual([["aXXX@XXXX.com", "London"]]);
    expect([await reads("SELECT ssn FROM crm.customers"), await reads("SELECT score FROM crm.customers")]).toEqual([
      230, 230,
    ]);
    expect(await admin("SELECT name FROM sys.tables WHERE name LIKE '%rebuild%'")).toEqual([]);
  });

  test("is told of a mask that goes, and keeps the others after a destroy that keeps the table", async () => {
    const { log } = await change(['"crm.customers.score": "random(1, 9)", ', ""]).up();
    expect(log).toMatch(/warning: masks\["crm.customers.score"\] is removed, which exposes the values/);
    await project.destroy();
    expect(await admin("SELECT name FROM sys.masked_columns")).toEqual([["mail"]]);
    expect(await reads("SELECT id FROM crm.customers")).toBe(229);
    expect(await admin("SELECT DISTINCT state_desc FROM sys.database_permissions")).toEqual([["DENY"]]);
  });
});
