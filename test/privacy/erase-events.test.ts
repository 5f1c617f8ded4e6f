import { describe, expect, it, vi } from "vitest";
import { silentLog } from "../../core/log.js";
import { erase, mirrorChanges, sync } from "../../runtime/index.js";
import { newStream, track } from "../events/support.js";
import { useLocal } from "../support/local.js";

const local = useLocal();

const by = (messageId, userId, anonymousId, properties = { total: 1 }) =>
  track(properties, { messageId, userId, anonymousId });

/** Ann has a phone and an earlier id, and shares a computer with Bob. Each message id says whether it must stay. */
const household = (ann) => [
  by("stays-1", "bob", `pc-${ann}`),
  by("stays-2", undefined, `pc-${ann}`),
  by("stays-3", ann.toUpperCase(), "tablet"),
  by("stays-4", "bob", "tablet", { total: "bob's misfit" }),
  by("goes-1", ann, `pc-${ann}`),
  by("goes-2", undefined, `phone-${ann}`),
  by("goes-3", undefined, `phone-${ann}`, { total: "canary misfit" }),
  {
    type: "identify",
    messageId: "goes-4",
    userId: ann,
    anonymousId: `phone-${ann}`,
    traits: { email: "canary@example.test" },
  },
  { type: "alias", messageId: "goes-5", userId: ann, previousId: `old-${ann}` },
  by("goes-6", `old-${ann}`, `laptop-${ann}`),
  { type: "page", messageId: "goes-7", anonymousId: `laptop-${ann}` },
  { type: "unknown", messageId: "goes-8", userId: ann },
  { type: "unknown", messageId: "stays-5", userId: "bob", properties: { userId: ann } },
];

async function contentOf(stream) {
  const ids = async (table, column = "id") =>
    (await stream.query(`SELECT ${column} AS v FROM $.${table} ORDER BY 1`)).map(({ v }) => v);
  return {
    tracks: await ids("tracks"),
    paid: await ids("paid"),
    others: [...(await ids("identifies")), ...(await ids("users")), ...(await ids("aliases")), ...(await ids("pages"))],
    discards: await ids("rudder_discards", "row_id"),
    rejected: (await ids("fabdest_rejected", "payload")).map((payload) => JSON.parse(payload).messageId),
  };
}

const OLD_STAGE = "stage_1_000000000000_1_000000000000";
const STAYING = ["stays-1", "stays-2", "stays-3", "stays-4"];
const ERASED = { tracks: STAYING, paid: STAYING, others: [], discards: ["stays-4"], rejected: ["stays-5"] };

async function loaded(ann, settings = {}) {
  const stream = newStream(local, { skipTracksTable: false, skipUsersTable: false, ...settings });
  await stream.load([by("stays-1", "bob", `pc-${ann}`)]);
  await stream.load(household(ann));
  return stream;
}

describe("erasing a user from a stream", () => {
  it("counts first, then takes what is theirs alone, and can be repeated", async () => {
    const stream = await loaded("ann", { deleteStagedFiles: false });
    const before = await contentOf(stream);
    const counted = await erase(stream.runtime, ["ann", "nobody"], { dryRun: true });
    expect(await contentOf(stream)).toEqual(before);

    const receipt = await erase(stream.runtime, [" ann ", "nobody"]);
    expect(await contentOf(stream)).toEqual(ERASED);
    expect(receipt).toMatchObject({ users: 2, usersWithEvents: 1, aliases: 1, anonymousIds: 2, sharedIds: 1 });
    const rowsOf = ({ removed }) =>
      Object.fromEntries(removed.map(({ table, rows }) => [table.replace(/^s\d+\./, ""), rows]));
    const inTables = {
      tracks: 4,
      paid: 4,
      identifies: 1,
      users: 1,
      aliases: 1,
      pages: 1,
      rudder_discards: 1,
      fabdest_rejected: 1,
    };
    expect(rowsOf(receipt)).toEqual({ ...inTables, "Files/fabdest/kept": expect.any(Number) });
    expect(rowsOf(counted)).toEqual(rowsOf(receipt));
    expect(JSON.stringify(receipt)).not.toMatch(/\bann\b/);

    expect((await erase(stream.runtime, ["ann"])).removed).toEqual([]);
  });

  it("counts without deleting a kept file that a crash left damaged", async () => {
    const stream = newStream(local);
    const files = await stream.runtime.fabric.oneLake(local.manifest.warehouses.local.staging);
    const path = `Files/fabdest/kept/${OLD_STAGE}/part.parquet`;
    await files.upload(path, [Buffer.from("PAR1 and no more than that")]);
    await erase(stream.runtime, ["someone"], { dryRun: true });
    expect(await files.stat(path)).toBeDefined();
    await erase(stream.runtime, ["someone"]);
    expect(await files.stat(path)).toBeUndefined();
  });

  it("is not undone by a load that had read the list before", async () => {
    const stream = await loaded("eve");
    await local.control.inject({ service: "sql", match: "^COPY INTO", effect: { kind: "delay", ms: 3000 } });
    await local.control.clearRequests();
    const late = stream.load(
      [by("goes-9", "eve", "phone-eve"), by("goes-10", undefined, "phone-eve")],
      {},
      stream.connect(),
    );
    await vi.waitUntil(async () => (await local.control.requests()).some(({ fault }) => fault), 60_000);
    await erase(stream.runtime, ["eve"]);
    await late;
    expect(await contentOf(stream)).toEqual(ERASED);
  });

  it("sends as many statements for 500 users as for one, and no id in any", async () => {
    const statementsFor = async (ann, others) => {
      const stream = await loaded(ann);
      const before = (await local.control.requests()).length;
      await erase(stream.runtime, [ann, ...others]);
      return (await local.control.requests()).slice(before).filter(({ service }) => service === "sql");
    };
    await statementsFor("canary-0", []);
    const one = await statementsFor("canary-1", []);
    const many = await statementsFor(
      "canary-2",
      Array.from({ length: 499 }, (_, index) => `canary-x${index}`),
    );
    expect(one.length).toBeGreaterThan(20);
    // Tables of another schema fall to other fences.
    expect(many.length).toBeLessThan(one.length * 1.5);
    expect(JSON.stringify([one, many])).not.toContain("canary");
  });
});

it("the receipt and a warning say which ids matched nothing, wherever the others are", async () => {
  const stream = newStream(local);
  const job = (table, more) => ({ table, key: ["id"], userColumn: "id", ...more });
  const syncs = { w: job("w", { mode: "add", hash: ["id"] }), l: job("l", { mode: "add", on: "lakehouse" }) };
  const warnings = [];
  const runtime = local.connect(
    { events: stream.runtime.manifest.events, syncs, mirrors: { m: job("m") } },
    { log: { ...silentLog, warn: (_, message) => warnings.push(message) } },
  );
  await stream.load([
    track({}, { userId: "in-events" }),
    { type: "alias", userId: "kim", previousId: "in-aliases" },
    { type: "unknown", userId: "in-rejected" },
  ]);
  for (const [name, target] of Object.entries(syncs))
    await sync(runtime, { ...target, source: { kind: "objects", rows: [{ id: `in-${name}` }] } });
  await mirrorChanges(runtime, "m", [{ row: { id: "in-m" } }]);

  const ids = ["in-events", "IN-EVENTS", "in-aliases", "in-rejected", "in-w", "in-l", "in-m", "in-nothing"];
  for (const dryRun of [true, false]) {
    warnings.length = 0;
    expect((await erase(runtime, ids, { dryRun })).unmatched).toEqual([2, 8]);
    expect(warnings).toEqual([expect.stringContaining("2 of 8 ids matched no row (number 2, 8,")]);
    expect(warnings[0]).not.toMatch(/in-/i);
  }
});
