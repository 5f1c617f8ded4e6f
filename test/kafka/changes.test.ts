import { describe, expect, onTestFinished, test } from "vitest";
import { silentLog } from "../../core/log.js";
import { mirror } from "../../runtime/index.js";
import { withoutRetries } from "../../runtime/sources/kafka/topic.js";
import { mirroring } from "../mirror/support.js";
import { unique, until } from "../service/harness.js";
import { kafkaJars, useKafka } from "../support/kafka.js";
import { fabdest, jsonLines, useLocal } from "../support/local.js";

const ROW = [
  { field: "id", type: "int32" },
  { field: "name", type: "string" },
  { field: "price", type: "bytes", name: "org.apache.kafka.connect.data.Decimal", parameters: { scale: "2" } },
];
const SCHEMA = { type: "struct", fields: ["before", "after"].map((field) => ({ field, type: "struct", fields: ROW })) };

/** As Debezium's JSON converter writes it, with schemas. Without a name it is a delete. */
function change(id, name, fields = {}) {
  const after = name === undefined ? null : { id, name, price: "BNI=" };
  const payload = { op: after ? "u" : "d", before: after ? null : { id }, after, source: { table: "t" }, ts_ms: 1 };
  return { key: JSON.stringify({ id }), value: JSON.stringify({ schema: SCHEMA, payload }), ...fields };
}
const snapshot = (id, name) => change(id, name, { value: change(id, name).value.replace('"op":"u"', '"op":"r"') });
const tombstone = (id) => ({ key: JSON.stringify({ id }), value: null });

describe.skipIf(!kafkaJars)("a Debezium topic as a mirror's source", () => {
  const kafka = useKafka();
  const local = useLocal();
  const { rows, numbers } = mirroring(local);
  async function setUp(options = {}) {
    const [topic, table] = [await kafka.createTopic(options), unique("t")];
    const settings = { table, source: { kind: "kafka", ...topic } };
    return {
      topic,
      table,
      produce: (...messages) => kafka.produce(topic, messages),
      // Each run has a runtime of its own, so it remembers nothing.
      run: () => mirror(local.connect(), settings),
      command(...args) {
        const outputs = local.file("outputs.json", JSON.stringify({ ...local.manifest, mirrors: { shop: settings } }));
        return fabdest([...args, "--outputs", outputs, "--state-dir", local.scratch]);
      },
      names: async () => (await rows(table)).map(({ id, name }) => `${id} ${name}`),
    };
  }

  test("is published once, keyed by its messages' keys, by the service too", async () => {
    const { table, produce, run, command, names } = await setUp({ partitions: 3 });
    expect(await run()).toMatchObject({ files: 0 });
    await produce(change(1, "a"), change(2, "b"), change(3, "c"), change(1, "A"), change(2), tombstone(2));
    expect(await run()).toMatchObject({ upserts: 4, deletes: 1, files: 1 });
    expect(await rows(table)).toEqual([
      { id: 1, name: "A", price: "12.34" },
      { id: 3, name: "c", price: "12.34" },
    ]);
    expect(await run()).toMatchObject({ upserts: 0, files: 0 });

    await produce(change(3), tombstone(3), change(4, "d"));
    const { status, stderr } = await command("run", "--once", "--only", "shop");
    expect([status, jsonLines(stderr).find((line) => line.table)?.rows]).toEqual([0, 2]);
    expect([await names(), await numbers(table)]).toEqual([
      ["1 A", "4 d"],
      [1, 2],
    ]);
  });

  test("is published once by two writers at a time, and after a lost reply", async () => {
    const { table, produce, run, names } = await setUp({ partitions: 2 });
    await produce(change(1, "a"));
    await run();
    await produce(change(1, "b"), change(2, "c"));
    await local.control.inject({ service: "onelake", match: "state.json.* FROM ", effect: { kind: "loseReply" } });
    await Promise.all([run(), run()]);
    expect((await local.control.requests()).map(({ fault }) => fault)).toContain("loseReply");
    expect([await names(), await numbers(table)]).toEqual([
      ["1 b", "2 c"],
      [1, 2],
    ]);
  });

  test("keeps a key's changes in order when it moves to another partition", async () => {
    const { produce, run, names } = await setUp({ partitions: 2 });
    const at = (partition, secondsAgo) => ({ partition, timestamp: String(Date.now() - secondsAgo * 1000) });
    await produce(
      change(1, "old", at(1, 9)),
      change(2, "old", at(0, 8)),
      change(1, "new", at(0, 2)),
      change(2, "new", at(1, 1)),
    );
    await run();
    expect(await names()).toEqual(["1 new", "2 new"]);
  });

  test("is read across the gaps that compaction leaves", async () => {
    const config = { "cleanup.policy": "compact", "segment.ms": 1, "min.cleanable.dirty.ratio": 0 };
    const { topic, produce, run, names } = await setUp({ config });
    await produce(change(1, "first"));
    await run();
    for (const name of ["a", "b", "c"]) await produce(change(1, name), change(2, name));
    const reader = withoutRetries(topic, silentLog);
    onTestFinished(() => reader.link.close());
    const { id } = await reader.state();
    await until(async () => {
      await produce(change(3, "roll"));
      return (await reader.read({ id, partition: 0, offset: 0 }, 7).next()).value[0].offset === 5;
    });
    await run();
    expect(await names()).toEqual(["1 c", "2 c", "3 roll"]);
  });

  test.each([
    ["retention has passed it", (topic) => kafka.deleteBefore(topic, 2), "offsets 1 to 1 were deleted"],
    ["the topic is new", (topic) => kafka.makeAnew(topic), "was created again"],
  ])("stops until it is rebuilt once %s", async (_, lose, words) => {
    const { topic, produce, run, command, names } = await setUp();
    await produce(change(1, "a"));
    await run();
    await produce(change(1));
    await lose(topic);
    await produce(change(2, "b"), change(3, "c"));
    await expect(run()).rejects.toMatchObject({ code: "MESSAGES_LOST", problem: expect.stringContaining(words) });
    expect(await names()).toEqual(["1 a"]);
    await produce(snapshot(2, "b"), snapshot(3, "c"));
    expect(await command("mirror", "--name", "shop", "--rebuild")).toMatchObject({ status: 0 });
    await produce(change(4, "d"));
    await run();
    expect(await names()).toEqual(["2 b", "3 c", "4 d"]);
  });

  test("of several tables takes the flag that its refusal names", async () => {
    const { produce, command, names } = await setUp();
    await produce(
      change(1, "a"),
      change(2, "b", { value: change(2, "b").value.replace('"table":"t"', '"table":"u"') }),
    );
    const publish = (...flags) => command("mirror", "--name", "shop", ...flags);
    expect(await publish()).toMatchObject({ status: 1, stderr: expect.stringContaining("--debezium-table") });
    expect(await publish("--debezium-table", "u")).toMatchObject({ status: 0 });
    expect(await names()).toEqual(["2 b"]);
  });

  test("is verified against the whole topic, and not once retention has taken its start", async () => {
    const { topic, produce, run, command, names } = await setUp();
    const verify = (...flags) => command("verify", "--name", "shop", ...flags);
    await produce(change(1, "a"), change(2, "b"), change(1, "A"), change(2), tombstone(2));
    await run();
    expect(await verify()).toMatchObject({ status: 0, stdout: expect.stringContaining("equals its source: 1 row") });
    await produce(change(3, "c"));
    expect(await verify()).toMatchObject({ status: 1, stdout: expect.stringContaining("1 missing, 0 extra") });
    expect(await run()).toMatchObject({ upserts: 1 });
    await kafka.deleteBefore(topic, 5);
    expect(await verify("--repair")).toMatchObject({ status: 1, stderr: expect.stringContaining("no full extract") });
    expect(await names()).toEqual(["1 A", "3 c"]);
  });

  test("names the offset of a message that is not JSON, and publishes nothing", async () => {
    const { table, produce, run } = await setUp();
    await produce(change(1, "a"), { value: Buffer.from([0, 0, 0, 0, 9, 2]) });
    await expect(run()).rejects.toThrow(/partition 0, offset 1: the message is not JSON.*Avro/);
    expect(await numbers(table)).toEqual([]);
  });
});
