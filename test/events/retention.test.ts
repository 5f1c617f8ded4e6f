import { expect, test, vi } from "vitest";
import { expireEvents } from "../../runtime/jobs/events/retention.js";
import { useLocal } from "../support/local.js";
import { newStream, track } from "./support.js";

const local = useLocal();
const DAY_MS = 86_400_000;
const daysAgo = (days) => ({ receivedAt: new Date(Date.now() - days * DAY_MS).toISOString() });
const count = async (stream, table) => (await stream.query(`SELECT COUNT(*) AS n FROM $.[${table}]`))[0].n;

test("old events, discards and rejected events go, while users, records and others' tables stay", async () => {
  const stream = newStream(local, { retentionDays: 30, skipTracksTable: false, skipUsersTable: false });
  const atAge = (days) => [
    track({ n: 1 }, daysAgo(days)),
    track({ n: "text" }, daysAgo(days)),
    { type: "identify", userId: `u${days}`, ...daysAgo(days) },
    { type: "extract", event: "Paid", recordId: `r${days}`, ...daysAgo(days) },
    { type: "unknown", userId: "u", ...daysAgo(days) },
  ];
  await stream.load([...atAge(31), ...atAge(29)]);
  await stream.query("CREATE TABLE $.mine AS SELECT id, received_at FROM $.paid");
  const { tables } = await expireEvents(stream.runtime);
  const deleted = { paid: 2, tracks: 2, identifies: 1, rudder_discards: 1, fabdest_rejected: 1 };
  expect(Object.fromEntries(tables.map(({ table, rows }) => [table, rows]))).toEqual(deleted);
  const left = { ...deleted, paid: 4, users: 2, mine: 6 };
  for (const [table, rows] of Object.entries(left)) expect([table, await count(stream, table)]).toEqual([table, rows]);

  await local.control.clearRequests();
  expect(await expireEvents(stream.runtime)).toEqual({ tables: [], keptFolders: 0 });
  expect((await local.control.requests()).filter(({ text }) => /DELETE|UPDATE/.test(text))).toEqual([]);
});

test("streams that share a schema keep its events for as long as any of them does", async () => {
  const stream = newStream(local);
  await stream.load([10, 50, 100].map((days) => track({}, daysAgo(days))));
  const leftWith = async (retentionDays) => {
    const shared = { namespace: stream.name, sources: {} };
    const events = { short: { ...shared, retentionDays: 5 }, other: { ...shared, retentionDays } };
    await expireEvents(local.connect({ events }), { stream: "short" });
    return count(stream, "paid");
  };
  expect([await leftWith(undefined), await leftWith(60), await leftWith(1)]).toEqual([3, 2, 0]);
});

test("kept files go once they are as old", async () => {
  const stream = newStream(local, { retentionDays: 2, deleteStagedFiles: false });
  await stream.load([track()]);
  const files = await local.runtime.fabric.oneLake(local.manifest.warehouses.local.staging);
  expect(await expireEvents(stream.runtime)).toEqual({ tables: [], keptFolders: 0 });
  expect(await files.list("Files/fabdest/kept")).toHaveLength(1);
  // Only the cutoffs are taken from the later clock, as tokens would expire under it.
  vi.setSystemTime(Date.now() + 3 * DAY_MS);
  const expiring = expireEvents(stream.runtime);
  vi.useRealTimers();
  await expiring;
  expect([await files.list("Files/fabdest/kept"), await count(stream, "paid")]).toEqual([[], 0]);
});

test("a row filter that may hide old events fails it, after the other tables", async () => {
  const stream = newStream(local, { retentionDays: 1, skipTracksTable: false });
  await stream.load([track({ n: 1 }, daysAgo(2))]);
  await stream.query(
    "CREATE FUNCTION $.f(@n bigint) RETURNS TABLE WITH SCHEMABINDING AS RETURN SELECT 1 AS ok WHERE @n > 1",
  );
  await stream.query("CREATE SECURITY POLICY $.p ADD FILTER PREDICATE $.f(n) ON $.paid");
  await expect(expireEvents(stream.runtime)).rejects.toMatchObject({ code: "ROW_FILTER" });
  expect(await count(stream, "tracks")).toBe(0);
});
