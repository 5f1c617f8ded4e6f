import fc from "fast-check";
import { describe, expect, it, onTestFinished } from "vitest";
import { parseSettings } from "../../core/manifest/fields.js";
import { planSchema } from "../../core/manifest/plan.js";
import { draftPlan, listRejected, replayRejected } from "../../runtime/index.js";
import { collect, newStream, preview, toLines, track } from "../events/support.js";
import { newStack, startRun, until } from "../service/harness.js";
import { fabdest, jsonLines, useLocal } from "../support/local.js";

const local = useLocal();
const PAID = {
  order: { type: "string", required: true },
  total: "decimal(9,2)",
  "cart.size": "integer",
  extra: "object",
};
const planOf = (more = {}) => ({ events: { Paid: PAID }, ...more });
const faults = ({ violations = [] }) =>
  violations.map(({ event, property, fault, count }) => `${event}/${property}/${fault}/${count}`).sort();

describe("a tracking plan", () => {
  it("gives columns their types, whatever comes first, and counts what differs", async () => {
    const stream = newStream(local, { plan: { events: { Paid: { ...PAID, id: "number", n: "integer" } } } });
    const summary = await stream.load([
      track({ order: "2026-01-02", total: 20, cart: { size: 1 }, extra: { a: { b: 1 } }, id: 1, n: "n/a" }),
      track({ order: "b", total: "19.99", n: 1.5, colour: "red" }),
      track({ n: 2, colour: "blue" }),
    ]);
    expect(await stream.types("paid")).toMatchObject({
      _order: "varchar",
      total: "decimal",
      cart_size: "bigint",
      properties_id: "float",
      n: "bigint",
    });
    expect(await stream.column("paid", "total")).toEqual(["20.00", "19.99", null]);
    expect(await stream.column("paid", "extra")).toEqual(['{"a":{"b":1}}', null, null]);
    expect(await stream.column("paid", "colour")).toEqual([null, "red", "blue"]);
    expect((await stream.discards()).map(({ column_value }) => column_value)).toEqual(["n/a", "1.5"]);
    expect(faults(summary)).toEqual([
      "Paid/colour/unplanned property/2",
      "Paid/n/wrong type/2",
      "Paid/order/missing/1",
    ]);
  });

  it("mends a stored column where that keeps its values, and leaves it otherwise", async () => {
    const stream = newStream(local);
    await stream.load([track({ code: 1, label: "x" })]);
    const planned = stream.connect({ plan: { events: { Paid: { code: "string", label: "integer" } } } });
    await stream.load([track({ code: "A-2", label: 7 })], {}, planned);
    expect([await stream.column("paid", "code"), await stream.column("paid", "label")]).toEqual([
      ["1", "A-2"],
      ["x", "7"],
    ]);
  });

  it("keeps junk from using up maxTables, and what it rejected can be replayed", async () => {
    const stream = newStream(local, { maxTables: 2, plan: planOf({ invalidEvents: "reject" }) });
    const junk = ["a", "b", "c"].map((event) => track({}, { event }));
    await stream.load([...junk, track({ order: "1" }), track({ order: "2", total: "canary" })]);
    expect(await stream.column("paid", "_order")).toEqual(["1"]);
    const reasons = (await collect(listRejected(stream.runtime))).map(({ reason }) => reason).sort();
    expect(reasons).toEqual([
      ...["a", "b", "c"].map((name) => `The plan has no event "${name}".`),
      'The property "total" is not of the planned type, decimal(9,2).',
    ]);
    await replayRejected(stream.connect({ plan: { events: { Paid: PAID, a: {} } } }));
    expect([await stream.column("paid", "_order"), (await stream.column("a", "id")).length]).toEqual([["1", "2"], 1]);
    expect(await collect(listRejected(stream.runtime))).toHaveLength(2);
  });

  it("finds room for a planned event even where allowed ones have filled maxTables", async () => {
    const stream = newStream(local, { maxTables: 1, plan: planOf({ unplannedEvents: "allow" }) });
    await stream.load([track({}, { event: "a" }), track({}, { event: "b" }), track({ order: "1" })]);
    expect(await stream.column("paid", "_order")).toEqual(["1"]);
  });

  it("leaves out unplanned events, properties and traits where it says so", async () => {
    const plan = planOf({ identify: { email: "string" }, unplannedEvents: "omit", unplannedProperties: "omit" });
    const traits = { email: "a@example.com", ssn: "canary" };
    const events = [
      track({ order: "1", cart: { size: 1, note: "canary" }, more: { a: "canary" } }),
      track({ a: "canary" }, { event: "Other" }),
      { type: "identify", userId: "u", traits, context: { traits } },
      { type: "page", userId: "u", properties: { path: "/" } },
    ];
    const rows = (await preview(events, { plan, skipTracksTable: true })).filter(({ row }) => row);
    expect(rows.map(({ row }) => row)).toMatchObject([
      { cart_size: 1 },
      { email: traits.email, context_traits_email: traits.email },
      { path: "/" },
    ]);
    expect(JSON.stringify(rows)).not.toContain("canary");
  });

  it.each([
    [{ events: { a: { x: "text" } } }, "not a property's type"],
    [{ events: { a: { x: "decimal(99,1)" } } }, "events.a.x.type"],
    [{ events: { a: { x: "object", "x.y": "string" } } }, "stored whole"],
    [{ events: { "Signed Up": { x: "integer" }, signed_up: { x: "string" } } }, "signed_up.x, as integer"],
  ])("%j is refused", (plan, message) => {
    expect(() => parseSettings(planSchema, plan, "the plan")).toThrow(message);
  });

  it("shows its violations in status, the page and the metrics, as one problem", async () => {
    const stack = newStack(local, {}, { plan: planOf() });
    const run = await startRun(stack);
    await run.send(["a", "b"], { event: "Paid", properties: { order: "1", total: "n/a" } });
    const series = 'plan_violations_total{name="web",event="Paid",property="total",fault="wrong type"';
    await until(async () => (await run.metric(series)) === 2);
    expect(await (await fetch(run.statusUrl)).text()).toMatch(/1 problem[\s\S]*PLAN_VIOLATED[\s\S]*Plan violations/);
    await run.stop();
    const { status, stdout } = await fabdest(["status", "--json", ...stack.args]);
    expect([status, jsonLines(stdout).filter(({ type }) => /violation|problem/.test(type))]).toMatchObject([
      1,
      [{ event: "Paid", property: "total", count: 2 }, { code: "PLAN_VIOLATED" }],
    ]);
  });
});

describe("fabdest preview", () => {
  it("prints a first plan, and fails a file that breaks it", async () => {
    const sample = local.file(
      "sample.jsonl",
      toLines([track({ n: 1, at: "2026-01-02T03:04:05Z" }), track({ n: 1.5 })]),
    );
    const { stdout } = await fabdest(["preview", sample, "--print-plan"]);
    expect(JSON.parse(stdout)).toEqual({
      events: { Paid: { n: { type: "number", required: true }, at: { type: "datetime", required: false } } },
    });
    const check = (file) => fabdest(["preview", file, "--check", "--plan", local.file("plan.json", `\ufeff${stdout}`)]);
    expect(await check(sample)).toMatchObject({ status: 0, stdout: "" });
    expect(await check(local.file("drifted.jsonl", toLines([track({ n: "1" })])))).toMatchObject({
      status: 1,
      stdout: 'line 1: "n" of "Paid" has the wrong type\n',
    });
  });

  it("drafts, for any sample, a valid plan that the sample keeps to", async () => {
    const key = fc.constantFrom("a", "A", "x.y", "a_b", "b", "id");
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 2 },
        fc.constantFrom(1, 1.5, "x", "2026-01-02", true, null, [1], []),
        fc.dictionary(key, tie("value")),
      ),
    }));
    const event = fc.record({
      event: fc.constantFrom("Paid", "paid"),
      type: fc.constantFrom("track", "page"),
      properties: fc.dictionary(key, value),
    });
    await fc.assert(
      fc.asyncProperty(fc.array(event, { minLength: 1, maxLength: 5 }), async (sample) => {
        const events = sample.map((each) => track({}, each));
        const plan = await draftPlan(local.file("any.jsonl", toLines(events)));
        expect((await preview(events, { plan })).filter(({ violation }) => violation)).toEqual([]);
      }),
    );
  });
});

describe("bots", () => {
  const from = (userAgent, library, more = {}) =>
    track({}, { context: { userAgent, library: { name: library } }, ...more });
  const events = () => [
    from("Mozilla/5.0 (compatible; Googlebot/2.1)", "RudderLabs JavaScript SDK", { channel: "web" }),
    from(
      "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) HeadlessChrome/130.0.0.0 Safari/537.36",
      "analytics.js",
    ),
    from("Mozilla/5.0 (X11; Linux x86_64; rv:130.0) Gecko/20100101 Firefox/130.0", "analytics.js"),
    from("node", "@segment/analytics-node"),
    from("RudderLabs", "analytics-node", { channel: "server" }),
    from("okhttp/4.12", "com.rudderstack.android.sdk.core", { channel: "mobile" }),
  ];

  it.each([
    ["flag", [true, true, null, null, null, null], 0],
    ["drop", [null, null, null, null], 2],
  ])("are judged only in a browser's events, with %s", async (bots, flags, filtered) => {
    const stream = newStream(local, { sources: { web: { writeKey: "key", bots } }, skipTracksTable: false });
    const { send, run, close } = await stream.serve();
    onTestFinished(close);
    await send(...events());
    await run();
    const rows = await stream.query("SELECT * FROM $.tracks ORDER BY id");
    expect([rows.map((row) => row.context_is_bot ?? null), stream.total("filtered")]).toEqual([flags, filtered]);
  });
});
