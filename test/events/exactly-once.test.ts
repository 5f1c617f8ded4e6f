import { readdirSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { startFabdest, useLocal } from "../support/local.js";
import { newStream, toLines, track } from "./support.js";

const local = useLocal();
const refuse = (match) =>
  local.control.inject({ service: "sql", match, effect: { kind: "error", number: 229 }, times: 99 });

test.each([
  ["CREATE TABLE \\[s", "loseReply"],
  ["COPY INTO", "loseReply"],
  ["MERGE INTO", "drop"],
  ["^COMMIT", "drop"],
  ["^COMMIT", "loseReply"],
])("rows and discards land once when %s meets %s", async (match, kind) => {
  const stream = newStream(local);
  await local.control.inject({ service: "sql", match, effect: { kind } });
  await stream.load([track({ n: 1 }), track({ n: "two" })]);
  expect((await local.control.requests()).filter(({ fault }) => fault)).not.toEqual([]);
  expect([await stream.column("paid", "n"), (await stream.discards()).length]).toEqual([["1", null], 1]);
  await local.control.clearRequests();
});

test.each([
  ["^UPDATE", "drop"],
  ["sp_rename", "loseReply"],
  ["^COMMIT", "loseReply"],
])("a widening keeps the earlier values when %s meets %s", async (match, kind) => {
  const stream = newStream(local);
  await stream.load([track({ price: 20 })]);
  await local.control.inject({ service: "sql", match, effect: { kind } });
  await stream.load([track({ price: 19.99 })]);
  expect(await stream.column("paid", "price")).toEqual([20, 19.99]);
});

test("a table that fails holds back no other, and catches up by itself", async () => {
  const stream = newStream(local, { skipTracksTable: false });
  const server = await stream.serve();
  await refuse("MERGE INTO \\S+\\[paid\\]");
  for (const n of [1, 2]) {
    await server.send(track({ n }, { messageId: undefined }));
    await expect(server.run()).rejects.toMatchObject({
      code: "ROLE_MISSING",
      message: expect.stringContaining(".paid did not load"),
    });
    expect(await stream.column("tracks", "id")).toHaveLength(n);
  }
  await local.control.clearFaults();
  await server.run();
  expect(await stream.column("paid", "id")).toEqual(await stream.column("tracks", "id"));
  expect(readdirSync(stream.spool)).toEqual([]);

  await local.control.clearRequests();
  await server.run();
  expect(await local.control.requests()).toEqual([]);
  await server.close();
});

test("a table with a row filter is refused, and catches up once the filter is gone", async () => {
  const stream = newStream(local, { skipTracksTable: false });
  await stream.load([track({ n: 1 })]);
  await stream.query(
    "CREATE FUNCTION $.f(@n bigint) RETURNS TABLE WITH SCHEMABINDING AS RETURN SELECT 1 AS ok WHERE @n > 1",
  );
  await stream.query("CREATE SECURITY POLICY $.p ADD FILTER PREDICATE $.f(n) ON $.paid");
  const events = [track({ n: 2 })];
  await expect(stream.load(events)).rejects.toMatchObject({ code: "ROW_FILTER" });
  await stream.query("DROP SECURITY POLICY $.p");
  expect([await stream.column("paid", "n"), (await stream.column("tracks", "id")).length]).toEqual([["1"], 2]);
  await stream.load(events);
  expect([await stream.column("paid", "n"), (await stream.column("tracks", "id")).length]).toEqual([["1", "2"], 2]);
});

test("events that wait through a paused capacity load after it", async () => {
  const stream = newStream(local);
  const server = await stream.serve();
  await local.control.setCapacityPaused(true);
  expect(await server.send(track({ n: 1 }))).toBe(200);
  await expect(server.run()).rejects.toMatchObject({ code: "CAPACITY_PAUSED" });
  await local.control.setCapacityPaused(false);
  await server.run();
  expect(await stream.column("paid", "n")).toEqual(["1"]);
  await server.close();
});

test("a load without room for its scratch file goes in small parts", async () => {
  const stream = newStream(local);
  const server = await stream.serve();
  const noise = () => Buffer.from(crypto.getRandomValues(new Uint8Array(60_000))).toString("base64");
  for (let n = 0; n < 12; n++) await server.send(...Array.from({ length: 12 }, () => track({ noise: noise() })));
  vi.stubEnv("FABDEST_SCRATCH_DIR", `${local.file("not-a-folder", "")}/scratch`);
  await server.run().finally(() => vi.unstubAllEnvs());
  expect(await stream.column("paid", "id")).toHaveLength(144);
  await server.close();
});

test("two runtimes that take and load events on one spool store each once", async () => {
  const stream = newStream(local, { skipTracksTable: false });
  const servers = [await stream.serve(), await stream.serve({}, stream.connect())];
  const sent = [];
  await Promise.all(
    servers.map(async (server, index) => {
      for (let round = 0; round < 3; round++) {
        const event = track({ [`key${round}`]: index, price: round === 2 ? 0.5 : 1 });
        sent.push(event.messageId);
        expect(await server.send(event)).toBe(200);
        await server.run();
      }
    }),
  );
  await Promise.all(servers.map((server) => server.close()));
  for (const table of ["paid", "tracks"]) expect(await stream.column(table, "id")).toEqual(sent.sort());
});

test.each(["COPY INTO", "MERGE INTO", "^COMMIT"])(
  "a load that is killed after %s is finished by the next",
  async (match) => {
    const stream = newStream(local, { skipTracksTable: false });
    const events = [track({ n: 1 }), track({ n: 2 }, { messageId: undefined })];
    const outputs = local.file("outputs.json", JSON.stringify(stream.runtime.manifest));
    await local.control.clearRequests();
    await local.control.inject({ service: "sql", match, effect: { kind: "delay", ms: 1000, afterWork: true } });
    const { child, done } = startFabdest(["load", "-", "--outputs", outputs], { input: toLines(events) });
    await expect
      .poll(async () => (await local.control.requests()).some(({ fault }) => fault), { timeout: 30_000 })
      .toBe(true);
    child.kill("SIGKILL");
    await done;
    await stream.load(events);
    for (const table of ["paid", "tracks"]) expect(await stream.column(table, "id")).toHaveLength(2);
    expect(
      await local.query("SELECT TABLE_NAME FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_NAME LIKE 'stage%'"),
    ).toEqual([]);
  },
);
