import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { verify } from "../../runtime/index.js";
import { failure } from "../mirror/support.js";
import { fabdest } from "../support/local.js";
import { initdb } from "../support/postgres.js";
import { useCapture } from "./support.js";
import { large } from "./workload.js";

const TABLES = `CREATE TABLE users (email text PRIMARY KEY, born timestamptz, notes text, "Full Name" text);
  CREATE TABLE orders (id int PRIMARY KEY, email text); CREATE TABLE items (id int PRIMARY KEY);
  INSERT INTO users VALUES ('canary-1', now(), 'canary' || ${large()}, 'Ada'); INSERT INTO orders VALUES (1, 'canary-1')`;
const settings = { hash: ["email", "born"], omit: ["note*"], rename: { "Full Name": "name" } };

describe.skipIf(!initdb)("a PostgreSQL mirror's column rules", () => {
  const db = useCapture();
  const stored = () =>
    readdirSync(db.local.dir, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => readFileSync(join(entry.parentPath, entry.name), "latin1"));

  it("hold for each table that has the column, in loads, changes and `verify`", async () => {
    await db.sql(TABLES);
    await db.run({ settings });
    await db.sql("UPDATE users SET email = 'canary-2'; UPDATE orders SET email = 'canary-2'");
    expect(await db.run({ settings })).toMatchObject({ reloaded: [], said: "" });
    const hash = expect.stringMatching(/^[\da-f]{32,}$/);
    const users = await db.mirrored("users");
    expect(users).toEqual([{ email: hash, born: hash, name: "Ada" }]);
    expect(await db.mirrored("orders")).toEqual([{ id: 1, email: users[0].email }]);
    for (const table of ["users", "orders", "items"]) {
      const found = await verify(
        db.local.runtime,
        { ...db.settings(), ...settings },
        { table: `${db.schema}.${table}` },
      );
      expect(found).toMatchObject({ missing: 0, extra: 0, different: 0 });
    }
    expect(stored().filter((content) => content.includes("canary"))).toEqual([]);
  });

  it("clear a column's values when they are added, and are not lost by a slip", async () => {
    await db.sql(TABLES);
    expect((await failure(db.run({ settings: { omit: ["emial"] } }))).message).toMatch(/None of the tables.*"emial"/);
    expect(await db.slots()).toEqual([]);
    await db.run();
    expect((await db.run({ settings })).reloaded).toEqual(["orders", "users"]);
    expect((await failure(db.run())).message).toMatch(/"email".*under the rule hash/);
    await db.sql("ALTER TABLE orders RENAME email TO mail");
    expect((await failure(db.run({ settings }))).message).toMatch(/1 of 3.*no longer say so of "mail"/s);
    expect(JSON.stringify([await db.mirrored("orders"), await db.mirrored("users")])).not.toContain("canary");
  });

  it("keep an erased user out of later changes and loads", async () => {
    await db.sql(`${TABLES}; INSERT INTO orders VALUES (2, 'other')`);
    const shop = { ...db.settings(), userColumn: "email" };
    const outputs = db.local.file("erasing.json", JSON.stringify({ ...db.local.manifest, mirrors: { shop } }));
    const run = async (...args) =>
      expect(await fabdest([...args, "--outputs", outputs], { cwd: db.local.scratch })).toMatchObject({ status: 0 });
    const left = async () => [await db.mirrored("users"), (await db.mirrored("orders")).map(({ id }) => id)];
    await run("mirror");
    await run("erase", "canary-1");
    await db.sql("INSERT INTO orders VALUES (3, 'canary-1'); ALTER TABLE users ADD n int DEFAULT 1");
    await run("mirror");
    expect(await left()).toEqual([[], [2]]);
  });
});
