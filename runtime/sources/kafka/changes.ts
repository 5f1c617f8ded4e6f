/** A Debezium topic as a mirror's source. Its offsets are saved by the rename that publishes the rows. */
import { isUtf8 } from "node:buffer";
import { FabdestError, messageOf, printable } from "../../../core/errors.js";
import { debeziumSchema } from "../../../core/manifest/debezium.js";
import type { ChangeTopic } from "../../../core/manifest/mirror.js";
import { REBUILD } from "../../../core/mirror/shape.js";
import type { RetryContext } from "../../../fabric/retry.js";
import { DebeziumDecoder, type DebeziumMessage } from "../../formats/debezium/decoder.js";
import { MessageParser } from "../../formats/debezium/parser.js";
import { newerFormat } from "../../queue/record.js";
import type { ChangeBatch, ChangeSet, ChangeSource, Positions, ReadRequest } from "../change-source.js";
import type { KafkaMessage } from "./batches.js";
import { type Mark, type OffsetRange, Topic } from "./topic.js";

const VERSION = 1;
/** Of messages in one publish, so that a long catch-up keeps its progress. */
const SET_BYTES = 256 * 2 ** 20;
const BATCH_BYTES = 128 * 1024;

interface Position extends Mark {
  version: number;
  id: string;
}

/** One partition, while it is read. */
interface PartitionRead extends OffsetRange {
  /** The offset of the first message that has not been handed on. */
  offset: number;
  batches: AsyncIterator<KafkaMessage[]>;
  /** Newest first. */
  ahead: KafkaMessage[];
}

const nameOf = (topic: Topic, partition: number): string => `kafka:${topic.settings.topic}:${partition}`;

/** A table that misses a change stays wrong, so any gap stops the mirror. */
async function startOf(topic: Topic, id: string, bounds: OffsetRange, saved: Position | undefined): Promise<number> {
  if (!saved) return bounds.low;
  const label = topic.label(bounds.partition);
  if (saved.version > VERSION) throw newerFormat(`The position in ${label}`, saved.version);
  const lost = (problem: string): FabdestError =>
    new FabdestError("MESSAGES_LOST", problem, `Have Debezium take a new snapshot, and ${REBUILD}.`);
  if (saved.id !== id || (await topic.isRewritten(id, bounds, saved))) {
    throw lost(`${label} was created again or lost its tail, so changes may be missing.`);
  }
  if (bounds.low <= saved.position) return saved.position;
  throw lost(`${label}: offsets ${saved.position} to ${bounds.low - 1} were deleted before they were mirrored.`);
}

/**
 * The cursor with the earliest message. A key moves to another partition when the topic gains some, and then only the
 * times tell the order of its changes.
 */
function earliest(cursors: PartitionRead[]): PartitionRead | undefined {
  const timeOf = (cursor: PartitionRead | undefined): number =>
    cursor?.ahead.at(-1)?.timestampMs ?? Number.POSITIVE_INFINITY;
  return cursors.reduce<PartitionRead | undefined>(
    (best, each) => (timeOf(each) < timeOf(best) ? each : best),
    undefined,
  );
}

async function refill(cursor: PartitionRead): Promise<void> {
  const { done, value } = await cursor.batches.next();
  if (done) cursor.offset = cursor.end;
  else cursor.ahead = value.reverse();
}

function parseMessage({ key, value, offset }: KafkaMessage, label: string, parser: MessageParser): DebeziumMessage {
  try {
    if (value && !isUtf8(value)) throw new Error("it is not UTF-8");
    // A key that another converter wrote, such as plain text, names no columns.
    const named = key?.[0] === "{".charCodeAt(0) ? parser.parse(key) : undefined;
    return { key: named, value: value ? parser.parse(value) : null, at: offset };
  } catch (cause) {
    const problem = `${label}, offset ${offset}: the message is not JSON: ${messageOf(cause)}.`;
    const remedy = "Use Kafka Connect's JSON converter for keys and values; Avro and Protobuf are not read.";
    throw new FabdestError("SOURCE_UNREADABLE", printable(problem), remedy, { cause });
  }
}

/** Hands on messages until `maxBytes` have been read or none is left. */
async function* changesOf(
  topic: Topic,
  cursors: PartitionRead[],
  decoder: DebeziumDecoder,
  maxBytes: number,
): AsyncGenerator<ChangeBatch> {
  const parser = new MessageParser();
  let bytes = 0;
  for (let cursor = earliest(cursors); cursor && bytes < maxBytes; cursor = earliest(cursors)) {
    const label = topic.label(cursor.partition);
    const messages: DebeziumMessage[] = [];
    for (const limit = bytes + BATCH_BYTES; bytes < limit && earliest(cursors) === cursor; ) {
      const message = cursor.ahead.pop() as KafkaMessage;
      messages.push(parseMessage(message, label, parser));
      bytes += message.value?.length ?? 1;
      cursor.offset = message.offset + 1;
      if (cursor.ahead.length === 0) await refill(cursor);
    }
    const batch = decoder.decode(messages, label, "offset");
    if (batch) yield batch;
  }
}

async function* setsOf(
  topic: Topic,
  source: ChangeTopic,
  request: ReadRequest,
  retrying: RetryContext,
): AsyncGenerator<ChangeSet> {
  const { id, partitions } = await topic.state();
  const savedFor = (partition: number): Position | undefined => request.positions[nameOf(topic, partition)] as Position;
  // A partition that was added since the last publish is read from its very start.
  const unread: Position | undefined = savedFor(0) && { version: VERSION, id, position: 0, lastTimestampMs: null };
  const cursors: PartitionRead[] = [];
  for (const bounds of partitions) {
    const { partition, low, end } = bounds;
    const saved = savedFor(partition) ?? unread;
    const offset = await startOf(topic, id, bounds, saved);
    if (!saved && low > 0) {
      const gap = `${topic.label(partition)} starts at offset ${low}: the changes before it were deleted.`;
      retrying.log.warn({ code: "MESSAGES_LOST", partition }, `${gap} Unless a snapshot follows, rows are missing.`);
    }
    cursors.push({ ...bounds, offset, batches: topic.read({ id, partition, offset }, end), ahead: [] });
  }
  const hasMore = (): boolean => cursors.some(({ offset, end }) => offset < end);
  if (!hasMore() && !request.rebuilding) return;
  for (const cursor of cursors) await refill(cursor);

  const decoder = new DebeziumDecoder(source.debezium ?? debeziumSchema.parse({}), request);
  const positions: Positions = {};
  async function* batches(): AsyncGenerator<ChangeBatch> {
    yield* changesOf(topic, cursors, decoder, request.rebuilding ? Number.POSITIVE_INFINITY : SET_BYTES);
    // Every partition is named, so that two writers of one table fence each other and keep its changes in order.
    for (const { partition, offset } of cursors) {
      const mark = await topic.mark({ id, partition, offset });
      positions[nameOf(topic, partition)] = { version: VERSION, id, ...mark } satisfies Position;
    }
  }
  do {
    yield {
      label: `Kafka topic ${source.topic}`,
      isExtract: false,
      isComplete: partitions.every(({ low }) => low === 0),
      open: () => ({
        columns: [],
        batches: batches(),
        sparse: true,
        isMessages: true,
        spelling: { decimalMark: ".", cutFractions: source.cutFractions },
        key: () => decoder.messageKey,
        skipped: () => decoder.takeSkipped(),
      }),
      positions: () => ({ ...positions }),
    };
  } while (hasMore());
}

export function topicSource(source: ChangeTopic, retrying: RetryContext): ChangeSource {
  return async function* (request) {
    const topic = new Topic(source, retrying);
    try {
      yield* setsOf(topic, source, request, retrying);
    } finally {
      topic.link.close();
    }
  };
}
