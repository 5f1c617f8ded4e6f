// Column rules and the hash key, as a stack sees them. Each test carries on from the one before.
import { describe, expect, test } from "vitest";
import { pulumiCli, pulumiProject } from "../support/pulumi.js";
import { useTenant } from "./support.js";

const { local } = useTenant();

const program = (rules = {}, more = {}) => `
export const destination = new fabric.Destination("acme", {
  workspace: { existing: "local" },
  warehouses: { main: { existing: "local_warehouse" } },
  lakehouses: { main: { existing: "local_lakehouse" } },
  syncs: { people: { table: "people", key: ["id"], mode: "upsert", ...${JSON.stringify(rules)},
    columns: { id: "int", email: "varchar(320)", ssn: "varchar(11)", phone: "varchar(20)" } } },
  ...${JSON.stringify(more)},
}).manifest;`;

describe.skipIf(!pulumiCli)("a stack with personal data", () => {
  let project;
  let hashKey;
  const rules = { omit: ["ssn"], hash: ["e*", "phone"] };

  test("says what a new rule leaves stored and how to clear it, and makes room for hashes", async () => {
    project = pulumiProject(local).write(program());
    ({ hashKey } = (await project.up()).outputs.destination);
    expect(hashKey).toMatch(/^[\da-f]{64}$/);
    await local.execute(
      "INSERT INTO people VALUES (1, 'ada@example.com', '078-05-1120', NULL), (2, NULL, '219-09-9999', NULL)",
    );
    const { log, outputs } = await project.write(program(rules)).up({ refresh: true });
    expect(outputs.destination.hashKey).toBe(hashKey);
    expect(log).toContain("ALTER TABLE [dbo].[people] ALTER COLUMN [phone] varchar(64) NULL;");
    expect(log).toContain("dbo.people already stores 2 values of ssn");
    expect(log).toContain("dbo.people already stores 1 values of email");
    for (const [, statement] of log.matchAll(/Clear them with: (.*)/g)) await local.execute(statement);
    expect(await local.query("SELECT COUNT(email) + COUNT(ssn) AS n FROM people")).toEqual([{ n: 0 }]);
  });

  test("refuses to omit a key column", async () => {
    expect(await project.write(program({ omit: ["i*"] })).fails("preview")).toMatch(
      /syncs\.people\.omit: id identifies rows/,
    );
  });

  test("refuses another key unasked, also the one that it would make after a destroy", async () => {
    const other = { hashKey: "canary-0123456789abcdef" };
    const log = await project.write(program(rules, other)).fails("preview");
    expect(log).toMatch(/hashKey: It is not the key that was deployed before.*allowNewHashKey/);
    await project.destroy();
    expect(await project.write(program(rules)).fails("up")).toContain("It is not the key that was deployed before");
    const allowed = await project.write(program(rules, { ...other, allowNewHashKey: true })).up();
    expect(allowed.log).toContain("warning: The hash key changes.");
    expect(allowed.outputs.destination.hashKey).toBe(other.hashKey);
    expect(log + allowed.log + project.state()).not.toContain("canary");
  });
});
