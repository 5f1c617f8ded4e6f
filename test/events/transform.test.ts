import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Envelope } from "../../core/events/envelope.js";
import { ABSENT } from "../../core/events/json.js";
import { columnName, eventNames, schemaName, stemOf } from "../../core/events/names.js";
import { RESERVED_WORDS } from "../../core/events/reserved-words.js";
import { Transform } from "../../core/events/transform.js";
import { Instant } from "../../core/events/values.js";
import { eventStreamSchema } from "../../core/manifest/events.js";
import { nameProblem } from "../../core/names.js";
import { sharedFile } from "../support/programs.js";
import { preview, raw, track } from "./support.js";

const STYLE = { blendo: false, escapesReserved: true };
const casesFile = sharedFile("cases/events.jsonl");
const cases = casesFile
  ? readFileSync(casesFile, "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line))
  : [];

const only = async (event, settings = {}) => (await preview([event], { skipTracksTable: true, ...settings }))[0];

describe.skipIf(!casesFile)("RudderStack's own rows", () => {
  const run = ({ event, options }) =>
    preview([event], {
      skipUsersTable: options.skipUsersTable,
      skipTracksTable: options.skipTracksTable,
      destinationId: options.destinationId,
      sources: { app: { writeKey: "k", id: options.sourceId, type: options.sourceType } },
    });

  test.each(cases.filter(({ lossy }) => !lossy))("$name", async (each) => {
    const made = await run(each);
    if (each.error) return expect(made).toEqual([{ line: 1, error: expect.any(String) }]);
    const expected = each.expected.map(({ table, row, columns: { uuid_ts, ...types } }) => {
      const texts = Object.entries(row).map(([name, value]) => [
        name,
        Array.isArray(value) ? JSON.stringify(value) : value,
      ]);
      return { line: 1, table, row: Object.fromEntries(texts), types };
    });
    expect(made.filter(({ filtered }) => !filtered)).toEqual(expected);
  });

  test.each(cases.filter(({ lossy }) => lossy))("$name loses no value", async (each) => {
    const { properties, traits, category } = each.event;
    const leaves = (value) => (value && typeof value === "object" ? Object.values(value).flatMap(leaves) : [value]);
    const made = (await run(each)).flatMap(({ row }) => Object.values(row).map(String));
    for (const value of leaves([properties, traits, category]).filter((leaf) => leaf !== undefined)) {
      expect(
        made.some((text) => text === String(value) || text.replace(".000Z", "Z") === value),
        String(value),
      ).toBe(true);
    }
  });

  test("the reserved words are the same, but for one that no name can be", () => {
    const words = JSON.parse(readFileSync(sharedFile("cases/reserved-words.json"), "utf8"));
    expect([...RESERVED_WORDS].sort()).toEqual(words.filter((word) => word !== "end-exec").sort());
  });
});

describe("names", () => {
  test.each([
    ["a1b2c3", "a1_b2_c3"],
    ["8KHDRMode", "_8khdrm_ode"],
    ["orderIDs", "order_i_ds"],
    ["prénom", "pr_nom"],
    ["姓名", "姓名"],
    ["Имя Клиента", "имя_клиента"],
    ["%", "u25"],
    ["🎉", "u1f389"],
    ["", "_empty"],
    ["__proto__", "__proto"],
  ])("the key %j is the column %s", (key, name) => expect(columnName(stemOf(key), STYLE)).toBe(name));

  test.each([
    ["My Web App", "my_web_app"],
    ["ShopV2", "shop_v_2"],
    ["2026 events", "_2026_events"],
    ["user", "_user"],
    ["shop_v2", "shop_v2"],
  ])("the namespace %j is the schema %s", (namespace, name) => {
    expect([schemaName(namespace), schemaName(name)]).toEqual([name, name]);
  });

  test("any text gives names that Fabric takes", () => {
    const text = fc.oneof(fc.string({ unit: "binary", maxLength: 200, size: "max" }), fc.string());
    fc.assert(
      fc.property(text, fc.record({ blendo: fc.boolean(), escapesReserved: fc.boolean() }), (key, style) => {
        expect(nameProblem("column", columnName(stemOf(key), style))).toBeUndefined();
        expect(nameProblem("table", eventNames(key, style).table)).toBeUndefined();
      }),
      { numRuns: 500 },
    );
  });

  test.each([
    ["購入完了", "購入完了"],
    ["Rudder Discards", "_rudder_discards"],
    ["fabdest rejected", "_fabdest_rejected"],
    [undefined, "_unnamed"],
  ])("the event %j has the table %s", async (event, table) => {
    expect((await only(track({}, { event }))).table).toBe(table);
  });
});

describe("what RudderStack drops", () => {
  test("a key named like a standard column gets its part's name in front", async () => {
    const event = track({ id: 7, uuid_ts: "mine", user_id: "u", context_locale: "x" }, { context: { locale: "de" } });
    const { row } = await only({ ...event, traits: { email: "e" } });
    expect(row).toMatchObject({
      id: event.messageId,
      properties_id: 7,
      properties_uuid_ts: "mine",
      properties_user_id: "u",
    });
    expect(row).toMatchObject({ context_locale: "de", properties_context_locale: "x", traits_email: "e" });
    expect(row).not.toHaveProperty("user_id");
  });

  test("of two keys for one column the last in sorted order wins, and the other is recorded", async () => {
    const [{ row }, discard] = await preview([track({ zip_code: "0150", zipCode: "0151" })], { skipTracksTable: true });
    expect(row.zip_code).toBe("0150");
    expect(discard).toMatchObject({ table: "rudder_discards", row: { column_name: "zip_code", column_value: "0151" } });
  });

  test("numbers keep every digit, also within arrays", async () => {
    const big = raw("9007199254740993");
    const { row, types } = await only(track({ big, list: [big], amount: raw("12345678901234567.89"), n: raw("20.0") }));
    expect(row).toMatchObject({ big: "9007199254740993", list: "[9007199254740993]", amount: "12345678901234567.89" });
    expect(types).toMatchObject({ big: "int", amount: "decimal", n: "int" });
  });

  test("an id or a name that looks like a date stays as it is", async () => {
    const { row } = await only({ type: "page", userId: "2026-01-02", name: "2026-01-03" });
    expect(row).toMatchObject({ user_id: "2026-01-02", name: "2026-01-03" });
  });

  test("every value of any properties is in a column or in a discard", () => {
    const key = fc.oneof(
      fc.constantFrom("id", "a_b", "aB", "a", "b", "__proto__", "", "市", "properties"),
      fc.string(),
    );
    const arrival = { source: { name: "s", id: "s", type: "t" }, receivedAt: new Instant(0), newId: () => "id" };
    fc.assert(
      fc.property(fc.array(fc.array(key, { minLength: 1, maxLength: 3 })), (paths) => {
        const properties = Object.create(null);
        for (const [index, path] of paths.entries()) {
          let object = properties;
          for (const step of path.slice(0, -1)) {
            if (typeof object[step] !== "object") object[step] = Object.create(null);
            object = object[step];
          }
          object[path.at(-1)] = `value ${index}`;
        }
        const kept = [];
        const settings = { skipTracksTable: true, jsonPaths: [], consent: [], sources: {}, destinationId: "d" };
        const [envelope, bytes] = [new Envelope(), Buffer.from(JSON.stringify(track(properties)))];
        envelope.open(bytes, 0, bytes.length);
        new Transform(settings, (_table, _kind, row) => {
          const values = row.tokens.slice(0, row.count).map((token, index) => token !== ABSENT && row.valueAt(index));
          kept.push(...values, ...row.discards.map(({ value }) => value));
          expect(new Set(row.fields.slice(0, row.count).map(({ name }) => name)).size).toBe(row.count);
        }).apply(envelope.body, arrival);
        expect(kept).toEqual(expect.arrayContaining(JSON.stringify(properties).match(/value \d+/g) ?? []));
      }),
      { numRuns: 300 },
    );
  });

  test("a key that is repeated keeps its last value, and the other is recorded", async () => {
    const [{ row }, discard] = await preview(['{"type":"page","userId":"u","properties":{"n":1,"n":2}}'], {
      skipTracksTable: true,
    });
    expect([row.n, discard.row.column_value]).toEqual([2, "1"]);
  });

  test("neither spacing nor escapes change an array's text or any other value", async () => {
    const events = fc.sample(fc.dictionary(fc.string(), fc.jsonValue({ stringUnit: "binary" })), {
      numRuns: 200,
      seed: 1,
    });
    const plain = events.map((properties) => JSON.stringify(track(properties, { receivedAt: "2026-01-01" })));
    const escaped = (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
    const loose = plain.map((text) =>
      JSON.stringify(JSON.parse(text), null, 1)
        .replaceAll("\n", " ")
        .replace(/[\x7f-\uffff/]/g, escaped),
    );
    expect(await preview(loose)).toEqual(await preview(plain));
  });

  test("a stream's jsonPaths keep values whole", async () => {
    const event = { type: "identify", userId: "u", traits: { prefs: { a: 1 }, other: { a: 1 } } };
    const { row } = await only(event, { jsonPaths: ["identify.traits.prefs", "other"] });
    expect(row).toMatchObject({ prefs: '{"a":1}', other_a: 1 });
  });
});

describe("times", () => {
  const receivedAt = "2026-03-10T12:00:00.000Z";
  test.each([
    [{ originalTimestamp: "2026-03-10T15:00:00Z", sentAt: "2026-03-10T15:00:05Z" }, "2026-03-10T11:59:55.000Z"],
    [{ originalTimestamp: "2026-03-09T15:00:00Z" }, "2026-03-09T15:00:00.000Z"],
    [{ sentAt: "2020-01-01T00:00:00Z" }, receivedAt],
    [{ timestamp: "Tue, 10 Mar 2026 09:00:00 +0100" }, "2026-03-10T08:00:00.000Z"],
    [{ timestamp: 1773100646357 }, "2026-03-09T23:57:26.357Z"],
    [{ timestamp: "2026-03-10T09:00:00.123456789Z" }, "2026-03-10T09:00:00.123456Z"],
    [{ originalTimestamp: "9999-01-01", sentAt: "0001-01-01" }, receivedAt],
  ])("%j gives %s", async (times, timestamp) => {
    expect((await only(track({}, { receivedAt, ...times }))).row.timestamp).toBe(timestamp);
  });

  test("a time that could be two days is recorded, not guessed", async () => {
    const [{ row }, discard] = await preview([track({}, { receivedAt, timestamp: "03/04/2026" })], {
      skipTracksTable: true,
    });
    expect([row.timestamp, discard.row.column_value]).toEqual([receivedAt, "03/04/2026"]);
  });
});

describe("consent", () => {
  const consent = [
    ...["oneTrust", "ketch", "iubenda"].map((provider) => ({ provider, ids: ["a", "b", ""] })),
    { provider: "custom", ids: ["a", "b"], strategy: "or" },
  ];
  test.each([
    ["oneTrust", "and", ["a"], true],
    ["oneTrust", undefined, ["b"], true],
    ["oneTrust", "and", ["A", ""], false],
    ["ketch", "or", ["a"], false],
    ["iubenda", "or", ["a", "b"], true],
    ["custom", "and", ["a"], false],
    ["custom", "and", ["b", "a"], true],
    ["OneTrust", "and", ["a"], true],
    [undefined, "and", ["a"], true],
    [null, "and", "b", true],
    ["", "and", ["c"], false],
    ["other", "and", ["a", "b"], false],
    ["oneTrust", "and", undefined, false],
  ])("%s with %s and %j denied", async (provider, resolutionStrategy, deniedConsentIds, isFiltered) => {
    const context = { consentManagement: { provider, resolutionStrategy, deniedConsentIds } };
    expect("filtered" in (await only(track({}, { context }), { consent }))).toBe(isFiltered);
  });

  test.each([
    [{ categoryPreferences: { a: true, b: true, c: false } }, false],
    [{ categoryPreferences: { a: true, b: false } }, true],
    [{ categoryPreferences: { a: true } }, true],
    [{ categoryPreferences: {} }, true],
    [{}, false],
  ])("Segment's %j", async (given, isFiltered) => {
    const rules = [...consent, { provider: "custom", ids: ["elsewhere"] }];
    expect("filtered" in (await only(track({}, { context: { consent: given } }), { consent: rules }))).toBe(isFiltered);
  });

  test("a batch's own denial holds for an event whose context and integrations are empty", async () => {
    const batch = [track({}, { context: [], integrations: [] })];
    const context = { consentManagement: { deniedConsentIds: ["a"] } };
    for (const shared of [{ context }, { integrations: { All: false } }]) {
      expect(await only({ batch, ...shared }, { consent })).toHaveProperty("filtered");
    }
  });

  test.each([
    [{ All: false }, true],
    [{ All: false, "Microsoft Fabric": true }, false],
    [{ All: false, "Microsoft Fabric": {} }, false],
    [{ "Microsoft Fabric": false }, true],
    [{ All: "yes" }, false],
    [{ All: null }, false],
    [null, false],
    [[], false],
    [{ Other: false }, false],
  ])("integrations %j", async (integrations, isFiltered) => {
    expect("filtered" in (await only(track({}, { integrations })))).toBe(isFiltered);
  });
});

test.each([
  [{ namespace: "fabdest" }, "cannot name a schema"],
  [{ sources: { a: { writeKey: "k" }, b: { writeKey: "k" } } }, "Another source"],
  [{ consent: [{ provider: "ketch", ids: ["a"], strategy: "or" }] }, "Only the custom provider"],
  [{ consent: [{ provider: "ketch", ids: ["a"], sources: ["ios"] }] }, "no source named ios"],
])("the settings %j are refused", (settings, message) => {
  expect(eventStreamSchema.safeParse({ namespace: "events", sources: {}, ...settings }).error.message).toContain(
    message,
  );
});
