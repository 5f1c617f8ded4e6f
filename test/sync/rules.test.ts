import { describe, expect, test } from "vitest";
import { hasherOf } from "../../core/privacy/hash.js";
import { eraseFromSync } from "../../runtime/jobs/sync/erase.js";
import { changeErasedList } from "../../runtime/privacy/erased-list.js";
import { useLocal } from "../support/local.js";
import { newTable, objects, refusal, requestsDuring, stages, tableOn } from "./support.js";

const local = useLocal();
const hash = (text) => hasherOf(local.manifest, {}).of(text);
const suppress = (id) =>
  changeErasedList(local.runtime, (users) => {
    users[hash(id)] = { aliases: [], anonymous: [] };
  });

describe.each(["copy", "lakehouse"])("by %s", (route) => {
  const on = route === "copy" ? "warehouse" : route;
  const erase = async ({ table }, ids, dryRun = false) => {
    const runtime = local.connect({ syncs: { s: { on, table, key: ["id"], mode: "add", userColumn: "id" } } });
    return (await eraseFromSync(runtime, "s", { ids, dryRun }))[0].rows;
  };

  test("columns are omitted, hashed and renamed by pattern, and a key can be hashed but not omitted", async () => {
    const target = tableOn(local, route, { omit: ["*phone*"], hash: ["id"], rename: { "x_*": "*" } });
    const rows = [{ x_id: "ada@example.com", home_phone: "555", x_tier: "gold" }];
    await target.sync("upsert", rows);
    expect(await target.sync("mirror", rows)).toMatchObject({ unchanged: 1 });
    expect(await target.rows()).toEqual([{ id: hash("ada@example.com"), tier: "gold" }]);
    const omitted = target.sync("upsert", rows, { omit: ["*id"] });
    await expect(omitted).rejects.toMatchObject(refusal("SETTINGS_INVALID", "cannot be omitted"));
  });

  test("an erasure takes a user out of every audience, by the id's exact spelling and without SQL that shows it", async () => {
    const [texts, numbers] = [tableOn(local, route), tableOn(local, route)];
    expect(await erase(texts, ["canary"])).toBe(0);
    for (const audience of ["a", "b"]) await texts.sync("add", [{ id: "canary" }, { id: "Canary" }], { audience });
    await numbers.sync("add", [{ id: 7 }, { id: 8 }]);
    const sent = await requestsDuring(local, "sql", async () => {
      expect([await erase(texts, ["canary"], true), await texts.count()]).toEqual([2, 4]);
      expect([await erase(texts, ["canary"]), await erase(numbers, ["007", "8", "canary"])]).toEqual([2, 1]);
    });
    expect(sent.join()).not.toContain("canary");
    expect([...(await texts.rows()), ...(await numbers.rows())].map(({ id }) => id)).toEqual(["Canary", "Canary", "7"]);
    expect(await stages(local)).toEqual([]);
  });

  test("a sync by hand is bound by the rules that are declared for its table", async () => {
    const [table, id] = [newTable(), route === "copy" ? 42 : 43];
    const rules = { omit: ["ssn", "absent"], hash: ["Mail"], rename: { Mail: "email" }, userColumn: "id" };
    const runtime = local.connect({ syncs: { s: { on, table: `dbo.${table}`, key: ["id"], mode: "add", ...rules } } });
    const target = tableOn(local, route, { table, columns: { id: "int" } }, runtime);
    await suppress(String(id));
    await target.sync(
      "add",
      ["1", `00${id}`].map((each) => ({ id: each, ssn: "x", email: "a@example.com" })),
    );
    expect(await target.rows()).toEqual([{ id: 1, email: hash("a@example.com") }]);
  });

  test("a user who is erased while a sync reads does not land, then or later", async () => {
    const [target, id] = [tableOn(local, route, { userColumn: "id" }), `gone by ${route}`];
    await target.sync("add", [{ id: "stays" }]);
    async function* overtaken() {
      yield { id };
      await suppress(id);
    }
    const failing = target.sync("add", objects(overtaken(), ["id"]));
    await expect(failing).rejects.toMatchObject({ code: "WRITER_FENCED" });
    expect(await target.sync("add", [{ id }])).toMatchObject({ inserted: 0, erased: 1 });
    expect(await target.rows()).toEqual([{ id: "stays" }]);
  });
});

test("an erasure finds a GUID that is given in capitals, as SQL clients show it", async () => {
  const [target, id] = [tableOn(local, "copy"), "6F9619FF-8B86-D011-B42D-00C04FC964FF"];
  await target.sync("add", [{ id: 1, user: id }], { columns: { user: "uniqueidentifier" } });
  const runtime = local.connect({
    syncs: { s: { table: target.table, key: ["id"], mode: "add", userColumn: "user" } },
  });
  expect(await eraseFromSync(runtime, "s", { ids: [id], dryRun: false })).toMatchObject([{ rows: 1 }]);
  expect(await target.count()).toBe(0);
});

test("an omitted cursor works, and its value is not in the ledger", async () => {
  const [name, target] = [newTable(), tableOn(local, "copy", { omit: ["born"] })];
  await local.execute(
    `CREATE TABLE ${name} (id int, born date); INSERT ${name} VALUES (1, '1970-05-06'), (2, '1987-05-06')`,
  );
  const source = { kind: "fabric", query: `SELECT * FROM ${name}`, cursor: "born" };
  await target.sync("upsert", source);
  expect(await target.sync("upsert", source)).toMatchObject({ read: 1 });
  expect(JSON.stringify(await local.query("SELECT result FROM fabdest.ledger_v1"))).not.toContain("1987-05");
});

test.each(["copy", "lakehouse"])("by %s, a key cannot be plain in one run and hashed in another", async (route) => {
  const [target, rows] = [tableOn(local, route), [{ id: "ada" }]];
  await target.sync("upsert", rows);
  await expect(target.sync("upsert", rows, { hash: ["id"] })).rejects.toThrow("--mode mirror --allow-deletes");
  const guarded = target.sync("mirror", rows, { hash: ["id"], deleteGuard: { minRows: 0 } });
  await expect(guarded).rejects.toMatchObject({ code: "MASS_DELETE_REFUSED" });
  expect(await target.sync("upsert", rows)).toMatchObject({ unchanged: 1 });
  await target.sync("mirror", rows, { hash: ["id"] }, { allowDeletes: true });
  await expect(target.sync("upsert", rows)).rejects.toMatchObject(refusal("CHANGE_REFUSED", "holds hashes"));
  expect(await target.sync("upsert", rows, { hash: ["id"] })).toMatchObject({ unchanged: 1 });
});
