import { once } from "node:events";
import { connect } from "node:net";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { startCollector } from "../../runtime/index.js";
import { keptLog } from "../kafka/support.js";
import { until } from "./harness.js";

const EVENT = JSON.stringify({ userId: "u", event: "e" });
const KEY = `Basic ${btoa("key:")}`;

/** A collector whose queue takes records only while `queue.isOpen`, as a slow disk would. */
async function serve() {
  const [log, refused, waiting] = [keptLog(), [], []];
  const queue = {
    isOpen: true,
    records: [],
    async append(record) {
      queue.records.push(record);
      if (!queue.isOpen) await new Promise((resolve) => waiting.push(resolve));
    },
    open() {
      queue.isOpen = true;
      for (const resolve of waiting) resolve();
    },
  };
  const settings = { sources: { web: { writeKey: "key", enabled: true } }, consent: [] };
  const stream = { name: "web", settings, queue, report() {} };
  const collector = await startCollector([stream], { port: 0, log, onRefusal: (each) => refused.push(each) });
  const sockets = [];
  const close = () => {
    for (const socket of sockets) socket.destroy();
    return collector.close();
  };
  onTestFinished(close);
  return {
    log,
    refused,
    queue,
    close,
    post: (body, headers = {}) =>
      fetch(`${collector.url}/v1/track`, { method: "POST", body, headers: { authorization: KEY, ...headers } }).then(
        ({ status }) => status,
      ),
    /** Sends the head of a request and these bytes, and leaves the connection open. */
    async begin(path, head, bytes = "") {
      const socket = connect(collector.port, "127.0.0.1").on("error", () => {});
      sockets.push(socket);
      const status = new Promise((resolve) => socket.once("data", (reply) => resolve(Number(`${reply}`.slice(9, 12)))));
      socket.write(`POST ${path} HTTP/1.1\r\nHost: x\r\n${head.join("\r\n")}\r\n\r\n`);
      await new Promise((resolve) => socket.write(bytes, resolve));
      return { socket, status };
    },
  };
}

test("a wrong key or length is refused before the body is sent", async () => {
  const { begin } = await serve();
  const statusOf = async (path, ...head) => (await begin(path, head)).status;
  expect(await statusOf("/v1/batch", "Content-Length: 4000000")).toBe(401);
  expect(await statusOf("/beacon/v1/batch?writeKey=old", "Content-Length: 4000000")).toBe(401);
  expect(await statusOf("/v1/b", "Content-Length: 4000000", `Authorization: Basic ${btoa("old:")}`)).toBe(401);
  expect(await statusOf("/v1/batch", "Content-Length: 5000000", `Authorization: ${KEY}`)).toBe(413);
});

test("gzip counts as what it inflates to, and the room comes back", async () => {
  const { post, queue, refused } = await serve();
  const body = gzipSync(EVENT.padEnd(4e6));
  queue.isOpen = false;
  const statuses = Array.from({ length: 24 }, () => post(body, { "content-encoding": "gzip" }));
  await until(() => queue.records.length + refused.length === 24);
  expect(queue.records).toHaveLength(16);
  expect(refused).toEqual(Array(8).fill({ job: "web", status: 429, reason: "collector busy" }));
  queue.open();
  expect((await Promise.all(statuses)).filter((status) => status === 200)).toHaveLength(16);
  expect(await post(body, { "content-encoding": "gzip" })).toBe(200);
});

test.each([
  ["without a key", "/v1/t", [], 8],
  ["with a key", "/v1/track", [`Authorization: ${KEY}`], 16],
])("slow senders %s hold a bounded amount, and give way to others", async (_, path, head, mostHeld) => {
  const { begin, post, refused } = await serve();
  for (let count = 0; count < 20; count++) await begin(path, ["Content-Length: 4000001", ...head], Buffer.alloc(4e6));
  await until(() => refused.length >= 20 - mostHeld);
  expect(new Set(refused.map(({ status }) => status))).toEqual(new Set([429]));
  await until(async () => (await post(EVENT.padEnd(4e6))) === 200);
});

test("a body in small chunks is taken whole, an endless one is refused, and an abandoned one is no refusal", async () => {
  const { begin, queue, refused } = await serve();
  const head = ["Transfer-Encoding: chunked", `Authorization: ${KEY}`];
  await once((await begin("/v1/track", head, "1\r\n{\r\n")).socket.destroy(), "close");
  const chunks = [...EVENT].map((char) => `1\r\n${char}\r\n`).join("");
  expect(await (await begin("/v1/track", head, `${chunks}0\r\n\r\n`)).status).toBe(200);
  expect(queue.records.map((record) => `${record}`.split("\t")[1])).toEqual([EVENT]);
  expect(await (await begin("/v1/track", head, `500000\r\n${" ".repeat(0x500000)}`)).status).toBe(413);
  expect(refused.map(({ status }) => status)).toEqual([413]);
});

test("refusals are all counted, and logged once a minute for each reason, without the key", async () => {
  const { post, log, refused, close } = await serve();
  const stale = () => post(EVENT, { authorization: `Basic ${btoa("stale-7Qx:")}`, origin: "https://shop.example" });
  const timeouts = vi.spyOn(globalThis, "setTimeout");
  onTestFinished(() => timeouts.mockRestore());
  for (let count = 0; count < 30; count++) await stale();
  await post("{");
  expect(refused).toHaveLength(31);
  expect(log.lines).toMatchObject([
    { status: 401, reason: "unknown write key", count: 1, sender: "https://shop.example" },
    { status: 400, reason: "invalid body", count: 1, job: "web" },
  ]);
  const [minutePasses] = timeouts.mock.calls.find(([, ms]) => ms === 60_000);
  minutePasses();
  await stale();
  await close();
  expect(log.lines.slice(2).map(({ count }) => count)).toEqual([29, 1]);
  expect(JSON.stringify(log.lines)).not.toContain("7Qx");
});
