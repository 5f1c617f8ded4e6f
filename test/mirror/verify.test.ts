import fc from "fast-check";
import { describe, expect, it, onTestFinished } from "vitest";
import { mirror, verify } from "../../runtime/index.js";
import { jsonLines, useLocal } from "../support/local.js";
import { startSap } from "./mock-sap.js";
import { dropFolder, failure, interrupted, mirroring } from "./support.js";

const local = useLocal();
const { send, rows, numbers, fileSettings } = mirroring(local);
const EQUAL = { missing: 0, extra: 0, different: 0, repaired: false };
const check = (table, text, settings = {}, options = {}, runtime = local.runtime) =>
  verify(runtime, fileSettings(table, text, { key: [], ...settings }), options);
const csv = (entries) => `id,v\n${[...entries].map((entry) => `${entry}\n`).join("")}`;
const many = (count) => csv(Array.from({ length: count }, (_, id) => [id, "a"]));

describe("fabdest verify", () => {
  it("prints what is missing, extra and different, and repairs just that", async () => {
    await send("audited", 'id,v\n1,same\n2,old\n3,extra\n5,""\n');
    const file = local.file("audited.csv", "id,v\n5,\n4,missing\n2,new\n1,same\n");
    const run = (...more) => local.fabdest(["verify", file, "--table", "audited", ...more]);
    const found = await run();
    expect(found.status).toBe(1);
    expect(found.stdout.trim().split("\n").sort()).toEqual([
      "dbo.audited has 4 rows: 1 missing, 1 extra, 2 different. --repair publishes what makes it equal.",
      'different id "2": v is "old", and "new" in the source',
      'different id "5": v is "", and NULL in the source',
      'extra     id "3"',
      'missing   id "4"',
    ]);
    expect(await numbers("audited")).toEqual([1]);
    const repaired = await run("--repair", "--wait", "--json");
    expect(repaired.status).toBe(0);
    expect(jsonLines(repaired.stdout)).toContainEqual({
      kind: "different",
      key: { id: "2" },
      source: { v: "new" },
      table: { v: "old" },
    });
    expect(jsonLines(repaired.stdout).at(-1)).toMatchObject({ table: "dbo.audited", repaired: true });
    expect(await run("--repair")).toMatchObject({ status: 0, stdout: "dbo.audited equals its source: 4 rows.\n" });
    expect(await numbers("audited")).toEqual([1, 2]);
  });
});

describe("verify", () => {
  it("compares every type to its last digit, whatever its spelling", async () => {
    const types = {
      big: ["bigint", "9007199254740993", "9007199254740992"],
      amount: ["decimal(38,10)", "1234567890123456789012345678.0000000001", "1234567890123456789012345678"],
      ratio: ["float", "0.1", "0.10000000000000002"],
      single: ["real", "0.1", "0.2"],
      small: ["smallint", "-7", "7"],
      flag: ["bit", "true", "0"],
      day: ["date", "0001-01-01", "9999-12-31"],
      at: ["datetime2(6)", "9999-12-31T23:59:59.999999Z", "9999-12-31T23:59:59.999998Z"],
      clock: ["time(3)", "10:00:00.120", "10:00:00.121"],
      guid: ["uniqueidentifier", "6F9619FF-8B86-D011-B42D-00C04FC964FF", "6f9619ff-8b86-d011-b42d-00c04fc964fe"],
      bytes: ["varbinary(9)", "0x00ff", "0x00"],
      text: ["varchar(20)", "\ufeffå😀 ", "\ufeffå😀"],
      padded: ["char(4)", "a", "A"],
    };
    const columns = Object.fromEntries(Object.entries(types).map(([name, [type]]) => [name, type]));
    const file = (at) =>
      `id,${Object.keys(types)}\n1,${Object.values(types).map((values) => values[at])}\n2${",".repeat(Object.keys(types).length)}\n`;
    await send("typed", file(1), { columns });
    expect(await check("typed", file(1))).toMatchObject(EQUAL);
    const found = [];
    await check("typed", file(2), {}, { repair: true, onDifference: (each) => found.push(each) });
    expect(found.map(({ source }) => Object.keys(source))).toEqual([Object.keys(types)]);
    expect(await check("typed", file(2))).toMatchObject(EQUAL);
  });

  it("agrees with a model, however little of the source it holds at once", async () => {
    const table = fc.dictionary(fc.stringMatching(/^[aAb][aAb ]{0,3}$/), fc.constantFrom("x", "y", ""), {
      maxKeys: 60,
      minKeys: 1,
    });
    let count = 0;
    const story = async (held, source, partBytes) => {
      const name = `model${++count}`;
      await send(name, csv(Object.entries(held)));
      const found = { missing: [], extra: [], different: [] };
      const options = { partBytes, repair: true, onDifference: ({ kind, key }) => found[kind].push(key.id) };
      await check(name, csv(Object.entries(source)), { allowDeletes: true }, options);
      const keys = (all, passes) => Object.keys(all).filter(passes).sort();
      expect(Object.values(found).map((ids) => ids.sort())).toEqual([
        keys(source, (id) => !(id in held)),
        keys(held, (id) => !(id in source)),
        keys(held, (id) => id in source && source[id] !== held[id]),
      ]);
      expect(Object.fromEntries((await rows(name)).map(({ id, v }) => [id, v ?? ""]))).toEqual({ ...source });
    };
    await fc.assert(fc.asyncProperty(table, table, fc.constantFrom(16, 500, undefined), story), {
      numRuns: 8,
      seed: 1,
      endOnFailure: true,
    });
  });

  it("counts the rows of a table without a key, and can only add to it", async () => {
    await send("keyless", "v\na\na\nb\n", { key: [] });
    expect(await check("keyless", "v\na\nb\nb\n")).toMatchObject({ missing: 1, extra: 1 });
    expect((await failure(check("keyless", "v\na\nb\n", {}, { repair: true }))).message).toMatch(/has no key/);
    await check("keyless", "v\nb\na\nb\na\n", {}, { repair: true });
    expect((await rows("keyless")).map(({ v }) => v)).toEqual([..."aabb"]);
  });

  it("finds a key that the table has twice", async () => {
    await send("doubled", "id,v\n1,a\n1,a\n2,b\n", { key: [] }, { wait: true });
    expect(await check("doubled", "id,v\n1,a\n2,b\n", { key: ["id"] }, { repair: true })).toMatchObject({ extra: 1 });
    expect(await rows("doubled")).toHaveLength(2);
  });

  it("compares a column that the table lacks, and names one that the source lacks", async () => {
    await send("columns", "id,v\n1,a\n2,b\n");
    expect(await check("columns", "id,v,w\n1,a,\n2,b,new\n", {}, { repair: true })).toMatchObject({ different: 1 });
    expect(await check("columns", "id,v\n1,a\n2,b\n")).toMatchObject({ ...EQUAL, uncompared: ["w"] });
    expect((await failure(check("columns", "id,v\n1,a\n2,c\n", {}, { repair: true }))).message).toMatch(/would erase/);
  });

  it("takes a folder's extract with the changes after it, and leaves the folder's job where it was", async () => {
    const folder = dropFolder(local, "watched");
    const mirrors = { watched: { table: "watched", source: { kind: "folder", path: folder.path, settleSeconds: 0 } } };
    const audit = (options) => verify(local.connect({ mirrors }), "watched", options);
    folder.put("1_part1.csv", "id,v\n1,a\n2,a\n");
    folder.put("1_part2.csv", "id,v\n3,a\n");
    folder.put("2.csv", "id,v,TS_OPERATION\n1,b,U\n2,,D\n");
    await folder.run();
    expect(await audit()).toMatchObject({ ...EQUAL, rows: 2 });
    await send("watched", "id,v\n2,stray\n");
    expect(await audit({ repair: true })).toMatchObject({ extra: 1, repaired: true });
    expect(await folder.run()).toMatchObject({ files: 0 });
    folder.remove("2.csv");
    expect((await failure(audit({ repair: true }))).message).toMatch(/the folder lacks 1/);
  });

  it("takes the newest of a key's changes, in whatever order they are written", async () => {
    const text = "id,v,TS_OPERATION,TS_SEQUENCE_NUMBER\n1,a,,1\n2,new,U,3\n2,old,U,2\n";
    await send("numbered", text);
    expect(await check("numbered", text)).toMatchObject({ ...EQUAL, rows: 2 });
  });

  it("reads all of an ODP service, and leaves its subscription alone", async () => {
    const sap = await startSap();
    onTestFinished(() => sap.close());
    const source = { kind: "odp", url: sap.url, client: "100", user: sap.user, password: "canary-7Qx" };
    const settings = { table: "orders", key: ["VBELN"], source };
    for (const VBELN of ["01", "02"]) sap.put({ VBELN, NETWR: "1.00" });
    await mirror(local.runtime, settings);
    sap.put({ VBELN: "01", NETWR: "2.00" });
    expect(await verify(local.runtime, settings)).toMatchObject({ ...EQUAL, different: 1 });
    expect(await mirror(local.runtime, settings)).toMatchObject({ upserts: 1 });
    expect(await verify(local.runtime, settings)).toMatchObject(EQUAL);
  });

  it("waits for rows that Fabric has yet to apply", async () => {
    await local.control.configure({ mirroringPollMs: 600_000 });
    await local.control.applyMirroring();
    await send("lagging", many(2));
    expect((await failure(check("lagging", many(2), {}, { waitSeconds: 0 }))).code).toBe("MIRROR_NOT_APPLIED");
    await local.control.configure({ mirroringPollMs: 50 });
    await local.control.applyMirroring();
    expect(await check("lagging", many(2))).toMatchObject(EQUAL);
  });

  it.each([
    [many(5), /would delete 35 of its 40 rows.*--allow-deletes/],
    ["id,v\n", /would delete 40/],
    ["", /no full extract/],
    ["id,v,TS_OPERATION\n1,b,U\n", /no full extract/],
    [`${many(40)}1,b\n`, /same key \(id "1"\)/],
    [`${many(40)}41,"cut`, /line 42/],
  ])("repairs nothing from a doubtful source (%#)", async (text, message) => {
    await send("guarded", many(40));
    expect((await failure(check("guarded", text, {}, { repair: true }))).message).toMatch(message);
    expect(await numbers("guarded")).toEqual([1]);
  });

  it("does not undo a change that comes while it compares", async () => {
    await send("busy", "id,v\n1,a\n");
    const slow = interrupted(local, /^upload/, () => send("busy", "id,v\n1,newest\n"));
    expect((await failure(check("busy", "id,v\n1,b\n", {}, { repair: true }, slow))).code).toBe("WRITER_FENCED");
    expect(await rows("busy")).toEqual([{ id: "1", v: "newest" }]);
  });

  it("refuses a table that is not there, or that keeps history", async () => {
    expect((await failure(check("absent", many(1)))).code).toBe("NOT_FOUND");
    await mirror(local.runtime, fileSettings("journal", many(1), { history: true }));
    expect((await failure(check("journal", many(1)))).message).toMatch(/keeps history/);
  });
});
