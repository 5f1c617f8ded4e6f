import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join as joinPath } from "node:path";
import kafkajs from "kafkajs";
import { describe, expect, onTestFinished, test } from "vitest";
import { kafkaSourceSchema } from "../../core/manifest/kafka.js";
import { openEventStream } from "../../runtime/index.js";
import { writeHints } from "../../runtime/sources/kafka/hints.js";
import { Link } from "../../runtime/sources/kafka/link.js";
import { checkTopic, Topic, withoutRetries } from "../../runtime/sources/kafka/topic.js";
import { restoreWarehouse } from "../formats/stores.js";
import { until } from "../service/harness.js";
import { kafkaJars, kafkaUser, useKafka } from "../support/kafka.js";
import { startLocal, useLocal } from "../support/local.js";
import { startRelay } from "./relay.js";
import { keptLog, newStream, plainEvents, track } from "./support.js";

describe.skipIf(!kafkaJars)("events queued in Kafka", () => {
  const kafka = useKafka();
  const local = useLocal();
  const setUp = async (options = {}) => {
    const topic = await kafka.createTopic(options);
    return { topic, ...newStream(local, topic) };
  };
  const messageCount = async ({ topic }) =>
    (await kafka.admin.fetchTopicOffsets(topic)).reduce((sum, { high }) => sum + Number(high), 0);
  const numbered = (count) => Array.from({ length: count }, (_, index) => `e${String(index).padStart(4, "0")}`);

  test("a broker that answers with earlier messages than were asked for makes a read repeat none", async () => {
    const [{ topic, open }, relay] = [await setUp(), await startRelay(kafka, { isOld: true })];
    const collector = open();
    for (const id of numbered(12)) await collector.send([id], { properties: { text: "x".repeat(300_000) } });
    const retrying = { policy: { retries: 5, firstDelayMs: 1 }, log: keptLog() };
    const reader = new Topic({ ...topic, brokers: relay.brokers }, retrying);
    onTestFinished(() => reader.link.close());
    relay.fetchesToRewind = 2;
    const offsets = [];
    for await (const messages of reader.read({ id: "", partition: 0, offset: 1 }, 12)) {
      offsets.push(...messages.map(({ offset }) => offset));
    }
    expect(offsets).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]);
    expect(retrying.log.lines).toHaveLength(2);
    relay.fetchesToRewind = 1;
    expect((await reader.sample({ id: "", partition: 0, offset: 1 }))[0].offset).toBe(1);
  });

  test("the messages, checkpoints and ledger of release 0.1.0 give each table what it lacks", async () => {
    const sample = (name) => readFileSync(joinPath(import.meta.dirname, "samples/v1", name), "utf8");
    const config = { "retention.ms": -1, "message.timestamp.after.max.ms": 1e13 };
    const topic = await kafka.createTopic({ topic: "sample", config });
    for (const { value, ...message } of JSON.parse(sample("messages.json"))) {
      await kafka.produce(topic, [{ ...message, value: Buffer.from(value, "base64") }]);
    }
    const reader = withoutRetries(topic, keptLog());
    const { id } = await reader.state().finally(() => reader.link.close());
    const [, sampleId] = /kafka:sample:(.+?)#1/.exec(sample("warehouse.sql"));
    const earlier = await startLocal();
    onTestFinished(() => earlier.close());
    await restoreWarehouse(earlier, sample("warehouse.sql").replaceAll(sampleId, id));
    const web = { namespace: "events", sources: { app: { writeKey: "key" } }, kafka: topic };
    const activities = [];
    const stream = openEventStream(earlier.connect({ events: { web } }, { report: (each) => activities.push(each) }));
    await stream.run(new AbortController().signal).finally(() => stream.close());

    expect(activities.map(({ table, rows }) => `${table} ${rows}`).sort()).toEqual([
      "events.paid 4",
      "events.tracks 3",
    ]);
    for (const table of ["tracks", "paid"]) {
      const ids = (await earlier.query(`SELECT id FROM events.${table} ORDER BY id`)).map((row) => row.id);
      expect(ids).toEqual(["checkpointed", "in one table", "waiting 1", "waiting 2", "zipped"]);
    }
    const positions = await earlier.query("SELECT [position] FROM fabdest.kafka_checkpoints_v1 ORDER BY [position]");
    expect(positions.slice(-2).map(({ position }) => position)).toEqual(["1", "4"]);
  });

  describe("the collector", () => {
    test("queues requests that another process loads once, and idle loaders send no SQL", async () => {
      const { open, ids } = await setUp({ partitions: 3 });
      const [collector, loader] = [open(), open()];
      const sent = numbered(40);
      expect(new Set(await Promise.all(sent.map((id) => collector.send([id]))))).toEqual(new Set([200]));
      expect(await loader.backlog()).toEqual({
        bytes: expect.toSatisfy((n) => n > 4000),
        oldestMs: expect.any(Number),
      });
      await loader.load();
      expect(await ids()).toEqual(sent);

      await local.control.clearRequests();
      for (const idle of [loader, open()]) {
        await idle.load();
        expect(await idle.backlog()).toEqual({ bytes: 0, oldestMs: undefined });
      }
      expect(await local.control.requests()).toEqual([]);
    });

    test("leaves nothing behind in the spool of a stream that gains a topic", async () => {
      const { open, ids } = await setUp();
      const [before, after] = [open(null), open()];
      expect(await before.send(["spooled"])).toBe(200);
      expect((await after.backlog()).oldestMs).toBeDefined();
      expect(await after.send(["queued"])).toBe(200);
      await after.load();
      expect([await ids(), await after.backlog()]).toEqual([["queued", "spooled"], { bytes: 0, oldestMs: undefined }]);
    });

    test("waits for all replicas, and stores a batch once when its acknowledgement is lost", async () => {
      const [{ topic, open }, relay] = [await setUp(), await startRelay(kafka)];
      const collector = open({ brokers: relay.brokers });
      relay.repliesToLose = 2;
      expect(await collector.send(["a"])).toBe(200);
      expect(relay.acks).toEqual([-1, -1, -1]);
      // Event Hubs supports no time-out under 20 s, and advises 60.
      expect(relay.timeoutsMs).toEqual([60_000, 60_000, 60_000]);
      expect(await messageCount(topic)).toBe(1);
    });

    test("answers 503 in an outage, and loses nothing that it acknowledges afterwards", async () => {
      const [{ open, ids }, relay] = [await setUp(), await startRelay(kafka)];
      const collector = open({ brokers: relay.brokers });
      expect(await collector.send(["before"])).toBe(200);
      // The broker stores this one, so a reused sequence number would make it drop the next.
      relay.repliesToLose = Number.POSITIVE_INFINITY;
      expect(await collector.send(["unsure"])).toBe(503);
      relay.repliesToLose = 0;
      relay.goDown();
      expect(await collector.send(["refused"])).toBe(503);
      await expect(collector.backlog()).rejects.toMatchObject({ code: "QUEUE_UNAVAILABLE" });
      relay.isDown = false;
      for (const id of ["after", "refused", "unsure"]) expect(await collector.send([id])).toBe(200);
      await collector.load();
      expect(await ids()).toEqual(["after", "before", "refused", "unsure"]);
    });

    test("fits its largest requests into the broker's limit, or refuses them with 413", async () => {
      const { open, ids } = await setUp();
      const stream = open();
      const sent = numbered(3500);
      expect(await stream.send(sent, { properties: { text: "word ".repeat(200) } })).toBe(200);
      const noise = (bytes) => ({ properties: { noise: randomBytes(bytes).toString("base64") } });
      expect(await stream.send(["too large"], noise(2_000_000))).toBe(413);
      expect(stream.log.lines.at(-1).remedy).toMatch(/Send smaller batches, or raise .*max\.message\.bytes/);
      // Each fits, but no two fit one batch.
      const large = ["x1", "x2", "x3", "x4"];
      expect(await Promise.all(large.map((id) => stream.send([id], noise(500_000))))).toEqual([200, 200, 200, 200]);
      await stream.load();
      expect(await ids()).toEqual([...sent, ...large]);
    });

    test("keeps SDKs trying, and names the setting, where the topic's limit is lower than declared", async () => {
      const stream = (await setUp({ config: { "max.message.bytes": 20_000 } })).open();
      expect(await stream.send(numbered(500))).toBe(503);
      expect(stream.log.lines.at(-1).remedy).toContain("Set maxMessageBytes to the topic's max.message.bytes");
    });
  });

  describe("other producers' messages", () => {
    test("events and batches load, tombstones are passed over, and anything else is kept as rejected", async () => {
      const { topic, open, ids, namespace } = await setUp();
      await kafka.produce(topic, [
        { value: JSON.stringify(track("a"), null, 2), timestamp: String(Date.now() - 60_000) },
        { value: JSON.stringify({ batch: [track("b"), track("c")] }), headers: { trace: "1", empty: "" } },
        { value: '{"type":"track",' },
        { value: Buffer.from([0, 0, 0, 0, 7, 0xff]) },
        { value: "not gzip", headers: { fabdest: "record+gzip" } },
        { key: "gone", value: null },
      ]);
      const stream = open();
      await stream.load();
      expect(await ids()).toEqual(["a", "b", "c"]);
      const rejected = await local.query(`SELECT reason FROM ${namespace}.fabdest_rejected ORDER BY reason`);
      expect(rejected.map(({ reason }) => reason)).toEqual(
        ["not JSON", "not UTF-8", "damaged"].map((words) => expect.stringContaining(words)),
      );
      const [{ age, source }] = await local.query(
        `SELECT DATEDIFF(second, MIN(received_at), MAX(received_at)) AS age, MIN(context_source_id) AS source FROM ${namespace}.tracks`,
      );
      expect([age >= 59, source]).toEqual([true, "app"]);
      expect((await stream.backlog()).oldestMs).toBeUndefined();
    });

    // The broker compresses them, with the codecs of Kafka's Java client.
    test.each(["gzip", "snappy", "lz4", "zstd"])("are read when compressed with %s", async (codec) => {
      const { topic, open, ids } = await setUp({ config: { "compression.type": codec } });
      const sent = numbered(3000);
      await kafka.produce(topic, plainEvents(sent), { compression: kafkajs.CompressionTypes.GZIP });
      await open().load();
      expect(await ids()).toEqual(sent);
    });

    test("load only once their transaction has committed", async () => {
      const { topic, open, ids } = await setUp();
      const producer = await kafka.newProducer({ transactionalId: topic.topic, idempotent: true });
      const begin = async (...sent) => {
        const transaction = await producer.transaction();
        await transaction.send({ topic: topic.topic, messages: plainEvents(sent) });
        return transaction;
      };
      await (await begin("a")).commit();
      await (await begin("aborted")).abort();
      await (await begin("b", "c")).commit();
      const undecided = await begin("also aborted");
      const stream = open();
      await stream.load();
      expect(await ids()).toEqual(["a", "b", "c"]);
      await undecided.abort();
      await until(async () => (await stream.backlog()).oldestMs);
      await stream.load();
      expect(await ids()).toEqual(["a", "b", "c"]);
      expect((await stream.backlog()).oldestMs).toBeUndefined();
    });
  });

  describe("offsets", () => {
    test("come from the warehouse, whatever the group's say", async () => {
      const { topic, open, ids } = await setUp();
      const group = { group: `${topic.topic}-group` };
      const link = new Link(topic);
      onTestFinished(() => link.close());
      // Kafka's own tools write an offset without our stamp.
      const resetTo = (position) =>
        writeHints(link, { groupId: group.group, memberId: "", generationId: -1 }, [
          { partition: 0, position, stamp: "" },
        ]);
      await kafka.produce(topic, plainEvents(["a", "b"]));
      await open(group).load();
      const [{ partitions }] = await kafka.admin.fetchOffsets({ groupId: group.group, topics: [topic.topic] });
      expect(partitions).toMatchObject([{ offset: "2" }]);
      await resetTo(0);
      await open(group).load();
      await kafka.produce(topic, plainEvents(["c"]));
      await resetTo(3);
      await open(group).load();
      expect(await ids()).toEqual(["a", "b", "c"]);
    });

    test("commit with the rows, so a failure before the checkpoint doubles nothing", async () => {
      const { topic, open, ids } = await setUp();
      await kafka.produce(topic, plainEvents(["a", "b"]));
      const effect = { kind: "error", number: 229 };
      await local.control.inject({ service: "sql", match: "INSERT INTO .*kafka_checkpoints", effect, skip: 1 });
      await expect(open().load()).rejects.toThrow();
      expect(await ids()).toEqual(["a", "b"]);
      await kafka.produce(topic, plainEvents(["c"]));
      await open().load();
      expect([await ids(), await ids("clicked")]).toEqual(Array(2).fill(["a", "b", "c"]));
    });

    test("that retention has passed fail the run once, are recorded, and hold up nothing else", async () => {
      const { topic, open, ids, namespace } = await setUp();
      const stream = open();
      await kafka.produce(topic, plainEvents(["a"]));
      await stream.load();
      await kafka.produce(topic, plainEvents(["lost 1", "lost 2", "d"]));
      await kafka.deleteBefore(topic, 3);
      const message = expect.stringContaining("partition 0: offsets 1 to 2 were deleted before they were loaded");
      await expect(stream.load()).rejects.toMatchObject({ code: "MESSAGES_LOST", message });
      expect(await ids()).toEqual(["a", "d"]);
      expect(stream.log.lines).toContainEqual(expect.objectContaining({ level: "error", lost: 2, message }));
      expect(stream.activities).toContainEqual(expect.objectContaining({ kind: "discarded", count: 2 }));
      const gaps = `FROM fabdest.kafka_checkpoints_v1 WHERE target_schema = '${namespace}' AND lost_messages > 0`;
      expect(await local.query(`SELECT position, lost_messages ${gaps}`)).toEqual([
        { position: "3", lost_messages: "2" },
      ]);

      await kafka.deleteBefore(topic, 4);
      await kafka.produce(topic, plainEvents(["e"]));
      await open().load();
      expect(await ids()).toEqual(["a", "d", "e"]);
    });

    test("start again in a topic that was deleted and created again", async () => {
      const { topic, open, ids } = await setUp();
      const stream = open();
      for (const id of ["a", "b"]) await stream.send([id]);
      await stream.load();
      await kafka.makeAnew(topic);
      for (const id of ["c", "d"]) expect(await stream.send([id])).toBe(200);
      await stream.load();
      expect(await ids()).toEqual(["a", "b", "c", "d"]);
      expect(stream.log.lines.map(({ message }) => message)).toContainEqual(expect.stringContaining("is not the one"));
    });

    test("that now mean other messages stop the load, on brokers whose topics have no ids", async () => {
      const [{ topic, open, ids }, { brokers }] = [await setUp(), await startRelay(kafka, { isOld: true })];
      await kafka.produce(topic, plainEvents(["a", "b"]));
      await open({ brokers }).load();
      await kafka.makeAnew(topic);
      const refusal = { code: "MESSAGES_LOST", remedy: expect.stringContaining("Raise kafka.generation") };
      for (const id of ["c", "d", "e"]) {
        await kafka.produce(topic, plainEvents([id]));
        await expect(open({ brokers }).load()).rejects.toMatchObject(refusal);
      }
      await open({ brokers, generation: 2 }).load();
      expect(await ids()).toEqual(["a", "b", "c", "d", "e"]);
    });
  });

  describe("several loaders", () => {
    const join = (stream) => {
      const gains = [];
      stream.share(() => gains.push(Date.now()));
      const partitions = () => stream.log.lines.findLast((line) => line.partitions)?.partitions ?? [];
      return { ...stream, gains, partitions };
    };
    const spread = (ids, partitions) =>
      ids.flatMap((id, index) => plainEvents([id], { partition: index % partitions }));

    test("divide the partitions, load the same tables at once, and take over from one that leaves", async () => {
      const { topic, open, ids } = await setUp({ partitions: 6 });
      const loaders = [1, 2, 3].map(() => join(open({ sessionTimeoutSeconds: 6 })));
      await until(() => loaders.every(({ partitions }) => partitions().length === 2));
      const sent = numbered(120);
      await kafka.produce(topic, spread(sent.slice(0, 60), 6));
      await local.control.inject({ service: "sql", match: "MERGE", effect: { kind: "delay", ms: 300 }, times: 6 });
      await Promise.all(loaders.map(({ load }) => load()));
      const loaded = ({ activities }) => activities.filter(({ kind }) => kind === "loaded").map(({ rows }) => rows);
      expect(loaders.map(loaded)).toEqual(Array(3).fill([20, 20]));

      const [stayer, ...leavers] = loaders;
      const gains = stayer.gains.length;
      await kafka.produce(topic, spread(sent.slice(60), 6));
      await Promise.all(leavers.map(({ close }) => close()));
      await until(() => stayer.partitions().length === 6);
      expect(stayer.gains.length).toBeGreaterThan(gains);
      await stayer.load();
      expect(await ids()).toEqual(sent);
    });

    test("one keeps its partitions through a load that outlasts its session", async () => {
      const { topic, open, ids } = await setUp();
      await kafka.produce(topic, plainEvents(["a"]));
      const loader = join(open({ sessionTimeoutSeconds: 4 }));
      await local.control.inject({ service: "sql", match: "MERGE", effect: { kind: "delay", ms: 6000 } });
      await loader.load();
      expect([await ids(), loader.gains.length]).toEqual([["a"], 1]);
    });

    test("one joins again after an outage, and can stop during one", async () => {
      const [{ topic, open, ids }, relay] = [await setUp(), await startRelay(kafka)];
      const loader = join(open({ brokers: relay.brokers, sessionTimeoutSeconds: 2 }));
      await loader.load();
      relay.goDown();
      await kafka.produce(topic, plainEvents(["a"]));
      await until(() => loader.log.lines.find(({ message }) => message.startsWith("Joining again")));
      await expect(loader.load()).rejects.toMatchObject({ code: "QUEUE_UNAVAILABLE" });
      relay.isDown = false;
      await loader.load();
      expect(await ids()).toEqual(["a"]);
      relay.goDown();
      await loader.close();
    });

    test("one that has read a partition is fenced once another has loaded it", async () => {
      const { topic, open, ids } = await setUp();
      await kafka.produce(topic, plainEvents(["a", "b"]));
      const [slow, quick] = [open(), open()];
      let resume;
      const resumed = new Promise((resolve) => {
        resume = resolve;
      });
      const { read } = slow.queue;
      let hasRead = false;
      slow.queue.read = async function* (partition) {
        yield* read(partition);
        hasRead = true;
        await resumed;
      };
      const slowLoad = slow.load();
      await until(() => hasRead);
      await kafka.produce(topic, plainEvents(["c"]));
      await quick.load();
      resume();
      await slowLoad;
      expect(slow.activities).toEqual([]);
      await open().load();
      expect([await ids(), await ids("clicked")]).toEqual(Array(2).fill(["a", "b", "c"]));
    });
  });

  describe("TLS and SASL", () => {
    const secure = (mechanism = "plain") => ({
      brokers: kafka.secureBrokers,
      tls: { caCertificate: kafka.caCertificate },
      sasl: { mechanism, ...kafkaUser },
    });

    test.each(["plain", "SCRAM-SHA-256", "scram-sha-512"])("carry events with %s", async (mechanism) => {
      const { open, ids } = await setUp();
      const stream = open(secure(mechanism));
      stream.share(() => {});
      expect(await stream.send(["a"])).toBe(200);
      await stream.load();
      expect(await ids()).toEqual(["a"]);
    });

    const wrong = (mechanism) => ({ sasl: { mechanism, username: kafkaUser.username, password: "wrong-canary" } });
    test.each([
      ["a wrong password", () => wrong("plain"), "sasl.password"],
      ["a wrong SCRAM password", () => wrong("scram-sha-512"), "sasl.password"],
      ["an unset variable", () => ({ sasl: { username: "u", password: { env: "UNSET_PASSWORD" } } }), "UNSET_PASSWORD"],
      ["an unknown authority", () => ({ tls: true }), "tls.caCertificate"],
      ["no TLS", () => ({ tls: false }), "tls and sasl match their port"],
      ["no sign-in", () => ({ sasl: undefined }), "tls and sasl match their port"],
      ["TLS on a plain port", ({ brokers }) => ({ brokers }), "tls and sasl match their port"],
      ["a sign-in on a plain port", ({ brokers }) => ({ brokers, tls: false }), "remove sasl"],
      ["a missing topic", () => ({ topic: "missing" }), "Create the topic"],
    ])("%s is named with its remedy", async (_, change, remedy) => {
      const topic = await kafka.createTopic();
      const settings = kafkaSourceSchema.parse({ kind: "kafka", ...topic, ...secure(), ...change(topic) });
      const error = await checkTopic(settings, keptLog()).catch((thrown) => thrown);
      expect(error.message).toContain(remedy);
      expect(error.message).not.toMatch(/canary|s3cret/);
    });
  });
});
