import { expect, test, vi } from "vitest";
import { maskedAddresses } from "../../core/events/addresses.js";
import { eventStreamSchema } from "../../core/manifest/events.js";
import { hasherOf } from "../../core/privacy/hash.js";
import { writeRetired } from "../../fabric/deployment/retired.js";
import { listRejected, replayRejected } from "../../runtime/index.js";
import { Pass } from "../../runtime/jobs/events/load/pass.js";
import { changeErasedList } from "../../runtime/privacy/erased-list.js";
import { useLocal } from "../support/local.js";
import { collect, newStream, preview, track } from "./support.js";

const local = useLocal();
const hashOf = (value) => hasherOf(local.manifest, process.env).of(value);

test("a value under a rule is in no table, discard or payload, and a replay hashes nothing twice", async () => {
  const rules = { omit: ["*email*", "card"], hash: ["user_id", "phone"], rename: { total: "amount" }, maskIp: true };
  const stream = newStream(local, {
    ...rules,
    maxTables: 1,
    skipTracksTable: false,
    skipUsersTable: false,
    jsonPaths: ["cart"],
  });
  const properties = {
    ...{ total: 5, email: "CANARY1", eMail2: "ok", phone: "CANARY2", Phone: "CANARY3", user_id: "CANARY4" },
    ...{
      card: { number: "CANARY5" },
      cart: { owner: { email: "CANARY6" } },
      items: [{ phone: "CANARY7", from: "198.51.100.77" }],
    },
  };
  const more = {
    userId: "CANARY8",
    request_ip: "198.51.100.77",
    context: { traits: { phone: "CANARY9" }, app: { version: "1.2.3.4" } },
  };
  const blendo = { MICROSOFT_FABRIC: { options: { useBlendoCasing: true } } };
  const summary = await stream.load([
    {
      context: { traits: { email: "CANARY10" } },
      batch: [track(properties, more), track(properties, { ...more, event: "Late" })],
    },
    { type: "identify", traits: properties, ...more, integrations: blendo, channel: { email: "CANARY11" } },
    track(properties, { ...more, type: "nope", contactEmail: "CANARY12" }),
    '{"userId":"CANARY13"',
    '"CANARY14"',
  ]);
  expect(summary).toMatchObject({ rejected: 4 });
  for (const table of ["paid", "tracks", "identifies", "users", "rudder_discards", "fabdest_rejected"]) {
    expect(JSON.stringify(await stream.query(`SELECT * FROM $.${table}`)), table).not.toMatch(/CANARY|100\.77/);
  }
  expect(await stream.column("users", "id")).toEqual([hashOf("CANARY8")]);

  await replayRejected(stream.connect({ maxTables: 2 }));
  const columns = "user_id, phone, amount, cart, items, context_ip, context_app_version, context_traits_phone";
  const [paid, late] = await Promise.all(
    ["paid", "late"].map((table) => stream.query(`SELECT ${columns} FROM $.${table}`)),
  );
  expect(late).toEqual(paid);
  expect(paid.map(Object.values)).toEqual([
    [
      ...[hashOf("CANARY8"), hashOf("CANARY2"), "5", '{"owner":{}}'],
      ...[`[{"phone":"${hashOf("CANARY7")}","from":"198.51.100.0"}]`, "198.51.100.0", "1.2.3.4", hashOf("CANARY9")],
    ],
  ]);
});

test("JSON that its hashes make longer than Fabric allows does not stop its table", async () => {
  const stream = newStream(local, { hash: ["p"] });
  await stream.load([track({ n: 1, list: Array(225_000).fill({ p: 1 }) })]);
  expect(await stream.query("SELECT n, list FROM $.paid")).toEqual([{ n: "1", list: null }]);
  expect(await stream.query("SELECT reason FROM $.rudder_discards")).toEqual([
    { reason: expect.stringContaining("its start") },
  ]);
});

test("a rule on one of the address columns covers the others that hold the value", async () => {
  const [{ row }] = await preview([track({}, { request_ip: "192.0.2.1", context: { ip: "192.0.2.2" } })], {
    omit: ["context_ip"],
  });
  expect(JSON.stringify(row)).not.toContain("192.0.2");
});

test.each([
  ["203.0.113.9", "203.0.113.0"],
  ["203.0.113.9:443, unknown, ::ffff:10.1.2.3", "203.0.113.0, unknown, ::ffff:10.1.2.0"],
  ["2001:DB8:85a3:8d3::370:7348", "2001:db8:85a3::"],
  ["[2001:db8::1]:443", "2001:db8::"],
  ["unknown, 203.0.113.9", "unknown, 203.0.113.0"],
  ["203.0.113.9/32", "203.0.113.0"],
  ["2001:db8::1/128", "2001:db8::"],
  ["12:30:45", undefined],
  ["1.2.3", undefined],
])("%s is cut to %s", (text, network) => expect(maskedAddresses(text)).toBe(network));

test("the columns that a load goes by cannot be taken from it", async () => {
  for (const rules of [{ omit: ["id"] }, { hash: ["received_at"] }, { rename: { userId: "who" } }]) {
    expect(eventStreamSchema.safeParse({ namespace: "e", sources: {}, ...rules }).success).toBe(false);
  }
  const [{ row }] = await preview([track({ n: 1 })], { omit: ["*"], skipTracksTable: true });
  expect(Object.keys(row).sort()).toEqual([
    "event",
    "event_text",
    "id",
    "original_timestamp",
    "received_at",
    "sent_at",
    "timestamp",
  ]);
});

test("an erased user's events stay out, also if the erasure comes during their load", async () => {
  const stream = newStream(local, { deleteStagedFiles: false });
  const events = [
    track({ n: 1 }, { userId: 77 }),
    track({ n: 2 }, { anonymousId: "theirs" }),
    track({ n: 3 }, { anonymousId: "theirs", userId: "other" }),
    track({}, { userId: "77", type: "nope" }),
  ];
  const erase = () =>
    changeErasedList(stream.runtime, (users) => {
      users[hashOf("77")] = { aliases: [], anonymous: [hashOf("theirs")] };
    });
  const { read } = Pass.prototype;
  const spy = vi.spyOn(Pass.prototype, "read").mockImplementationOnce(async function (...args) {
    await read.apply(this, args);
    await erase();
  });
  await stream.load(events).finally(() => spy.mockRestore());
  expect([await stream.column("paid", "n"), await collect(listRejected(stream.runtime))]).toEqual([["3"], []]);
  const files = await stream.runtime.fabric.oneLake(local.manifest.warehouses.local.staging);
  expect(await files.list("Files/fabdest/kept")).toHaveLength(1);
});

test("a column that a deployment dropped or renamed does not come back", async () => {
  const stream = newStream(local, { skipTracksTable: false });
  await stream.load([track({ amount: 1 })]);
  const columns = [{ name: "context_secret" }, { name: "total", successor: "amount" }];
  const sql = await stream.runtime.fabric.sql(local.manifest.warehouses.local.sql);
  await writeRetired(sql, { schema: stream.name, table: "paid" }, { columns });
  await stream.load([track({ total: 2 }, { context: { secret: "s" } }), track({ total: 4, amount: 3 })]);
  expect(Object.keys(await stream.types("paid")).filter((name) => /total|secret/.test(name))).toEqual([]);
  expect([await stream.column("paid", "amount"), await stream.column("tracks", "context_secret")]).toEqual([
    ["1", "2", "3"],
    [null, "s", null],
  ]);
  expect(await stream.discards()).toMatchObject([{ column_name: "amount", column_value: "4" }]);
});
