import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { gzipSync } from "node:zlib";
import { afterEach, expect, test } from "vitest";
import { listRejected, openEventStream } from "../../runtime/index.js";
import { useLocal } from "../support/local.js";
import { collect, newStream, raw, toJson, track } from "./support.js";

const local = useLocal();
const servers = [];
afterEach(() => Promise.all(servers.splice(0).map((server) => server.close())));

async function serve(settings = {}, options = {}) {
  const stream = newStream(local, settings);
  servers.push(await stream.serve(options));
  return { stream, ...servers.at(-1) };
}

test("every path takes events", async () => {
  const { stream, post, url, run } = await serve();
  const noKey = { authorization: "" };
  const replies = await Promise.all([
    post("/v1/track", JSON.stringify({ ...track({ via: "single" }), type: "page" }, null, 2), {
      "content-type": "nonsense",
    }),
    post("/v1/batch", gzipSync(toJson({ batch: [track({ via: "gzip", big: raw("9007199254740993") })] })), {
      "content-encoding": "gzip",
    }),
    post("/beacon/v1/batch?writeKey=key", { batch: [track({ via: "beacon" })] }, noKey),
    post("/v1/t", track({ via: "letter" }, { writeKey: "key" }), noKey),
    post("/b", { batch: [track({ via: "letters" })] }),
    ...["identify", "page", "screen", "group", "alias"].map((type) => post(`/v1/${type}`, { userId: 7 })),
  ]);
  for (const reply of replies) expect([reply.status, await reply.text()]).toEqual([200, "ok"]);
  const pixel = await fetch(
    `${url}/pixel/v1/track?writeKey=key&anonymousId=a&event=Paid&properties.via=pixel&__proto__.x=1`,
  );
  expect([pixel.status, pixel.headers.get("content-type"), (await pixel.text()).slice(0, 6)]).toEqual([
    200,
    "image/gif",
    "GIF89a",
  ]);

  await run();
  expect((await stream.column("paid", "via")).sort()).toEqual([
    "beacon",
    "gzip",
    "letter",
    "letters",
    "pixel",
    "single",
  ]);
  expect(await stream.column("paid", "big")).toContain("9007199254740993");
  for (const table of ["identifies", "pages", "screens", "groups", "aliases"]) {
    expect(await stream.column(table, "user_id")).toEqual(["7"]);
  }
  expect(stream.total("accepted")).toBe(11);
});

test("what cannot be taken is refused with its cause, and nothing of it is queued", async () => {
  const { post, job } = await serve({
    sources: { web: { writeKey: "key" }, old: { writeKey: "off", enabled: false } },
  });
  const gzip = { "content-encoding": "gzip" };
  const refusals = [
    [401, "missing", post("/v1/track", track({}, { writeKey: "key" }), { authorization: "" })],
    [401, "unknown", post("/v1/track", track(), { authorization: `Basic ${btoa("constructor:")}` })],
    [404, "disabled", post("/v1/track", track(), { authorization: `Basic ${btoa("off:")}` })],
    [400, "not JSON", post("/v1/track", "{")],
    [400, "not JSON", post("/v1/track", "")],
    [400, "levels deep", post("/v1/track", `{"a":${"[".repeat(9000)}${"]".repeat(9000)}}`)],
    [400, "not JSON", post("/v1/batch", `{"batch":[${toJson(track())},${toJson(track())},]}`)],
    [400, "levels deep", post("/v1/batch", `{"batch":[{},${"[".repeat(9000)}${"]".repeat(9000)}]}`)],
    [400, "UTF-8", post("/v1/track", Buffer.from('{"userId":"\xff"}', "latin1"))],
    [400, "neither", post("/v1/track", { userId: " " })],
    [400, "empty", post("/v1/batch", { batch: [] })],
    [400, "damaged", post("/v1/batch", Buffer.from("no"), gzip)],
    [413, "4000 KiB", post("/v1/batch", gzipSync(Buffer.alloc(2 ** 23, " ")), gzip)],
    [413, "4000 KiB", post("/v1/batch", Buffer.alloc(2 ** 22, " "))],
    [413, "10,000 events", post("/v1/batch", { batch: Array(10_001).fill(0) })],
    [413, "own context", post("/v1/batch", { context: { a: "x".repeat(1e6) }, batch: Array(100).fill({}) })],
  ];
  for (const [status, text, sent] of refusals) {
    const reply = await sent;
    expect([reply.status, await reply.text()]).toEqual([status, expect.stringContaining(text)]);
  }
  expect(await job.backlog()).toEqual({ bytes: 0, oldestMs: undefined });
});

test("a bad event costs only itself, and a filtered one is counted", async () => {
  const { stream, send, run } = await serve({ consent: [{ provider: "ketch", ids: ["ads"] }] });
  const context = { consentManagement: { provider: "ketch", deniedConsentIds: ["ads"] } };
  expect(await send(track({ n: 1 }), 5, track({ n: 2 }, { anonymousId: null }), track({ n: 3 }, { context }))).toBe(
    200,
  );
  await run();
  expect(await stream.column("paid", "n")).toEqual(["1"]);
  expect(await collect(listRejected(stream.runtime))).toHaveLength(2);
  expect(["accepted", "filtered", "rejected"].map(stream.total)).toEqual([4, 1, 2]);
});

test("a batch's context and clock apply to its events, and receivedAt is ours", async () => {
  const { stream, post, run } = await serve({ sources: { web: { writeKey: "key", id: "src_1", type: "Node" } } });
  const event = track(
    {},
    { context: { app: { name: "own" } }, originalTimestamp: "2001-01-01T00:00:00Z", receivedAt: "2002-01-01" },
  );
  const startedMs = Date.now();
  await post("/v1/batch", {
    batch: [event],
    context: { app: { name: "all", build: 7 } },
    sentAt: "2001-01-01T00:00:05Z",
  });
  await run();
  const [row] = await stream.query("SELECT * FROM $.paid");
  expect(row).toMatchObject({
    context_app_name: "own",
    context_app_build: "7",
    context_source_id: "src_1",
    context_source_type: "Node",
  });
  expect(Date.parse(row.received_at)).toBeGreaterThanOrEqual(startedMs);
  expect(Date.parse(row.received_at) - Date.parse(row.timestamp)).toBe(5000);
});

test.each([
  [[], "127.0.0.1"],
  [["127.0.0.0/8"], "203.0.113.7"],
])("with the trusted proxies %j a forwarded request comes from %s", async (trustedProxies, address) => {
  const { stream, post, run, url } = await serve({}, { trustedProxies });
  expect(new URL(url).hostname).toBe("127.0.0.1");
  await post("/v1/track", track(), { "x-forwarded-for": "198.51.100.1, 203.0.113.7" });
  await run();
  expect(await stream.column("paid", "context_request_ip")).toEqual([address]);
});

test("browsers get CORS and their settings", async () => {
  const { url } = await serve();
  const headers = {
    origin: "https://shop.example",
    "access-control-request-method": "POST",
    "access-control-request-headers": "x-any",
  };
  expect(Object.fromEntries((await fetch(`${url}/v1/track`, { method: "OPTIONS", headers })).headers)).toMatchObject({
    "access-control-allow-origin": "https://shop.example",
    "access-control-allow-credentials": "true",
    "access-control-allow-headers": "x-any",
    "access-control-max-age": "900",
  });
  expect(await (await fetch(`${url}/sourceConfig/?writeKey=key`)).json()).toMatchObject({
    source: { id: "web", enabled: true },
  });
  const segment = await (await fetch(`${url}/v1/projects/key/settings`)).json();
  expect(segment.integrations["Segment.io"].apiHost).toBe(`${new URL(url).host}/v1`);
  for (const path of ["/", "/health", "/version"]) expect((await fetch(url + path)).status).toBe(200);
});

test("a full spool answers 429 until a load has emptied it, and keeps all that it took", async () => {
  const { stream, send, run } = await serve({ spoolMegabytes: 0.01 });
  const statuses = await Promise.all(Array.from({ length: 30 }, () => send(track({ text: "x".repeat(1000) }))));
  expect(new Set(statuses)).toEqual(new Set([200, 429]));
  await run();
  expect(await stream.column("paid", "id")).toHaveLength(statuses.filter((status) => status === 200).length);
  expect(await send(track())).toBe(200);
});

test("a spool that cannot be written answers 503", async () => {
  const { stream, send } = await serve();
  mkdirSync(dirname(stream.spool), { recursive: true });
  writeFileSync(stream.spool, "a file in the folder's place");
  expect(await send(track())).toBe(503);
});

test("changed streams take effect on the same port, and two sources cannot share a key", async () => {
  const { stream, send, collector, job } = await serve();
  const changed = openEventStream(stream.connect({ sources: { web: { writeKey: "rotated" } } }));
  expect(() => collector.setStreams([job, job])).toThrow("share a write key");
  expect(await send(track())).toBe(200);
  collector.setStreams([changed]);
  expect(await send(track())).toBe(401);
});
