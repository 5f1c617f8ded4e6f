import { expect, test } from "vitest";
import { eraseFromLakehouse } from "../../runtime/jobs/sync/lakehouse/erase.js";
import { useLocal } from "../support/local.js";
import { deltaLogOf } from "./lakehouse-support.js";
import { range, tableOn } from "./support.js";

const local = useLocal();
const { actionsAt, expectNoStrayFiles, namesIn } = deltaLogOf(local);
const erase = async ({ table }, column, ids, dryRun = false) =>
  (await eraseFromLakehouse(local.runtime, { table }, column, { ids, dryRun }))[0].rows;
const versions = async ({ table }) => (await namesIn(`Tables/dbo/${table}/_delta_log`)).length;

test("a user leaves every audience, only files that hold them are rewritten, and the commit names no id", async () => {
  const target = tableOn(local, "lakehouse");
  const rows = (...users) => users.map((user, id) => ({ id, user }));
  await target.sync("add", rows("ada", "Ada", null), { audience: "a" });
  await target.sync("add", rows("lin", "ada"), { audience: "b" });
  await target.sync("add", rows("lin"), { audience: "c" });
  expect([await erase(target, "user", ["ada", "nobody"], true), await versions(target)]).toEqual([2, 3]);
  expect(await erase(target, "user", ["ada", "nobody"])).toBe(2);
  expect((await target.rows("audience, id")).map(({ user }) => user)).toEqual(["Ada", null, "lin", "lin"]);
  const actions = await actionsAt(target.table, 3);
  expect(actions.filter(({ remove }) => remove)).toHaveLength(2);
  expect(JSON.stringify(actions)).not.toMatch(/\bada\b|nobody/i);
  await expectNoStrayFiles(target.table);
});

test("a table of users has none of their keys in its log", async () => {
  const target = tableOn(local, "lakehouse", { key: ["email"], userColumn: "id", audience: "gold" });
  for (const v of [1, 2]) await target.sync("upsert", [{ id: "ada", email: "ada@example.com", v }]);
  const log = JSON.stringify(await Promise.all([0, 1, 2].map((version) => actionsAt(target.table, version))));
  expect([/\bada\b/.test(log), log.includes("gold"), await target.count()]).toEqual([false, true, 1]);
});

test("an id is a number only as it is spelled, and an erasure that finds nothing still takes a version", async () => {
  const target = tableOn(local, "lakehouse");
  expect(await erase(target, "id", ["7"])).toBe(0);
  await target.sync("add", range(6, 8));
  expect([await erase(target, "id", ["007", "8.0", "x"]), await versions(target)]).toEqual([0, 2]);
  expect(await erase(target, "id", ["7"])).toBe(1);
  expect(await target.rows()).toEqual([{ id: "6" }, { id: "8" }]);
});

test("the table remembers which columns hold hashes", async () => {
  const target = tableOn(local, "lakehouse");
  const rows = [{ id: 1, email: "ada@example.com" }];
  await target.sync("upsert", rows, { hash: ["email"] });
  await expect(target.sync("upsert", rows)).rejects.toThrow("holds hashes");
  expect(await target.sync("upsert", rows, { hash: ["email"] })).toMatchObject({ unchanged: 1 });
});
