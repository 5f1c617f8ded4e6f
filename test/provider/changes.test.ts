// What a preview says of a change, and what it plans for a role. None of it needs the engine.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { scheduleField } from "../../core/manifest/fields.js";
import { isSecretProperty } from "../../core/manifest/secrets.js";
import { formatSecurable, parseColumnName, parseSecurables } from "../../provider/access/securables.js";
import { grantsOfSideTables } from "../../provider/access/side-tables.js";
import { consequencesOf, effectOf } from "../../provider/jobs/changes.js";
import { eventActionsOf } from "../../provider/jobs/column-rules.js";
import { describeCost } from "../../provider/jobs/cost.js";
import { retiredColumns } from "../../provider/tables/retirement.js";

const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";
const sql = { kind: "postgres", url: "postgres://crm:one@db/crm", query: "SELECT 1" };
const odp = { kind: "odp", url: "https://sap/A", user: "ODP", password: "one" };
const consent = { provider: "custom", ids: ["a", "b"] };
const JOBS = {
  syncs: { table: "t", key: ["id"], mode: "mirror", audience: "vip", columns: { id: "int" }, source: sql },
  mirrors: { table: "t", columns: { A: "int" }, source: odp },
  events: { namespace: "web", sources: { site: { writeKey: "k" } }, consent: [consent] },
};

describe("a change of a job", () => {
  test.each([
    ["syncs", { mode: "remove" }, /starts to delete every row whose key/],
    ["syncs", { deleteGuard: { minRows: 5000 } }, /looser delete guard/],
    ["syncs", { audience: undefined }, /deletes from the whole table/],
    ["syncs", { table: "other" }, /deletes from another table/],
    ["syncs", { source: { ...sql, query: "SELECT 2" } }, /another source.*query/],
    ["syncs", { source: { kind: "file", path: "a.csv" } }, /another source.*kind changed/],
    ["mirrors", { fullExtracts: "replace" }, /starts to delete/],
    ["mirrors", { allowDeletes: true }, /no delete guard/],
    ["mirrors", { source: { ...odp, onExpiredToken: "rebuild" } }, /empties and reloads/],
    ["mirrors", { source: { ...odp, url: "https://sap/B" } }, /another source.*url/],
    ["mirrors", { columns: { B: "int" } }, /renames the column A to B/],
    ["events", { sources: { site: { writeKey: "k", bots: "drop" } } }, /starts to drop the events of site/],
    ["events", { plan: {} }, /starts to set aside every event that its plan does not list/],
    ["events", { plan: { unplannedEvents: "allow", unplannedProperties: "omit" } }, /drop, for good, every property/],
    ["events", { retentionDays: 30 }, /starts to delete every event that is older than 30 days/],
    ["events", { consent: [{ ...consent, ids: ["a"] }] }, /denied consent/],
    ["events", { consent: [{ ...consent, strategy: "or" }] }, /denied consent/],
    ["events", { consent: [{ ...consent, sources: ["site"] }] }, /denied consent/],
    ["events", { sources: { site: { writeKey: "k", enabled: false } } }, /stops taking events from site/],
  ])("%s with %j is announced, and binds the runtime", (section, change, text) => {
    const news = JSON.parse(JSON.stringify({ ...JOBS[section], ...change }));
    expect(consequencesOf(section, JOBS[section], news)).toEqual([expect.stringMatching(text)]);
    expect(effectOf(section, JOBS[section], news)).toBe("binding");
  });

  test.each([
    ["syncs", { schedule: { everyMinutes: 5 } }],
    ["syncs", { source: { ...sql, url: "postgres://crm:two@db/crm" } }],
    ["syncs", { columns: { id: "int", more: "date" }, deleteGuard: { maxPercent: 50 } }],
    ["syncs", { mode: UNKNOWN, source: { ...sql, url: UNKNOWN } }],
    ["mirrors", { source: { ...odp, password: "two", pageSize: 10 } }],
  ])("%s with %j is harmless", (section, change) => {
    const news = { ...JOBS[section], ...change };
    expect([consequencesOf(section, JOBS[section], news), effectOf(section, JOBS[section], news)]).toEqual([
      [],
      "harmless",
    ]);
  });
});

test("new credentials of a store, or another spelling of NULL, are not another source", () => {
  const job = (secretAccessKey, more) => ({
    ...JOBS.syncs,
    source: { kind: "file", path: "s3://bucket/a.csv", store: { secretAccessKey }, ...more },
  });
  expect(effectOf("syncs", job("one"), job("two", { nulls: ["NaN"] }))).toBe("harmless");
  expect(consequencesOf("syncs", job("one"), job("one", { sheet: "B" }))).toEqual([expect.stringContaining("sheet")]);
});

test.each([
  ["writeKey", undefined, true],
  ["url", "postgres", true],
  ["url", "sqlserver", true],
  ["url", "odp", false],
  ["password", "odp", true],
  ["password", undefined, true],
  ["secretAccessKey", undefined, true],
  ["connectionString", undefined, true],
  ["sas", undefined, true],
  ["path", "file", false],
])("%s of a %s source is encrypted: %s", (key, kind, expected) => {
  expect(isSecretProperty(key, { kind })).toBe(expected);
});

describe("the cost", () => {
  const job = (schedule, workspace = "") => ({ job: "syncs.a", schedule: scheduleField.parse(schedule), workspace });

  test.each([
    [1, /^warning: .* 108% of the F2/],
    [5, /^warning: .* 22% to 108% of the F2/],
    [30, /^Estimated .* 4% to 18% of the F2/],
    [180, /^Estimated .* 0.6% to 3% of the F2/],
  ])("of SQL every %i minutes", (everyMinutes, text) => {
    expect(describeCost([job({ everyMinutes })], "F2")).toMatch(text);
  });

  test("is shared by jobs that start together in one workspace, and is measured against the capacity", () => {
    const hourly = (startAt, workspace) => job({ everyMinutes: 60, startAt }, workspace);
    expect(describeCost([hourly("00:00"), hourly("00:00")])).toContain("24 times a day");
    expect(describeCost([hourly("00:00"), hourly("00:30")])).toContain("48 times a day");
    expect(describeCost([hourly("00:00"), hourly("00:00", "other")])).toContain("48 times a day");
    expect(describeCost([job({ everyMinutes: 1 })], "F64")).toMatch(/^Estimated .* 3% of the F64/);
  });
});

test("any names survive being written as a securable and read again", () => {
  const name = fc.string({ unit: fc.constantFrom(..."ab.,()[]* '"), minLength: 1 }).map((text) => `${text}z`);
  fc.assert(
    fc.property(name, name, name, (schema, object, column) => {
      for (const securable of [{ schema }, { schema, object }, { schema, object, column }]) {
        expect(parseSecurables(formatSecurable(securable))).toEqual([securable]);
      }
    }),
    { seed: 20 },
  );
  expect(parseSecurables("crm.people (a, [b, c])").map(({ column }) => column)).toEqual(["a", "b, c"]);
  expect(() => parseSecurables("crm")).toThrow("SCHEMA.*");
  expect(parseColumnName("people.[e.mail]")).toEqual({ schema: "dbo", table: "people", column: "e.mail" });
});

test("a retired name follows later renames and drops, until it is declared again", () => {
  const next = (earlier, declared, change) =>
    retiredColumns(earlier, {
      columns: [{ name: declared }],
      renamedColumns: {},
      dropColumns: [],
      keepColumns: [],
      ...change,
    });
  const twice = next(next([], "b", { renamedColumns: { b: "a" } }), "c", { renamedColumns: { c: "b" } });
  expect(twice).toEqual([
    { name: "a", successor: "c" },
    { name: "b", successor: "c" },
  ]);
  expect(next(twice, "a", { dropColumns: ["c"] })).toEqual([{ name: "b" }, { name: "c" }]);
});

test("an event that leaves the plan is announced", () => {
  const stream = (events) => ({ ...JOBS.events, plan: { events, unplannedEvents: "omit" } });
  expect(consequencesOf("events", stream({ Paid: {}, Seen: {} }), stream({ Paid: {} }))).toEqual([
    "starts to drop, for good, Seen",
  ]);
});

test("a stream's rule covers the copies of a value", () => {
  const columns = ["email", "context_traits_email", "context_request_ip", "email_verified"];
  expect(columns.map(eventActionsOf({ omit: ["email"], hash: ["context_ip"] }))).toEqual([
    "omit",
    "omit",
    "hash",
    "keep",
  ]);
});

test.each([
  [{ grant: ["web.*"] }, true, 1],
  [{ grant: ["*"], deny: ["web.tracks(context_ip)"] }, false, 1],
  [{ grant: ["web.*"] }, false, 0],
  [{ grant: ["web.tracks"] }, true, 0],
  [{ grant: ["*"], deny: ["web.*"] }, true, 0],
  [{ grant: ["web.*"], deny: ["web.rudder_discards", "web.fabdest_rejected"] }, true, 0],
])("the role %j, with a mask (%s), is refused %i times for a stream's discards", (analysts, isMasked, count) => {
  const masks = isMasked ? { "web.identifies.email": "email()" } : {};
  expect(grantsOfSideTables({ events: { web: { namespace: "web" } }, masks, roles: { analysts } })).toHaveLength(count);
});
