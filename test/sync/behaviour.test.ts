import { describe, expect, test } from "vitest";
import { useLocal } from "../support/local.js";
import { newTable, objects, ROUTES, range, refusal, runtimeFor, stages, tableOn } from "./support.js";

const local = useLocal();
const csv = (text) => ({ kind: "file", path: local.file(`${newTable()}.csv`, text) });

describe.each(ROUTES)("by %s", (route) => {
  test.each([
    ["uniqueidentifier", "0a1b2c3d-0000-4000-8000-00000000000a", "0A1B2C3D-0000-4000-8000-00000000000A"],
    ["time(6)", "13:05", "1:05 PM"],
  ])("a key may be a %s, however it is spelled", async (type, first, second) => {
    const table = tableOn(local, route);
    const rows = [first, second].map((id, v) => ({ id, v }));
    const settings = { columns: { id: type } };
    expect(await table.sync("upsert", rows, settings)).toMatchObject({ inserted: 1, repeated: 1 });
    expect(await table.sync("upsert", rows.slice(0, 1), settings)).toMatchObject({ inserted: 0, updated: 1 });
  });

  test("every type keeps its exact values, also in a row that is rewritten beside them", async () => {
    const columns = {
      id: "bigint",
      amount: "decimal(38,10)",
      at: "datetime2(6)",
      day: "date",
      clock: "time(6)",
      guid: "uniqueidentifier",
      ratio: "float",
      small: "real",
      tiny: "smallint",
      flag: "bit",
      bytes: "varbinary(max)",
      text: "varchar(max)",
    };
    const blank = Object.fromEntries(Object.keys(columns).map((name) => [name, null]));
    const rows = [
      { ...blank, id: "-9223372036854775808", at: "0001-01-01T00:00:00.000001Z", day: "0001-01-01", text: "" },
      { ...blank, id: "1", text: "NULL", bytes: "0x", flag: false },
      { ...blank, id: "9007199254740992" },
      {
        id: "9007199254740993",
        amount: "-1234567890123456789012345678.0123456789",
        at: "9999-12-31T23:59:59.999999Z",
        day: "9999-12-31",
        clock: "23:59:59.999999",
        guid: "01234567-89ab-cdef-0123-456789abcdef",
        ratio: 0.1 + 0.2,
        small: 1.5,
        tiny: -32768,
        flag: true,
        bytes: "0x00ff00",
        text: "'];\ufeff--\\\n\0日本😀 ",
      },
    ];
    const target = tableOn(local, route, { columns });
    await target.sync("upsert", rows);
    expect(await target.sync("upsert", rows)).toMatchObject({ unchanged: 4, updated: 0 });
    rows[1].bytes = "0x00";
    expect(await target.sync("upsert", rows)).toMatchObject({ unchanged: 3, updated: 1 });
    expect(await target.rows()).toEqual(rows);
  });

  test("of repeated keys the last wins, and the counts add up", async () => {
    const target = tableOn(local, route);
    const result = await target.sync("upsert", csv("id,tier\nu1,gold\nu2,gold\nu1,silver\n"));
    expect(result).toMatchObject({ read: 3, inserted: 2, repeated: 1 });
    expect(await target.rows()).toEqual([
      { id: "u1", tier: "silver" },
      { id: "u2", tier: "gold" },
    ]);
  });

  test("fields are renamed, omitted and added, and a column that the source lacks keeps its value", async () => {
    const target = tableOn(local, route);
    await target.sync("upsert", csv("id,note\n1,kept\n"));
    const mapping = { rename: { "Customer No": "id" }, omit: ["ssn"], constants: { origin: "crm", rank: 2 } };
    await target.sync("upsert", csv("ssn,Customer No,city\n9,1,Oslo\n"), mapping);
    expect(await target.rows()).toEqual([{ id: "1", note: "kept", city: "Oslo", origin: "crm", rank: "2" }]);
  });

  test.each([
    ["a value that does not fit", "id,amount\n2,1\n3,1.234\n", ["line 3", '"amount"', "1.234"]],
    ["text over the limit in bytes", `id,name\n2,${"あ".repeat(40)}\n`, ["line 2", '"name"', "120 bytes"]],
    ["a missing key", "id,name\n2,b\n,c\n", ["line 3", '"id"', "key is missing"]],
    ["a blank key", 'id,name\n2,b\n" ",c\n', ["line 3", '"id"', "key is blank"]],
  ])("%s fails the sync before any change", async (_, text, parts) => {
    const target = tableOn(local, route, { columns: { amount: "decimal(9,2)", name: "varchar(100)" } });
    await target.sync("upsert", csv("id,name,amount\n1,a,1.5\n"));
    const source = csv(text.replace("\n", ",extra\n").replace(/(?<!extra)\n/g, ",x\n"));
    const failing = target.sync("mirror", { ...source, decimalMark: "." });
    await expect(failing).rejects.toMatchObject(refusal("VALUE_INVALID", ...parts));
    expect(await target.rows()).toEqual([{ id: "1", name: "a", amount: "1.50" }]);
    expect(await stages(local)).toEqual([]);
  });

  test("a source that breaks off deletes nothing, and creates nothing", async () => {
    async function* broken() {
      yield* range(1, 400);
      throw new Error("connection reset");
    }
    const [old, fresh] = [tableOn(local, route), tableOn(local, route)];
    await old.sync("mirror", range(1, 1000));
    for (const target of [old, fresh]) {
      const failing = target.sync("mirror", objects(broken(), { id: "bigint" }), {}, { allowDeletes: true });
      await expect(failing).rejects.toThrow("connection reset");
    }
    expect([await old.count(), await fresh.exists(), await stages(local)]).toEqual([1000, false, []]);
  });

  test("a mirror that would delete more than half is refused with the counts, and adds no column", async () => {
    const target = tableOn(local, route);
    await target.sync("mirror", range(1, 200));
    const few = range(1, 99, (id) => ({ id, added: "x" }));
    await expect(target.sync("mirror", few)).rejects.toMatchObject(refusal("MASS_DELETE_REFUSED", "101 of the 200"));
    await expect(target.sync("mirror", csv(""))).rejects.toMatchObject(refusal("MASS_DELETE_REFUSED", "empty"));
    const strict = { deleteGuard: { maxPercent: 1 } };
    await expect(target.sync("mirror", range(1, 197), strict)).rejects.toThrow("more than 1%");
    expect(await target.sync("mirror", few, {}, { dryRun: true })).toMatchObject({
      updated: 99,
      deleted: 101,
      refusal: expect.stringContaining("101 of the 200"),
    });
    expect(await target.rows()).toEqual(range(1, 200, (id) => ({ id: String(id) })));
    expect(await target.sync("mirror", range(1, 100))).toMatchObject({ deleted: 100 });
    expect(await target.sync("mirror", csv(""), {}, { allowDeletes: true })).toMatchObject({ deleted: 100 });
    expect(await target.count()).toBe(0);
  });

  test("the guard counts one audience, and a mirror that names none is refused", async () => {
    const target = tableOn(local, route);
    await target.sync("add", range(1, 400), { audience: "large" });
    await target.sync("add", range(1, 100), { audience: "it's small" });
    const shrinking = target.sync("mirror", range(1, 10), { audience: "it's small" });
    await expect(shrinking).rejects.toMatchObject(refusal("MASS_DELETE_REFUSED", "90 of the 100", "it's small"));
    await expect(target.sync("mirror", range(1, 399))).rejects.toThrow("--audience");
    await expect(target.sync("add", range(401, 402))).rejects.toThrow("--audience");
    await target.sync("mirror", csv(""), { audience: "it's small" }, { allowDeletes: true });
    expect(await target.count()).toBe(400);
  });

  test("the table remembers its audience column", async () => {
    const target = tableOn(local, route);
    await target.sync("add", range(1, 3), { audience: "gold", audienceColumn: "segment" });
    await target.sync("add", range(2, 4), { audience: "silver" });
    const rows = await target.rows("segment, id");
    expect(rows.map(({ segment, id }) => segment[0] + id)).toEqual(["g1", "g2", "g3", "s2", "s3", "s4"]);
    for (const settings of [{}, { constants: { segment: "gold" } }]) {
      const unnamed = target.sync("mirror", range(2, 3), settings);
      await expect(unnamed).rejects.toMatchObject(refusal("CHANGE_REFUSED", '"segment"', "--audience"));
    }
    expect(await target.sync("mirror", range(2, 3), { audience: "gold" })).toMatchObject({ deleted: 1 });
    expect(await target.count()).toBe(5);
  });

  test.each(["update", "remove"])("%s never creates a table", async (mode) => {
    const target = tableOn(local, route);
    for (const source of [range(1, 2), csv("id\n"), csv("")]) {
      await expect(target.sync(mode, source)).rejects.toMatchObject(refusal("NOT_FOUND", target.table, "upsert"));
    }
    expect(await target.exists()).toBe(false);
  });

  test("an empty file changes nothing, and a header alone makes the table", async () => {
    const target = tableOn(local, route);
    expect(await target.sync("upsert", csv(""))).toMatchObject({ read: 0, inserted: 0 });
    expect(await target.exists()).toBe(false);
    await target.sync("mirror", csv("id,name\n"));
    expect(await target.count()).toBe(0);
  });

  test("two syncs that create and fill one table at once both end correctly", async () => {
    const table = newTable();
    const [first, second] = [0, 1].map(() => tableOn(local, route, { table }, runtimeFor(local, route)));
    const results = await Promise.all([
      first.sync(
        "upsert",
        range(1, 1100, (id) => ({ id, a: "a" })),
      ),
      second.sync(
        "upsert",
        range(1001, 2000, (id) => ({ id, b: "b" })),
      ),
    ]);
    expect(results[0].inserted + results[1].inserted).toBe(2000);
    const rows = await first.rows();
    expect([rows.length, rows[1050]]).toEqual([2000, { id: "1051", a: "a", b: "b" }]);
  });

  test("rows of the table that share a key are all changed, and are reported", async () => {
    const target = tableOn(local, route);
    await target.sync("upsert", csv("id,land,rate\n1,NO,1\n2,NO,2\n3,SE,3\n"));
    const result = await target.sync("update", csv("land,rate\nNO,2\n"), { key: ["land"] });
    expect(result).toMatchObject({ read: 1, updated: 1, duplicatesInTable: 1 });
    expect((await target.rows()).map(({ rate }) => rate)).toEqual(["2", "2", "3"]);
  });

  test("odd names stay names", async () => {
    const target = tableOn(local, route);
    const text = 'id,a]b,"it\'s ""x""",__proto__,../x\n1,p,q,r,s\n';
    await target.sync("upsert", csv(text));
    await target.sync("upsert", csv(text.replace(",r,", ",R,")));
    expect(JSON.stringify(await target.rows())).toBe(
      String.raw`[{"id":"1","a]b":"p","it's \"x\"":"q","__proto__":"R","../x":"s"}]`,
    );
  });

  test.each([
    [{ key: ["nope"] }, 'no key column "nope"'],
    [{ key: ["email"] }, 'no key column "email"'],
    [{ omit: ["emial"] }, 'no column "emial"'],
    [{ columns: { amout: "int" } }, 'no declared column "amout"'],
    [{ columns: { id: "int" } }, "declared as int"],
    [{ rename: { email: "ID" } }, "Two fields"],
    [{ audience: "gold" }, "--audience-column"],
  ])("the mistake %j is refused", async (settings, message) => {
    const target = tableOn(local, route, { table: `mistakes_${route}` });
    if (!(await target.exists())) await target.sync("upsert", csv("id\n1\n"));
    await expect(target.sync("upsert", csv("id,email\n2,x\n"), settings)).rejects.toThrow(message);
    expect(await target.rows()).toEqual([{ id: "1" }]);
  });
});
