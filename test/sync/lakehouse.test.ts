import { describe, expect, test, vi } from "vitest";
import { startFabdest, useLocal } from "../support/local.js";
import { deltaLogOf } from "./lakehouse-support.js";
import { range, refusal, requestsDuring, runtimeFor, stages, tableOn } from "./support.js";

const local = useLocal();
const struck = async () => (await local.control.requests()).filter(({ fault }) => fault).length;
const { actionsAt, commit, expectNoStrayFiles, namesIn } = deltaLogOf(local);

async function dataFilesRead(work) {
  const requests = await requestsDuring(local, "onelake", work);
  return new Set(requests.filter((text) => /^GET .*snappy\.parquet/.test(text))).size;
}

test("only files that can hold the keys are read, and only those with a change are rewritten", async () => {
  const target = tableOn(local, "lakehouse");
  const rows = (from, to, v = "old") => range(from, to, (id) => ({ id, v }));
  for (const from of [1, 11, 21, 31]) await target.sync("insert", rows(from, from + 9));
  expect(await dataFilesRead(() => target.sync("upsert", [...rows(1, 1, "new"), ...rows(40, 40)]))).toBe(2);
  expect((await actionsAt(target.table, 4)).filter(({ remove }) => remove)).toHaveLength(1);
  expect(await dataFilesRead(() => target.sync("upsert", rows(41, 42)))).toBe(0);
  await target.sync("upsert", rows(2, 42));
  expect(await namesIn(`Tables/dbo/${target.table}/_delta_log`)).toHaveLength(6);
});

test("changes reach the right rows of several files, around one that stays as it is", async () => {
  const target = tableOn(local, "lakehouse");
  const before = (id) => ({ id, v: `old ${id}` });
  for (const first of [1, 6001, 12_001]) await target.sync("upsert", range(first, first + 5999, before));
  const isInMiddleFile = (id) => id > 6000 && id <= 12_000;
  const after = range(1, 18_000, (id) =>
    id % 7 === 0 && !isInMiddleFile(id) ? { id, v: `new ${id}` } : before(id),
  ).filter(({ id }) => id % 11 !== 1 || isInMiddleFile(id));
  await target.sync("mirror", after);
  expect((await target.rows()).map(({ id, v }) => `${id} ${v}`).sort()).toEqual(
    after.map(({ id, v }) => `${id} ${v}`).sort(),
  );
  expect((await actionsAt(target.table, 3)).filter(({ remove }) => remove)).toHaveLength(2);
});

test("a mirror reads the files of its own audience alone", async () => {
  const target = tableOn(local, "lakehouse");
  for (const audience of ["a", "b", "c"]) await target.sync("add", range(1, 5), { audience });
  expect(await dataFilesRead(() => target.sync("mirror", range(2, 6), { audience: "b" }))).toBe(1);
});

test("the log is read from its last checkpoint", async () => {
  const target = tableOn(local, "lakehouse");
  for (let v = 0; v < 22; v++) await target.sync("upsert", [{ id: v % 5, v }]);
  const requests = await requestsDuring(local, "onelake", () => target.sync("upsert", [{ id: 0, v: 20 }]));
  const read = requests.flatMap((text) => /^GET .*_delta_log\/0*(\d.*)/.exec(text)?.[1] ?? []);
  expect([...new Set(read)].sort()).toEqual(["20.checkpoint.parquet", "21.json"]);
  expect((await target.rows()).map(({ v }) => v)).toEqual(["20", "21", "17", "18", "19"]);
});

test("a source too large for memory is joined from its scratch file", async () => {
  const target = tableOn(local, "lakehouse");
  const text = "x".repeat(200);
  await target.sync(
    "upsert",
    range(1, 30_000, (id) => ({ id, text, kept: id })),
  );
  const shuffled = range(1, 45_000, (n) => ({ id: ((n * 7919) % 40_000) + 1001, text: `${text}é` }));
  const counts = { repeated: 5000, inserted: 11_000, updated: 29_000, deleted: 1000 };
  expect(await target.sync("mirror", shuffled)).toMatchObject(counts);
  const sql = `SELECT COUNT(*) AS n FROM ${target.table} WHERE kept = id AND [text] LIKE '%é'`;
  expect(await local.query(sql, "lakehouse")).toEqual([{ n: 29_000 }]);
});

describe("a mirror lands once, with its true counts and no stray file, after", () => {
  const lost = { kind: "loseReply" };
  test.each([
    ["a lost reply to its commit", { match: "^PUT .*_delta_log.* FROM ", effect: lost }],
    ["a dropped commit", { match: "^PUT .*_delta_log.* FROM ", effect: { kind: "drop" } }],
    ["a lost reply to the move of a data file", { match: "^PUT .*parquet.* FROM ", effect: lost }],
    ["a busy OneLake", { match: "^GET .*parquet", times: 3, effect: { kind: "status", status: 503 } }],
  ])("%s", async (_, fault) => {
    const target = tableOn(local, "lakehouse");
    await target.sync("mirror", range(1, 30));
    await local.control.clearRequests();
    await local.control.inject({ service: "onelake", ...fault });
    expect(await target.sync("mirror", range(11, 50))).toMatchObject({ inserted: 20, unchanged: 20, deleted: 10 });
    expect([await struck(), await target.count()]).toEqual([fault.times ?? 1, 40]);
    await expectNoStrayFiles(target.table);
  });

  test("another writer took its version", async () => {
    const slow = tableOn(local, "lakehouse");
    const rival = tableOn(local, "lakehouse", { table: slow.table }, runtimeFor(local, "lakehouse"));
    await slow.sync("mirror", range(1, 30));
    await local.control.clearRequests();
    const effect = { kind: "delay", ms: 1500 };
    await local.control.inject({ service: "onelake", match: "^PUT .*_delta_log.* FROM ", effect });
    const mirroring = slow.sync("mirror", range(11, 50));
    await vi.waitUntil(struck, 30_000);
    const { inserted } = await rival.sync(
      "insert",
      range(31, 35, (id) => ({ id, note: "rival" })),
    );
    expect((await mirroring).inserted + inserted).toBe(20);
    expect(await slow.count()).toBe(40);
    await expectNoStrayFiles(slow.table);
  });
});

test("a commit whose outcome is unknown keeps its files", async () => {
  const target = tableOn(local, "lakehouse");
  await target.sync("add", range(1, 3));
  const match = "^PUT .*_delta_log.* FROM ";
  await local.control.inject({ service: "onelake", match, times: 99, effect: { kind: "loseReply" } });
  await expect(target.sync("add", range(4, 6))).rejects.toMatchObject({ code: "UNREACHABLE" });
  expect(await target.count()).toBe(6);
});

test.each([
  ["before", "^PATCH"],
  ["after", "^GET .*staging"],
])("the next run removes the stage of one that was killed %s its commit", async (table, match) => {
  await local.control.clearRequests();
  const effect = { kind: "delay", ms: 3000, afterWork: true };
  await local.control.inject({ service: "onelake", match, effect });
  const args = ["sync", local.file("a.csv", "id\n1\n"), `--table=${table}`, "--key=id", "--mode=add", "--on=lakehouse"];
  const run = startFabdest([...args, "--local", local.dir]);
  await vi.waitUntil(struck, { timeout: 120_000, interval: 10 });
  run.child.kill("SIGKILL");
  await run.done;
  expect(await stages(local)).toHaveLength(1);
  expect(await local.fabdest(args)).toMatchObject({ status: 0 });
  await expectNoStrayFiles(table);
});

describe("a table feature that cannot be honoured is refused by name:", () => {
  const features = (...writerFeatures) => [{ protocol: { minReaderVersion: 1, minWriterVersion: 7, writerFeatures } }];
  const setting = (name, value) => (metaData) => [{ metaData: { ...metaData, configuration: { [name]: value } } }];
  const column = (field) => (metaData) => {
    const fields = [...JSON.parse(metaData.schemaString).fields, { name: "c", type: "long", nullable: true, ...field }];
    return [{ metaData: { ...metaData, schemaString: JSON.stringify({ type: "struct", fields }) } }];
  };
  test.each([
    ["rowTracking", () => features("appendOnly", "rowTracking")],
    ["somethingNew", () => features("somethingNew")],
    ["protocol 4/8", () => [{ protocol: { minReaderVersion: 4, minWriterVersion: 8 } }]],
    ["appendOnly", setting("delta.appendOnly", "true")],
    ["changeDataFeed", setting("delta.enableChangeDataFeed", "true")],
    ["checkConstraints", setting("delta.constraints.positive", "id > 0")],
    ["columnMapping by id", setting("delta.columnMapping.mode", "id")],
    ["invariants", column({ metadata: { "delta.invariants": "{}" } })],
    ["generatedColumns", column({ metadata: { "delta.generationExpression": "id + 1" } })],
    ["array", column({ type: { type: "array", elementType: "long", containsNull: true } })],
    ["shallow clone", (_, add) => [{ add: { ...add, path: `abfss://other@host/item/Tables/t/${add.path}` } }]],
  ])("%s", async (name, change) => {
    const target = tableOn(local, "lakehouse");
    await target.sync("add", range(1, 3));
    const { metaData, add } = Object.assign({}, ...(await actionsAt(target.table, 0)));
    await commit(target.table, 1, ...change(metaData, add));
    await expect(target.sync("remove", range(1, 1))).rejects.toMatchObject(refusal("CHANGE_REFUSED", name));
    expect(await namesIn(`Tables/dbo/${target.table}/_delta_log`)).toHaveLength(2);
    if (/appendOnly|changeDataFeed/.test(name)) {
      expect(await target.sync("upsert", range(3, 4))).toMatchObject({ inserted: 1, unchanged: 1 });
    }
  });
});

test("a log with a gap is refused", async () => {
  const target = tableOn(local, "lakehouse");
  await target.sync("add", range(1, 3));
  await commit(target.table, 2, { commitInfo: {} });
  await expect(target.sync("add", range(4, 4))).rejects.toMatchObject(refusal("STATE_UNREADABLE", "01.json"));
});

test("a lakehouse without schemas keeps its tables directly under Tables", async () => {
  const lakehouses = { flat: { ...local.manifest.lakehouses.local, hasSchemas: false } };
  const target = tableOn(local, "lakehouse", {}, local.connect({ lakehouses }));
  await target.sync("add", range(1, 2));
  expect(await namesIn(`Tables/${target.table}`)).toContain("_delta_log");
  await expect(target.sync("add", range(1, 2), { table: "crm.t" })).rejects.toThrow("without schemas");
});
