import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import kafkajs from "kafkajs";
import pRetry from "p-retry";
import { generate } from "selfsigned";
import { afterAll, beforeAll } from "vitest";
import "../../runtime/sources/kafka/kafkajs.js";
import { program } from "./programs.js";

/** For `describe.skipIf(!kafkaJars)`. */
export const kafkaJars = program("kafka");

export const kafkaUser = { username: "loader", password: "s3cret-of-the-loader" };

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

function properties({ dir, plain, secure, controller, relayed, relayPort }) {
  const { username, password } = kafkaUser;
  const login = (module, options) => `org.apache.kafka.common.security.${module} required ${options};`;
  const listeners = (last) => `PLAIN://127.0.0.1:${plain},SECURE://127.0.0.1:${secure},RELAYED://127.0.0.1:${last}`;
  return Object.entries({
    "process.roles": "broker,controller",
    "node.id": 1,
    "log.dirs": join(dir, "data"),
    "controller.quorum.voters": `1@127.0.0.1:${controller}`,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAIN",
    listeners: `${listeners(relayed)},CONTROLLER://127.0.0.1:${controller}`,
    "advertised.listeners": listeners(relayPort),
    "listener.security.protocol.map": "PLAIN:PLAINTEXT,RELAYED:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_SSL",
    "ssl.keystore.type": "PEM",
    "ssl.keystore.location": join(dir, "broker.pem"),
    "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
    "listener.name.secure.plain.sasl.jaas.config": login("plain.PlainLoginModule", `user_${username}="${password}"`),
    "listener.name.secure.scram-sha-256.sasl.jaas.config": login("scram.ScramLoginModule", ""),
    "listener.name.secure.scram-sha-512.sasl.jaas.config": login("scram.ScramLoginModule", ""),
    "auto.create.topics.enable": false,
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    // A busy machine must not make the broker lose its own controller.
    "broker.session.timeout.ms": 120_000,
    "log.cleaner.backoff.ms": 200,
    "log.cleaner.dedupe.buffer.size": 2 ** 21,
    "num.network.threads": 1,
    "num.io.threads": 2,
  })
    .map(([name, value]) => `${name}=${value}\n`)
    .join("");
}

/** Kills the broker when its input closes, as it does however the test's process ends. */
const WATCHDOG = 'java "$@" </dev/null >"$LOG" 2>&1 & broker=$!; read -r _; kill -KILL "$broker"; wait "$broker"';

/** One real broker in KRaft mode, on loopback. */
export async function startKafka() {
  const dir = mkdtempSync(join(tmpdir(), "fabdest-kafka-"));
  const [plain, secure, controller, relayed, relayPort] = await freePorts(5);
  const { cert, private: key } = await generate([{ name: "commonName", value: "test broker" }], {
    keyType: "ec",
    algorithm: "sha256",
    extensions: [{ name: "subjectAltName", altNames: [{ type: 7, ip: "127.0.0.1" }] }],
  });
  const config = join(dir, "server.properties");
  writeFileSync(join(dir, "broker.pem"), `${key}\n${cert}`);
  writeFileSync(config, properties({ dir, plain, secure, controller, relayed, relayPort }));
  const java = ["-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"];
  java.push(`-Djava.io.tmpdir=${dir}`, "-cp", join(kafkaJars, "*"));
  const scram = [256, 512].flatMap((bits) => [
    "--add-scram",
    `SCRAM-SHA-${bits}=[name=${kafkaUser.username},password=${kafkaUser.password}]`,
  ]);
  const format = ["kafka.tools.StorageTool", "format", "-t", "ZmFiZGVzdC10ZXN0LTAwMQ", "-c", config, ...scram];
  execFileSync("java", [...java, ...format], { stdio: "pipe" });
  const watchdog = spawn("sh", ["-c", WATCHDOG, "sh", ...java, "kafka.Kafka", config], {
    env: { ...process.env, LOG: join(dir, "broker.log") },
    stdio: ["pipe", "ignore", "ignore"],
  });
  const ended = once(watchdog, "exit");

  const brokers = [`127.0.0.1:${plain}`];
  const client = new kafkajs.Kafka({ brokers, connectionTimeout: 10_000, logLevel: kafkajs.logLevel.NOTHING });
  const admin = client.admin();
  const producers = [];
  const newProducer = async (options = {}) => {
    const producer = client.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner, ...options });
    producers.push(producer);
    await producer.connect();
    return producer;
  };
  const patiently = (work) => pRetry(work, { retries: 1200, minTimeout: 100, factor: 1 });
  await patiently(() => admin.connect());
  await patiently(() => admin.fetchOffsets({ groupId: "warm-up" }));
  const producer = await newProducer();

  return {
    admin,
    newProducer,
    caCertificate: cert,
    /** Takes TLS and SASL. */
    secureBrokers: [`127.0.0.1:${secure}`],
    /** Clients of the listener on `to` are told to use `from`, where a test may put a relay. */
    relay: { from: relayPort, to: relayed },
    /** Gives the settings for it. */
    async createTopic({ topic = `topic-${randomUUID().slice(0, 8)}`, partitions = 1, config = {} } = {}) {
      const configEntries = Object.entries(config).map(([name, value]) => ({ name, value: String(value) }));
      await admin.createTopics({
        topics: [{ topic, numPartitions: partitions, configEntries }],
        waitForLeaders: false,
      });
      await patiently(() => admin.fetchTopicOffsets(topic));
      return { brokers, topic, tls: false };
    },
    async makeAnew({ topic }) {
      await admin.deleteTopics({ topics: [topic] });
      await this.createTopic({ topic });
    },
    /** As another program would. A message is `{ value, key?, partition?, timestamp? }`. */
    produce: ({ topic }, messages, options = {}) => producer.send({ topic, messages, ...options }),
    /** As retention does. */
    deleteBefore: ({ topic }, offset) =>
      admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: String(offset) }] }),
    async close() {
      await Promise.allSettled([admin, ...producers].map((each) => each.disconnect()));
      watchdog.stdin.end();
      await ended;
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

/** One broker for a `describe`. The object is filled before the first test. */
export function useKafka() {
  const kafka = {};
  beforeAll(async () => void Object.assign(kafka, await startKafka()));
  afterAll(() => kafka.close?.());
  return kafka;
}
