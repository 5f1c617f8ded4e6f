import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, vi } from "vitest";
import { erase, loadEvents, mirror, query, sync } from "../../runtime/index.js";
import { edgeTable } from "./values.js";
import { COLLATIONS } from "./workspace.js";

const objects = (rows) => ({ kind: "objects", rows });

function jsonFile(live, name, records) {
  const path = join(live.scratch, `${name}.jsonl`);
  writeFileSync(path, records.map((record) => JSON.stringify(record)).join("\n"));
  return { kind: "file", path };
}

function eventually(live, on, sql, rows) {
  const check = async () => expect(await query(live.runtime, sql, { on })).toEqual(rows);
  return vi.waitFor(check, { timeout: live.lagMs, interval: live.lagMs / 100 });
}

export function syncCases(live) {
  it.each(Object.keys(COLLATIONS))("one MERGE inserts, updates and deletes an audience's rows (%s)", async (item) => {
    const run = (audience, rows) =>
      sync(live.runtime, {
        item,
        table: "crm.members",
        key: ["code"],
        mode: "mirror",
        audience,
        source: objects(rows),
      });
    const people = (...pairs) => pairs.map(([code, name]) => ({ code, name }));
    await run("other", people(["d", "Di"]));
    await run("vip", people(["a", "Al"], ["b", "Bo"], ["c", "Cy"], ["d", "Di"]));
    // A change of letter case counts, and so does a trailing blank, which makes no new key.
    const next = people(["a", "AL"], ["b ", "Bo"], ["c", "Cy"], ["e", "first"], ["e", "Ed"]);
    expect(await run("vip", next)).toMatchObject({ inserted: 1, updated: 2, deleted: 1 });
    expect(await query(live.runtime, "SELECT code, name FROM crm.members ORDER BY code", { item })).toEqual(
      people(["a", "AL"], ["b ", "Bo"], ["c", "Cy"], ["d", "Di"], ["e", "Ed"]),
    );
  });
}

export function eventCases(live) {
  const load = (warehouse, name, events, options = {}) => {
    const stream = { warehouse, namespace: name, sources: { live: { writeKey: "live" } } };
    const file = jsonFile(live, `${warehouse}-${events[0].messageId}`, events);
    return loadEvents(live.connect({ events: { stream } }), file.path, options);
  };
  const track = (messageId, total) => ({ type: "track", event: "paid", userId: "u", messageId, properties: { total } });
  const identify = (messageId, traits, receivedAt) => ({
    type: "identify",
    userId: "u",
    messageId,
    traits,
    receivedAt,
  });
  const select = (item, sql) => query(live.runtime, sql, { item });

  it("a bigint column becomes a float in one transaction, and a repeated load adds nothing", async () => {
    await load("exact", "widened", [track("m1", 3)]);
    for (let times = 0; times < 2; times++) await load("exact", "widened", [track("m2", 2.5), track("m3", "many")]);
    expect(await select("exact", "SELECT total FROM widened.paid ORDER BY id")).toEqual(
      [3, 2.5, null].map((total) => ({ total })),
    );
    expect(await select("exact", "SELECT column_value FROM widened.rudder_discards")).toEqual([
      { column_value: "many" },
    ]);
  });

  it.each(Object.keys(COLLATIONS))(
    "ids merge by their exact text, and users keep each newest trait (%s)",
    async (item) => {
      const options = { mode: "merge", skipUsersTable: false };
      const first = [
        track("a", 1),
        track("A", 2),
        identify("i1", { plan: "free", city: "Köln" }, "2026-01-01T00:00:00Z"),
      ];
      await load(item, "merged", first, options);
      await load(item, "merged", [identify("i2", { plan: "pro" }, "2026-01-02T00:00:00Z"), track("a", 1)], options);
      expect(await select(item, "SELECT id FROM merged.paid ORDER BY total")).toEqual([{ id: "a" }, { id: "A" }]);
      expect(await select(item, "SELECT _plan, city FROM merged.users")).toEqual([{ _plan: "pro", city: "Köln" }]);
    },
  );

  it("a resend in another file is stored once, which the MERGE finds among the last days' rows", async () => {
    await load("exact", "resent", [track("r1", 1)]);
    await load("exact", "resent", [track("r2", 2), track("r1", 1)]);
    expect(await select("exact", "SELECT id FROM resent.paid ORDER BY id")).toEqual([{ id: "r1" }, { id: "r2" }]);
  });

  it.each(Object.keys(COLLATIONS))("an erasure deletes by a user's exact id (%s)", async (item) => {
    const [gone, stays] = [`ann-${item}`, `ANN-${item}`];
    await load(
      item,
      "erased",
      [gone, stays].map((userId, n) => ({ ...track(`e${n}`, n), userId })),
    );
    const stream = { warehouse: item, namespace: "erased", sources: { live: { writeKey: "live" } } };
    await erase(live.connect({ events: { stream } }), [gone]);
    expect(await select(item, "SELECT user_id FROM erased.paid")).toEqual([{ user_id: stays }]);
  });
}

/** Row 1 of a file, as a portable 64-bit Roaring bitmap: one bucket with one container of one value. */
function deletingSecondRow() {
  const bitmap = Buffer.concat([
    Buffer.from(Uint32Array.of(1681511377, 1, 0, 0, 12346, 1, 0, 16).buffer),
    Buffer.of(1, 0),
  ]);
  const z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
  const padded = Buffer.concat([bitmap], 36);
  const words = Array.from({ length: 9 }, (_, at) => padded.readUInt32BE(at * 4));
  const digits = words.flatMap((word) => [4, 3, 2, 1, 0].map((power) => z85[Math.floor(word / 85 ** power) % 85]));
  return { storageType: "i", pathOrInlineDv: digits.join(""), sizeInBytes: bitmap.length, cardinality: 1 };
}

export function lakehouseCases(live) {
  const run = (table, rows, columns) =>
    sync(live.runtime, { on: "lakehouse", table, key: ["id"], mode: "upsert", columns, source: objects(rows) });

  it("the SQL endpoint reads every type from a Delta table of ours", async () => {
    const { columns, rows } = edgeTable();
    await run("lake.edges", rows, columns);
    await eventually(live, "lakehouse", "SELECT * FROM lake.edges ORDER BY id", rows);
  });

  it("the SQL endpoint and a sync both honour a deletion vector", async () => {
    await run(
      "vector",
      ["a", "b", "c"].map((id) => ({ id })),
    );
    const version = (n) => `Tables/dbo/vector/_delta_log/${String(n).padStart(20, "0")}.json`;
    const lines = (await live.files.read(version(0))).content.toString().trim().split("\n");
    const { add } = Object.assign({}, ...lines.map((line) => JSON.parse(line)));
    const features = ["deletionVectors"];
    const actions = [
      { protocol: { minReaderVersion: 3, minWriterVersion: 7, readerFeatures: features, writerFeatures: features } },
      { remove: { path: add.path, dataChange: true, deletionTimestamp: Date.now() } },
      { add: { ...add, deletionVector: deletingSecondRow() } },
    ];
    await live.files.upload("Files/vector.json", [Buffer.from(actions.map((each) => JSON.stringify(each)).join("\n"))]);
    await live.files.rename("Files/vector.json", version(1));
    await eventually(live, "lakehouse", "SELECT id FROM dbo.vector ORDER BY id", [{ id: "a" }, { id: "c" }]);
    expect(await run("vector", [{ id: "b" }])).toMatchObject({ inserted: 1 });
  });

  it("a folder of a lakehouse's Files is listed and read as a source", async () => {
    for (const id of ["a", "b"]) await live.files.upload(`Files/parts/${id}.csv`, [Buffer.from(`id\n${id}\n`)]);
    const source = { kind: "file", path: "lakehouse://live/Files/parts" };
    const settings = { on: "lakehouse", table: "parts", key: ["id"], mode: "upsert", source };
    expect(await sync(live.runtime, settings)).toMatchObject({ inserted: 2 });
  });

  it("the SQL endpoint follows updates, a new column and a checkpoint", async () => {
    for (let n = 0; n < 11; n++) await run("busy", [{ id: "a", n: `${n}` }]);
    await run("busy", [{ id: "b", n: "0", note: "new" }]);
    const log = await live.files.list("Tables/dbo/busy/_delta_log");
    expect(log.map(({ name }) => name)).toContain("_last_checkpoint");
    await eventually(live, "lakehouse", "SELECT * FROM dbo.busy ORDER BY id", [
      { id: "a", n: "10", note: null },
      { id: "b", n: "0", note: "new" },
    ]);
  });
}

export function mirroringCases(live) {
  const publish = (name, settings, rows) =>
    mirror(live.runtime, { key: ["id"], ...settings, source: jsonFile(live, name, rows) }, { wait: true });

  it("every type arrives", async () => {
    const { columns, rows } = edgeTable();
    await publish("edges", { table: "edges", columns }, rows);
    await eventually(live, "mirror", "SELECT * FROM dbo.edges ORDER BY id", rows);
  });

  it("changes apply in order, with a new column, beside a state file of ours", async () => {
    const settings = { table: "sap.orders" };
    await publish(
      "orders",
      settings,
      ["a", "b"].map((id) => ({ id, state: "open" })),
    );
    await publish("changes", settings, [
      { TS_OPERATION: "U", id: "a", state: "held", note: null },
      { TS_OPERATION: "D", id: "b", state: null, note: null },
      { TS_OPERATION: "U", id: "a", state: "paid", note: "new" },
    ]);
    await eventually(live, "mirror", "SELECT id, state, note FROM sap.orders", [
      { id: "a", state: "paid", note: "new" },
    ]);
  });

  it("the SQL endpoint shows a value of over 8,000 bytes whole, as verify needs", async () => {
    const rows = [{ id: "a", text: "x".repeat(10_000) }];
    await publish("long", { table: "long" }, rows);
    await eventually(live, "mirror", "SELECT id, text FROM dbo.long", rows);
  });

  it("a first file with no rows makes the table", async () => {
    const path = join(live.scratch, "empty.csv");
    writeFileSync(path, "id,name\n");
    await mirror(live.runtime, { table: "empty", key: ["id"], source: { kind: "file", path } }, { wait: true });
    await eventually(live, "mirror", "SELECT id, name FROM dbo.empty", []);
  });
}
