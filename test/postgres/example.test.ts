import { describe, expect, it } from "vitest";
import { fabdest, jsonLines, useLocal } from "../support/local.js";
import { initdb, usePostgres } from "../support/postgres.js";
import { pulumiCli, pulumiProject } from "../support/pulumi.js";

describe.skipIf(!pulumiCli || !initdb)("the PostgreSQL example", () => {
  const local = useLocal();
  const postgres = usePostgres();

  it("goes from `pulumi up` through a load and changes, to a removal that names the slot", async () => {
    await postgres.execute(`CREATE SCHEMA sales; CREATE TABLE sales.sessions (token text);
      CREATE TABLE sales.orders (id int PRIMARY KEY, total numeric(9,2)); INSERT INTO sales.orders VALUES (1, 1), (2, 2)`);
    const project = pulumiProject(local, { config: { postgresUrl: { value: postgres.url, secret: true } } });
    const { outputs, log } = await project.useExample("postgres").up();
    expect(project.state() + log).not.toContain(postgres.password);
    const path = local.file("outputs.json", JSON.stringify(outputs));
    const run = async (...args) => {
      const { status, stdout, stderr } = await fabdest([...args, "--outputs", path], { cwd: local.scratch });
      expect([status, (stdout + stderr).includes(postgres.password)], stderr).toEqual([0, false]);
      return stdout;
    };

    await run("run", "--once");
    await postgres.execute("UPDATE sales.orders SET total = 2.5 WHERE id = 1; DELETE FROM sales.orders WHERE id = 2");
    expect(await run("mirror", "--wait")).toMatch(/sales.orders: 1 row and 1 delete/);
    expect(jsonLines(await run("query", "SELECT * FROM sales.orders", "--on", "mirror", "--json"))).toEqual([
      { id: 1, total: "2.50" },
    ]);

    expect(await run("status")).toMatch(/sales\.orders.*Retained WAL.*fabdest_shop_/s);

    const removal = await project.destroy();
    await postgres.execute(/SELECT pg_drop_replication_slot.*;/.exec(removal.log)[0]);
    expect(
      (await postgres.execute("SELECT FROM pg_replication_slots UNION ALL SELECT FROM pg_publication")).rows,
    ).toEqual([]);
  });
});
