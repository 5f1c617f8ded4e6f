import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { listRejected, replayRejected } from "../../runtime/index.js";
import { useLocal } from "../support/local.js";
import { collect, newStream, raw, track } from "./support.js";

const local = useLocal();
const reasons = async (stream) => (await collect(listRejected(stream.runtime))).map(({ reason }) => reason).sort();
const MARKS = "id varchar(max), received_at datetime2(6), uuid_ts datetime2(6)";

async function streamWith(definitions, settings = {}) {
  const stream = newStream(local, settings);
  await local.execute(`CREATE SCHEMA ${stream.name}`);
  for (const definition of definitions) await stream.query(definition);
  return stream;
}

describe("a resend", () => {
  test("is left out for 7 days by append, and for ever by merge", async () => {
    const stream = newStream(local);
    const [a, b] = [track({ n: 1 }), track({ n: "two" })];
    const age = (days) =>
      stream.query(
        `UPDATE $.paid SET uuid_ts = '${new Date(Date.now() - days * 86_400_000).toISOString().slice(0, 19)}'`,
      );
    await stream.load([a, b, { ...a, properties: { n: 9 } }]);
    await age(6.9);
    await stream.load([b, a]);
    expect([await stream.column("paid", "n"), (await stream.discards()).length]).toEqual([["1", null], 1]);
    await age(7.1);
    await stream.load([{ ...a, channel: "again" }], { mode: "merge" });
    expect(await stream.column("paid", "n")).toHaveLength(2);
    await stream.load([{ ...a, channel: "late" }]);
    expect(await stream.column("paid", "n")).toHaveLength(3);
  });

  test("is told from an id that differs only in spaces or case", async () => {
    const stream = newStream(local, { skipUsersTable: false });
    const ids = ["a", "a ", " a", "A", "a  "];
    const events = ids.map((id) => ({ type: "identify", userId: id, messageId: id, traits: { tag: `<${id}>` } }));
    await stream.load(events.slice(0, 2));
    await stream.load([...events].reverse());
    for (const table of ["identifies", "users"]) {
      expect((await stream.column(table, "tag")).sort()).toEqual(ids.map((id) => `<${id}>`).sort());
    }
    expect(await stream.load(["\ud800", "\ud801"].map((messageId) => track({}, { messageId })))).toMatchObject({
      rejected: 2,
    });
  });
});

describe("text", () => {
  test.each([
    [1.5, ["19.99", "20", "-3.50"], [19.99, 20, -3.5]],
    [1, ["12", "9007199254740993"], ["12", "9007199254740993"]],
    [1, ["19.99"], [19.99]],
    [true, ["false", "true"], [false, true]],
    [1, ["007", "1e3", " 5", "1,000", "0x10", "+5", "-0", "5."], Array(8).fill(null)],
    [1.5, ["0.1234567890123456789012345"], [null]],
    [true, ["yes", "1"], [null, null]],
  ])("after %j, %j gives %j", async (first, texts, values) => {
    const stream = newStream(local);
    await stream.load([first, ...texts].map((total) => track({ total })));
    expect((await stream.column("paid", "total")).slice(1)).toEqual(values);
    if (values[0] === null) expect((await stream.discards()).map((row) => row.column_value)).toEqual(texts);
  });

  test.each([1001, 1.5, true, "2026-01-02", raw("25000000000000000001")])(
    "an id column that began with %j keeps every id",
    async (first) => {
      const later = ["1002", "007", "A-1002", 2.5];
      const expected = [String(first).replace(/<\/?raw>/g, ""), ...later.map(String)];
      for (const loads of [[[first, ...later]], [[first], later]]) {
        const stream = newStream(local);
        for (const ids of loads) await stream.load(ids.map((orderId) => track({ orderId })));
        expect(await stream.column("paid", "order_id")).toEqual(expected);
      }
    },
  );

  test("a stored id column of any type widens, and keeps its values' spellings", async () => {
    const stream = await streamWith([
      `CREATE TABLE $.paid (${MARKS}, a_id float, b_id bit, c_id int, d_id varchar(2))`,
      "INSERT INTO $.paid (id, a_id, b_id, c_id, d_id) VALUES ('a', 1234567.5, 1, 7, 'ab')",
    ]);
    await stream.load([track({ a_id: "A-1", b_id: "B-1", c_id: "C-1", d_id: "D-1" })]);
    expect((await stream.query("SELECT a_id, b_id, c_id, d_id FROM $.paid ORDER BY id")).map(Object.values)).toEqual([
      ["1234567.5", "true", "7", "ab"],
      ["A-1", "B-1", "C-1", "D-1"],
    ]);
  });
});

describe("users", () => {
  const identify = (traits, more) => ({ type: "identify", userId: "u", traits, ...more });

  test("each trait has its newest value, in any order of loads", async () => {
    const traits = fc.record(
      { tier: fc.constantFrom("a", "b", "c"), age: fc.integer({ min: 1, max: 3 }) },
      { requiredKeys: [] },
    );
    const days = fc.shuffledSubarray([11, 12, 13, 14], { minLength: 4 });
    const users = fc.sample(fc.tuple(days, fc.array(traits, { minLength: 4, maxLength: 4 })), { numRuns: 60, seed: 1 });
    const stream = newStream(local, { skipUsersTable: false });
    for (const load of [0, 1, 2, 3]) {
      await stream.load(
        users.map(([days, all], userId) => identify(all[load], { userId, receivedAt: `2026-01-${days[load]}` })),
      );
    }
    const newest = ([days, all], name) =>
      [14, 13, 12, 11].map((day) => all[days.indexOf(day)][name]).find(Boolean) ?? null;
    expect(await stream.query("SELECT tier, CAST(age AS int) AS age FROM $.users ORDER BY id")).toEqual(
      users.map((user) => ({ tier: newest(user, "tier"), age: newest(user, "age") })),
    );
  });

  test("neither a backfill nor a resend reverses a live opt-out", async () => {
    const stream = newStream(local, { skipUsersTable: false });
    const server = await stream.serve();
    const optIn = identify({ mail: true }, { messageId: "in" });
    for (const event of [optIn, identify({ mail: false }), optIn]) {
      await server.send(event);
      await server.run();
    }
    await server.close();
    await stream.query("DELETE FROM $.identifies");
    await stream.load([
      identify({ mail: true, city: "Oslo" }, { timestamp: "2025-01-02T00:00:00Z" }),
      identify({ mail: true }, { originalTimestamp: "2025-01-01T00:00:00Z", sentAt: "2025-01-01T00:00:05Z" }),
    ]);
    expect(await stream.query("SELECT mail, city FROM $.users")).toEqual([{ mail: false, city: "Oslo" }]);
  });
});

describe("extract", () => {
  const extract = (recordId, total) => ({
    type: "extract",
    event: "Paid",
    recordId,
    properties: { total, event_text: "x" },
  });

  test("only a source that is declared for it may send one, also in a replay", async () => {
    const stream = newStream(local);
    const server = await stream.serve();
    await server.send(extract("r", 1));
    await server.run();
    await server.close();
    expect(await replayRejected(stream.runtime)).toMatchObject({ rejected: 1 });
    expect(await reasons(stream)).toEqual([expect.stringContaining("may not send extract")]);
    await replayRejected(stream.connect({ sources: { web: { writeKey: "key", extract: true } } }));
    expect(await stream.column("paid", "total")).toEqual(["1"]);
  });

  test("a record and a track of one id leave each other alone", async () => {
    const stream = newStream(local);
    const paid = (messageId, total) => track({ total }, { messageId });
    await stream.load([paid("a", 1), extract("b", 2)]);
    await stream.load([extract("a", 3), paid("a", 4), paid("b", 5), extract("b", 6)]);
    expect((await stream.column("paid", "total")).sort()).toEqual(["1", "3", "5", "6"]);
  });
});

describe("set aside", () => {
  test("an event alters neither another's table nor a view, and loads once the name is free", async () => {
    const tables = ["CREATE TABLE $.paid (id bigint, email varchar(99))", "CREATE TABLE $.users (id bigint)"];
    const stream = await streamWith(tables, { skipUsersTable: false });
    const nameTaken = { kind: "error", number: 2714 };
    await local.control.inject({ service: "sql", match: "CREATE TABLE \\S+report", effect: nameTaken, times: 99 });
    const events = [
      track({ n: 1 }),
      track({}, { event: "Report" }),
      { type: "identify", userId: "u" },
      track({}, { event: "Fine" }),
    ];
    expect(await stream.load(events)).toMatchObject({ events: 4, rejected: 3 });
    expect(await reasons(stream)).toEqual(
      ["paid", "report", "users"].map((name) => expect.stringContaining(`${name} is not an event table`)),
    );
    expect([await stream.types("paid"), await stream.types("users")]).toEqual([
      { id: "bigint", email: "varchar" },
      { id: "bigint" },
    ]);
    await stream.query("DROP TABLE $.paid");
    expect(await replayRejected(stream.runtime)).toMatchObject({ rejected: 2 });
    expect([await stream.column("paid", "n"), await stream.column("identifies", "user_id")]).toEqual([["1"], ["u"]]);
  });

  test("rows that a NOT NULL column refuses are kept before their table moves on", async () => {
    const stream = await streamWith([`CREATE TABLE $.paid (${MARKS}, total bigint NOT NULL)`]);
    const events = Array.from({ length: 900 }, (_, n) => track({ total: [n, undefined, "n/a"][n % 3] }));
    await local.control.inject({
      service: "sql",
      match: "MERGE INTO \\S+fabdest_rejected",
      effect: { kind: "error", number: 229 },
    });
    await expect(stream.load(events)).rejects.toMatchObject({ code: "ROLE_MISSING" });
    expect(await stream.load(events)).toMatchObject({ events: 900, rejected: 600 });
    expect(await stream.column("paid", "total")).toHaveLength(300);
    expect(await reasons(stream)).toEqual(Array(600).fill(expect.stringContaining("total of paid is NOT NULL")));
  });

  test("a row that is refused for a cause that the catalog does not show is found by halving", async () => {
    const stream = newStream(local);
    const refuse = (match, times) =>
      local.control.inject({ service: "sql", match, effect: { kind: "error", number: 2628 }, times });
    await refuse("^MERGE INTO \\S+paid", 1);
    await refuse("^MERGE[^]*>= (0 AND \\S+ < 8|4 AND \\S+ < [86]|5 AND \\S+ < 6)\\b", 4);
    expect(await stream.load([0, 1, 2, 3, 4, 5, 6, 7].map((n) => track({ n })))).toMatchObject({ rejected: 1 });
    expect(await stream.column("paid", "n")).toEqual(["0", "1", "2", "3", "4", "6", "7"]);
    expect(await reasons(stream)).toEqual([expect.stringContaining("error 2628")]);
  });

  test("a batch of members that are too small to be events is rejected as one", async () => {
    expect(await newStream(local).load([{ batch: Array(500_000).fill(0) }])).toMatchObject({ rejected: 1 });
  });
});
