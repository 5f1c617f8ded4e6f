/** What waits in a topic, as far as can be told without SQL. */
import { messageOf } from "../../../core/errors.js";
import type { Log } from "../../../core/log.js";
import type { KafkaQueueSettings } from "../../../core/manifest/kafka.js";
import type { Backlog, Membership } from "../../context.js";
import { readHints, writeHints } from "./hints.js";
import { type OffsetRange, type Topic, type TopicOffset, withoutRetries } from "./topic.js";

export interface Survey {
  id: string;
  /** `known` is where the partition is thought to be loaded to, and `hinted` where the group has it. */
  partitions: (OffsetRange & { known: number; hinted: number })[];
}

interface Oldest {
  place: string;
  timestampMs: number;
  meanBytes: number;
}

export class TopicProgress {
  private readonly topic: Topic;
  /** What this process last saw in the warehouse, by topic id and partition. */
  private readonly seen = new Map<string, number>();
  private readonly oldest = new Map<number, Oldest>();
  private measured: { atMs: number; backlog: Promise<Backlog> } | undefined;

  /** `target` tells this stream's hints from those of a stream that loaded another warehouse or schema. */
  constructor(
    settings: KafkaQueueSettings,
    private readonly groupId: string,
    private readonly target: string,
    private readonly log: Log,
  ) {
    this.topic = withoutRetries(settings, log);
  }

  async survey(): Promise<Survey> {
    const hints = await readHints(this.topic.link, this.groupId);
    const { id, partitions } = await this.topic.state();
    const ours = new Map(
      hints.filter(({ stamp }) => stamp === this.stamp(id)).map((at) => [at.partition, at.position]),
    );
    const withPositions = partitions.map((bounds) => {
      const hinted = ours.get(bounds.partition) ?? 0;
      return { ...bounds, hinted, known: Math.max(hinted, this.seen.get(`${id} ${bounds.partition}`) ?? 0) };
    });
    return { id, partitions: withPositions };
  }

  /** These places are in the warehouse. Failing to tell the group costs another loader one query. */
  async reached(places: TopicOffset[], membership: Membership | undefined): Promise<void> {
    if (places.length === 0) return;
    for (const { id, partition, offset } of places) this.seen.set(`${id} ${partition}`, offset);
    const hints = places.map(({ id, partition, offset }) => ({ partition, position: offset, stamp: this.stamp(id) }));
    const by = membership ?? { groupId: this.groupId, memberId: "", generationId: -1 };
    await writeHints(this.topic.link, by, hints).catch((error: unknown) =>
      this.log.debug({ group: this.groupId }, `The group's offsets were not moved: ${messageOf(error)}`),
    );
    this.measured = undefined;
  }

  /** Of the whole topic. The bytes are an estimate, from the size of each partition's oldest messages. */
  backlog(maxAgeMs: number): Promise<Backlog> {
    if (!this.measured || Date.now() - this.measured.atMs >= maxAgeMs) {
      this.measured = { atMs: Date.now(), backlog: this.measure() };
    }
    return this.measured.backlog;
  }

  close(): void {
    this.topic.link.close();
  }

  private stamp(id: string): string {
    return `fabdest 1 ${id} ${this.target}`;
  }

  private async measure(): Promise<Backlog> {
    const { id, partitions } = await this.survey();
    const backlog: Backlog = { bytes: 0, oldestMs: undefined };
    for (const { partition, low, end, known } of partitions.filter(({ known, end }) => known !== end)) {
      const offset = Math.min(Math.max(known, low), end);
      const { timestampMs, meanBytes } = await this.oldestAt({ id, partition, offset }, end);
      backlog.bytes += Math.round((end - offset) * meanBytes);
      backlog.oldestMs = Math.min(timestampMs, backlog.oldestMs ?? timestampMs);
    }
    return backlog;
  }

  private async oldestAt(at: TopicOffset, end: number): Promise<Oldest> {
    const place = `${at.id} ${at.offset}`;
    const cached = this.oldest.get(at.partition);
    if (cached?.place === place) return cached;
    const messages = at.offset < end ? await this.topic.sample(at) : [];
    const [first] = messages;
    if (!first) return { place, timestampMs: Date.now(), meanBytes: 0 };
    const meanBytes = messages.reduce((sum, { value }) => sum + (value?.length ?? 0), 0) / messages.length;
    const timestampMs = first.timestampMs > 0 ? Math.min(first.timestampMs, Date.now()) : Date.now();
    this.oldest.set(at.partition, { place, timestampMs, meanBytes });
    return { place, timestampMs, meanBytes };
  }
}
