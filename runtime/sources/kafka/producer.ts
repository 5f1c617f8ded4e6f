/** Appends to a topic. A message is acknowledged once every in-sync replica has it, and a retry never doubles it. */
import { FabdestError, hasCode } from "../../../core/errors.js";
import type { Log } from "../../../core/log.js";
import type { KafkaQueueSettings } from "../../../core/manifest/kafka.js";
import { retry } from "../../../fabric/retry.js";
import { encodeBatch, FRAMING_BYTES, type Outgoing, type Stamp } from "./encode.js";
import { answerIn } from "./errors.js";
import type { FullBroker } from "./kafkajs.js";
import { BROKER_TIMEOUT_MS, Link } from "./link.js";
import { produceBatch } from "./requests.js";

/** About five seconds of pauses: an SDK that is kept waiting much longer gives up and sends again. */
const POLICY = { retries: 5, firstDelayMs: 150 };
const RETRY_WINDOW_MS = 15_000;
/** Sequence numbers are 32-bit. */
const LAST_SEQUENCE = 2 ** 30;

interface Waiting {
  message: Outgoing;
  bytes: number;
  resolve(): void;
  reject(error: unknown): void;
}

/** One partition's messages. One batch is in flight, and those that arrive meanwhile make the next. */
interface Lane {
  partition: number;
  waiting: Waiting[];
  sending?: Promise<void> | undefined;
  stamp?: Stamp | undefined;
}

export class Producer {
  private readonly link: Link;
  private readonly lanes = new Map<number, Lane>();
  private readonly sends = new Set<Promise<void>>();

  constructor(
    private readonly settings: KafkaQueueSettings,
    private readonly log: Log,
  ) {
    this.link = new Link(settings);
  }

  /** Messages with the same `hash` go to the same partition. */
  async send(message: Outgoing, hash: number): Promise<void> {
    const bytes = message.value.length + FRAMING_BYTES;
    const sent = this.enqueue(message, bytes, hash);
    this.sends.add(sent);
    try {
      await sent;
    } finally {
      this.sends.delete(sent);
    }
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.sends);
    this.link.close();
  }

  private async enqueue(message: Outgoing, bytes: number, hash: number): Promise<void> {
    const count = await this.link.use(
      async (cluster) => cluster.findTopicPartitionMetadata(this.settings.topic).length,
    );
    const partition = hash % count;
    const lane = this.lanes.get(partition) ?? { partition, waiting: [] };
    this.lanes.set(partition, lane);
    await new Promise<void>((resolve, reject) => {
      lane.waiting.push({ message, bytes, resolve, reject });
      lane.sending ??= this.drain(lane);
    });
  }

  private async drain(lane: Lane): Promise<void> {
    while (lane.waiting.length > 0) {
      let bytes = 0;
      const tooMany = lane.waiting.findIndex((each, index) => {
        bytes += each.bytes;
        return index > 0 && bytes > this.settings.maxMessageBytes;
      });
      const batch = lane.waiting.splice(0, tooMany < 0 ? lane.waiting.length : tooMany);
      try {
        await this.deliver(
          lane,
          batch.map(({ message }) => message),
        );
        for (const { resolve } of batch) resolve();
      } catch (error) {
        // The batch may have been stored. Another one with its number would be acknowledged, and dropped.
        lane.stamp = undefined;
        for (const { reject } of [...batch, ...lane.waiting.splice(0)]) reject(error);
      }
    }
    lane.sending = undefined;
  }

  private async deliver(lane: Lane, messages: Outgoing[]): Promise<void> {
    const { partition } = lane;
    const giveUpMs = Date.now() + RETRY_WINDOW_MS;
    const attempt = (): Promise<void> =>
      this.link.useLeader(partition, async (broker) => {
        const stamp = lane.stamp ?? (await newStamp(broker));
        lane.stamp = stamp;
        const batch = encodeBatch(messages, stamp, Date.now());
        await produceBatch(broker, { topic: this.settings.topic, partition, batch, timeoutMs: BROKER_TIMEOUT_MS });
        const sequence = stamp.sequence + messages.length;
        lane.stamp = sequence < LAST_SEQUENCE ? { ...stamp, sequence } : undefined;
      });
    await retry({ policy: POLICY, log: this.log }, async () => {
      try {
        await attempt();
      } catch (error) {
        const answer = answerIn(error);
        if (answer === "DUPLICATE_SEQUENCE_NUMBER" || isForgotten(answer)) lane.stamp = undefined;
        if (answer === "DUPLICATE_SEQUENCE_NUMBER") return;
        if (isForgotten(answer)) return attempt();
        const isLate = hasCode(error, "QUEUE_UNAVAILABLE") && Date.now() > giveUpMs;
        throw isLate ? new FabdestError(error.code, error.problem, error.remedy, { cause: error }) : error;
      }
    });
  }
}

async function newStamp(broker: FullBroker): Promise<Stamp> {
  const { producerId, producerEpoch } = await broker.initProducerId({ transactionTimeout: BROKER_TIMEOUT_MS });
  return { producerId: BigInt(producerId), producerEpoch, sequence: 0 };
}

/** The broker has not stored the batch, and no longer knows this producer: it was idle, or the topic is new. */
function isForgotten(answer: string | undefined): boolean {
  return answer === "UNKNOWN_PRODUCER_ID" || answer === "OUT_OF_ORDER_SEQUENCE_NUMBER";
}
