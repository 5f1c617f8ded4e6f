import { once } from "node:events";
import { createServer } from "node:http";
import RudderAnalytics from "@rudderstack/rudder-sdk-node";
import { Analytics as SegmentAnalytics } from "@segment/analytics-node";
import { build } from "esbuild";
import { chromium } from "playwright-core";
import { describe, expect, onTestFinished, test } from "vitest";
import { root, useLocal } from "../support/local.js";
import { program } from "../support/programs.js";
import { newStream } from "./support.js";

const local = useLocal();

async function serve() {
  const stream = newStream(local, { skipUsersTable: false });
  const server = await stream.serve();
  onTestFinished(() => server.close());
  return { stream, ...server };
}

test.each([
  ["RudderStack's", (url) => new RudderAnalytics("key", { dataPlaneUrl: url, logLevel: "off" }), "analytics-node"],
  ["Segment's", (url) => new SegmentAnalytics({ writeKey: "key", host: url }), "@segment/analytics-node"],
])("%s Node SDK gets its events into tables", async (_, connect, library) => {
  const { stream, url, run } = await serve();
  const sdk = connect(url);
  sdk.identify({ userId: "u1", traits: { firstName: "Søren", plan: "pro" } });
  for (const total of [20, 19.99]) sdk.track({ userId: "u1", event: "Order Completed", properties: { total } });
  sdk.page({ userId: "u1", name: "Pricing" });
  sdk.group({ userId: "u1", groupId: "g1" });
  await sdk.flush();
  await expect.poll(() => stream.total("accepted"), { timeout: 30_000 }).toBe(5);
  await run();
  expect(
    await stream.query("SELECT total, context_library_name AS library FROM $.order_completed ORDER BY total"),
  ).toEqual([
    { total: 19.99, library },
    { total: 20, library },
  ]);
  expect(await stream.query("SELECT id, first_name, _plan FROM $.users")).toEqual([
    { id: "u1", first_name: "Søren", _plan: "pro" },
  ]);
  expect([await stream.column("pages", "name"), await stream.column("groups", "group_id")]).toEqual([
    ["Pricing"],
    ["g1"],
  ]);
});

const executablePath = program("chromium");

describe.skipIf(!executablePath)("RudderStack's browser SDK", () => {
  const flags = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
  ];

  /** A shop's page with the SDK, on another origin than the collector. */
  async function serveShop() {
    const contents =
      'import { RudderAnalytics } from "@rudderstack/analytics-js/bundled"; window.sdk = new RudderAnalytics();';
    const { outputFiles } = await build({ stdin: { contents, resolveDir: root }, bundle: true, write: false });
    const shop = createServer(({ url }, reply) => {
      reply.setHeader("content-type", url === "/sdk.js" ? "text/javascript" : "text/html");
      reply.end(url === "/sdk.js" ? outputFiles[0].text : '<title>Shop</title><script src="/sdk.js"></script>');
    }).listen(0, "127.0.0.1");
    await once(shop, "listening");
    onTestFinished(() => void shop.close());
    return `http://127.0.0.1:${shop.address().port}/`;
  }

  test.each([
    ["single requests", {}, "/v1/track"],
    ["beacons", { useBeacon: true, beaconQueueOptions: { flushQueueInterval: 100 } }, "/beacon/v1/batch"],
  ])("sends %s", async (_, options, path) => {
    const { stream, url, run } = await serve();
    const noOtherHost = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";
    const browser = await chromium.launch({ executablePath, args: [...flags, noOtherHost] });
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    const requested = [];
    page.on("request", (request) => requested.push(new URL(request.url())));
    await page.route(
      ({ hostname }) => hostname !== "127.0.0.1",
      (route) => route.abort(),
    );
    await page.goto(await serveShop());
    await page.evaluate(
      ([url, options]) => {
        const { sdk } = window;
        sdk.load("key", url, { configUrl: url, ...options });
        sdk.identify("u1", { email: "ada@example.com" });
        sdk.page();
        sdk.track("Product Added", { price: 19.99 });
      },
      [url, options],
    );
    await expect.poll(() => stream.total("accepted"), { timeout: 30_000 }).toBe(3);
    await run();
    expect(
      await stream.query("SELECT user_id, price, channel, context_page_title AS title FROM $.product_added"),
    ).toEqual([{ user_id: "u1", price: 19.99, channel: "web", title: "Shop" }]);
    expect(await stream.column("users", "context_traits_email")).toEqual(["ada@example.com"]);
    expect(requested.map(({ pathname }) => pathname)).toContain(path);
    expect(requested.filter(({ hostname }) => hostname !== "127.0.0.1")).toEqual([]);
  });
});
