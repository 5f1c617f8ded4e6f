/**
 * The queue in a Kafka topic. Each partition of each incarnation of the topic is a writer in the warehouse's ledger, so
 * its offset commits with each table's rows, and a loader whose partition another has loaded since is fenced there.
 */
import { createHash } from "node:crypto";
import { FabdestError } from "../../../core/errors.js";
import { pick } from "../../../core/manifest/index.js";
import type { KafkaQueueSettings } from "../../../core/manifest/kafka.js";
import { retry } from "../../../fabric/retry.js";
import type { Backlog, RuntimeContext, Share } from "../../context.js";
import type { Partition, QueuedRecord } from "../../queue/queue.js";
import { type Checkpoint, Checkpoints } from "./checkpoints.js";
import { Group } from "./group.js";
import { partitionHash, toMessage, toRecord } from "./messages.js";
import type { QueueOwner, TopicQueue } from "./open.js";
import { Producer } from "./producer.js";
import { TopicProgress } from "./progress.js";
import { type OffsetRange, Topic, type TopicOffset } from "./topic.js";

/** Of records handed on at once. */
const SLICE_BYTES = 128 * 1024;

export class KafkaQueue implements TopicQueue {
  private readonly groupId: string;
  private readonly topic: Topic;
  private readonly producer: Producer;
  private readonly progress: TopicProgress;
  private readonly checkpoints: Checkpoints;
  private group: Group | undefined;
  /** Without one, this process loads every partition. */
  private ownShare: Share | undefined;
  private readonly writers = new Map<string, Omit<TopicOffset, "offset">>();
  private readonly released = new Map<string, TopicOffset>();
  private readonly losses: FabdestError[] = [];

  constructor(
    private readonly context: RuntimeContext,
    private readonly stream: QueueOwner,
    private readonly settings: KafkaQueueSettings,
  ) {
    const { topic, group, generation } = settings;
    const { manifest, fabric, log } = context;
    const schema = stream.namespace;
    const [, warehouse] = pick(manifest.warehouses, stream.warehouse, "warehouse");
    const target = createHash("sha256")
      .update(JSON.stringify([warehouse.sql, schema, generation]))
      .digest("hex");
    this.groupId = group ?? `fabdest-${topic}-${schema}`;
    this.topic = new Topic(settings, fabric.retryContext);
    this.producer = new Producer(settings, log);
    this.progress = new TopicProgress(settings, this.groupId, target.slice(0, 16), log);
    this.checkpoints = new Checkpoints(() => fabric.warehouse(warehouse), { schema, topic });
  }

  async append(record: Buffer): Promise<void> {
    await this.producer.send(await toMessage(record, this.settings.maxMessageBytes), partitionHash(record));
  }

  share(onGain: () => void): Share {
    this.group ??= new Group(this.settings, this.groupId, this.context.log, onGain);
    this.keepTo(this.group);
    return this.group;
  }

  keepTo(share: Share): void {
    this.ownShare = share;
  }

  async pending(): Promise<Partition[]> {
    await this.saveReleases();
    const survey = await retry(this.context.fabric.retryContext, async () => {
      await this.ownShare?.settled();
      return this.progress.survey();
    });
    const own = await this.owned(survey.partitions);
    const unhinted = own.filter(({ known, hinted, end }) => known === end && hinted !== end);
    await this.tellGroup(unhinted.map(({ partition, end }) => ({ id: survey.id, partition, offset: end })));
    if (own.every(({ known, end }) => known === end)) return [];

    const saved = await this.checkpoints.read();
    // Read after the checkpoints, so that no other loader can have moved one past these ends.
    const { id, partitions } = await this.topic.state();
    const current = saved.filter(({ incarnation }) => incarnation === this.incarnation(id));
    if (saved.length > 0 && current.length === 0) {
      const news = `The Kafka topic ${this.settings.topic} is not the one that was loaded before`;
      this.context.log.warn({}, `${news}, so it is loaded from its start. What waited in the old one is not loaded.`);
    }
    const starts: (TopicOffset & { end: number })[] = [];
    const moved: Checkpoint[] = [];
    for (const bounds of await this.owned(partitions)) {
      const checkpoint = current.find(({ partition }) => partition === bounds.partition);
      const start = await this.startOf(id, bounds, checkpoint);
      if (start !== checkpoint) moved.push(start);
      starts.push({ id, ...bounds, offset: start.position });
    }
    await this.checkpoints.save(moved);
    await this.tellGroup(starts);
    return starts
      .filter(({ offset, end }) => offset < end)
      .map(({ partition, offset, end }) => {
        const writer = `kafka:${this.settings.topic}:${this.incarnation(id)}:${partition}`;
        this.writers.set(writer, { id, partition });
        return { writer, start: offset, end, hasGaps: true };
      });
  }

  async *read({ writer, start, end }: Partition): AsyncGenerator<QueuedRecord[]> {
    const place = this.placeOf(writer, start);
    const source = this.settings.source ?? Object.keys(this.stream.sources)[0] ?? "kafka";
    let [records, bytes]: [QueuedRecord[], number] = [[], 0];
    for await (const messages of this.topic.read(place, end)) {
      if ((await this.owned([place])).length === 0) {
        const problem = `${this.topic.label(place.partition)} has gone to another loader.`;
        throw new FabdestError("WRITER_FENCED", problem, "That loader carries on with it.");
      }
      for (const message of messages) {
        // A tombstone holds no event.
        if (message.value === undefined) continue;
        const record = toRecord(message, source);
        records.push(record);
        bytes += record.bytes.length;
        if (bytes < SLICE_BYTES) continue;
        yield records;
        [records, bytes] = [[], 0];
      }
    }
    if (records.length > 0) yield records;
  }

  async release(writer: string, position: number): Promise<void> {
    this.released.set(writer, this.placeOf(writer, position));
  }

  async endRun(): Promise<void> {
    await this.saveReleases();
    const [first, ...others] = this.losses.splice(0);
    if (!first) return;
    const more = others.length > 0 ? ` The log names ${others.length} more such gaps.` : "";
    throw new FabdestError(first.code, first.problem + more, first.remedy);
  }

  backlog(maxAgeMs = 0): Promise<Backlog> {
    return this.progress.backlog(maxAgeMs);
  }

  async close(): Promise<void> {
    await Promise.all([this.producer.close(), this.group?.close()]);
    this.progress.close();
    this.topic.link.close();
  }

  private async owned<T extends { partition: number }>(all: T[]): Promise<T[]> {
    const share = await this.ownShare?.current();
    return all.filter(({ partition }) => share?.partitions.includes(partition) ?? true);
  }

  private incarnation(id: string): string {
    return `${id}#${this.settings.generation}`;
  }

  private placeOf(writer: string, offset: number): TopicOffset {
    const place = this.writers.get(writer);
    if (!place) throw new Error(`${writer} was not given by pending().`);
    return { ...place, offset };
  }

  private async tellGroup(places: TopicOffset[]): Promise<void> {
    return this.progress.reached(places, (await this.ownShare?.current())?.membership);
  }

  /** Where retention has passed the checkpoint, the rest is still loaded: waiting would only lose more. */
  private async startOf(id: string, bounds: OffsetRange, checkpoint: Checkpoint | undefined): Promise<Checkpoint> {
    const { partition, low } = bounds;
    const { log, report } = this.context;
    const label = this.topic.label(partition);
    if (checkpoint && (await this.topic.isRewritten(id, bounds, checkpoint))) {
      const problem = `${label} no longer holds the messages that were loaded from it up to offset ${checkpoint.position}.`;
      const remedy =
        "It was created again, or lost its tail. Raise kafka.generation to load the topic from its start, " +
        "in merge mode if it still holds events that were loaded.";
      throw new FabdestError("MESSAGES_LOST", problem, remedy);
    }
    const position = checkpoint?.position ?? 0;
    if (checkpoint && low <= position) return checkpoint;

    const lost = low - position;
    const gap = `${label}: offsets ${position} to ${low - 1} were deleted before they were loaded.`;
    const remedy = "What follows them is loaded. Send them again, and make the topic's retention outlast any outage.";
    // A new stream on an old topic has lost nothing of its own, but cannot know that.
    if (checkpoint) {
      log.error({ code: "MESSAGES_LOST", partition, lost }, `${gap} ${remedy}`);
      report({ kind: "discarded", job: this.stream.name, reason: "deleted from Kafka unread", count: lost });
      this.losses.push(new FabdestError("MESSAGES_LOST", gap, remedy));
    } else if (lost > 0)
      log.warn({ code: "MESSAGES_LOST", partition, lost }, `${gap} This is the first load of the partition.`);
    return { incarnation: this.incarnation(id), partition, position: low, lastTimestampMs: null, lost };
  }

  /** One statement for all partitions. A crash before it makes the next load read again what the tables have. */
  private async saveReleases(): Promise<void> {
    const places = [...this.released.values()];
    this.released.clear();
    if (places.length === 0) return;
    const checkpoints: Checkpoint[] = [];
    for (const place of places) {
      const mark = await this.topic.mark(place);
      checkpoints.push({ incarnation: this.incarnation(place.id), partition: place.partition, ...mark });
    }
    await this.checkpoints.save(checkpoints);
    await this.tellGroup(places);
  }
}
