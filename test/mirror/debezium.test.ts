import { describe, expect, it } from "vitest";
import { useLocal } from "../support/local.js";
import { failure, mirroring } from "./support.js";

const local = useLocal();
const { send, rows } = mirroring(local);
const LOST = "__debezium_unavailable_value";
const source = { schema: "public", table: "orders" };
const event = (op, after, before = null) => ({ before, after, source, op, ts_ms: 1 });
/** `"#digits"` becomes a number that JavaScript could not hold. */
const lines = (messages) => messages.map((each) => JSON.stringify(each).replace(/"#(-?\d+)"/g, "$1")).join("\n");
const stream = (table, messages, settings, options) =>
  send(table, lines(messages), { extension: "jsonl", ...settings }, options);
const all = async (table) => (await rows(table)).map(Object.values);

describe("Debezium", () => {
  it("decodes each field by its schema", async () => {
    const time = (name) => ({ type: "int64", name: `io.debezium.time.${name}` });
    const decimal = (scale) => ({
      type: "bytes",
      name: "org.apache.kafka.connect.data.Decimal",
      parameters: { scale },
    });
    const cases = [
      [{ type: "int64" }, "#9007199254740993", "9007199254740993"],
      [time("Date"), 19783, "2024-03-01"],
      [time("IsoDate"), "2024-03-01Z", "2024-03-01"],
      [time("Time"), 47109250, "13:05:09.250000"],
      [time("MicroTime"), 47109000001, "13:05:09.000001"],
      [time("MicroTime"), 90000000000, "25:00:00.000000"],
      [time("MicroTime"), -3020399000001, "-838:59:59.000001"],
      [time("NanoTime"), 100, "00:00:00.000000100"],
      [{ type: "array", items: decimal("2") }, ["BNI=", null], "[12.34,null]"],
      [time("Timestamp"), -1, "1969-12-31T23:59:59.999Z"],
      [time("MicroTimestamp"), "#253402300799999999", "9999-12-31T23:59:59.999999Z"],
      [time("MicroTimestamp"), "#-9223372036832400000", "0001-01-01T00:00:00.000Z"],
      [time("NanoTimestamp"), "#1709251200123456000", "2024-03-01T00:00:00.123456Z"],
      [time("ZonedTimestamp"), "2024-03-01T01:00:00+01:00", "2024-03-01T00:00:00.000Z"],
      [decimal("2"), "BNI=", "12.34"],
      [decimal("2"), "/w==", "-0.01"],
      [decimal("0"), "AQAAAAAAAAAB", "18446744073709551617"],
      [{ type: "struct", name: "io.debezium.data.VariableScaleDecimal" }, { scale: 3, value: "BNI=" }, "1.234"],
      [{ type: "array" }, ["a"], '["a"]'],
      [{ type: "boolean" }, null, null],
    ];
    const name = (index) => (index === 0 ? "id" : `c${index}`);
    const schema = {
      fields: [{ field: "after", fields: cases.map(([field], index) => ({ ...field, field: name(index) })) }],
    };
    const payload = event("r", Object.fromEntries(cases.map(([, value], index) => [name(index), value])));
    await stream("typed", [{ schema, payload }]);
    expect(await all("typed")).toEqual([cases.map(([, , stored]) => stored)]);
  });

  it("decodes by the declared types where there is no schema, and refuses what is in doubt", async () => {
    const columns = { day: "date", at: "datetime2(6)", amount: "decimal(12,2)" };
    const row = (more) => [event("c", { id: 1, day: 19783, at: 1709251200000001, amount: "BNI=", ...more })];
    await stream("declared", row(), { columns });
    expect(await all("declared")).toEqual([["1", "2024-03-01", "2024-03-01T00:00:00.000001Z", "12.34"]]);
    expect((await failure(stream("declared", row({ at: 1709251200000 })))).message).toMatch(/line 1.*milliseconds/);
    expect((await failure(stream("declared", row({ amount: "1234" })))).message).toMatch(/number or base64/);
    await stream(
      "declared",
      row({ amount: "1234" }),
      { source: { debezium: { decimals: "string" } } },
      { rebuild: true },
    );
    expect((await rows("declared"))[0]).toMatchObject({ day: "2024-03-01", amount: "1234.00" });
  });

  it("applies a dumped topic with its keys, tombstones, key changes and new columns", async () => {
    const keyed = (id, value) => ({ key: JSON.stringify({ id }), payload: value && JSON.stringify(value), topic: "t" });
    const messages = [
      ...[1, 2, 3].map((id) => keyed(id, event("r", { id, v: "old", later: null }))),
      keyed(1, event("u", { id: 1, v: "new" })),
      keyed(2, event("d", null, { id: 2, v: "" })),
      keyed(2, null),
      keyed(4, event("u", { id: 4, v: "moved" }, { id: 3 })),
    ];
    await stream("topic", messages, { key: [] });
    await stream("topic", [null, { op: "m", source, ts_ms: 1 }, event("c", { id: 5, v: "wide", later: 7 })]);
    expect(await all("topic")).toEqual([
      ["1", "new", null],
      ["4", "moved", null],
      ["5", "wide", "7"],
    ]);
  });

  it("never lets the placeholder overwrite a value", async () => {
    const update = (id, before) => event("u", { id, n: 2, body: LOST }, before);
    await stream("toast", [
      event("c", { id: 1, n: 1, body: "long" }),
      update(1),
      update(1),
      update(2, { id: 2, body: "full" }),
    ]);
    const expected = [
      ["1", "2", "long"],
      ["2", "2", "full"],
    ];
    expect(await all("toast")).toEqual(expected);
    expect((await failure(stream("toast", [update(1, { id: 1, body: "" })]))).message).toMatch(
      /"body".*REPLICA IDENTITY FULL/,
    );
    expect(await all("toast")).toEqual(expected);
  });

  const typed = (fields, payload) => ({
    schema: {
      fields: [{ field: "after", fields: Object.entries(fields).map(([field, rest]) => ({ field, ...rest })) }],
    },
    payload,
  });

  it.each([
    [
      "with schemas",
      (message) => typed({ id: { type: "int32" }, v: { type: "array", items: { type: "float" } } }, message),
    ],
    ["without", (message) => message],
  ])("does not erase an array for the NULL of a later run, %s", async (label, wrapped) => {
    const table = `vectors_${label.length}`;
    const change = (op, id, v, before) => wrapped({ ...event(op, { id, v }, before), source: { ...source, lsn: id } });
    const large = Array(200).fill(0.5);
    await stream(table, [change("c", 1, [0.5]), change("c", 2, [0.5])], { key: ["id"], rename: { v: "vector" } });
    const again = (...messages) => stream(table, messages, { key: ["id"], rename: { v: "vector" } });
    await again(change("u", 1, null));
    await again(change("u", 2, large));
    for (const messages of [
      [change("u", 2, null)],
      [wrapped({ ...event("d", null, { id: 2 }), source: { ...source, lsn: 9 } }), change("c", 9, null)],
    ])
      expect((await failure(again(...messages))).message).toMatch(/NULL in "v".*REPLICA IDENTITY FULL/);
    await again(change("c", 3, null), change("u", 3, null));
    expect((await all(table)).map(([, v]) => v)).toEqual([null, JSON.stringify(large), null]);
    await again(change("u", 2, null, { id: 2, v: large }));
    expect((await all(table))[1][1]).toBeNull();
  });

  it("knows each spelling of the placeholder, in each shape of message", async () => {
    const bytes = [...Buffer.from(LOST)];
    const point = Buffer.alloc(21, 1);
    for (const at of [5, 13]) point.writeDoubleLE(-99999999, at);
    const spellings = [
      ...[LOST, btoa(LOST), Buffer.from(LOST).toString("hex")].flatMap((text) => [text, [text]]),
      bytes,
      bytes.map((byte) => `${byte}.00`),
      bytes.map((byte) => Buffer.from([(byte * 100) >> 8, (byte * 100) & 255]).toString("base64")),
      bytes.map((byte) => ({ scale: 0, value: Buffer.from([byte]).toString("base64") })),
      ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"],
      { [LOST]: LOST },
      ...[{ [LOST]: LOST }, bytes, [LOST]].map((value) => JSON.stringify(value)),
      { wkb: point.toString("base64"), srid: 4326 },
    ];
    const shapes = [
      (row) => event("u", row),
      (row) => ({ ...row, __op: "u" }),
      (row) => ({ ...row, __deleted: "false" }),
    ];
    for (const [index, shape] of shapes.entries()) {
      const updates = spellings.map((body) => shape({ id: 1, body }));
      await stream(`spelled${index}`, [shape({ id: 1, body: "long" }), ...updates.flatMap((each) => [each, each])]);
      expect(await all(`spelled${index}`)).toEqual([["1", "long"]]);
      for (const update of updates) expect((await failure(stream("spelled0", [update]))).message).toMatch(/unchanged/);
    }
  });

  it.each([
    ["csv", `id,body,__op\n1,${LOST},u`],
    ["csv", `id,body\n1,"[""${LOST}""]"`],
    ["jsonl", JSON.stringify({ id: 1, body: [...Buffer.from(LOST)] })],
  ])("refuses the placeholder in rows that a tool has flattened: %s", async (extension, text) => {
    expect((await failure(send("flattened", text, { extension }))).message).toMatch(/"body".*placeholder/);
  });

  it("minds no placeholder in an omitted column, and quotes no value of a hashed one", async () => {
    const rules = { omit: ["body"] };
    await stream("ruled", [event("u", { id: 1, body: LOST })], rules);
    await send("ruled", `id,body\n2,${LOST}`, rules);
    expect(await all("ruled")).toEqual([["1"], ["2"]]);
    const message = typed({ secret: { type: "bytes" } }, event("c", { id: 3, secret: "canary!" }));
    expect((await failure(stream("hashed", [message], { hash: ["secret"] }))).message).toMatch(
      /^(?!.*canary).*"secret".*base64/,
    );
  });

  it("skips and counts what changes no row, and refuses MongoDB by name", async () => {
    const notices = [
      { ts_ms: 1 },
      { schema: { fields: [{ field: "ts_ms" }] }, payload: { ts_ms: 1 } },
      { status: "BEGIN", id: "1:2", event_count: null, data_collections: null, ts_ms: 1 },
      { source, databaseName: "d", schemaName: null, ddl: "ALTER TABLE orders ADD x int", tableChanges: [] },
      { op: "m", source, ts_ms: 1, message: {} },
    ];
    expect(await stream("noisy", [...notices, event("c", { id: 1 })])).toMatchObject({ upserts: 1, skipped: 5 });
    expect(await stream("noisy", notices)).toMatchObject({ upserts: 0, skipped: 5 });
    expect(await all("noisy")).toEqual([["1"]]);
    const document = { after: '{"_id": 1}', op: "c", source: { connector: "mongodb", collection: "c" }, ts_ms: 1 };
    expect((await failure(stream("noisy", [document]))).message).toMatch(/MongoDB/);
  });

  it("stores a flag that is a number in the snapshot and a boolean in the stream", async () => {
    const flag = (op, id, type, on) => typed({ id: { type: "int32" }, on: { type } }, event(op, { id, on }));
    const messages = [flag("r", 1, "int16", 1), flag("r", 2, "int16", 7), flag("c", 3, "boolean", false)];
    await stream("flags", messages);
    await stream("flags", [flag("c", 4, "boolean", true)]);
    await stream(
      "bare",
      [...messages, flag("c", 4, "boolean", true)].map(({ payload }) => payload),
    );
    for (const table of ["flags", "bare"])
      expect((await rows(table)).map(({ on }) => Number(on))).toEqual([1, 7, 0, 1]);
  });

  it("refuses a key that has gained a column, until the table is rebuilt with it", async () => {
    const keyed = (key) => ({ key, value: event("r", { line: 1, ...key }) });
    const grown = [keyed({ id: 1, line: 1 }), keyed({ id: 1, line: 2 })];
    const refusal = /--key id,line/;
    expect((await failure(stream("grown", [keyed({ id: 1 }), ...grown], { key: [] }))).message).toMatch(refusal);
    await stream("grown", [keyed({ id: 1 })], { key: [] });
    for (const key of [[], ["id"]]) expect((await failure(stream("grown", grown, { key }))).message).toMatch(refusal);
    await stream("grown", grown, { key: ["id", "line"] }, { rebuild: true });
    expect(await rows("grown")).toHaveLength(2);
  });

  it("cuts a seventh digit of a second only if told to", async () => {
    const fields = { id: { type: "int32" }, at: { type: "int64", name: "io.debezium.time.NanoTimestamp" } };
    const messages = [typed(fields, event("c", { id: 1, at: "#1673527113123456100" }))];
    expect((await failure(stream("cut", messages))).code).toBe("VALUE_INVALID");
    await stream("cut", messages, { source: { cutFractions: true } });
    expect(await all("cut")).toEqual([[1, "2023-01-12T12:38:33.123456Z"]]);
  });

  it("takes the schema's present types in a rebuild", async () => {
    const snapshot = (n, at, row) => [typed({ id: { type: "int32" }, n, at }, event("r", { id: 1, ...row, at: 1000 }))];
    await stream("widened", snapshot({ type: "int32" }, { type: "int64" }, { n: 1 }));
    const wide = snapshot({ type: "int64" }, { type: "int64", name: "io.debezium.time.Timestamp" }, { n: 5e9 });
    expect((await failure(stream("widened", wide))).code).toBe("VALUE_INVALID");
    await stream("widened", wide, {}, { rebuild: true });
    expect(await all("widened")).toEqual([[1, "5000000000", "1970-01-01T00:00:01.000Z"]]);
  });

  it("refuses a truncate, and a mix of tables until one is chosen", async () => {
    const mixed = [event("c", { id: 1 }), { ...event("c", { id: 2 }), source: { schema: "public", table: "items" } }];
    expect((await failure(stream("mixed", [event("t", null)]))).message).toMatch(/truncates/);
    expect((await failure(stream("mixed", mixed))).message).toMatch(/line 2.*--debezium-table/);
    const of = (sourceTable) => ({ source: { debezium: { sourceTable } } });
    expect((await failure(stream("mixed", mixed, of("ITEMS")))).message).toMatch(/line 2.*letter case/);
    const namesake = { ...event("c", { id: 3 }), source: { schema: "archive", table: "items" } };
    expect((await failure(stream("mixed", [...mixed, namesake], of("items")))).message).toMatch(/line 3.*SCHEMA/);
    await stream("mixed", mixed, of("items"));
    expect(await all("mixed")).toEqual([["2"]]);
  });

  it.each([undefined, {}])("reads flattened rows (settings: %j)", async (debezium) => {
    const table = debezium ? "flat1" : "flat2";
    const messages = [1, 2].map((id) => ({ id, op: "data", __deleted: "false" }));
    await stream(table, [...messages, { id: 1, __deleted: "true" }], { source: { debezium } });
    expect(await all(table)).toEqual([["2", "data"]]);
  });
});
