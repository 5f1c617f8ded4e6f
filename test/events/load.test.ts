import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { deleteRejected, listRejected, replayRejected } from "../../runtime/index.js";
import { jsonLines, useLocal } from "../support/local.js";
import { collect, newStream, raw, toLines, track } from "./support.js";

const local = useLocal();
const BIG = "9007199254740993";

describe("types", () => {
  test("a table is made with each value's type, and extended later", async () => {
    const stream = newStream(local);
    await stream.load([
      track({ n: 1, f: 1.5, b: false, s: "é'];--", seen: "2026-02-14T09:30:15.123456+01:00", l: [1] }),
    ]);
    await stream.load([track({ later: "x", 姓名: "李雷" })]);
    expect(await stream.query("SELECT n, f, b, s, seen, l, later, [姓名] FROM $.paid ORDER BY id")).toEqual([
      { n: "1", f: 1.5, b: false, s: "é'];--", seen: "2026-02-14T08:30:15.123456Z", l: "[1]", later: null, 姓名: null },
      { n: null, f: null, b: null, s: null, seen: null, l: null, later: "x", 姓名: "李雷" },
    ]);
    expect(await stream.types("paid")).toMatchObject({ n: "bigint", f: "float", b: "bit", uuid_ts: "datetime2" });
  });

  const exact = (digits, fraction = "") => `${digits}.${fraction.padEnd(18, "0")}`;
  test.each([
    ["in one load", [[20, 19.99]], "float", [20, 19.99]],
    ["in a later load", [[20], [19.99], [3]], "float", [20, 19.99, 3]],
    [
      "a long integer after a short one",
      [
        [1, raw(BIG)],
        [2, raw(BIG)],
      ],
      "bigint",
      ["1", BIG, "2", BIG],
    ],
    ["a fraction after a stored long integer", [[raw(BIG)], [19.99]], "decimal", [exact(BIG), exact(19, "99")]],
    ["a long integer after a fraction", [[19.99, raw(BIG)]], "decimal", [exact(19, "99"), exact(BIG)]],
    [
      "an amount beyond a double",
      [[1], [raw("12345678901234567.89")]],
      "decimal",
      [exact(1), exact("12345678901234567", "89")],
    ],
    ["an integer beyond 64 bits", [[1], [raw("25000000000000000001")]], "decimal", ["1", "25000000000000000001"]],
    [
      "anything in a text column",
      [["a", 1234567.5, true, "2026-01-02", raw(BIG)]],
      "varchar",
      ["a", "1234567.5", "true", "2026-01-02", BIG],
    ],
  ])("no number changes: %s", async (_, loads, type, values) => {
    const stream = newStream(local);
    for (const prices of loads) await stream.load(prices.map((price) => track({ price })));
    expect([(await stream.types("paid")).price, await stream.column("paid", "price")]).toEqual([type, values]);
  });

  test("a value that cannot fit is recorded with its reason, once", async () => {
    const stream = newStream(local);
    await stream.load([track({ size: 9.5 })]);
    const odd = track({ size: "n/a" });
    await stream.load([odd, odd, track({ size: raw(BIG) }), track({ size: 10, note: "a\ud800" })]);
    expect(await stream.column("paid", "_size")).toEqual([9.5, null, null, 10]);
    expect((await stream.discards()).map((row) => Object.values(row))).toEqual([
      ["paid", "_size", "n/a", "incompatible schema conversion from float to string"],
      ["paid", "_size", BIG, "a float cannot hold it exactly"],
      ["paid", "note", '"a\\ud800"', "half of a surrogate pair, kept here as JSON"],
    ]);
  });

  test("a numeric userId does not cost the textual ones after it", async () => {
    const stream = newStream(local);
    await stream.load([track({}, { userId: 12 })]);
    expect((await stream.types("paid")).user_id).toBe("bigint");
    await stream.load([track({}, { userId: "ada" })]);
    expect(await stream.column("paid", "user_id")).toEqual(["12", "ada"]);
  });

  test("declared columns keep their types, and one that a key holds is not widened", async () => {
    const stream = newStream(local);
    await local.execute(`CREATE SCHEMA ${stream.name}`);
    await stream.query(
      "CREATE TABLE $.paid (id varchar(max), received_at datetime2(6), uuid_ts datetime2(6), Code varchar(4), total decimal(9,2), due date, n bigint) WITH (CLUSTER BY (n))",
    );
    await stream.load([
      track({ code: "abcd", total: 1.15, due: "2026-01-02", n: 1 }),
      track({ code: "abcde", total: 1.155, due: "2026-01-02T03:00:00Z", n: 1.5 }),
    ]);
    expect(await stream.query("SELECT Code, total, due, n FROM $.paid ORDER BY id")).toEqual([
      { Code: "abcd", total: "1.15", due: "2026-01-02", n: "1" },
      { Code: null, total: null, due: null, n: null },
    ]);
    expect((await stream.discards()).map((row) => row.column_value)).toEqual([
      "abcde",
      "2026-01-02T03:00:00Z",
      "1.5",
      "1.155",
    ]);
  });

  test("two runtimes that widen one column at once keep every value", async () => {
    const stream = newStream(local);
    await stream.load([track({ price: 20 })]);
    const prices = [19.99, raw(BIG), 5];
    await Promise.all(prices.map((price) => stream.load([track({ price })], {}, stream.connect())));
    const discards = (await stream.types("rudder_discards")).reason ? await stream.discards() : [];
    const kept = [...(await stream.column("paid", "price")), ...discards.map((row) => row.column_value)];
    const texts = kept
      .filter((value) => value !== null)
      .map((value) =>
        String(value)
          .replace(/(\.\d\d)?\.?0{16,}$/, "$1")
          .replace(".00", ""),
      );
    expect(texts.sort()).toEqual(["19.99", "20", "5", BIG]);
  });
});

describe("repeats", () => {
  test("a file that is loaded again, at once or after it has grown, adds only what is new", async () => {
    const stream = newStream(local);
    const events = [1, 2, 2, 3].map((n) => track({ n, bad: n === 1 ? true : "x" }, { messageId: undefined }));
    await Promise.all([1, 2].map(() => stream.load(events.slice(0, 3), {}, stream.connect())));
    expect((await stream.load(events.slice(0, 3))).tables).toEqual([]);
    await stream.load(events);
    expect((await stream.column("paid", "n")).sort()).toEqual(["1", "2", "2", "3"]);
    expect(await stream.discards()).toHaveLength(3);
  });

  test("two versions of a growing file that load at once store each event once", async () => {
    const stream = newStream(local);
    await stream.load([track()]);
    const events = Array.from({ length: 15 }, () => track());
    await Promise.all([10, 15].map((count) => stream.load(events.slice(0, count), {}, stream.connect())));
    expect(await stream.column("paid", "id")).toHaveLength(16);
  });

  test("a dropped table is filled again on request", async () => {
    const stream = newStream(local, { skipTracksTable: false });
    const events = [track({ n: 1 })];
    await stream.load(events);
    await stream.query("DROP TABLE $.paid");
    await stream.load(events, { again: true });
    expect([await stream.column("paid", "n"), await stream.column("tracks", "event")]).toEqual([["1"], ["paid"]]);
  });

  test("an extracted record is replaced by its newer version", async () => {
    const stream = newStream(local);
    const extract = (day, properties) => ({
      type: "extract",
      event: "leads",
      recordId: 7,
      properties,
      receivedAt: `2026-01-${day}`,
    });
    await stream.load([extract(11, { stage: "new", owner: "ada" })]);
    await stream.load([extract(13, { stage: "won" })]);
    await stream.load([extract(12, { stage: "late" })]);
    expect(await stream.query("SELECT id, stage, owner FROM $.leads")).toEqual([
      { id: "7", stage: "won", owner: null },
    ]);
  });
});

describe("limits", () => {
  test("an event with endless properties is kept, and later keys still get columns", async () => {
    const stream = newStream(local, { maxColumns: 100 });
    const endless = (from) =>
      track(Object.fromEntries(Array.from({ length: 1500 }, (_, n) => [`order${from + n}`, n])));
    await stream.load([endless(0), endless(2000), track({ coupon: "x" })]);
    expect(await stream.column("paid", "coupon")).toEqual([null, null, "x"]);
    const columns = Object.keys(await stream.types("paid"));
    expect(columns.length).toBeLessThanOrEqual(100);
    expect((await stream.discards()).length + columns.filter((name) => name.startsWith("order")).length).toBe(3000);
  });

  test("events past the table limit wait with the rejected, and a replay loads each once", async () => {
    const stream = newStream(local, { maxTables: 1, skipTracksTable: false });
    const late = track({ n: raw(BIG) }, { event: "Late", messageId: undefined, receivedAt: "2026-01-02T00:00:00Z" });
    const summary = await stream.load([track(), late, '{"type":"track"', track({}, { type: "purchase" })]);
    expect(summary).toMatchObject({ events: 4, rejected: 3 });
    const reasons = async () =>
      (await collect(listRejected(stream.runtime))).map(({ reason }) => reason.slice(0, 14)).sort();
    expect(await reasons()).toEqual(["It is not JSON", "No table can b", 'The type "purc']);

    expect(await replayRejected(stream.connect({ maxTables: 2 }))).toMatchObject({ events: 3, rejected: 2 });
    expect(await stream.query("SELECT n, received_at FROM $.late")).toEqual([
      { n: BIG, received_at: "2026-01-02T00:00:00.000Z" },
    ]);
    expect((await stream.column("tracks", "event")).sort()).toEqual(["late", "paid"]);
    expect(await reasons()).toEqual(["It is not JSON", 'The type "purc']);
    expect([await deleteRejected(stream.runtime), await reasons()]).toEqual([2, []]);
  });

  test("rows that outgrow memory keep their columns", async () => {
    const stream = newStream(local);
    const noise = () => Buffer.from(crypto.getRandomValues(new Uint8Array(30_000))).toString("base64");
    await stream.load(Array.from({ length: 320 }, (_, n) => track({ n, noise: noise(), ...(n > 300 && { late: n }) })));
    expect(await stream.query("SELECT SUM(n) AS n, COUNT(late) AS late, MIN(LEN(noise)) AS size FROM $.paid")).toEqual([
      { n: String((319 * 320) / 2), late: 19, size: expect.toSatisfy((size) => Number(size) === 40_000) },
    ]);
  });
});

test("a case-insensitive warehouse keeps ids apart and uses a table of another case", async () => {
  const { workspaceId, sqlHost } = local.info.ready;
  const creationPayload = { collationType: "Latin1_General_100_CI_AS_KS_WS_SC_UTF8" };
  const body = { displayName: "folded", creationPayload };
  await local.runtime.fabric.rest.send({ method: "POST", path: `/workspaces/${workspaceId}/warehouses`, body });
  const warehouses = {
    local: { sql: { host: sqlHost, database: "folded" }, staging: local.manifest.warehouses.local.staging },
  };
  const stream = newStream(local, { mode: "merge" }, { warehouses });
  await expect.poll(() => stream.query(`CREATE SCHEMA ${stream.name}`), { timeout: 10_000 }).toEqual([]);
  await stream.query(
    "CREATE TABLE $.Paid (Id varchar(max), Received_At datetime2(6), Uuid_Ts datetime2(6), Price bigint)",
  );
  await stream.load([track({ price: 1 }, { messageId: "a" }), track({ price: 2 }, { messageId: "A" })]);
  await stream.load([track({ price: 3.5 }, { messageId: "b" }), track({ price: 4 }, { messageId: "B" })]);
  await stream.load([track({ price: 5 }, { messageId: "B" })]);
  expect((await stream.column("paid", "price")).sort()).toEqual([1, 2, 3.5, 4]);
});

test("staged files are deleted unless they are to be kept", async () => {
  const files = await local.runtime.fabric.oneLake(local.manifest.warehouses.local.staging);
  await newStream(local, { deleteStagedFiles: false }).load([track()]);
  expect([(await files.list("Files/fabdest/staging")).length, (await files.list("Files/fabdest/kept")).length]).toEqual(
    [0, 1],
  );
});

describe("the commands", () => {
  test("load takes gzip, an array and standard input, and knows them for the same events", async () => {
    const events = [track({ n: 1 }, { request_ip: "203.0.113.9" }), { type: "identify", userId: "u", messageId: "i" }];
    const flags = ["--users", "--no-tracks", "--json"];
    const first = await local.fabdest(["load", "-", ...flags], { input: gzipSync(toLines(events)) });
    expect([first.status, jsonLines(first.stdout)[0].tables.map(({ table }) => table)]).toEqual([
      0,
      ["identifies", "paid", "users"],
    ]);
    const again = await local.fabdest(["load", local.file("array.json", JSON.stringify(events, null, 2)), ...flags]);
    expect(again.status).toBe(0);
    expect(await local.query("SELECT n, context_ip FROM events.paid")).toEqual([{ n: "1", context_ip: "203.0.113.9" }]);
  });

  test("a bad line fails the load, costs no other, and is listed", async () => {
    const loaded = await local.fabdest([
      "load",
      local.file("bad.jsonl", toLines([track({}, { event: "Good" }), "{oops"])),
      "--no-tracks",
    ]);
    expect([loaded.status, loaded.stderr]).toEqual([1, expect.stringContaining("line 2: It is not JSON")]);
    expect(await local.query("SELECT event FROM events.good")).toEqual([{ event: "good" }]);
    expect(jsonLines((await local.fabdest(["rejected", "--json"])).stdout)).toMatchObject([{ payload: "{oops" }]);
  });

  test("a gzip file that is cut off loads nothing", async () => {
    const cut = gzipSync(toLines(Array.from({ length: 500 }, () => track({}, { event: "Cut" })))).subarray(0, -20);
    const { status, stderr } = await local.fabdest(["load", local.file("cut.gz", cut)]);
    expect([status, stderr]).toEqual([1, expect.stringContaining("cut off")]);
    expect(await local.query("SELECT OBJECT_ID('events.cut') AS id")).toEqual([{ id: null }]);
  });

  test("preview prints rows and errors by line", async () => {
    const { stdout, status } = await local.fabdest(["preview", "-", "--json"], {
      input: toLines([track({ n: 1 }), "", "7"]),
    });
    expect([status, jsonLines(stdout)]).toMatchObject([
      1,
      [
        { line: 1, table: "tracks" },
        { line: 1, table: "paid", row: { n: 1 } },
        { line: 3, error: "The event is not a JSON object." },
      ],
    ]);
  });
});
