/** Connections to the brokers of one topic. They are made on first use, and made anew after a failure. */
import { connect, isIP, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { FabdestError } from "../../../core/errors.js";
import { readSecret } from "../../../core/manifest/fields.js";
import type { KafkaTopic } from "../../../core/manifest/kafka.js";
import { answerIn, kafkaError } from "./errors.js";
import {
  errorFromCode,
  type FullBroker,
  type FullCluster,
  type ISocketFactory,
  newCluster,
  type SASLOptions,
} from "./kafkajs.js";

const CONNECT_TIMEOUT_MS = 10_000;
/** What a broker is given for a request. Event Hubs supports nothing under 20 s, and advises this. */
export const BROKER_TIMEOUT_MS = 60_000;
/** Longer, so that the broker's own answer comes first. */
const REQUEST_TIMEOUT_MS = BROKER_TIMEOUT_MS + 5000;
/** Azure drops a connection that is idle for four minutes, without a word. */
const KEEP_ALIVE_MS = 60_000;
const METADATA_MAX_AGE_MS = 60_000;
const LEADER_NOT_AVAILABLE = 5;

/** It owns its sockets, as kafkajs waits for requests before it disconnects, and reconnects afterwards. */
class Session {
  users = 0;
  readonly cluster: Promise<FullCluster>;
  private readonly sockets = new Set<Socket>();
  private hasEnded = false;

  constructor(settings: KafkaTopic) {
    this.cluster = this.open(settings);
  }

  end(): void {
    this.hasEnded = true;
    for (const socket of this.sockets) socket.destroy(new Error("the connection was closed"));
  }

  private async open({ brokers, topic, tls, sasl }: KafkaTopic): Promise<FullCluster> {
    const config = {
      clientId: "fabdest",
      brokers,
      ssl: typeof tls === "object" ? { ca: tls.caCertificate } : tls,
      ...(sasl && { sasl: { ...sasl, password: readSecret(sasl.password, process.env) } as SASLOptions }),
      connectionTimeout: CONNECT_TIMEOUT_MS,
      requestTimeout: REQUEST_TIMEOUT_MS,
      // Only enough to try each broker once: repeats are left to our own policy.
      retry: { retries: brokers.length - 1, initialRetryTime: 10, multiplier: 1 },
      socketFactory: this.socket,
    };
    const cluster = await newCluster(config, METADATA_MAX_AGE_MS);
    await cluster.connect();
    await cluster.addTargetTopic(topic);
    return cluster;
  }

  private readonly socket: ISocketFactory = ({ host, port, ssl, onConnect }) => {
    if (this.hasEnded) throw new Error("the connection was closed");
    const socket = ssl
      ? connectTls({ host, port, ...(isIP(host) ? {} : { servername: host }), ...ssl }, onConnect)
      : connect({ host, port }, onConnect);
    this.sockets.add(socket);
    return socket
      .setKeepAlive(true, KEEP_ALIVE_MS)
      .setNoDelay()
      .on("close", () => this.sockets.delete(socket));
  };
}

export class Link {
  private current: Session | undefined;
  private readonly sessions = new Set<Session>();
  private isClosed = false;

  constructor(readonly settings: KafkaTopic) {}

  /** One attempt. What it throws is a FabdestError, marked transient where another attempt may succeed. */
  async use<T>(work: (cluster: FullCluster) => Promise<T>): Promise<T> {
    if (this.isClosed) throw new FabdestError("QUEUE_UNAVAILABLE", "The link to Kafka is closed.", "Try again.");
    this.current ??= new Session(this.settings);
    const session = this.current;
    this.sessions.add(session);
    session.users++;
    try {
      const cluster = await session.cluster;
      await cluster.refreshMetadataIfNecessary();
      return await work(cluster);
    } catch (error) {
      // A new session looks up who leads each partition now.
      if (this.current === session && answerIn(error) !== "REBALANCE_IN_PROGRESS") this.current = undefined;
      throw kafkaError(error, this.settings);
    } finally {
      if (--session.users === 0 && this.current !== session) {
        session.end();
        this.sessions.delete(session);
      }
    }
  }

  /** `use`, with the broker that leads a partition. */
  useLeader<T>(partition: number, work: (broker: FullBroker) => Promise<T>): Promise<T> {
    return this.use(async (cluster) => {
      const [nodeId] = Object.keys(cluster.findLeaderForPartitions(this.settings.topic, [partition]));
      if (nodeId === undefined) throw errorFromCode(LEADER_NOT_AVAILABLE);
      return work(await cluster.findBroker({ nodeId }));
    });
  }

  /** Requests that are under way fail. */
  close(): void {
    this.isClosed = true;
    for (const session of this.sessions) session.end();
  }
}
