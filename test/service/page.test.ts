import { get } from "node:http";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { startService } from "../../runtime/index.js";
import { useLocal } from "../support/local.js";
import { program } from "../support/programs.js";
import { newStack, sendEvents, syncOf, until } from "./harness.js";

const local = useLocal();
const executablePath = program("chromium");
const QUIET = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--disable-quic",
  "--no-first-run",
];
const MARKUP = `<img src=x onerror="document.title='run'"></td>&amp;`;

let service;
let stack;

beforeAll(async () => {
  stack = newStack(local, { syncs: { [MARKUP]: syncOf("<script>absent</script>.csv", "t") } });
  service = await startService(stack.manifest, { port: 0, stateDir: stack.stateDir });
  await sendEvents(service.url, ["a", "b"], { properties: { size: 10 } });
  await until(() => service.state().jobs.every(({ last }) => last));
  await sendEvents(service.url, ["c"], { properties: { size: "n/a" } });
  await until(() => service.state().jobs[0].backlog.bytes > 0);
  await until(async () => /Backlog, at most [1-9]/.test(await (await fetch(service.statusUrl)).text()));
  await sendEvents(service.url, ["d"], { writeKey: "stale" });
  service.runNow();
  await until(() => service.state().jobs[0].backlog.bytes === 0);
});
afterAll(() => service.stop());

describe.skipIf(!executablePath)("the status page in Chromium", () => {
  let browser;
  let page;
  const requested = new Set();
  const complaints = [];
  const rowsOf = async (title) => {
    const rows = await page.locator("section", { hasText: title }).locator("tbody tr").allInnerTexts();
    return rows.map((row) => row.trim().split("\t"));
  };

  beforeAll(async () => {
    browser = await chromium.launch({ executablePath, args: QUIET });
    page = await browser.newPage();
    page.on("request", (request) => requested.add(request.url()));
    page.on("console", (message) => complaints.push(message.text()));
    await page.goto(service.statusUrl);
  });
  afterAll(() => browser.close());

  it("shows recent loads, discards by column, refusals, and plots that have something in them", async () => {
    const loads = (await rowsOf("Recent loads")).map(([, , table, rows]) => `${table.split(".")[1]} ${rows}`);
    expect(loads.sort()).toEqual(["clicked 1", "clicked 2", "tracks 1", "tracks 2"]);
    expect(await rowsOf("Discarded values")).toEqual([["web", "clicked", "_size", "type_conflict", "1"]]);
    expect(await rowsOf("Refused requests")).toEqual([["401", "unknown write key", "1"]]);
    expect(await page.locator("dl div", { hasText: "Events accepted" }).locator("dd").innerText()).toBe("3");
    const heights = await page
      .locator("svg .edge, svg .solid")
      .evaluateAll((paths) => paths.map((path) => path.getBBox().height));
    expect(heights.map((height) => height > 0)).toEqual([true, true, true]);
  });

  it("shows a failure with its remedy, and users' text as text", async () => {
    const problem = await page.locator(".problem").first().innerText();
    expect(problem).toContain(`sync ${MARKUP}: SOURCE_UNREADABLE`);
    expect(problem).toContain("<script>absent</script>.csv");
    expect(await page.title()).toBe("3 problems · fabdest");
    expect(await page.locator("script, img, form, button, a").count()).toBe(0);
  });

  it("is styled under its own policy, loads nothing else, and fits a phone", async () => {
    expect(await page.evaluate(() => getComputedStyle(document.querySelector("section")).borderRadius)).toBe("8px");
    expect([[...requested], complaints]).toEqual([[`${service.statusUrl}/`], []]);
    await page.setViewportSize({ width: 375, height: 700 });
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
  });
});

describe("the status port", () => {
  it("is on loopback, is read-only, holds no secret and costs no SQL", async () => {
    expect(service.statusUrl).toMatch(/^http:\/\/127\.0\.0\.1:/);
    await until(() => service.state().jobs[0].running === undefined);
    await local.control.clearRequests();
    for (const path of ["/", "/metrics"]) {
      const response = await fetch(service.statusUrl + path);
      expect(response.headers.get("content-security-policy")).toMatch(/^default-src 'none'; style-src 'sha256-/);
      const text = await response.text();
      for (const secret of ["canary-7Qx", stack.manifest.identity.clientSecret]) expect(text).not.toContain(secret);
      expect((await fetch(service.statusUrl + path, { method: "POST" })).status).toBe(405);
    }
    expect((await local.control.requests()).filter((request) => request.service === "sql")).toEqual([]);
  });

  it.each([
    ["localhost:9464", 200],
    ["rebound.example", 421],
  ])("answers a request for the host %s with %d", async (host, expected) => {
    const response = await new Promise((resolve) => get(service.statusUrl, { headers: { host } }, resolve));
    expect(response.resume().statusCode).toBe(expected);
  });
});
