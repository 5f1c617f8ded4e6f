/** Reads a topic by position: it belongs to no consumer group, and never moves an offset by itself. */
import pLimit from "p-limit";
import { FabdestError, messageOf } from "../../../core/errors.js";
import type { Log } from "../../../core/log.js";
import type { KafkaTopic } from "../../../core/manifest/kafka.js";
import { type RetryContext, retry } from "../../../fabric/retry.js";
import { decodeBatches, type KafkaMessage, nextOffset, type RecordBatch } from "./batches.js";
import { answerIn } from "./errors.js";
import type { FullBroker, TopicOffsets } from "./kafkajs.js";
import { Link } from "./link.js";
import { type Fetched, fetchBatches, topicId } from "./requests.js";

/** Also for a sample: Kafka sends the first batch whole however little is asked for, but Event Hubs is not known to. */
const FETCH_BYTES = 2 ** 20;

export interface OffsetRange {
  partition: number;
  /** The first offset that retention has left. */
  low: number;
  /** The offset after the last message that is replicated, and whose transaction has ended. */
  end: number;
}

export interface TopicState {
  /** Empty where the brokers have no ids. */
  id: string;
  partitions: OffsetRange[];
}

/** A place in one incarnation of the topic. */
export interface TopicOffset {
  id: string;
  partition: number;
  offset: number;
}

/** How far a partition was read, with what tells whether it is still the same log. */
export interface Mark {
  /** The offset of the next message. */
  position: number;
  /** The timestamp of the message before it, where that was still there. */
  lastTimestampMs: number | null;
}

export class Topic {
  readonly link: Link;
  /** Fetches share a connection, which kafkajs opens twice if two start together. */
  private readonly inTurn = pLimit(1);

  constructor(
    readonly settings: KafkaTopic,
    private readonly retrying: RetryContext,
  ) {
    this.link = new Link(settings);
  }

  label(partition: number): string {
    return `Kafka topic ${this.settings.topic}, partition ${partition}`;
  }

  state(): Promise<TopicState> {
    const { topic } = this.settings;
    return retry(this.retrying, async () => {
      const id = await this.id();
      const partitions = await this.link.use(async (cluster) => {
        await cluster.refreshMetadata();
        const all = cluster.findTopicPartitionMetadata(topic).map(({ partitionId }) => ({ partition: partitionId }));
        const offsets = (fromBeginning: boolean): Promise<TopicOffsets[]> =>
          cluster.fetchTopicsOffset([{ topic, partitions: all, fromBeginning }]);
        const [lows, ends] = [await offsets(true), await offsets(false)];
        const of = ([found]: TopicOffsets[], partition: number): number =>
          Number(found?.partitions.find((each) => each.partition === partition)?.offset);
        return all.map(({ partition }) => ({ partition, low: of(lows, partition), end: of(ends, partition) }));
      });
      if (partitions.some(({ low, end }) => !(low >= 0 && end >= 0)) || id !== (await this.id())) {
        throw this.notNow("changed while its offsets were read");
      }
      return { id, partitions: partitions.sort((a, b) => a.partition - b.partition) };
    });
  }

  /** The committed messages from the place up to `end`, in order. It throws rather than leave one out. */
  async *read(from: TopicOffset, end: number): AsyncGenerator<KafkaMessage[]> {
    const fetchFrom = (offset: number): Promise<Fetched> | undefined => {
      const fetching = offset < end ? this.fetch({ ...from, offset }) : undefined;
      // It is not awaited if the reader stops first.
      fetching?.catch(() => {});
      return fetching;
    };
    let { offset } = from;
    for (let fetching = fetchFrom(offset); fetching; ) {
      const fetched = await fetching;
      fetching = fetchFrom(nextOffset(fetched) ?? end);
      for await (const { next, messages, isData } of this.batches(fetched, { ...from, offset })) {
        const wanted = isData ? messages.filter((message) => message.offset >= offset && message.offset < end) : [];
        if (wanted.length > 0) yield wanted;
        if (next >= end) return;
        offset = Math.max(offset, next);
      }
    }
  }

  /** The messages that were written together with the one at this place, from it on. Empty if it is gone. */
  async sample(place: TopicOffset): Promise<KafkaMessage[]> {
    try {
      for await (const { next, messages } of this.batches(await this.fetch(place), place)) {
        if (next > place.offset) return messages.filter(({ offset }) => offset >= place.offset);
      }
    } catch (error) {
      if (answerIn(error) !== "OFFSET_OUT_OF_RANGE") throw error;
    }
    return [];
  }

  async mark({ offset: position, ...place }: TopicOffset): Promise<Mark> {
    const [last] = position > 0 ? await this.sample({ ...place, offset: position - 1 }) : [];
    return { position, lastTimestampMs: last?.offset === position - 1 ? last.timestampMs : null };
  }

  /**
   * Whether offsets before the mark have come to mean other messages: the topic was made anew on brokers that have no
   * ids, or lost its tail in an unclean election. The bounds must have been read after the mark.
   */
  async isRewritten(
    id: string,
    { partition, end }: OffsetRange,
    { position, lastTimestampMs }: Mark,
  ): Promise<boolean> {
    if (end < position) return true;
    if (lastTimestampMs === null) return false;
    const now = await this.mark({ id, partition, offset: position });
    return now.lastTimestampMs !== null && now.lastTimestampMs !== lastTimestampMs;
  }

  private id(): Promise<string> {
    return this.link.useLeader(0, (broker) => topicId(broker, this.settings.topic));
  }

  private fetch({ id, partition, offset }: TopicOffset): Promise<Fetched> {
    const { topic } = this.settings;
    const attempt = async (broker: FullBroker): Promise<Fetched> => {
      const fetched = await fetchBatches(broker, { topic, partition, offset, maxBytes: FETCH_BYTES });
      // A fetch names the topic, so only the id afterwards shows whose messages these are.
      if (id !== (await topicId(broker, topic))) {
        const problem = `The Kafka topic ${topic} was deleted and created again while it was read.`;
        throw new FabdestError("MESSAGES_LOST", problem, "Run again.");
      }
      // Event Hubs has been seen to answer with earlier messages than were asked for.
      if ((nextOffset(fetched) ?? offset) <= offset)
        throw this.notNow(`gave nothing for offset ${offset} of ${partition}`);
      return fetched;
    };
    return retry(this.retrying, () => this.inTurn(() => this.link.useLeader(partition, attempt)));
  }

  private async *batches(fetched: Fetched, { partition, offset }: TopicOffset): AsyncGenerator<RecordBatch> {
    try {
      yield* decodeBatches(fetched);
    } catch (cause) {
      const problem = `${this.label(partition)}: a batch at or after offset ${offset} is unreadable: ${messageOf(cause)}.`;
      const remedy = "Correct its producer, and remove the batch with kafka-delete-records.";
      throw new FabdestError("SOURCE_UNREADABLE", problem, remedy, { cause });
    }
  }

  private notNow(what: string): FabdestError {
    const remedy = "Check the brokers' health and the user's quota.";
    return new FabdestError("QUEUE_UNAVAILABLE", `The Kafka topic ${this.settings.topic} ${what}.`, remedy, {
      transient: true,
    });
  }
}

/** For a look at a topic that should answer at once, and not wait for an outage to end. */
export function withoutRetries(settings: KafkaTopic, log: Log): Topic {
  return new Topic(settings, { policy: { retries: 0, firstDelayMs: 0 }, log });
}

/** Signs in and looks at the topic, in one attempt. Gives its number of partitions. */
export async function checkTopic(settings: KafkaTopic, log: Log): Promise<number> {
  const topic = withoutRetries(settings, log);
  try {
    return (await topic.state()).partitions.length;
  } finally {
    topic.link.close();
  }
}
