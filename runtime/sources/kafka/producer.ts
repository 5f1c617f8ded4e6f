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
interface Outbox {
  partition: number;
  waiting: Waiting[];
  sending?: Promise<void> | undefined;
  stamp?: Stamp | undefined;
}

export class Producer {
  private readonly link: Link;
  private readonly outboxes = new Map<number, Outbox>();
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
    const outbox = this.outboxes.get(partition) ?? { partition, waiting: [] };
    this.outboxes.set(partition, outbox);
    await new Promise<void>((resolve, reject) => {
      outbox.waiting.push({ message, bytes, resolve, reject });
      outbox.sending ??= this.drain(outbox);
    });
  }

  private async drain(outbox: Outbox): Promise<void> {
    while (outbox.waiting.length > 0) {
      let bytes = 0;
      const tooMany = outbox.waiting.findIndex((each, index) => {
        bytes += each.bytes;
        return index > 0 && bytes > this.settings.maxMessageBytes;
      });
      const batch = outbox.waiting.splice(0, tooMany < 0 ? outbox.waiting.length : tooMany);
      try {
        await this.deliver(
          outbox,
          batch.map(({ message }) => message),
        );
        for (const { resolve } of batch) resolve();
      } catch (error) {
        // The batch may have been stored. Another one with its number would be acknowledged, and dropped.
        outbox.stamp = undefined;
        for (const { reject } of [...batch, ...outbox.waiting.splice(0)]) reject(error);
      }
    }
    outbox.sending = undefined;
  }

  private async deliver(outbox: Outbox, messages: Outgoing[]): Promise<void> {
    const { partition } = outbox;
    const giveUpMs = Date.now() + RETRY_WINDOW_MS;
    const attempt = (): Promise<void> =>
      this.link.useLeader(partition, async (broker) => {
        const stamp = outbox.stamp ?? (await newStamp(broker));
        outbox.stamp = stamp;
        const batch = encodeBatch(messages, stamp, Date.now());
        await produceBatch(broker, { topic: this.settings.topic, partition, batch, timeoutMs: BROKER_TIMEOUT_MS });
        const sequence = stamp.sequence + messages.length;
        outbox.stamp = sequence < LAST_SEQUENCE ? { ...stamp, sequence } : undefined;
      });
    await retry({ policy: POLICY, log: this.log }, async () => {
      try {
        await attempt();
      } catch (error) {
        const answer = answerIn(error);
        if (answer === "DUPLICATE_SEQUENCE_NUMBER" || isForgotten(answer)) outbox.stamp = undefined;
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
